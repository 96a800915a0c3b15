shapewright_layer(ops shapewright_ir)
