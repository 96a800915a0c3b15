include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
shapewright_embed(rules/targets/*.target target_files.inc)

shapewright_layer(rewrite shapewright_verify)
target_include_directories(shapewright_rewrite PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
