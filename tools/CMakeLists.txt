find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(shapewright ${sources})
shapewright_configure(shapewright)
target_link_libraries(shapewright PRIVATE shapewright_api CLI11::CLI11)
# It opens the executor's library when it has something to run.
add_dependencies(shapewright shapewright_run)
# A graph is many small objects, and mimalloc halves the time of a large one. A sanitizer has its own allocator.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_package(mimalloc REQUIRED)
  target_link_libraries(shapewright PRIVATE mimalloc)
  target_sources(shapewright PRIVATE cli/allocator/large_pages.cpp cli/allocator/operator_new.cpp)
endif()

if(SHAPEWRIGHT_TESTS)
  add_executable(builder-bench bench/builder.cpp)
  shapewright_configure(builder-bench)
  target_link_libraries(builder-bench PRIVATE shapewright::core)

  add_executable(speed-driver bench/speed_driver.cpp)
  shapewright_configure(speed-driver)
  target_link_libraries(speed-driver PRIVATE shapewright::run)

  # Only clang can link it, but every build compiles it.
  add_library(parser_fuzzer_object OBJECT fuzz/parsers.cpp)
  shapewright_configure(parser_fuzzer_object)
  target_link_libraries(parser_fuzzer_object PUBLIC shapewright_api)
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(parser-fuzzer)
    target_link_libraries(parser-fuzzer PRIVATE parser_fuzzer_object)
    target_link_options(parser-fuzzer PRIVATE -fsanitize=fuzzer)
  endif()

  find_package(TBB REQUIRED)
  add_executable(executor-driver bench/executor_driver.cpp)
  shapewright_configure(executor-driver)
  target_link_libraries(executor-driver PRIVATE shapewright::run fmt::fmt TBB::tbb)
endif()
