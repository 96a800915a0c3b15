find_package(PkgConfig REQUIRED)
find_package(TBB REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET GLOBAL libhwy libhwy-contrib)
pkg_check_modules(KISSFFT REQUIRED IMPORTED_TARGET GLOBAL kissfft-float)
# oneDNN's own CMake package would ask for OpenCL's headers too.
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)

shapewright_layer(runtime shapewright_ops WITHOUT cuda/module)
target_link_libraries(shapewright_runtime PRIVATE PkgConfig::HIGHWAY PkgConfig::KISSFFT TBB::tbb ${DNNL_LIBRARY} gomp)
target_include_directories(shapewright_runtime SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
# Each SIMD target compiles the kernels once more, so there are few: AVX-512 and AVX2, or NEON, and the portable one.
target_compile_definitions(shapewright_runtime PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
# So that the question whether an operand repeats moves out of the loops.
set_source_files_properties(cpu/simd/map.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

target_link_libraries(shapewright_runtime PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(cuda/open_cuda.cpp PROPERTIES
  COMPILE_DEFINITIONS SHAPEWRIGHT_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
