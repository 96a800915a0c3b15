find_package(Catch2 REQUIRED)

# One test program for the sources in tests/<name>. The arguments are the layers that it links.
function(shapewright_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_test ${sources})
  shapewright_configure(${name}_test)
  target_link_libraries(${name}_test PRIVATE Catch2::Catch2WithMain ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

shapewright_test(solver shapewright_prover)
shapewright_test(io shapewright_io)
add_executable(copy_model io/copy/copy_model.cpp)
shapewright_configure(copy_model)
target_link_libraries(copy_model PRIVATE shapewright_io)
find_package(nlohmann_json REQUIRED)
set(SHAPEWRIGHT_SHARED ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Folder of outside test material")
shapewright_test(eval shapewright_eval shapewright_io nlohmann_json::nlohmann_json)
target_compile_definitions(eval_test PRIVATE SHAPEWRIGHT_SHARED="${SHAPEWRIGHT_SHARED}")

shapewright_test(exec shapewright_exec shapewright_analysis shapewright_io PkgConfig::HIGHWAY)
add_subdirectory(gpu)
shapewright_test(ops shapewright_eval)
target_compile_definitions(ops_test PRIVATE SHAPEWRIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

shapewright_test(api shapewright::run)
target_include_directories(api_test SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
shapewright_test(convert shapewright_convert)
