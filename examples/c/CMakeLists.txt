cmake_minimum_required(VERSION 3.25)
project(tail LANGUAGES C)

find_package(shapewright 0.1 REQUIRED COMPONENTS run)
add_executable(tail tail.c)
target_link_libraries(tail PRIVATE shapewright::run)
