# The CUDA module. Nothing links to it: the executor loads it when it is asked for a device.
set(default OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(default AUTO)
endif()
set(SHAPEWRIGHT_CUDA ${default} CACHE STRING "Build the CUDA module: ON, OFF, or AUTO if nvcc is found")
set(SHAPEWRIGHT_CUDA_ARCHITECTURES "" CACHE STRING "The module's machine code and PTX; empty for all devices")

if(SHAPEWRIGHT_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit 12 QUIET)
  endif()
  if(NOT TARGET CUDA::cublas OR NOT CUDAToolkit_FOUND)
    message(STATUS "No CUDA toolkit 12 or later with cuBLAS, so no CUDA module")
    return()
  endif()
elseif(NOT SHAPEWRIGHT_CUDA)
  return()
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  set(severity FATAL_ERROR)
  if(SHAPEWRIGHT_CUDA STREQUAL "AUTO")
    set(severity STATUS)
  endif()
  message(${severity} "No cuDNN 9, so no CUDA module. Add its folder to CMAKE_PREFIX_PATH")
  return()
endif()

set(architectures ${SHAPEWRIGHT_CUDA_ARCHITECTURES})
if(NOT architectures)
  set(architectures $ENV{CUDAARCHS})
endif()
if(NOT architectures)
  # Machine code serves the later devices of its major version, and the PTX of sm_75 all others.
  set(architectures 75 80-real 90-real)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100-real 120-real)
  endif()
endif()
list(JOIN architectures ", " listed)

add_library(shapewright-cuda MODULE convolution.cpp cuda_device.cpp launch.cu)
set_source_files_properties(cuda_device.cpp PROPERTIES
  COMPILE_DEFINITIONS SHAPEWRIGHT_CUDA_ARCHITECTURES="${listed}")
target_include_directories(shapewright-cuda SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
target_include_directories(shapewright-cuda PRIVATE ${PROJECT_SOURCE_DIR})
# CMake 3.25.1 does not know cuda_std_20 for nvcc. Without fused multiply-adds, kernels round as on the host.
target_compile_options(shapewright-cuda PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20 --expt-relaxed-constexpr --fmad=false>
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow>)
if(SHAPEWRIGHT_WERROR)
  # Among them is a call of a host function from a kernel, which would otherwise be dropped.
  target_compile_options(shapewright-cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings> $<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()
target_link_libraries(shapewright-cuda PRIVATE CUDA::cudart_static CUDA::cublas ${CUDNN_LIBRARY})
target_link_options(shapewright-cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(shapewright-cuda PROPERTIES
  CUDA_ARCHITECTURES "${architectures}"
  CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
  INSTALL_RPATH_USE_LINK_PATH ON)
if(SKBUILD_PROJECT_NAME MATCHES "cuda$")
  if(NOT CUDAToolkit_VERSION_MAJOR EQUAL 13)
    message(FATAL_ERROR "The wheel depends on NVIDIA's wheels for CUDA 13, and needs that toolkit to build")
  endif()
  # From shapewright/lib to NVIDIA's wheels beside it.
  set(nvidia $ORIGIN/../../nvidia)
  set_target_properties(shapewright-cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF
    INSTALL_RPATH "${nvidia}/cu13/lib;${nvidia}/cudnn/lib")
endif()
