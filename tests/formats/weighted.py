"""A model that adds one number to its input, so that ONNX Runtime can tell whose weights a file has."""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper


def write_adder(path, number, data=None, length=1000):
    """With `data`, the weights are in a file of that name, behind a gap that our own files do not have."""
    weight = numpy_helper.from_array(np.full(length, number, np.float32), "w")
    path.parent.mkdir(parents=True, exist_ok=True)
    if data:
        (path.parent / data).write_bytes(bytes(64) + weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, data, 64, 4 * length)
        weight.ClearField("raw_data")
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [length])
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "g", [x], [y], [weight])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    path.write_bytes(model.SerializeToString())
    return path


def added_by(path):
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    (number,) = set(session.run(None, {"x": np.zeros(1, np.float32)})[0])
    return number


def contents(folder):
    """Of all that is below `folder`: a file's bytes, a link's text, and None for a folder."""
    return {
        str(path.relative_to(folder)): (
            path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None
        )
        for path in folder.rglob("*")
    }
