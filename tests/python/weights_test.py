"""Large weights go in and out of a ModelProto apart from it, and that changes nothing in the result."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import shapewright as sw

SIDE = 600
UNKNOWN_FIELD = b"\xf8\x7f\x05"  # number 2047, with the value 5


def weighty_model():
    """Its weights are kept, folded, merged, unused, and stored as a list of floats."""
    random = np.random.default_rng(0)
    arrays = {
        name: random.random((SIDE, SIDE), np.float32) for name in ("kept", "turned", "unused", "listed")
    }
    arrays["twin"] = arrays["kept"]
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items() if name != "listed"]
    weights.insert(1, helper.make_tensor("listed", TensorProto.FLOAT, [SIDE, SIDE], arrays["listed"].ravel()))
    weights[0].doc_string = "stays"
    nodes = [helper.make_node("Transpose", ["turned"], ["folded"])]
    for at, name in enumerate(("kept", "folded", "twin", "listed")):
        nodes.append(helper.make_node("MatMul", [f"x{at}", name], [f"x{at + 1}"]))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", SIDE])] for name in ("x0", "x4")]
    graph = helper.make_graph(nodes, "g", *ends, weights, doc_string="of the graph")
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], producer_name="us"), arrays


@pytest.mark.parametrize("verb", ["optimize", "infer"])
@pytest.mark.parametrize("unknown_in", [None, "model", "graph", "tensor"])
def test_a_proto_gives_what_its_file_does(shapewright, tmp_path, verb, unknown_in):
    model, _ = weighty_model()
    if unknown_in:
        parts = {"model": model, "graph": model.graph, "tensor": model.graph.initializer[0]}
        parts[unknown_in].MergeFromString(UNKNOWN_FIELD)
    given = model.SerializeToString()
    (tmp_path / "in.onnx").write_bytes(given)
    shapewright(verb, tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    is_same = getattr(sw, verb)(model) == onnx.load(tmp_path / "out.onnx")
    is_untouched = model.SerializeToString() == given
    assert is_same and is_untouched


def test_the_report_has_the_size_of_the_whole_proto(shapewright, tmp_path):
    model, _ = weighty_model()
    onnx.save(model, tmp_path / "in.onnx")
    ended = shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "a.onnx", "--json")
    assert sw.optimize(model, output=tmp_path / "b.onnx").to_json() == ended.stdout
    assert str(model.ByteSize()) in ended.stdout


def test_a_graph_keeps_the_weights_that_it_was_loaded_with():
    model, arrays = weighty_model()
    graph = sw.load(model)
    model.Clear()
    for result in (graph.to_onnx(), graph.to_onnx()):
        found = {tensor.name: numpy_helper.to_array(tensor) for tensor in result.graph.initializer}
        assert found.keys() == arrays.keys()
        assert all(np.array_equal(found[name], arrays[name]) for name in arrays)


def test_a_weight_with_too_little_data_is_named():
    model, _ = weighty_model()
    model.graph.initializer[2].raw_data = b"1234"
    with pytest.raises(sw.Error, match="initializer 'turned'"):
        sw.infer(model)
