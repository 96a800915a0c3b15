"""What the verbs give in Python's own terms: reports, warnings, checks, and other kinds of model."""

import json
import pickle
import warnings
from collections import Counter

import numpy as np
import onnx
import onnx_ir
import onnxruntime as ort
import pytest

import shapewright as sw
from tests.formats.weighted import added_by, contents, write_adder

HEADER = '<ir_version: 9, opset_import: ["" : 18]>\n'
TRIM = """g (float[n] x) => (float[?] y) <int64[1] zero = {0}, int64[1] three = {3}, float[7] copy> {
  length = Shape(x)  end = Sub(length, three)  copy = Identity(x)  y = Slice(copy, zero, end) }"""


def parsed(text):
    return onnx.parser.parse_model(HEADER + text)


def scaled(factor):
    return parsed(f"g (float[n] x) => (float[n] y) <float factor = {{{factor}}}> {{ y = Mul(x, factor) }}")


def test_the_report_has_every_key_of_the_commands(shapewright, tmp_path):
    onnx.save(parsed(TRIM), tmp_path / "in.onnx")
    wanted = json.loads(shapewright("optimize", tmp_path / "in.onnx", "-o", "/dev/null", "--json").stdout)
    model, report = sw.optimize(parsed(TRIM), return_report=True)
    assert report["bytes"] == wanted.pop("bytes") | {"after": None}
    assert isinstance(model, onnx.ModelProto)
    assert [dict(offer) for offer in report["offers"]] == wanted.pop("offers")
    assert {key: report[key] for key in wanted} == wanted
    assumption, slices, reshapes = report["offers"][0]
    assert (assumption, slices, reshapes) == ("n >= 3", 1, 0)
    copy = pickle.loads(pickle.dumps(report))
    assert (copy, str(copy), copy["offers"][0]["checks"]) == (report, str(report), 0)


def test_a_warning_reaches_the_caller():
    model = parsed("g (float[n] x) => (float[?] y) <float[7] z> { z = Neg(x)  y = Abs(z) }")
    for verb in (sw.optimize, sw.infer):
        with pytest.warns(sw.ModelWarning, match=r"'z' has the stale annotation float32\[7\]") as caught:
            verb(model)
        assert caught[0].filename == __file__
    graph = sw.load(model)
    assert len(graph.warnings) == 1
    assert graph.warnings == graph.describe()["warnings"] == graph.optimize()[1]["warnings"]
    with warnings.catch_warnings(action="error"):
        sw.optimize(scaled(2.0))


def test_names_stay_text_in_a_notebook():
    graph = sw.Graph()
    graph.output(graph.op("Neg", graph.input("<b>x", "float32", ["n"])), "<i>y")
    for shown in (graph, graph.describe(), sw.explain(graph, "<i>y")):
        page = shown._repr_html_()
        assert "&lt;i&gt;y" in page and "<i>" not in page and "<b>" not in page
    assert "1 nodes" in repr(graph)
    assert "0 nodes" in graph.subgraph()._repr_html_()


def test_a_check_has_the_given_tolerances():
    with pytest.raises(sw.Error, match="output 'y' changes"):
        sw.check(scaled(1.0), scaled(1.01))
    x = {"x": np.float32([100])}
    assert sw.check(scaled(1.0), scaled(1.01), inputs=x, rtol=0.02, atol=0)["checked"][0] == "x: float32[1]"
    assert sw.check(scaled(1.0), scaled(1.01), rtol=0, atol=0.02)["checked"]
    with pytest.raises(sw.Error, match="element 0 was 100 and is 101"):
        sw.check(scaled(1.0), scaled(1.01), inputs=x, rtol=0, atol=0.02)


def test_own_arrays_find_what_random_ones_miss():
    clipped = parsed("g (float[n] x) => (float[n] y) <float top = {6}> { y = Min(x, top) }")
    assert sw.check(clipped, scaled(1.0))["checked"]
    with pytest.raises(sw.Error, match="element 1 was 6 and is 7"):
        sw.check(clipped, scaled(1.0), inputs={"x": np.float32([0, 7])})
    with pytest.raises(sw.Error, match="the original does not run on the given inputs"):
        sw.optimize(clipped, check_inputs={"other": np.float32([0])})


def test_own_arrays_are_enough_where_none_can_be_made_up():
    model = parsed("g (float[] x) => (float[] y) { y = Neg(x) }")
    assert sw.optimize(model, check=True, return_report=True)[1]["checked"] == []
    _, report = sw.optimize(model, check_inputs={"x": [1.0, 2.0]}, return_report=True)
    assert report["checked"] == ["x: float32[2]"]


def test_a_check_runs_custom_ops():
    context = sw.Context()
    context.add_op("my.Twice", lambda call: call.set_output(0, "float32", call.shape(0)), lambda x: 2 * x)
    graph = sw.Graph(context=context)
    graph.output(graph.op("my.Twice", graph.input("x", "float32", ["n"])), "y")
    assert sw.check(graph, scaled(2.0))["checked"]
    with pytest.raises(sw.Error, match="changes"):
        sw.check(graph, scaled(3.0))


def test_an_onnx_ir_model_comes_back_as_one_with_its_external_weights(tmp_path):
    model = onnx_ir.load(write_adder(tmp_path / "in.onnx", 5, "in.data"))
    result = sw.optimize(model)
    assert isinstance(model.graph.initializers["w"].const_value, onnx_ir.ExternalTensor)
    onnx_ir.save(result, tmp_path / "out.onnx")
    (tmp_path / "in.data").unlink()
    assert added_by(tmp_path / "out.onnx") == 5


@pytest.fixture
def without_weights(tmp_path):
    """A weight, a Reshape's target and a Constant, all in a file that is away."""
    model = parsed("""g (float[n, 4] x) => (float[?, ?] y, float[?, ?] z) {
      y = MatMul(x, w)  more = Constant<value = float[3] {1, 2, 3}>()
      sum = Add(y, more)  z = Reshape(sum, to) }""")
    arrays = {"w": np.ones((4, 3), "f"), "to": np.int64([3, -1])}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(data, name) for name, data in arrays.items())
    model.graph.node[1].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(np.float32([1, 2, 3])))
    onnx.save(
        model,
        tmp_path / "m.onnx",
        save_as_external_data=True,
        location="w",
        size_threshold=0,
        convert_attribute=True,
    )
    (tmp_path / "w").rename(tmp_path / "away")
    return tmp_path / "m.onnx"


def test_shapes_need_no_weights(without_weights, tmp_path):
    graph = sw.load(without_weights)
    assert graph.find("y").type == "float32[n, 3]"
    assert graph.find("to").contents is None and graph.find("more").constant is None
    assert graph.find("z").shape is None
    assert "external data 'w'" in graph.warnings[0]
    for view in ("text", "json", "dot"):
        assert "MatMul" in sw.dump(graph, format=view)
        assert "Add" in sw.dump(graph, format=view, brief=True, around="sum")

    stripped = onnx.load(without_weights, load_external_data=False)
    with pytest.warns(sw.ModelWarning):
        inferred = sw.infer(stripped)
    assert inferred.graph.initializer == stripped.graph.initializer
    graph.save(tmp_path / "out.onnx")
    (tmp_path / "away").rename(tmp_path / "w")
    session = ort.InferenceSession(onnx.load(tmp_path / "out.onnx").SerializeToString())
    assert session.run(["z"], {"x": np.ones((1, 4), "f")})[0].tolist() == [[5], [6], [7]]


def test_all_else_needs_the_weights(without_weights, tmp_path):
    graph, before = sw.load(without_weights), contents(tmp_path)
    for work in (
        lambda: sw.optimize(without_weights, output=tmp_path / "out.onnx"),
        lambda: sw.check(graph, graph),
        lambda: sw.Executor(graph),
        lambda: sw.lower(graph),
        lambda: sw.dump(graph, output=tmp_path / "out.swg"),
        lambda: graph.save(tmp_path / "out.swg"),
        graph.optimize,
    ):
        with pytest.raises(sw.Error, match=r"(?s)m\.onnx: external data 'w'.*needs the weights"):
            work()
    assert contents(tmp_path) == before


def test_a_lazy_graph_fails_at_each_question():
    graph = sw.load(scaled(2.0), assume="n < 0", lazy=True)
    for ask in (lambda: graph.nodes, graph.optimize, graph.to_bytes):
        with pytest.raises(sw.Error, match="n < 0"):
            ask()


def test_a_wrong_keyword_is_named():
    with pytest.raises(TypeError, match="'chek'"):
        sw.optimize(scaled(2.0), chek=True)
    with pytest.raises(TypeError, match="stop_after"):
        sw.optimize(scaled(2.0), stop_after="many")
    with pytest.raises(TypeError, match="'assume' is no keyword for a Graph"):
        sw.dump(sw.load(scaled(2.0)), assume="n > 1")


def test_the_report_counts_ops_and_bytes_as_the_files_have_them(tmp_path):
    report = sw.optimize(write_adder(tmp_path / "in/m.onnx", 5, "w"), output=tmp_path / "m.onnx")
    sizes = [sum(path.stat().st_size for path in tmp_path.glob(name)) for name in ("in/*", "m.*")]
    assert list(report["bytes"].values()) == sizes
    model, report = sw.optimize(parsed(TRIM), return_report=True)
    for side, nodes in enumerate((parsed(TRIM).graph.node, model.graph.node)):
        counted = Counter({op: counts[side] for op, counts in report["ops"].items()})
        assert counted == Counter(node.op_type for node in nodes)


def test_the_data_file_of_a_model_in_memory_is_not_written_over(tmp_path):
    source = write_adder(tmp_path / "m.onnx", 5, "weights")
    stripped = onnx.load(source, load_external_data=False)
    for model, keywords in ((onnx_ir.load(source), {}), (stripped, {"data_folder": tmp_path})):
        with pytest.raises(sw.Error, match="holds the input's weights"):
            sw.optimize(model, output=tmp_path / "weights", **keywords)
        sw.optimize(model, output=tmp_path / "out.onnx", **keywords)
        assert added_by(source) == added_by(tmp_path / "out.onnx") == 5


def test_a_new_data_file_does_not_take_the_name_of_an_absent_one(tmp_path):
    model = parsed("""g (float[1] x) => (float[?] y) <int64[1] one = {1}> {
      zero = ConstantOfShape<value = float[1] {0}>(one)  y = Sum(x, here, away, zero) }""")
    away = onnx.numpy_helper.from_array(np.full(1000, 3, "f"), "away")
    here = onnx.numpy_helper.from_array(np.full(1000, 4, "f"), "here")
    fill = model.graph.node[0].attribute[0].t
    fill.CopyFrom(onnx.numpy_helper.from_array(np.float32([0])))
    (tmp_path / "here").write_bytes(here.raw_data)
    missing = {"out.onnx.data": away.raw_data, "fill": fill.raw_data}
    for tensor, name in ((here, "here"), (away, "out.onnx.data"), (fill, "fill")):
        onnx.external_data_helper.set_external_data(tensor, name)
        tensor.ClearField("raw_data")
    model.graph.initializer.extend([here, away])
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    sw.infer(tmp_path / "m.onnx", output=tmp_path / "out.onnx")
    for name, data in missing.items():
        assert not (tmp_path / name).exists()
        (tmp_path / name).write_bytes(data)
    assert added_by(onnx.load(tmp_path / "out.onnx").SerializeToString()) == 7


def test_a_failure_leaves_no_proofs_and_an_empty_path_is_refused(shapewright, tmp_path):
    with pytest.raises(sw.Error, match="nowhere"):
        sw.optimize(parsed(TRIM), output=tmp_path / "nowhere/out.onnx", emit_proofs=tmp_path / "proofs")
    assert contents(tmp_path) == {}
    with pytest.raises(ValueError, match="output is empty"):
        sw.optimize(parsed(TRIM), output="")
    onnx.save(parsed(TRIM), tmp_path / "in.onnx")
    assert shapewright("optimize", tmp_path / "in.onnx", "-o", "", check=False).returncode == 2


def test_a_size_from_before_an_edit_is_refused_and_not_refuted():
    graph = sw.load(
        parsed("g (float[n] x) => (int64[1, ?] z, float[n] y) { z = NonZero(x) a = Neg(x) y = Abs(a) }")
    )
    before = graph.find("z").shape[1]
    with sw.Editor(graph, "step") as editor:
        editor.replace(graph.find("a"), graph.inputs[0])
    after = graph.find("z").shape[1]
    with pytest.raises(sw.Error, match="from before an edit"):
        graph.prove(sw.eq(before, after))
    assert graph.prove(after <= graph.dim("n")).verdict == "proved"


def test_a_cancelled_step_takes_back_a_new_name():
    graph = sw.load(scaled(2.0))
    with sw.Editor(graph, "step") as editor:
        graph.outputs[0].name = "z"
        for change in (lambda: graph.input("more", "float32", []), lambda: graph.output(graph.inputs[0])):
            with pytest.raises(sw.Error, match="a step is open"):
                change()
        editor.cancel()
    assert graph.to_bytes() == sw.load(scaled(2.0)).to_bytes()
    with sw.Editor(graph, "step"):
        graph.find("y").name = "z"
    assert graph.to_onnx().graph.output[0].name == "z"


@pytest.mark.parametrize("output", ["fused", ("fused", "float32", ["n"])])
def test_an_unknown_op_needs_its_type_stated(output):
    graph = sw.load(scaled(2.0))
    with sw.Editor(graph, "fuse") as editor:
        editor.replace(graph.outputs[0], graph.add("my.Fused", graph.inputs, outputs=[output]).outputs[0])
    result, report = graph.optimize()
    if output == "fused":
        assert "output 'y' has no known type" in report["warnings"][0]
    else:
        assert report["warnings"] == []
        onnx.checker.check_model(result.to_onnx())


def test_an_assertion_passes_only_for_models_that_are_proved_equal():
    def graph_of(op):
        graph = sw.Graph()
        graph.output(graph.op(op, graph.input("x", "float32", ["n"])), "y")
        return graph

    sw.assert_equal(graph_of("Relu"), graph_of("Relu").to_onnx())
    assert not sw.verify(graph_of("Relu"), graph_of("Abs"))
    with pytest.raises(AssertionError, match="different with x"):
        sw.assert_equal(graph_of("Relu"), graph_of("Abs"))
