"""Passes of one's own. ONNX Runtime and NumPy say what is right."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest

import shapewright as sw

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = Path(sw.__file__).parents[1]
X = np.array([-1.5, 0.5, 2, 3], "f")


def model_of(signature, body):
    header = '<ir_version: 8, opset_import: ["" : 18, "my" : 1]>'
    return onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}")


def load(signature, body, **options):
    return sw.load(model_of(signature, body), **options)


def run(graph, **inputs):
    """The outputs by name. The checker sees to the order of the nodes and to the annotations."""
    onnx.checker.check_model(graph.to_onnx(), full_check=True)
    session = ort.InferenceSession(graph.to_bytes())
    return dict(
        zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True)
    )


def ops(graph):
    return [node.op for node in graph.nodes]


@pytest.fixture
def chain():
    return load("(float[n] x) => (float[n] y)", "a = Neg(x)\n b = Relu(a)\n y = Abs(b)")


def test_new_nodes_move_to_their_readers_and_the_unused_go(chain):
    relu = chain.find("b").producer
    with sw.Editor(chain, "scale") as editor:
        chain.op("Sin", chain.find("x"))
        editor.replace(chain.find("b"), chain.op("Mul", chain.op("Floor", chain.find("x")), np.float32(3)))
    assert ops(chain) == ["Floor", "Mul", "Abs"]
    assert relu.is_removed and chain.find("a") is None
    np.testing.assert_array_equal(run(chain, x=X)["y"], abs(np.floor(X) * 3))
    assert chain.optimize()[1]["steps"]["scale"] == 1


@pytest.mark.parametrize(("name", "expected"), [("x", np.maximum(-np.floor(X), 0)), ("y", [1, 0, 0, 0])])
def test_a_node_goes_after_a_value_and_an_output_keeps_its_name(chain, name, expected):
    with sw.Editor(chain, "floor") as editor:
        editor.replace(chain.find(name), chain.op("Floor", chain.find(name)))
    np.testing.assert_array_equal(run(chain, x=X)["y"], expected)
    assert chain.find("y") == chain.outputs[0]


def test_an_output_is_replaced_by_an_input(chain):
    with sw.Editor(chain, "skip") as editor:
        editor.replace(chain.find("y"), chain.find("x"))
    np.testing.assert_array_equal(run(chain, x=X)["y"], X)


def test_outputs_are_chosen(chain):
    with sw.Editor(chain, "cut") as editor:
        editor.set_outputs([chain.find("a"), chain.constant(np.float32([7]), "seven"), chain.find("x")])
    results = run(chain, x=X)
    assert {name: list(result) for name, result in results.items()} == {
        "a": list(-X),
        "seven": [7],
        "x": list(X),
    }
    assert "Relu" not in ops(chain)


def test_an_operand_is_added_and_left_out():
    graph = load("(float[n] x) => (float[n] y) <float low = {1}>", "y = Clip(x, low)")
    with sw.Editor(graph, "ceiling") as editor:
        editor.set_input(graph.nodes[0], 2, graph.constant(np.float32(2)))
        editor.set_input(graph.nodes[0], 1, None)
    np.testing.assert_array_equal(run(graph, x=X)["y"], np.minimum(X, 2))
    assert len(graph.to_onnx().graph.initializer) == 1


def test_shapes_and_contents_follow_an_edit():
    graph = load(
        "(float[n, 6] x) => (int64[2] s) <int64[2] to = {-1, 2}>",
        "r = Reshape(x, to)\n t = Relu(r)\n s = Shape(t)",
    )
    with sw.Editor(graph, "regroup") as editor:
        editor.replace(graph.find("to"), graph.constant(np.int64([-1, 3])))
        claimed = [graph.dim("2 * n"), 3]
        assert graph.find("s").contents == claimed == list(graph.find("t").shape)
    assert list(run(graph, x=np.zeros((5, 6), "f"))["s"]) == [10, 3]


@pytest.mark.parametrize("is_optimized", [False, True])
def test_the_fact_of_a_removed_node_goes_and_an_assumed_one_stays(is_optimized):
    signature = "(float[n] x) => (float[?] y) <int64[2] pairs = {-1, 2}, int64[1] flat = {-1}>"
    body = "a = Reshape(x, pairs)\n b = Relu(a)\n c = Reshape(b, flat)\n y = Neg(c)"
    graph = load(signature, body, assume=["n >= 3"])
    graph = graph.optimize()[0] if is_optimized else graph
    assert graph.prove("n % 2 == 0")
    with sw.Editor(graph, "flat") as editor:
        editor.replace(graph.find("c"), graph.op("Relu", graph.find("x")))
    for result in graph, sw.load(graph.to_bytes()), graph.optimize()[0]:
        assert result.prove("n % 2 == 0").verdict == "refuted" and result.prove("n >= 3")
        np.testing.assert_array_equal(run(result, x=X[:3])["y"], -np.maximum(X[:3], 0))


@pytest.mark.parametrize("is_optimized", [False, True])
def test_a_fact_goes_although_its_node_stays(is_optimized):
    """Under the fact the two values have one type, but the Concat then no longer teaches it."""
    body = "a = Add(x, x)\n b = Sub(z, z)\n c = Neg(b)\n y = Concat<axis = 1>(a, c)\n w = Sin(b)"
    graph = load("(float[n, 1] x, float[m, 1] z) => (float[?, 2] y, float[?, 1] w)", body)
    graph = graph.optimize()[0] if is_optimized else graph
    with sw.Editor(graph, "first") as editor:
        editor.replace(graph.find("w"), graph.op("Cos", graph.find("b")))
    assert graph.prove("n == m")
    with sw.Editor(graph, "rewire") as editor:
        editor.set_input(graph.find("c").producer, 0, graph.find("a"))
    assert not graph.prove("n == m") and not sw.load(graph.to_bytes()).prove("n == m")
    assert graph.find("w").shape[0] == graph.dim("m")
    assert run(graph, x=np.ones((2, 1), "f"), z=np.ones((3, 1), "f"))["w"].shape == (3, 1)


def test_an_unused_node_teaches_once_it_is_used():
    signature = "(float[n] x) => (float[n] y) <int64[2] pairs = {-1, 2}, int64[1] flat = {-1}>"
    graph = load(
        signature, "s = Sin(x)\n a = Neg(s)\n p = Reshape(x, pairs)\n b = Reshape(p, flat)\n y = Abs(a)"
    )
    for old, value in ("s", "x"), ("a", "b"):
        assert not graph.prove("n % 2 == 0")
        with sw.Editor(graph, "use") as editor:
            editor.replace(graph.find(old), graph.find(value))
    assert graph.prove("n % 2 == 0")
    with pytest.raises(Exception, match="Reshape"):
        run(graph, x=X[:3])


def test_an_unknown_op_is_believed_only_for_the_operands_that_it_had():
    signature = "(float[4] x) => (float[4] y) <float[4] b, float[4] c>"
    graph = load(signature, "a = Neg(x)\n b = my.Odd(a)\n c = my.Odd(b)\n y = Abs(c)")
    with sw.Editor(graph, "same") as editor:
        editor.replace(graph.find("a"), graph.op("Relu", graph.find("x")))
    assert graph.find("y").shape == (4,)
    operand = graph.find("b").producer.inputs[0]
    with sw.Editor(graph, "longer") as editor:
        editor.replace(operand, graph.op("Concat", operand, operand, axis=0))
        assert graph.find("y").shape is None
        editor.cancel()
    assert graph.find("y").shape == (4,)
    with sw.Editor(graph, "longer") as editor:
        editor.replace(operand, graph.op("Concat", operand, operand, axis=0))
    assert graph.find("y").shape is None and sw.load(graph.to_bytes()).find("y").shape is None


def test_a_refused_edit_leaves_the_graph_as_it_was(chain):
    x, a, b, y = map(chain.find, "xaby")
    foreign = sw.Graph().input("x", "float32", [1])
    inner = chain.subgraph().op("Neg", x)
    with sw.Editor(chain, "first") as editor:
        gone = chain.op("Sin", x)
    before = chain.to_text()
    with sw.Editor(chain, "wrong") as editor:
        for complaint, edit in [
            ("cycle", lambda: editor.replace(a, y)),
            ("cycle", lambda: editor.set_input(b.producer, 0, b)),
            ("another graph", lambda: editor.replace(a, foreign)),
            ("subgraph", lambda: editor.replace(a, inner)),
            ("subgraph", lambda: editor.set_outputs([inner])),
            ("removed", lambda: editor.replace(a, gone)),
            ("removed", lambda: chain.op("Neg", gone)),
            ("removed", lambda: gone.shape),
            ("read by node for 'b'", lambda: editor.remove(a.producer)),
            ("is an output", lambda: editor.remove(y.producer)),
            ("no operand 2", lambda: editor.set_input(a.producer, 2, x)),
            ("two inputs or outputs named 'a'", lambda: editor.set_outputs([a, a])),
            ("at least one", lambda: editor.set_outputs([])),
            ("open step", lambda: sw.Editor(chain, "second")),
        ]:
            with pytest.raises(sw.Error, match=complaint):
                edit()
            assert chain.to_text() == before
    with pytest.raises(sw.Error, match="has ended"):
        editor.replace(a, x)
    assert not {"first", "wrong"} & set(chain.optimize()[1]["steps"])


def test_a_step_is_taken_as_a_whole_or_not_at_all():
    graph = load("(float[4] x) => (float[4] y)", "a = Neg(x)\n b = Abs(x)\n y = Add(a, b)")
    before, add = graph.to_text(), graph.nodes[2]

    def shorten(count):
        with sw.Editor(graph, "shorten") as editor:
            parts = [graph.op("Slice", operand, [0], [3]) for operand in add.inputs]
            for index, part in enumerate(parts[:count]):
                editor.set_input(add, index, part)

    with pytest.raises(sw.Error, match="Add"):
        shorten(1)
    assert graph.to_text() == before and graph.find("y").shape == (4,)
    with pytest.raises(KeyError), sw.Editor(graph, "own-op") as editor:
        editor.replace(graph.find("y"), graph.op("other.Op", graph.find("x")))
        editor.remove(add)
        raise KeyError
    assert graph.to_text() == before
    shorten(2)
    np.testing.assert_array_equal(run(graph, x=X)["y"], (abs(X) - X)[:3])


BRANCHES = """a = Neg(x)
    y = If(c) <then_branch = t () => (float[n] u) { s = Sin(a)\n u = Abs(s) },
               else_branch = e () => (float[n] v) { v = Relu(a) }>
    z = Ceil(x)"""


def test_a_branch_is_edited():
    graph = load("(float[n] x, bool c) => (float[n] y, float[n] z)", BRANCHES)
    then, otherwise = (graph.nodes[1].attributes[name] for name in ("then_branch", "else_branch"))
    with sw.Editor(otherwise, "branches") as editor:
        with pytest.raises(sw.Error, match="cycle"):
            then.op("Neg", graph.find("y"))
        editor.replace(then.find("s"), then.op("Mul", graph.find("z"), graph.constant(np.float32(2))))
        editor.set_outputs([graph.find("z")])
    assert ops(graph) == ["Ceil", "If"]
    np.testing.assert_array_equal(run(graph, x=X, c=np.array(True))["y"], abs(np.ceil(X) * 2))
    np.testing.assert_array_equal(run(graph, x=X, c=np.array(False))["y"], np.ceil(X))
    with sw.Editor(graph, "drop") as editor:
        editor.set_outputs([graph.find("z")])
    with pytest.raises(sw.Error, match="removed"):
        then.op("Neg", graph.find("x"))


def test_a_new_if_takes_a_place(chain):
    with sw.Editor(chain, "guard") as editor:
        a = chain.find("a")
        then, otherwise = chain.subgraph(), chain.subgraph()
        then.output(then.op("Floor", a))
        editor.replace(chain.find("y"), chain.op("Concat", chain.find("y"), chain.find("y"), axis=0))
        assert chain.find("y").shape == (chain.dim("2 * n"),)
        otherwise.output(otherwise.op("Ceil", a))
        is_long = chain.op("Greater", chain.op("Size", a), np.int64(3))
        editor.replace(a, chain.op("If", is_long, then_branch=then, else_branch=otherwise))
    np.testing.assert_array_equal(run(chain, x=X)["y"], [1, 0, 0, 0] * 2)
    np.testing.assert_array_equal(run(chain, x=X[:2])["y"], [2, 0] * 2)


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_leave_the_shapes_that_the_runtime_finds(seed):
    choice = random.Random(seed).choice
    body = "a = Neg(x)\n b = Abs(z)\n c = Concat<axis = 1>(a, b)\n d = Relu(c)\n y = Add(d, d)\n w = Neg(b)"
    graph = load("(float[n, 2] x, float[m, 2] z) => (float[?, ?] y, float[?, ?] w)", body)

    def value():
        return choice(graph.inputs + [node.outputs[0] for node in graph.nodes])

    def new(operand):
        return choice(
            [
                lambda: operand,
                lambda: graph.op("Neg", operand),
                lambda: graph.op("Transpose", operand),
                lambda: graph.op("Concat", operand, value(), axis=choice([0, 1])),
            ]
        )()

    for _ in range(25):
        before = graph.to_text()
        try:
            with sw.Editor(graph, "random") as editor:
                for _ in range(choice([1, 1, 2])):
                    old = value()
                    editor.replace(old, new(choice([old, value()])))
        except sw.Error:
            assert graph.to_text() == before
        model = graph.to_onnx()
        del model.graph.value_info[:], model.graph.output[:]
        values = [node.outputs[0] for node in graph.nodes]
        model.graph.output.extend(onnx.ValueInfoProto(name=each.name) for each in values)
        for each in model.graph.input:
            each.type.tensor_type.shape.dim[0].dim_param = each.name
        options = ort.SessionOptions()
        options.graph_optimization_level, options.log_severity_level = (
            ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
            4,
        )
        session = ort.InferenceSession(model.SerializeToString(), options)
        for sizes in {"n": 2, "m": 2}, {"n": 3, "m": 3}, {"n": 2, "m": 3}, {"n": 1, "m": 2}:
            try:
                results = session.run(
                    None, {"x": np.ones((sizes["n"], 2), "f"), "z": np.ones((sizes["m"], 2), "f")}
                )
            except ort.capi.onnxruntime_pybind11_state.Fail:
                continue
            for each, result in zip(values, results, strict=True):
                assert (
                    tuple(dim if isinstance(dim, int) else dim.evaluate(sizes) for dim in each.shape)
                    == result.shape
                )
            assert all(condition.evaluate(sizes) for condition, _ in graph.requirements)


@pytest.mark.parametrize("edit", ["node", "constant", "drop"])
def test_edits_that_keep_types_do_not_infer_the_graph_again(edit):
    """A shape function counts the inferences. The last node teaches a fact, which is the hard case."""
    inferences = []

    def count(call):
        inferences.append(call.input_count)
        call.set_output(0, call.dtype(0), call.shape(0))

    context = sw.Context()
    context.add_op("my.Count", count)
    layers = 500
    body = "\n".join(f"p{i} = Pow(v{i}, two)\n v{i + 1} = Add(p{i}, bias)" for i in range(layers))
    graph = load(
        "(float[n, 2] x, float[m, 2] z) => (float[?, 4] y) <float two = {2}, float[2] bias = {1, 2}>",
        f"v0 = my.Count(x)\n {body}\n y = Concat<axis = 1>(v{layers}, z)",
        context=context,
    )
    inferences.clear()
    for node in graph.nodes:
        if node.op == "Pow" and node.outputs[0].shape[1] == 2:
            x = node.inputs[0]
            with sw.Editor(graph, edit) as editor:
                if edit == "constant":
                    editor.set_input(node, 1, graph.constant(np.float32(3)))
                else:
                    editor.replace(node.outputs[0], graph.op("Mul", x, x) if edit == "node" else x)
    assert graph.prove("n == m") and len(inferences) <= 2
    assert graph.optimize()[1]["steps"][edit] == layers


SQUARES = "a = Pow(x, two)\n b = Pow(a, three)\n y = Pow(b, two)"


@pytest.mark.parametrize("language", ["C++", "Python", "manual"])
def test_the_examples(tmp_path, language):
    model = model_of("(float[n] x) => (float[n] y) <float two = {2}, float three = {3}>", SQUARES)
    onnx.save(model, tmp_path / "model.onnx")
    blocks = [block.split("```")[0] for block in (ROOT / "docs/passes.md").read_text().split("```python")[1:]]
    command = {
        "C++": [PACKAGES.parent / "bin/squares"],
        "Python": [sys.executable, ROOT / "examples/python/squares.py"],
        "manual": [sys.executable, "-c", "".join(blocks)],
    }[language]
    environment = {**os.environ, "PYTHONPATH": str(PACKAGES)}
    output = subprocess.check_output(
        [*command, "model.onnx", "out.onnx"], cwd=tmp_path, env=environment, text=True
    )
    assert "square-by-mul: 2" in output.replace("'", "")
    result = sw.load(tmp_path / "out.onnx")
    assert ops(result) == ["Mul", "Pow", "Mul"]
    [expected] = ort.InferenceSession(model.SerializeToString()).run(None, {"x": X})
    np.testing.assert_array_equal(run(result, x=X)["y"], expected)
