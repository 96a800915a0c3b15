# The CUDA module. Nothing links to it: the executor loads it when it is asked for a device.
set(default OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(default AUTO)
endif()
set(SHAPEWRIGHT_CUDA ${default} CACHE STRING "Build the CUDA module: ON, OFF, or AUTO if nvcc is found")
set(SHAPEWRIGHT_CUDA_ARCHITECTURES "80-real;90-real;80-virtual" CACHE STRING "The module's machine code and PTX")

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

add_library(shapewright-cuda MODULE cuda_device.cpp launch.cu sort.cu)
target_include_directories(shapewright-cuda PRIVATE ${PROJECT_SOURCE_DIR})
# CMake 3.25.1 does not know cuda_std_20 for nvcc.
target_compile_options(shapewright-cuda PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20 --expt-relaxed-constexpr>
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow>)
if(SHAPEWRIGHT_WERROR)
  # Among them is a call of a host function from a kernel, which would otherwise be dropped.
  target_compile_options(shapewright-cuda PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings> $<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()
target_link_libraries(shapewright-cuda PRIVATE CUDA::cudart_static CUDA::cublas)
target_link_options(shapewright-cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(shapewright-cuda PROPERTIES
  CUDA_ARCHITECTURES "${SHAPEWRIGHT_CUDA_ARCHITECTURES}"
  CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
  INSTALL_RPATH_USE_LINK_PATH ON)
