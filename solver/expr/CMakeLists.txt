shapewright_layer(expr)
