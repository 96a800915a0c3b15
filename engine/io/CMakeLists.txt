find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

shapewright_layer(io shapewright_ir)
target_include_directories(shapewright_io SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(shapewright_io PRIVATE Boost::boost)
