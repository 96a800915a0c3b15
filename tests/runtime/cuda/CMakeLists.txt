add_library(shapewright-stand-in MODULE stand_in.cpp)
shapewright_configure(shapewright-stand-in)
target_link_libraries(shapewright-stand-in PRIVATE shapewright_ops)
target_compile_definitions(shapewright-stand-in PRIVATE SHAPEWRIGHT_COUNTS_BYTES)
# A GPU refuses a misaligned access, which x86 would forgive.
set(traps alignment,bounds,integer-divide-by-zero,shift,signed-integer-overflow)
target_compile_options(shapewright-stand-in PRIVATE
  -fno-strict-aliasing -fsanitize=${traps}
  $<$<CXX_COMPILER_ID:GNU>:-fsanitize-undefined-trap-on-error>
  $<$<CXX_COMPILER_ID:Clang>:-fsanitize-trap=${traps}>)

add_executable(gpu_test device_test.cpp top_k_test.cpp ../../ops/kernels/vectors.cpp)
shapewright_configure(gpu_test)
target_link_libraries(gpu_test PRIVATE
  Catch2::Catch2WithMain shapewright_runtime shapewright_analysis shapewright_formats nlohmann_json::nlohmann_json)
target_compile_definitions(gpu_test PRIVATE SHAPEWRIGHT_SHARED="${SHAPEWRIGHT_SHARED}")

if(TARGET shapewright-cuda)
  find_package(CUDAToolkit REQUIRED)
  add_executable(pool_test pool_test.cpp)
  shapewright_configure(pool_test)
  target_include_directories(pool_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(pool_test PRIVATE Catch2::Catch2WithMain)
  add_test(NAME gpu_pool COMMAND pool_test)
endif()

# The same tests twice: on the stand-in, and on a GPU if there is one.
add_test(NAME gpu_stand_in COMMAND gpu_test ~[vectors])
add_test(NAME gpu_stand_in_vectors COMMAND gpu_test [vectors])
set_tests_properties(gpu_stand_in gpu_stand_in_vectors PROPERTIES
  ENVIRONMENT SHAPEWRIGHT_CUDA_MODULE=$<TARGET_FILE:shapewright-stand-in>)
add_test(NAME gpu_cuda COMMAND gpu_test ~[vectors])
add_test(NAME gpu_cuda_vectors COMMAND gpu_test [vectors])
set_tests_properties(gpu_cuda gpu_cuda_vectors PROPERTIES ENVIRONMENT SHAPEWRIGHT_CUDA_MODULE=)
set_tests_properties(gpu_stand_in_vectors gpu_cuda gpu_cuda_vectors PROPERTIES SKIP_RETURN_CODE 77)
