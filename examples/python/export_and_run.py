"""Exports a function to ONNX, makes its slices static, and runs the result in ONNX Runtime.

Needs `pip install onnxscript onnxruntime`. A model from `torch.onnx.export` goes through the same one line.
"""

import numpy as np
import onnxruntime
from onnxscript import FLOAT, script
from onnxscript import opset18 as op

import shapewright


@script()
def rotate_half(x: FLOAT["batch", "seq", 8]) -> FLOAT["batch", "seq", 8]:  # noqa: F821
    width = op.Shape(x, start=-1)
    half = width / 2
    return op.Concat(-op.Slice(x, half, width, [-1]), op.Slice(x, [0], half, [-1]), axis=-1)


exported = rotate_half.to_model_proto(ir_version=8)
optimized = shapewright.optimize(exported)

for node in shapewright.load(optimized).nodes:
    print(node.op, node.outputs[0].type)

x = np.random.default_rng(0).standard_normal((2, 5, 8), np.float32)
[y] = onnxruntime.InferenceSession(optimized.SerializeToString()).run(None, {"x": x})
np.testing.assert_array_equal(y, np.concatenate([-x[..., 4:], x[..., :4]], axis=-1))
print("ONNX Runtime agrees with NumPy")
