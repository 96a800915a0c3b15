"""The names of an ONNX file's dimensions only spell sizes. ONNX Runtime is the oracle."""

import json

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest

from tests.ops.text_graph import write_graph

# The tail of `b` past the length of `a`, which is empty if the two are one size.
TAIL = "n = Shape(a) end = Constant<value_ints=[9223372036854775807]>() y = Slice(b, n, end)"


def write(folder, inputs, body, outputs="float[?] y", requires=None):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 18]> g ({inputs}) => ({outputs}) {{{body}}}'
    )
    if requires:
        model.metadata_props.add(key="shapewright.requires", value=requires)
    onnx.save(model, folder / "in.onnx")
    return folder / "in.onnx"


def ramps(**shapes):
    return {name: np.arange(np.prod(shape), dtype="f").reshape(shape) for name, shape in shapes.items()}


def assert_same(before, after, arrays):
    wanted, got = (ort.InferenceSession(path).run(None, arrays) for path in (before, after))
    for pair in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def stored(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}.get("shapewright.requires")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


@pytest.mark.parametrize("name", ["n", '"n + 1"', '"2 * n"'])
def test_no_rewrite_rests_on_a_name(shapewright, tmp_path, out, name):
    source = write(tmp_path, f"float[n] a, float[{name}] b", TAIL)
    shapewright("optimize", source, "-o", out)
    for a, b in [(2, 2), (2, 3), (2, 7), (5, 1)]:
        assert_same(source, out, ramps(a=[a], b=[b]))
    assert dims(onnx.load(out).graph.input[1]) == [name.strip('"')]


def test_a_text_graph_made_from_onnx_keeps_its_names_as_hints(shapewright, tmp_path, out):
    source = write(tmp_path, "float[n] a, float[n] b", TAIL)
    shapewright("optimize", source, "-o", tmp_path / "between.swg")
    shapewright("optimize", tmp_path / "between.swg", "-o", out)
    assert_same(source, out, ramps(a=[2], b=[5]))
    assert not onnx.load(out).metadata_props


def test_run_refuses_no_input_for_a_name_unless_names_are_trusted(shapewright, tmp_path):
    source = write(tmp_path, "float[n] a, float[n] b", TAIL)
    np.savez(tmp_path / "in.npz", **ramps(a=[2], b=[5]))
    run = ("run", source, "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz")
    shapewright(*run)
    assert np.load(tmp_path / "out.npz")["y"].tolist() == [2, 3, 4]
    assert "input 'b' must be float32[n]" in shapewright(*run, "--trust-names", check=False).stderr


def test_trusted_names_are_facts_and_are_offered_where_they_buy_something(shapewright, tmp_path, out):
    source = write(tmp_path, 'float[n] a, float["n + 2"] b', TAIL)
    assert "with --trust-names" in shapewright("optimize", source, "-o", out).stdout
    report = json.loads(shapewright("optimize", source, "-o", out, "--trust-names", "--json").stdout)
    assert (report["after"]["dynamic_slices"], report["trust_names"]) == (0, None)
    assert dims(onnx.load(out).graph.output[0]) == [2]
    assert_same(source, out, ramps(a=[3], b=[5]))
    source = write(tmp_path, "float[n] a, float[n] b", "y = Add(a, b)")
    assert "--trust-names" not in shapewright("optimize", source, "-o", out).stdout


def test_a_name_spells_a_size_and_never_makes_it_constant(shapewright, tmp_path, out):
    body = f"z = Add(a, b) {TAIL}"
    source = write(tmp_path, "float[n] a, float[n] b", body, "float[?] z, float[?] y")
    report = json.loads(shapewright("infer", source, "-o", out, "--json").stdout)
    z, y = map(dims, onnx.load(out).graph.output)
    assert z == ["n"]
    assert eval(y[0], {"n": 1, "b_dim0": 4}) == 3
    assert report["requires"] == []
    assert stored(out) is None


def test_a_name_that_the_graph_speaks_against_is_dropped(shapewright, tmp_path, out):
    inputs = 'float[past] cache, float[seq] new, float["past + 1"] mask'
    source = write(tmp_path, inputs, "all = Concat<axis=0>(cache, new) y = Mul(all, mask)")
    warning = shapewright("optimize", source, "-o", out).stderr
    assert "axis 0 of input 'mask' cannot be 'past + 1'" in warning
    assert [dims(value) for value in onnx.load(out).graph.input] == [["past"], ["seq"], ["mask_dim0"]]
    assert_same(source, out, ramps(cache=[2], new=[3], mask=[5]))


def test_tensors_that_only_read_alike_do_not_share_memory_in_onnx_runtime(shapewright, tmp_path, out):
    """Its own inference stops at the Range, so only our annotations could make it reuse a buffer."""
    body = """zero = Constant<value_int=0>() one = Constant<value_int=1>()
        p = Softmax(a) q = Softmax(p) s = ReduceSum(q)
        size = Size(b) r = Range(zero, size, one) f = Cast<to=1>(r)
        t = Mul(f, s) u = Softmax(t) y = Softmax(u)"""
    source = write(tmp_path, "float[n] a, float[n] b", body)
    for command in ("infer", "optimize"):
        shapewright(command, source, "-o", out)
        assert_same(source, out, ramps(a=[2], b=[5]))
        assert_same(source, out, ramps(a=[5], b=[2]))


def test_an_assumption_is_about_each_axis_of_that_name_but_does_not_make_them_one(shapewright, tmp_path, out):
    body = "three = Constant<value_ints=[3]>() zero = Constant<value_ints=[0]>() z = Slice(b, zero, three) "
    source = write(tmp_path, "float[n] a, float[n] b", body + TAIL, "float[?] z, float[?] y")
    shapewright("optimize", source, "-o", out, "--assume", "n >= 3")
    assert dims(onnx.load(out).graph.output[0]) == [3]
    assert stored(out) == "n >= 3"
    assert_same(source, out, ramps(a=[4], b=[7]))


def test_a_given_shape_is_about_its_own_input_and_its_names_are_declarations(shapewright, tmp_path, out):
    source = write(tmp_path, "float[n] a, float[n] b", TAIL)
    shapewright("optimize", source, "-o", out, "--shape", "a=2")
    assert [dims(value) for value in onnx.load(out).graph.input] == [[2], ["n"]]
    assert_same(source, out, ramps(a=[2], b=[5]))
    for shapes in (["b=n"], ["a=k", "b=k"]):
        shapewright("optimize", source, "-o", out, *(word for shape in shapes for word in ("--shape", shape)))
        assert dims(onnx.load(out).graph.output[0]) == [0]
    source = write(tmp_path, "float[n, n] a", "y = Neg(a)", "float[?, ?] y")
    shapewright("optimize", source, "-o", out, "--shape", "a=2,4")
    assert dims(onnx.load(out).graph.output[0]) == [2, 4]


def test_a_stored_fact_is_true_of_the_axis_that_it_names(shapewright, tmp_path, out):
    body = "target = Constant<value_ints=[-1, 4]>() rows = Reshape(b, target) y = Neg(a)"
    source = write(tmp_path, "float[n] a, float[n] b", body, "float[?] y, float[?, 4] rows")
    shapewright("optimize", source, "-o", out)
    np.savez(tmp_path / "in.npz", **ramps(a=[3], b=[8]))
    shapewright("run", out, "--inputs", tmp_path / "in.npz")


@pytest.mark.parametrize(
    ("inputs", "left"),
    [
        ("float[1, k] a, float[seq, 2] b", "seq <= 5"),
        ("float[rows, k] a, float[columns, 2] b", None),
        ("float[batch, 7] a, float[seq, 2] b", "seq == 7"),
    ],
    ids=["fixed", "renamed", "at odds with the graph"],
)
def test_stored_facts_that_another_tool_outdated_are_left_out(shapewright, tmp_path, out, inputs, left):
    body = "y = MatMul(a, b)" if "7" in inputs else "y = Neg(b)"
    source = write(tmp_path, inputs, body, "float[?, 2] y", "batch >= 1 and seq <= 5")
    assert "left out" in shapewright("optimize", source, "-o", out).stderr
    assert stored(out) == left


def test_a_stored_fact_still_refuses_a_given_shape(shapewright, tmp_path, out):
    source = write(tmp_path, "float[n] a", "y = Neg(a)", requires="n <= 5")
    assert "contradict" in shapewright("optimize", source, "-o", out, "--shape", "a=9", check=False).stderr


def learned_of_first_axis(shapewright, tmp_path, *flags):
    """`a` must fit a table of 4, and `b`, whose axis has the same name, is cut to 4."""
    body = """n = Shape(a) zero = Constant<value_ints=[0]>() four = Constant<value_ints=[4]>()
        table = Constant<value_floats=[1.0, 2.0, 3.0, 4.0]>() rows = Slice(table, zero, n) z = Add(a, rows)
        y = Slice(b, zero, four)"""
    source = write(tmp_path, "float[k] a, float[k] b", body, "float[?] z, float[?] y")
    shapewright("optimize", source, "-o", tmp_path / "once.onnx", *flags)
    model = onnx.load(tmp_path / "once.onnx")
    del model.graph.value_info[:]
    return model


def test_a_learned_fact_does_not_move_to_another_axis_when_its_own_is_fixed(shapewright, tmp_path, out):
    model = learned_of_first_axis(shapewright, tmp_path)
    assert stored(tmp_path / "once.onnx") == "k <= 4"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2
    onnx.save(model, tmp_path / "fixed.onnx")
    shapewright("optimize", tmp_path / "fixed.onnx", "-o", out)
    assert_same(tmp_path / "fixed.onnx", out, ramps(a=[2], b=[6]))


def test_an_assumption_follows_its_axis_when_that_is_renamed(shapewright, tmp_path, out):
    model = learned_of_first_axis(shapewright, tmp_path, "--assume", "k >= 2")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    onnx.save(model, tmp_path / "renamed.onnx")
    shapewright("optimize", tmp_path / "renamed.onnx", "-o", out)
    assert stored(out) == "rows >= 2 and rows <= 4"


@pytest.mark.parametrize("stated", ["n, n", 'n, "n + 1"', "other, other"])
def test_a_loose_name_on_an_unknown_op_carries_no_rewrite(shapewright, tmp_path, out, stated):
    text = f"""<ir_version: 8, opset_import: ["": 18, "com.microsoft": 1]>
        g (float[n, k] a) => (float[?, ?] y) <float[{stated}] r> {{ r = com.microsoft.Trilu(a)
        shape = Shape<end=1>(r) zero = Constant<value_ints=[0]>() one = Constant<value_ints=[1]>()
        y = Slice(r, zero, shape, one) }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", out)
    assert_same(tmp_path / "in.onnx", out, ramps(a=[1, 3]))


def test_a_formula_may_use_the_names_that_other_shapes_give(shapewright, tmp_path):
    body = "both = Concat(cache, ids, axis=0); y = Add(both, mask)"
    source = write_graph(tmp_path, "mask: float32[a], cache: float32[b], ids: float32[c]", body)
    shapewright("infer", source, "-o", tmp_path / "in.onnx")
    flags = ["--shape=mask=past + seq", "--shape=cache=past", "--shape=ids=seq"]
    for model in (source, tmp_path / "in.onnx"):
        assert "y: float32[past + seq]" in shapewright("infer", model, *flags).stdout
        assert "is not a size" in shapewright("infer", model, *flags[:2], check=False).stderr
