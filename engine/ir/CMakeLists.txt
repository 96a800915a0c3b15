shapewright_layer(ir shapewright_expr fmt::fmt)
target_link_libraries(shapewright_ir PRIVATE Boost::boost)
if(fmt_VERSION VERSION_GREATER_EQUAL 11)  # its core.h has fmt::format only on request
  target_compile_definitions(shapewright_ir PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
