find_package(Catch2 REQUIRED)

# One test program for the sources in tests/<folder>, named after its last part. The other arguments are the
# layers that it links.
function(shapewright_test folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name}_test ${sources})
  shapewright_configure(${name}_test)
  target_link_libraries(${name}_test PRIVATE Catch2::Catch2WithMain ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

shapewright_test(solver shapewright_prover)
shapewright_test(formats shapewright_formats)
add_executable(copy_model formats/copy/copy_model.cpp)
shapewright_configure(copy_model)
target_link_libraries(copy_model PRIVATE shapewright_formats)
find_package(nlohmann_json REQUIRED)
set(SHAPEWRIGHT_SHARED ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Folder of outside test material")
shapewright_test(ops/kernels shapewright_ops shapewright_formats nlohmann_json::nlohmann_json)
target_compile_definitions(kernels_test PRIVATE SHAPEWRIGHT_SHARED="${SHAPEWRIGHT_SHARED}")

shapewright_test(runtime shapewright_runtime shapewright_analysis shapewright_formats PkgConfig::HIGHWAY)
add_subdirectory(runtime/cuda)
shapewright_test(ops shapewright_ops)
target_compile_definitions(ops_test PRIVATE SHAPEWRIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

shapewright_test(api shapewright::run)
target_include_directories(api_test SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
shapewright_test(formats/tosa shapewright_convert)
