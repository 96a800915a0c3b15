shapewright_layer(eval shapewright_ops)
target_link_libraries(shapewright_eval PRIVATE Boost::headers)
