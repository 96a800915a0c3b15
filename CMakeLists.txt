cmake_minimum_required(VERSION 3.25)
project(shapewright VERSION 0.1.0 LANGUAGES C CXX)

option(SHAPEWRIGHT_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SHAPEWRIGHT_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
find_package(fmt REQUIRED)
find_package(Boost REQUIRED)
include(cmake/targets.cmake)

foreach(layer solver/expr solver/prover engine/ir engine/ops engine/eval engine/analysis engine/io
              engine/rewrite engine/exec engine/api tools)
  add_subdirectory(${layer})
endforeach()

if(SHAPEWRIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
