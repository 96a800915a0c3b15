cmake_minimum_required(VERSION 3.25)
project(converter LANGUAGES CXX)

find_package(shapewright 0.1 REQUIRED COMPONENTS core)
add_executable(converter converter.cpp)
target_link_libraries(converter PRIVATE shapewright::core)
