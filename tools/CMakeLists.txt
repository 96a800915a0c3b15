find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(shapewright ${sources})
shapewright_configure(shapewright)
target_compile_definitions(shapewright PRIVATE SHAPEWRIGHT_VERSION="${PROJECT_VERSION}")
target_link_libraries(shapewright PRIVATE shapewright_analysis shapewright_io CLI11::CLI11
                                          nlohmann_json::nlohmann_json)
