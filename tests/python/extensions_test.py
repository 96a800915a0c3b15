"""Custom ops and added rules."""

import numpy as np
import pytest

import shapewright as sw

RULE = """shapewright rules 1
rule my-whole-slice
  match    StaticSlice(x, start, length, step)
  when     length == extent(x) and {condition}
  replace  x
  fires    (x: float32[n, 6]) y = Slice(x, [0], [9223372036854775807], [0])
  stays    (x: float32[n, 6]) y = Slice(x, [0], [1000], [0])
"""


def fold_shape(call):
    [length], width = call.shape(0), call.attributes["width"]
    call.require(sw.eq(length % width, 0), "the width must divide the length")
    call.set_output(0, call.dtype(0), [length // width, width])


def graph_with(shape, kernel=None, **attributes):
    context = sw.Context()
    context.add_op("test.Op", shape, kernel)
    graph = sw.Graph(context=context)
    graph.output(graph.op("test.Op", graph.input("x", "int64", ["n"]), **attributes), "y")
    return graph, context


def test_a_custom_op_is_inferred_optimized_around_saved_and_run():
    graph, context = graph_with(fold_shape, lambda x, width: x.reshape(-1, width), width=3)
    [y] = graph.outputs
    assert graph.prove("n % 3 == 0") and graph.prove(sw.eq(y.shape[0] * 3, graph.dim("n")))
    graph.output(graph.op("Slice", y, [1], graph.op("Shape", y, start=1), [1]), "z")
    better, report = sw.load(graph.to_bytes(), context=context).optimize()
    assert [node.op for node in better.nodes] == ["test.Op", "Slice"] and report["after"][
        "dynamic_slices"
    ] == 0
    executor = sw.Executor(better)
    for n in (6, 0, 6):
        np.testing.assert_array_equal(
            executor.run({"x": np.arange(n)})["z"], np.arange(n).reshape(-1, 3)[:, 1:]
        )
    with pytest.raises(sw.Error, match="n % 3 == 0"):
        executor.run({"x": np.arange(4)})


def test_a_size_may_depend_on_data():
    graph, _ = graph_with(
        lambda call: call.set_output(0, "int64", [call.data_size(call.shape(0)[0])]), lambda x: x[x > 0]
    )
    graph.output(graph.op("Neg", graph.outputs[0]), "z")
    assert graph.prove(graph.outputs[1].shape[0] <= graph.dim("n"))
    executor = sw.Executor(graph)
    assert [executor.run({"x": x})["z"].tolist() for x in ([1, 0, 2], [0, 0, 5], [0, 0, 0])] == [
        [-1, -2],
        [-5],
        [],
    ]


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (None, sw.Error, "no kernel"),
        (lambda x, width: x, sw.Error, "disagree"),
        (lambda x, width: x.reshape(-1, width).astype("f"), sw.Error, "gives float32"),
        (lambda x, width: None, sw.Error, "did not fill"),
        (lambda x, width: {}["missing"], KeyError, "missing"),
    ],
)
def test_a_wrong_kernel_is_an_error(kernel, error, message):
    graph, _ = graph_with(fold_shape, kernel, width=2)
    with pytest.raises(error, match=message):
        sw.Executor(graph).run({"x": np.arange(4)})


@pytest.mark.parametrize(
    ("shape", "error", "message"),
    [
        (lambda call: None, sw.Error, "gives no output 0"),
        (lambda call: call.shape(1), sw.Error, "input 1 is missing"),
        (lambda call: call.set_output(0, "int64", [-1]), sw.Error, "negative"),
        (lambda call: call.require(False, "never"), sw.Error, r"\(Op\): never"),
        (lambda call: {}["missing"], KeyError, "missing"),
    ],
)
def test_a_wrong_shape_function_is_an_error(shape, error, message):
    with pytest.raises(error, match=message):
        graph_with(shape)


def test_a_call_cannot_be_used_after_it_returns():
    calls = []
    graph_with(lambda call: (calls.append(call), call.set_output(0, "int64", [])))
    with pytest.raises(sw.Error, match="has returned"):
        calls[0].shape(0)


@pytest.mark.parametrize("op", ["Add", "ai.onnx.If", "shapewright.StaticSlice"])
def test_a_built_in_op_keeps_its_meaning(op):
    with pytest.raises(sw.Error, match="built in"):
        sw.Context().add_op(op, fold_shape)


def test_a_rule_is_proved_before_it_is_used():
    context = sw.Context()
    with pytest.raises(sw.Error, match=r"mine.rules:2.*my-whole-slice"):
        context.add_rules(RULE.format(condition="step != 0"), "mine.rules")
    context.add_rules(RULE.format(condition="step == 1"))
    graph = sw.Graph(context=context)
    graph.output(graph.op("Neg", graph.op("Slice", graph.input("x", "float32", ["n"]), [0], [2**62])))
    better, report = graph.optimize()
    assert [node.op for node in better.nodes] == ["Neg"] and report["steps"]["my-whole-slice"] == 1
