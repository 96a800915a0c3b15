find_package(PkgConfig REQUIRED)
find_package(TBB REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET GLOBAL libhwy libhwy-contrib)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)

shapewright_layer(runtime shapewright_ops WITHOUT cuda/module)
target_link_libraries(shapewright_runtime PRIVATE PkgConfig::HIGHWAY PkgConfig::OPENBLAS TBB::tbb)
# Each SIMD target compiles the kernels once more, so there are two: AVX2 or NEON, and the portable one.
target_compile_definitions(shapewright_runtime PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")

target_link_libraries(shapewright_runtime PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(cuda/open_cuda.cpp PROPERTIES
  COMPILE_DEFINITIONS SHAPEWRIGHT_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
