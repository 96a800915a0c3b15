"""Activations that the standard lacks: their shapes, folding, rules and `run`, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.ops.pointwise_rules_test import HEADER, THROUGH_TRANSPOSES
from tools.fuzz.judge import annotated_dims
from tools.fuzz.runtime import run_each

X = np.linspace(-6, 6, 24, dtype=np.float32).reshape(4, 6)
ACTIVATIONS = [
    ("com.microsoft", "QuickGelu", {}),
    ("com.microsoft", "QuickGelu", {"alpha": 0.5}),
    ("com.microsoft", "Gelu", {}),
    ("", "Affine", {"alpha": 2.0, "beta": -3.0}),
    ("", "ScaledTanh", {"alpha": 1.5, "beta": 0.25}),
]


@pytest.fixture(params=ACTIVATIONS, ids=str)
def activation(request):
    domain, op, attributes = request.param
    return helper.make_node(op, ["a"], ["b"], domain=domain, **attributes)


def between_transposes(activation, folder, stored=False):
    """Saves the model, and gives what ONNX Runtime makes of X."""
    nodes = [
        helper.make_node("Transpose", ["x"], ["a"]),
        activation,
        helper.make_node("Transpose", ["b"], ["y"]),
    ]
    inputs = [] if stored else [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 6])]
    outputs = [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)]
    graph = helper.make_graph(
        nodes, "g", inputs, outputs, [numpy_helper.from_array(X, "x")] if stored else []
    )
    opsets = [helper.make_opsetid("", 9), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
    onnx.save(model, folder / "model.onnx")
    [result] = run_each(model, [{} if stored else {"x": X}])
    return result["y"]


def test_its_shape_is_inferred(shapewright, tmp_path, activation):
    between_transposes(activation, tmp_path)
    shapewright("infer", "model.onnx", "-o", "out.onnx", cwd=tmp_path)
    assert list(annotated_dims(onnx.load(tmp_path / "out.onnx"))["b"]) == ["6", "n"]


def test_it_is_folded(shapewright, tmp_path, activation):
    wanted = between_transposes(activation, tmp_path, stored=True)
    shapewright("optimize", "model.onnx", "-o", "out.onnx", cwd=tmp_path)
    model = onnx.load(tmp_path / "out.onnx")
    assert {node.op_type for node in model.graph.node} <= {"Constant", "Identity"}
    [result] = run_each(model, [{}])
    np.testing.assert_allclose(result["y"], wanted, rtol=1e-5, atol=1e-5, strict=True)


def test_a_rule_fires_through_it(shapewright, tmp_path, activation):
    wanted = between_transposes(activation, tmp_path)
    (tmp_path / "my.rules").write_text(HEADER + THROUGH_TRANSPOSES)
    shapewright("optimize", "model.onnx", "-o", "out.onnx", "--rules", "my.rules", cwd=tmp_path)
    model = onnx.load(tmp_path / "out.onnx")
    assert [node.op_type for node in model.graph.node] == [activation.op_type]
    [result] = run_each(model, [{"x": X}])
    np.testing.assert_array_equal(result["y"], wanted, strict=True)


def test_it_runs(shapewright, tmp_path, activation):
    wanted = between_transposes(activation, tmp_path)
    np.savez(tmp_path / "in.npz", x=X)
    shapewright("run", "model.onnx", "--inputs", "in.npz", "--outputs", "out.npz", cwd=tmp_path)
    with np.load(tmp_path / "out.npz") as found:
        np.testing.assert_allclose(found["y"], wanted, rtol=1e-5, atol=1e-5, strict=True)
