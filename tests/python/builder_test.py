"""Building, proving and walking. ONNX Runtime and NumPy say what is right."""

import json

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest

import shapewright as sw


def run_in_runtime(graph, **inputs):
    onnx.checker.check_model(graph.to_onnx(), full_check=True)
    return ort.InferenceSession(graph.to_bytes()).run(None, inputs)


def test_shapes_and_contents_are_known_at_once():
    graph = sw.Graph()
    past = graph.input("past", np.float32, ["batch", "old", 4])
    new = graph.input("new", onnx.TensorProto.FLOAT, ["batch", None, 4])
    both = graph.op("Concat", past, new, axis=1)
    mask = graph.input("mask", "bool", [both.shape[1]])
    assert both.shape == (past.shape[0], past.shape[1] + new.shape[1], 4)
    assert graph.op("Shape", mask).contents == [both.shape[1]]
    halves = graph.add(
        "Split", [both], {"axis": 2, "num_outputs": 2}, outputs=["left", "right"], name="split"
    )
    graph.output(halves.outputs[1])
    [result] = run_in_runtime(
        graph, past=np.zeros((2, 0, 4), "f"), new=np.zeros((2, 3, 4), "f"), mask=np.ones(3, bool)
    )
    sizes = {"batch": 2, "old": 0, "new_dim1": 3}
    assert result.shape == (*(dim.evaluate(sizes) for dim in graph.find("right").shape[:2]), 2)
    assert both.users == [halves] and halves.attributes == {"axis": 2, "num_outputs": 2}


def test_the_prover_has_three_answers():
    graph = sw.Graph()
    x = graph.input("x", "float32", ["n"])
    [n], [cut] = x.shape, graph.op("Slice", x, [0], [4]).shape
    refutation = graph.prove(sw.eq(cut, 4))
    assert refutation.verdict == "refuted" and not refutation
    assert len(range(refutation.counterexample["n"])[:4]) != 4
    graph.assume(n >= 4)
    assert graph.prove(sw.eq(cut, 4)) and graph.simplify(cut) == 4
    assert graph.nodes[0].outputs[0].shape == (4,)
    scaled = graph.op("Resize", x, None, [0.7]).shape[0]
    assert graph.prove(sw.eq(scaled, 7 * n // 10)).verdict == "unknown"
    with pytest.raises(sw.Error, match="contradict"):
        graph.assume("n < 2")
    with pytest.raises(TypeError, match="prove"):
        bool(n > 9)


def test_a_node_that_cannot_run_leaves_no_trace():
    graph = sw.Graph()
    a, b = graph.input("a", "float32", ["n", 2, 1]), graph.input("b", "float32", ["m", 3, 1])
    with pytest.raises(sw.Error, match="Concat"):
        graph.op("Concat", a, b, axis=2)
    assert graph.nodes == [] and a.users == []
    assert graph.prove("n == m").verdict == "refuted"


def test_a_node_that_turns_out_dead_teaches_the_result_nothing():
    graph = sw.Graph()
    x = graph.input("x", "float32", ["n"])
    graph.op("Reshape", x, [4])
    graph.output(graph.op("Slice", x, [0], [4]), "y")
    assert [str(condition) for condition, _ in graph.requirements] == ["n == 4"]
    assert run_in_runtime(graph.optimize()[0], x=np.arange(6, dtype="f"))[0].tolist() == [0, 1, 2, 3]
    for result in (graph, graph.optimize()[0]):
        assert sw.Executor(result).run({"x": [1.0]})["y"].tolist() == [1]
    with pytest.raises(sw.Error, match="Reshape"):  # in a file it runs, as it does in ONNX Runtime
        sw.Executor(sw.load(graph.to_bytes())).run({"x": [1.0]})


def test_any_value_can_be_an_output_under_any_free_name():
    graph = sw.Graph()
    x = graph.input("x", "int64", [1])
    y = graph.op("Neg", x)
    for value, name in [(x, ""), (x, "x2"), (y, "y"), (y, "y2"), (graph.constant([7], "c"), "")]:
        graph.output(value, name)
    assert [output.name for output in graph.to_onnx().graph.output] == ["x", "x2", "y", "y2", "c"]
    assert np.concatenate(run_in_runtime(graph, x=np.array([3]))).tolist() == [3, 3, -3, -3, 7]
    with pytest.raises(sw.Error, match="already has"):
        graph.output(y, "x")


def test_branches_are_built_and_walked():
    graph = sw.Graph()
    x = graph.input("x", "float32", ["n"])
    long, short = graph.subgraph(), graph.subgraph()
    inner = long.op("Slice", x, [0], [4])
    long.output(inner)
    short.output(x)
    with pytest.raises(sw.Error, match="belongs to a subgraph"):
        short.op("Neg", inner)
    y = graph.op("If", graph.op("Greater", graph.op("Size", x), 4), then_branch=long, else_branch=short)
    graph.output(y, "y")
    assert inner.shape == (4,) and y.producer.attributes["then_branch"] == long
    assert long.prove("n > 4") and not graph.prove("n > 4")
    for n in (0, 4, 9):
        assert len(run_in_runtime(graph.optimize()[0], x=np.zeros(n, "f"))[0]) == y.shape[0].evaluate(
            {"n": n}
        )
    with pytest.raises(sw.Error, match="cannot change"):
        long.op("Neg", inner)
    with pytest.raises(sw.Error, match="unused"):
        graph.op("If", True, then_branch=long, else_branch=short)


def test_tensorflows_slice_is_written_as_plain_onnx():
    graph = sw.Graph()
    x = graph.input("x", "int64", ["n", 3])
    y = graph.op(
        "shapewright.StridedSlice", x, [0, -1], [0, 0], [-2, 1], begin_mask=1, end_mask=1, shrink_axis_mask=2
    )
    graph.output(y, "y")
    data = np.arange(15).reshape(5, 3)
    np.testing.assert_array_equal(run_in_runtime(graph, x=data)[0], data[::-2, -1], strict=True)
    assert [node.op for node in graph.nodes] == ["shapewright.StridedSlice"]


def test_static_slices_stay_for_a_back_end_of_ones_own():
    graph = sw.Graph()
    x = graph.input("x", "int64", ["n", 3])
    graph.output(graph.op("Slice", x, graph.op("Div", graph.op("Shape", x, end=1), [2]), [2**62]), "y")
    [node] = graph.optimize(static_slices=True)[0].nodes
    assert (node.op, node.slice.kind, node.slice.axes) == ("shapewright.StaticSlice", "symbolic", [0])
    assert (node.slice.starts[0].evaluate({"n": 5}), node.slice.counts[0].evaluate({"n": 5})) == (2, 3)
    data = np.arange(15).reshape(5, 3)
    again = sw.load(graph.optimize(static_slices=True)[0].to_text().encode())
    np.testing.assert_array_equal(sw.Executor(again).run({"x": data})["y"], data[2:])
    assert graph.op("Slice", x, [0], graph.input("end", "int64", [1])).producer.slice.kind == "run-time"


@pytest.mark.parametrize(
    "dtype", [bool, "i1", "u8", "f2", "f8", "c8", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, "U3"]
)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_a_constant_is_what_onnx_reads(dtype, shape):
    data = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype).T
    graph = sw.Graph(opset=21)
    value = graph.constant(data)
    graph.output(value, "y")
    assert value.constant.tolist() == data.tolist() and value.shape == data.shape
    assert onnx.numpy_helper.to_array(graph.to_onnx().graph.initializer[0]).tolist() == data.tolist()


def rebuild(source, graph, values, context):
    """Copies `source` into `graph` through the public interface, as a converter would."""

    def operand(value):
        if value is not None and value not in values:
            values[value] = graph.constant(value.constant, value.name)
        return values.get(value)

    for value in source.inputs:
        values[value] = graph.input(value.name, value.dtype, value.shape)
    for fact in context:
        graph.assume(fact)
    for node in source.nodes:
        added = graph.add(node.op, map(operand, node.inputs), node.attributes, outputs=len(node.outputs))
        values.update(
            (old, new) for old, new in zip(node.outputs, added.outputs, strict=True) if old is not None
        )
    for value in source.outputs:
        graph.output(operand(value), value.name)


@pytest.mark.parametrize("index", range(4))
def test_an_export_rebuilt_op_by_op_has_the_shapes_and_results_of_the_runtime(shared, score, index):
    def is_flat(path):
        model = onnx.load(path)
        return not model.functions and all(not a.HasField("g") for n in model.graph.node for a in n.attribute)

    path = [path for path in sorted(shared.glob("corpus/onnx/*.onnx")) if is_flat(path)][index * 5]
    spec, model, source, values = (
        json.loads(path.with_suffix(".json").read_text()),
        onnx.load(path),
        sw.load(path),
        {},
    )
    graph = sw.Graph(opset=source.opset())
    rebuild(source, graph, values, spec.get("assume", []))
    inputs = score.feeds(model, spec, spec["bindings"][-1])
    sizes = score.input_sizes(model, inputs, spec["bindings"][-1])
    expected = score.run(score.session(score.exposed(model)), inputs)
    checked = [
        (dim if isinstance(dim, int) else dim.evaluate(sizes)) == size
        for old, new in values.items()
        if old.name in expected and new.shape is not None
        for dim, size in zip(new.shape, expected[old.name].shape, strict=True)
        if isinstance(dim, int) or set(dim.symbols) <= set(sizes)
    ]
    assert len(checked) > 20 and all(checked)
    for name, result in sw.Executor(graph.optimize()[0]).run(inputs).items():
        assert score.same(expected[name], result)


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda g, x: g.op("Relu", sw.Graph().input("x", "float32", [])), sw.Error),
        (lambda g, x: g.prove(sw.Graph().input("x", "float32", ["n"]).shape[0] > 1), sw.Error),
        (lambda g, x: g.op("Relu"), sw.Error),
        (lambda g, x: g.op("", x), sw.Error),
        (lambda g, x: g.op("Relu", "x"), TypeError),
        (lambda g, x: g.op("Relu", object()), TypeError),
        (lambda g, x: g.op("Relu", x, a={}), TypeError),
        (lambda g, x: g.op("Relu", x, a=2**70), TypeError),
        (lambda g, x: g.op("Relu", x, a=list(x.shape)), sw.Error),
        (lambda g, x: g.op("Relu", x, a=g), sw.Error),
        (lambda g, x: g.add("Relu", [x], outputs=0), sw.Error),
        (lambda g, x: g.input("x", "float32", []), sw.Error),
        (lambda g, x: g.input("y", "float33", []), sw.Error),
        (lambda g, x: g.input("y", "float32", [-2]), sw.Error),
        (lambda g, x: g.input("y", "float32", [1.5]), TypeError),
        (lambda g, x: g.input("y", "float32", "n"), TypeError),
        (lambda g, x: g.output(None), TypeError),
        (lambda g, x: g.assume("m > 1"), sw.Error),
        (lambda g, x: g.prove("n + 1"), sw.Error),
        (lambda g, x: g.subgraph().optimize(), sw.Error),
        (lambda g, x: x.shape[0] // 0, sw.Error),
        (lambda g, x: x.shape[0] * 2**62 * 4, sw.Error),
        (lambda g, x: x.shape[0].evaluate({}), sw.Error),
        (lambda g, x: sw.Value(), TypeError),
        (lambda g, x: sw.Graph(opset=0), sw.Error),
    ],
)
def test_misuse_is_an_error(misuse, error):
    graph = sw.Graph()
    x = graph.input("x", "float32", ["n"])
    with pytest.raises(error):
        misuse(graph, x)
    assert graph.nodes == [] and graph.inputs == [x]


@pytest.mark.parametrize(("opset", "is_known"), [(18, False), (20, True), (99, False)])
def test_an_op_is_inferred_only_at_an_opset_that_has_it(opset, is_known):
    graph = sw.Graph(opset=opset)
    result = graph.op("Gelu", graph.input("x", np.float32, [2]))
    assert result.shape == ((2,) if is_known else None)


@pytest.mark.parametrize("opset", range(18, onnx.defs.onnx_opset_version() + 1))
def test_the_ir_version_is_the_one_that_the_opset_needs(opset):
    model = sw.Graph(opset=opset).to_onnx()
    assert model.ir_version == onnx.helper.find_min_ir_version_for(model.opset_import)
