find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

include(../engine/report/page.cmake)
file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp ../engine/report/*.cpp ../engine/report/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "/run_launcher\\.cpp$")
add_library(shapewright_cli OBJECT ${sources})
shapewright_configure(shapewright_cli)
target_compile_definitions(shapewright_cli PRIVATE SHAPEWRIGHT_VERSION="${PROJECT_VERSION}")
target_link_libraries(shapewright_cli PUBLIC shapewright_convert)
target_link_libraries(shapewright_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# Two programs with one command line. cli/run.h says why.
add_executable(shapewright cli/run_launcher.cpp)
shapewright_configure(shapewright)
target_link_libraries(shapewright PRIVATE shapewright_cli)
# A graph is many small objects, and mimalloc halves the time of a large one. A sanitizer has its own allocator.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_package(mimalloc REQUIRED)
  set(allocator mimalloc)
  target_sources(shapewright PRIVATE cli/allocator/operator_new.cpp)
endif()
target_link_libraries(shapewright PRIVATE ${allocator})

file(GLOB run_sources CONFIGURE_DEPENDS cli/run/*.cpp)
add_executable(shapewright-run ${run_sources})
shapewright_configure(shapewright-run)
target_link_libraries(shapewright-run PRIVATE shapewright_cli shapewright_runtime shapewright_numpy)
add_dependencies(shapewright shapewright-run)

if(SHAPEWRIGHT_TESTS)
  add_executable(builder-bench bench/builder.cpp)
  shapewright_configure(builder-bench)
  target_link_libraries(builder-bench PRIVATE shapewright::core)

  add_executable(convert-driver bench/convert_driver.cpp)
  shapewright_configure(convert-driver)
  target_link_libraries(convert-driver PRIVATE shapewright_rewrite shapewright_formats ${allocator})

  # Only clang can link it, but every build compiles it.
  add_library(parser_fuzzer_object OBJECT fuzz/parsers.cpp)
  shapewright_configure(parser_fuzzer_object)
  target_link_libraries(parser_fuzzer_object PUBLIC shapewright_convert shapewright_numpy)
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(parser-fuzzer)
    target_link_libraries(parser-fuzzer PRIVATE parser_fuzzer_object)
    target_link_options(parser-fuzzer PRIVATE -fsanitize=fuzzer)
  endif()

  add_executable(executor-driver bench/executor_driver.cpp)
  shapewright_configure(executor-driver)
  target_link_libraries(executor-driver PRIVATE shapewright_analysis shapewright_runtime shapewright_numpy)
endif()
