shapewright_layer(ops shapewright_ir)
target_link_libraries(shapewright_ops PRIVATE Boost::headers)
