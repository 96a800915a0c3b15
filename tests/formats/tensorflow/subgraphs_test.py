"""TFLite's loops, branches and composites, and its custom ops."""

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers

from tests.formats.tensorflow.litert import assert_matches, noise, ops_in
from tests.formats.tensorflow.model_files import Tflite, options
from tests.formats.tensorflow.model_files_test import refusal

ONE, ROW = np.array(1, np.int32), noise(np.float32, 1, 3)


def with_inputs(graph, types):
    inner = graph.subgraph()
    return inner, [inner.input(f"in{at}", *each) for at, each in enumerate(types)]


def counted_loop(graph, limit, operands, types, step):
    """Applies `step` to the operands `limit` times."""
    types = [(np.int32, []), (np.int32, []), *types]
    condition, (count, most, *_) = with_inputs(graph, types)
    condition.op("LESS", "goes_on", [count, most], dtype=bool, shape=[])
    body, (count, most, *rest) = with_inputs(graph, types)
    body.outputs = [
        body.op("ADD", "next", [count, ONE], options("Add"), np.int32, shape=[]),
        most,
        *step(body, *rest),
    ]
    outputs = [graph.tensor(f"out{at}_{body.index}", *each) for at, each in enumerate(types)]
    settings = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    return graph.node("WHILE", [ONE - 1, limit, *operands], outputs, settings)[2:]


def branch(graph, condition, operands, types, *ways):
    indices = []
    for way in ways:
        inner, inputs = with_inputs(graph, types)
        inner.outputs = [way(inner, *inputs)]
        indices.append(inner.index)
    settings = options("If", thenSubgraphIndex=indices[0], elseSubgraphIndex=indices[1])
    return graph.op("IF", "chosen", [condition, *operands], settings, shape=[1, 3])


def composite(graph, name, x, inner):
    settings = options(
        "StableHLOComposite",
        name="odml.any",
        compositeAttributes=list(flexbuffers.Dumps({})),
        decompositionSubgraphIndex=inner.index,
    )
    return graph.op("STABLEHLO_COMPOSITE", name, [x], settings, shape=[1, 3])


@pytest.mark.parametrize("trips", [0, 3])
def test_a_loop_may_grow_what_it_carries(shapewright, trips, tmp_path):
    def step(body, row, stack, weights):
        row = body.op(
            "FULLY_CONNECTED", "row", [row, weights, -1], options("FullyConnected", fusedActivationFunction=1)
        )
        longer = body.op("CONCATENATION", "stack", [stack, row], options("Concatenation"))
        return row, body.op("PAD", "padded", [longer, np.int32([[1, 0], [0, 0]])]), weights

    model, types = Tflite(), [(np.float32, [1, 3]), (np.float32, [1, 3]), (np.float32, [3, 3])]
    x, limit = model.input("x", np.float32, [1, 3]), model.input("n", np.int32, [])
    row, stack, _ = counted_loop(model, limit, [x, x, noise(np.float32, 3, 3)], types, step)
    model.outputs = [row, stack, model.op("SHAPE", "size", [stack], options("Shape", outType=2), np.int32)]
    written = assert_matches(
        shapewright, model.write(tmp_path), {"x": ROW, "n": np.array(trips, np.int32)}, tmp_path
    )
    # The limit and the weights are read from outside.
    assert [len(node.output) for node in written.graph.node if node.op_type == "Loop"] == [3]


@pytest.mark.parametrize("flag", [False, True])
def test_bodies_nest_and_may_change_a_variable(shapewright, flag, tmp_path):
    row = (np.float32, [1, 3])

    def add_up(graph, x, total):
        added = graph.op(
            "ADD", "added", [graph.op("READ_VARIABLE", "old", [total], shape=[1, 3]), x], options("Add")
        )
        graph.node("ASSIGN_VARIABLE", [total, added], [])
        return graph.op("SIN", "sine", [x], shape=[1, 3])

    def step(body, x, total, condition):
        types = [row, ("RESOURCE", [])]
        return (
            branch(
                body, condition, [x, total], types, add_up, lambda graph, x, _: graph.op("NEG", "minus", [x])
            ),
            total,
            condition,
        )

    model = Tflite()
    x, condition = model.input("x", *row), model.input("flag", bool, [1])
    total = model.op(
        "VAR_HANDLE",
        "total",
        [],
        options("VarHandle", container="", sharedName="total"),
        "RESOURCE",
        shape=[],
    )
    model.node("ASSIGN_VARIABLE", [total, x], [])
    y, _, _ = counted_loop(model, ONE * 3, [x, total, condition], [row, ("RESOURCE", []), (bool, [1])], step)
    model.outputs = [y, model.op("READ_VARIABLE", "sum", [total], shape=[1, 3])]
    assert_matches(shapewright, model.write(tmp_path), {"x": ROW, "flag": np.array([flag])}, tmp_path)


def test_a_composite_is_what_it_decomposes_into(shapewright, tmp_path):
    model = Tflite()
    inner, (x,) = with_inputs(model, [(np.float32, [1, 3])])
    inner.op(
        "MUL", "scaled", [inner.op("COS", "cosine", [x]), np.float32([1, 2, 3])], options("Mul"), shape=[1, 3]
    )
    composite(model, "y", composite(model, "once", model.input("x", np.float32, [1, 3]), inner), inner)
    written = assert_matches(shapewright, model.write(tmp_path), {"x": ROW}, tmp_path)
    assert ops_in(written) == ["Cos", "Mul"] * 2


@pytest.mark.parametrize(
    ("depth", "calls", "reason"),
    [(0, 1, "subgraph 0 calls itself"), (40, 1, "more than 32 deep"), (30, 2, "too often")],
)
def test_calls_without_bound_are_refused(shapewright, depth, calls, reason, tmp_path):
    model = graph = Tflite()
    x = model.input("x", np.float32, [1, 3])
    if depth == 0:
        composite(model, "y", x, model)
    for _ in range(depth):
        inner, (argument,) = with_inputs(graph, [(np.float32, [1, 3])])
        for _ in range(calls):
            x = composite(graph, "y", x, inner)
        graph, x = inner, argument
    if depth:
        graph.op("NEG", "y", [x])
    assert reason in refusal(shapewright, model.write(tmp_path))


def test_a_call_that_does_not_fit_is_refused(shapewright, tmp_path):
    model = Tflite()
    inner, operands = with_inputs(model, [(np.float32, [1, 3])] * 2)
    inner.op("ADD", "sum", operands)
    composite(model, "y", model.input("x", np.float32, [1, 3]), inner)
    assert "subgraph 1 is called with the wrong number of operands" in refusal(
        shapewright, model.write(tmp_path)
    )
    model.model.subgraphs.pop()
    assert "it has no subgraph 1" in refusal(shapewright, model.write(tmp_path))


def test_a_custom_op_is_an_opaque_node_with_its_options(shapewright, tmp_path):
    model = Tflite()
    operands = [
        model.input("x", np.int8, [1, 3], scale=0.5, zero=-2),
        -1,
        ROW,
        model.tensor("scratch", np.uint8, [9]),
    ]
    boxes = model.tensor("boxes", np.float32, [-1, 4])
    model.node("my.Detect", operands, [boxes], customOptions=[1, 0, 255])
    model.op("RELU", "y", [boxes])
    result = shapewright("optimize", model.write(tmp_path), "-o", tmp_path / "out.onnx")
    assert "the op is not known" in result.stdout
    written = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(written)
    node = written.graph.node[0]
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    assert (node.domain, node.op_type, node.input[:2]) == ("tflite", "my_Detect", ["x", ""])
    assert onnx.numpy_helper.to_array(attributes.pop("custom_options")).tolist() == [1, 0, 255]
    assert attributes == {"input0_scale": [0.5], "input0_zero_point": [-2]}
    assert written.graph.output[0].type.tensor_type.shape.dim[1].dim_value == 4
