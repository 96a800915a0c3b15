"""Chains of slices that are too long for a rewrite whose formulas, or whose debts, grow with each step."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper

END = 2**63 - 1


def optimized(shapewright, folder, nodes, last, constants):
    lists = [helper.make_tensor(name, TensorProto.INT64, [1], [value]) for name, value in constants.items()]
    first = helper.make_tensor_value_info("x0", TensorProto.FLOAT, ["n"])
    result = helper.make_tensor_value_info(last, TensorProto.FLOAT, [None])
    graph = helper.make_graph(nodes, "g", [first], [result], lists)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9),
        folder / "in.onnx",
    )
    shapewright("optimize", folder / "in.onnx", "-o", folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


@pytest.mark.parametrize(("start", "end"), [(1, END), (1, -1), (2, -3), (0, -1)])
def test_slices_that_trim_a_symbolic_axis_become_one(shapewright, tmp_path, start, end):
    count = 40
    nodes = [helper.make_node("Slice", [f"x{at}", "start", "end"], [f"x{at + 1}"]) for at in range(count)]
    result = optimized(shapewright, tmp_path, nodes, f"x{count}", {"start": start, "end": end})
    assert [node.op_type for node in result.graph.node] == ["Slice"]
    session = ort.InferenceSession(result.SerializeToString())
    for length in range(5 * count + 5):
        given = expected = np.arange(length, dtype=np.float32)
        for _ in range(count):
            expected = expected[start:end]
        np.testing.assert_array_equal(session.run(None, {"x0": given})[0], expected)


def test_the_last_of_thousands_of_slices_becomes_static_as_the_first_does(shapewright, tmp_path):
    count, nodes = 2500, []
    for at in range(count):
        nodes += [
            helper.make_node("Shape", [f"x{at}"], [f"size{at}"]),
            helper.make_node("Sub", [f"size{at}", "one"], [f"end{at}"]),
            helper.make_node("Slice", [f"x{at}", "one", f"end{at}"], [f"cut{at}"]),
            helper.make_node("Sin", [f"cut{at}"], [f"x{at + 1}"]),
        ]
    result = optimized(shapewright, tmp_path, nodes, f"x{count}", {"one": 1})
    assert {node.op_type for node in result.graph.node} == {"Slice", "Sin"}
