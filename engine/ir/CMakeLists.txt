shapewright_layer(ir shapewright_expr fmt::fmt)
target_link_libraries(shapewright_ir PRIVATE Boost::boost)
