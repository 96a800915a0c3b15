"""Shapes and requirements of the element-wise, data-movement and reduction ops."""

import pytest
from text_graph import Inferred, write_graph

X = "x: float32[a, b]"
XZ = "x: float32[a, b], z: float32[n]"
XK = "x: float32[a, b], k: int64[1]"
N = "n = Shape(z); "

# name: inputs, body and perhaps the opset
EXACT = {
    "broadcast two symbols": (XZ, "y = Add(x, z)"),
    "broadcast with a constant": (X, "y = Mul(x, [1.0, 2.0, 3.0])"),
    "broadcast three ways": ("c: bool[n, 1], x: float32[a, 1], z: float32[b]", "y = Where(c, x, z)"),
    "variadic": (XZ, "y = Mean(z, x, [1.0])"),
    "variadic before broadcasting": ("x: float32[a], z: float32[n]", "y = Sum(x, z)", 7),
    "slope wider than the input": (XZ, "y = PRelu(z, x)"),
    "comparison and cast": (XZ, "c = Less(x, z); y = CastLike(c, x)"),
    "reshape copies a zero": (X, "y = Reshape(x, [0, -1, 2])"),
    "reshape divides": (X, "y = Reshape(x, [-1, 4])"),
    "reshape cancels": (
        "x: float32[a, b, 12]",
        "s = Shape(x, end=2); t = Concat(s, [-1, 4], axis=0); y = Reshape(x, t)",
    ),
    "reshape to a constant": (X, "y = Reshape(x, [2, 3])"),
    "reshape keeps a zero": (X, "y = Reshape(x, [0, 5], allowzero=1)"),
    "reshape by a size that may be -1": (
        XZ,
        N + "m = Sub(n, [1]); t = Concat(m, [2], axis=0); y = Reshape(x, t, allowzero=1)",
    ),
    "reshape by two sizes that may be -1": (
        "x: float32[a], z: float32[b, n]",
        "s = Shape(z); t = Sub(s, [1]); y = Reshape(x, t, allowzero=1)",
    ),
    "reshape infers beside an allowed zero": (
        "x: float32[a, b, 6]",
        "s = Shape(x, end=1); t = Concat(s, [-1, 3], axis=0); y = Reshape(x, t, allowzero=1)",
    ),
    "reshape infers beside another's zero": (
        XZ,
        N + "t = Concat(n, [-1], axis=0); y = Reshape(x, t, allowzero=1)",
    ),
    "flatten": ("x: float32[a, 3, b]", "y = Flatten(x, axis=-1)"),
    "flatten past the last axis": (X, "y = Flatten(x, axis=2)"),
    "squeeze": (X, "y = Squeeze(x, [-1, 1])"),
    "squeeze by attribute": (X, "y = Squeeze(x, axes=[0])", 11),
    "squeeze by an empty list": ("x: float32[1, a]", "d = Concat(x, x, axis=1); y = Squeeze(d, int64[0]{})"),
    "unsqueeze": (X, "y = Unsqueeze(x, [-1, 1])"),
    "transpose": ("x: float32[a, 3, b]", "t = Transpose(x); y = Transpose(t, perm=[1, 2, 0])"),
    "expand": (XZ, N + "m = Sub(n, [1]); y = Expand(x, m)"),
    "tile": (XZ, N + "m = Sub(n, [2]); r = Concat([2], m, axis=0); y = Tile(x, r)"),
    "concat": ("x: float32[a, 2], z: float32[n, 2]", "y = Concat(x, z, x, axis=-2)"),
    "split evenly": (X, "p, y = Split(x, axis=1)", 13),
    "split with a short last part": (X, "p, q, y = Split(x, num_outputs=3)"),
    "split by computed sizes": (XZ, N + "t = Concat([2], n, axis=0); p, y = Split(x, t)"),
    "split by attribute": (X, "p, y = Split(x, split=[1, 3])", 11),
    "pad and crop": (X, "y = Pad(x, [1, -2, 2, -1])"),
    "pad listed axes": (XZ, N + 't = Concat(n, [1], axis=0); y = Pad(x, t, _, [-1], mode="edge")'),
    "reflect": (X, 'y = Pad(x, [0, 2, 0, 1], mode="reflect")'),
    "reflect what a crop leaves": ("x: float32[a]", 'y = Pad(x, [-1, 2], mode="reflect")'),
    "repeat what a crop leaves": ("x: float32[a]", 'y = Pad(x, [-2, 3], mode="edge")'),
    "crop all, with a mode": (X, 'y = Pad(x, [0, -1, 0, -2], mode="edge")'),
    "wrap": (X, 'y = Pad(x, [0, 5, 0, 0], mode="wrap")'),
    "pad by attribute": (X, "y = Pad(x, pads=[1, 0, 0, 2])", 10),
    "gather": (X, "y = Gather(x, int64[2, 1]{2, -4}, axis=1)"),
    "gather a range": (XZ, "s = Size(z); r = Range(0, s, 1); y = Gather(x, r, axis=1)"),
    "gather by many stored indices": (X, f"y = Gather(x, {[index % 4 for index in range(300)]})"),
    "gather by indices that are data": (XZ, "f = Sub(z, z); i = Cast(f, to=7); y = Gather(x, i)"),
    "gather nd from open axes": ("x: float32[a, b, n]", "y = GatherND(x, int64[2, 2]{0, -3, 1, 1})"),
    "scatter elements into an open axis": (X, "y = ScatterElements(x, int64[1, 2]{3, -1}, float32[1, 2]{1})"),
    "scatter nd into an open axis": (
        "x: float32[a, b], z: float32[1, b]",
        "y = ScatterND(x, int64[1, 1]{2}, z)",
    ),
    "gather by a size": (XZ, N + "y = Gather(x, n)"),
    "gather elements": (X, "y = GatherElements(x, int64[1, 3]{0, 1, -3})"),
    "gather nd": ("x: float32[2, 3, b]", "y = GatherND(x, int64[2, 1]{0, 2}, batch_dims=1)"),
    "scatter elements": (
        "x: float32[2, b], z: float32[1, n]",
        "y = ScatterElements(x, int64[1, 2]{0, 1}, z)",
    ),
    "scatter nd": ("x: float32[2, b], z: float32[a, n]", "y = ScatterND(x, int64[1, 1]{1}, z)"),
    "trilu and cumsum": (X, "t = Trilu(x); y = CumSum(t, 1)"),
    "reduce": ("x: float32[a, 3, b]", "y = ReduceSum(x, [1, 1], keepdims=0)"),
    "reduce by attribute": (X, "y = ReduceMean(x, axes=[-1])", 17),
    "reduce nothing": (X, "y = ReduceSum(x, int64[0]{}, noop_with_empty_axes=1)"),
    "centre on the mean": ("x: float32[a, 3]", "m = ReduceMean(x, [-1]); y = Sub(x, m)"),
    "reduce by computed axes": (XZ, N + "m = Mod(n, [2]); y = ReduceMax(x, m)"),
    "reduce with a flag that is not 1": ("x: float32[a, 3]", "y = ReduceSum(x, [1], keepdims=-1)"),
    "arg max": ("x: float32[a, 3]", "y = ArgMax(x, axis=1, keepdims=0)"),
    "arg max of an open axis": (X, "y = ArgMax(x, axis=-1)"),
    "matmul": ("x: float32[a, 2, n], z: float32[b, n, 3]", "y = MatMul(x, z)"),
    "constant forms": (
        X,
        "p = Constant(value_ints=[1, 0, 0, 2]); v = Constant(value_float=1.5); y = Pad(x, p, v)",
    ),
    "constant strings": (X, 'y = Constant(value_strings=["p", "q"])'),
    "indices of ones": (X, "s = Shape(x); o = ConstantOfShape(s, value=int64[1]{1}); y = NonZero(o)"),
    "shape crossed": (X, "y = Shape(x, start=-1, end=-9)"),
    "range by a computed step": (XZ, N + "m = Sub(n, [3]); s = Shape(x, end=1); y = Range([2], s, m)"),
    "range of floats": (XZ, N + "f = Cast(n, to=1); y = Range([0.5], f, [0.25])"),
    "range that rounds in float32": (X, "y = Range(0.0, 0.9, 0.3)"),
    "range with a tiny step": (X, "y = Range(0.0, 1e-30, 3e-31)"),
}

BY_DATA = {
    "reshape": "t = Concat(k, [2], axis=0); y = Reshape(x, t)",
    "expand": "y = Expand(x, k)",
    "pad": "y = Pad(x, [1, 2], _, k)",
    "unsqueeze": "y = Unsqueeze(x, k)",
    "squeeze": "y = Squeeze(x, k)",
    "reduce": "y = ReduceSum(x, k, keepdims=0)",
    "range": "y = Range([1], k, [1])",
}

REFUSED = {
    "y = Add(x, [1.0, 2.0])": "cannot broadcast [a, 3] with [2]",
    "y = Add(x, [1])": "differ in type",
    "y = Add(x)": "input 1 is missing",
    "y = Reshape(x, [-1, -1])": "more than one size is -1",
    "y = Reshape(x, [0, 3, 0])": "no dimension to copy",
    "y = Reshape(x, [2, 2])": "numbers of elements differ",
    "y = Reshape(x, [-2, 3])": "negative",
    "y = Reshape(x, [1.0, 3.0])": "must be integers",
    "y = Squeeze(x, [1])": "is not 1",
    "y = Unsqueeze(x, [0, -4])": "twice",
    "y = Flatten(x, axis=3)": "out of range",
    "y = Transpose(x, perm=[0, 0])": "no permutation",
    "y = Transpose(x, perm=[0, 1, 2])": "no permutation",
    "y = Concat(x, [1.0], axis=0)": "rank",
    "y = Concat(axis=0)": "input 0 is missing",
    "p, y = Split(x, [1, 1], axis=1)": "cannot split 3",
    "p, y = Split(x, [3], axis=1)": "cannot split 3",
    "y = Tile(x, [2])": "rank",
    "y = Pad(x, [1, 1])": "2 pads for 2 axes",
    "y = Pad(x, [0, -4, 0, 0])": "crops 4",
    "y = Gather(x, [3], axis=1)": "length 4, not 3",
    "y = GatherND(x, int64[1, 3]{0})": "more axes",
    "y = GatherND(x, int64[1, 1]{0}, batch_dims=-1)": "batch_dims",
    "y = ScatterND(x, int64[1, 1]{0}, [1.0])": "must have [1, 3]",
    "y = ReduceSum(x, [2])": "out of range",
    "y = ConstantOfShape([2, -1])": "negative size",
    "y = ConstantOfShape([2], value=float32[0]{})": "one element",
    "y = Range(0, 3, 0)": "step is 0",
    "y = Div([4], [0])": "divides by 0",
    "y = Constant()": "no attribute",
    "y = Cast(x, to=-1)": "not an element type",
}


@pytest.mark.parametrize("name", EXACT)
def test_shape_and_requirements_are_exact(shapewright, tmp_path, name):
    inferred = Inferred(shapewright, tmp_path, *EXACT[name])
    inferred.assert_exact()
    assert not inferred.unforeseen_failures


@pytest.mark.parametrize("name", BY_DATA)
def test_an_operand_that_is_data_still_gives_a_rank(shapewright, tmp_path, name):
    assert Inferred(shapewright, tmp_path, XK, BY_DATA[name], sizes=range(1, 4)).dims is not None


def test_a_computed_zero_copies_from_a_tensor_that_is_not_empty(shapewright, tmp_path):
    Inferred(shapewright, tmp_path, XZ, N + "t = Concat(n, [-1], axis=0); y = Reshape(x, t)").assert_exact()


def test_sizes_of_the_input_itself_need_no_conditional(shapewright, tmp_path):
    body = "s = Shape(x); t = Gather(s, [1, 0]); y = Reshape(x, t)"
    assert Inferred(shapewright, tmp_path, X, body).dims == ["b", "a"]


def test_a_target_that_is_data_is_what_the_other_sizes_leave(shapewright, tmp_path):
    body = "t = Concat(k, [3], axis=0); y = Reshape(x, t)"
    assert Inferred(shapewright, tmp_path, "x: float32[a, 6], k: int64[1]", body).dims == ["2 * a", "3"]


def test_squeezing_what_may_be_one_gives_no_rank(shapewright, tmp_path):
    assert Inferred(shapewright, tmp_path, X, "y = Squeeze(x)").dims is None


def test_a_sparse_constant_is_read(shapewright, tmp_path):
    body = "p = Constant(sparse_value=sparse int64[4]{[3], [1]}); y = Pad(x, p)"
    assert "y: float32[a, b + 3]" in shapewright("infer", write_graph(tmp_path, X, body)).stdout


@pytest.mark.parametrize("body", REFUSED)
def test_a_node_that_can_never_run_is_refused(shapewright, tmp_path, body):
    result = shapewright("infer", write_graph(tmp_path, "x: float32[a, 3]", body), check=False)
    assert result.returncode == 1
    assert REFUSED[body] in result.stderr
