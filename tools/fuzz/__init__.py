"""Random ONNX graphs, and a judge that holds Shapewright to ONNX Runtime on them."""
