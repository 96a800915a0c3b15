cmake_minimum_required(VERSION 3.25)
project(squares LANGUAGES CXX)

find_package(shapewright 0.1 REQUIRED COMPONENTS core)
add_executable(squares squares.cpp)
target_link_libraries(squares PRIVATE shapewright::core)
