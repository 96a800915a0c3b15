include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
shapewright_embed(rules/*.rules rule_files.inc)

shapewright_layer(verify shapewright_analysis)
target_include_directories(shapewright_verify PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
