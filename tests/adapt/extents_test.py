"""`resize` of other sizes. The oracle is the same model, written for the new size, in ONNX Runtime."""

import json

import numpy as np
import pytest

from tests.adapt.small_models import assert_gives, input_dims, normal, run, write_model

TABLE = normal(20, 6)
# Each has the input x: float[2, n, 6], and its constants are made for `n`.
FOLLOWED = {
    "a -1 that would swallow the change": ("y = Reshape(x, t)", lambda n: {"t": [2, n, -1, 3]}),
    "merged and split again": (
        "f = Reshape(x, t)  r = Relu(f)  y = Reshape(r, u)",
        lambda n: {"t": [2 * n * 6], "u": [2, n, 2, 3]},
    ),
    "the start of a table": (
        "p = Slice(table, s, e)  y = Add(x, p)",
        lambda n: {"table": TABLE, "s": [0], "e": [n]},
    ),
    "positions": ("p = Gather(table, i)  y = Add(x, p)", lambda n: {"table": TABLE, "i": [np.arange(n) + 2]}),
    "a range": (
        "i = Range(s, e, d)  p = Gather(table, i)  y = Add(x, p)",
        lambda n: {"table": TABLE, "s": 0, "e": n, "d": 1},
    ),
    "a tiled row": ("y = Concat<axis = 2>(x, k)", lambda n: {"k": np.tile(normal(2, 1, 3), (1, n, 1))}),
    "a causal mask": (
        "k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k)  m = Add(s, mask)  w = Softmax(m)"
        "  y = MatMul(w, x)",
        lambda n: {"mask": np.triu(np.full((n, n), -1e9), 1)},
    ),
    "a mask that is expanded to a square": (
        "k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k)  m = ReduceMax(k, a)"
        "  e = Expand(m, t)  y = Add(s, e)",
        lambda n: {"a": [1], "t": [2, n, n]},
    ),
    "a row that is tiled": (
        "k = Tile(row, r)  y = Concat<axis = 2>(x, k)",
        lambda n: {"row": normal(2, 1, 3), "r": [1, n, 1]},
    ),
    "all but the first": ("y = Slice(x, s, e, a)", lambda n: {"s": [1], "e": [n], "a": [1]}),
    "backward": ("y = Slice(x, s, e, a, d)", lambda n: {"s": [n - 1], "e": [-n - 1], "a": [1], "d": [-1]}),
    "backward but for the first": (
        "y = Slice(x, s, e, a, d)",
        lambda n: {"s": [-1], "e": [-n], "a": [1], "d": [-1]},
    ),
    "the last": ("y = Gather<axis = 1>(x, i)", lambda n: {"i": n - 1}),
    "halves": ("a, b = Split<axis = 1>(x, p)  y = Mul(a, b)", lambda n: {"p": [n // 2, n // 2]}),
    "a sort": ("y, i = TopK<axis = 1>(x, k)", lambda n: {"k": [n]}),
    "down and up again": (
        "t = Transpose<perm = [0, 2, 1]>(x)  p = MaxPool<kernel_shape = [2], strides = [2]>(t)"
        "  y = Resize(p, , , s)",
        lambda n: {"s": [2, 6, n]},
    ),
    "an adaptive pool": (
        "t = Transpose<perm = [0, 2, 1]>(x)  y = AveragePool<kernel_shape = [N]>(t)",
        lambda n: {},
    ),
}
REFUSED = {
    "weights for each position": ("y = Add(x, p)", {"p": normal(8, 6)}, "built into the weights: 'p'"),
    "a dense layer": (
        "f = Flatten(x)  y = MatMul(f, w)",
        {"w": normal(48, 2)},
        "built into the weights: 'w'",
    ),
    "a short table, cut": (
        "p = Slice(table, s, e)  y = Add(x, p)",
        {"table": TABLE[:10], "s": [0], "e": [8]},
        "the table 'table' is too short: it has 10 entries, and 12 are needed",
    ),
    "a short table, indexed": (
        "p = Gather(table, i)  y = Add(x, p)",
        {"table": TABLE[:10], "i": np.arange(8)},
        "the table 'table', float32[10, 6], is too short",
    ),
    "windows": ("y = Reshape(x, t)", {"t": [2, 2, 4, 6]}, "is ambiguous\n  give the new shape of its result"),
    "a crop": ("y = Slice(x, s, e, a)", {"s": [2], "e": [6], "a": [1]}, "it takes 2:6 of 8 on axis 1"),
    "a shuffle": ("y = Gather<axis = 1>(x, i)", {"i": [3, 5]}, "its indices 'i' were made for 8 places"),
    "a mean by hand": (
        "s = ReduceSum(x, a)  y = Div(s, k)",
        {"a": [1], "k": 8.0},
        "may stand for their number",
    ),
    "a loop of so many trips": (
        "y = Loop<body = b (int64 i, bool c) => (bool d, r)"
        " { d = Identity(c)  r = Gather<axis = 1>(x, i) }>(n, )",
        {"n": 8},
        "the number of its trips does not",
    ),
    "computed indices": (
        "i = Range(s, e, d)  y = Gather<axis = 1>(x, i)",
        {"s": 7, "e": -1, "d": -1},
        "were made for the old size",
    ),
    "an unknown op": ("y = my.Op(x)", {}, "(Op): the op is not known"),
}

# Each has a constant that may have been made for the size 8, or be meant for any.
DOUBTED = {
    "an unpooled size": (
        "t = Transpose<perm = [0, 2, 1]>(x)  p, i = MaxPool<kernel_shape = [2], strides = [2]>(t)"
        "  y = MaxUnpool<kernel_shape = [2], strides = [2]>(p, i, s)",
        {"s": [2, 6, 8]},
    ),
    "a size to crop to": ("y = CenterCropPad<axes = [1]>(x, s)", {"s": [8]}),
    "the length of a transform": ("u = Unsqueeze(x, a)  y = DFT<axis = 1>(u, n)", {"a": [3], "n": 8}),
    "a depth": ("i = ArgMax<axis = 1>(x)  y = OneHot(i, n, v)", {"n": 8.0, "v": [0.0, 1.0]}),
    "a diagonal": ("t = Transpose<perm = [0, 2, 1]>(x)  y = Trilu(t, k)", {"k": 6}),
    "a diagonal in an attribute": ("s = ReduceSum<keepdims = 0>(x, a)  y = EyeLike<k = -7>(s)", {"a": [0]}),
    "a step": ("y = Slice(x, s, e, a, d)", {"s": [0], "e": [2**62], "a": [1], "d": [7]}),
    "all but the least": ("y, i = TopK<axis = 1>(x, k)", {"k": [7]}),
    "a mean, spread again": ("m = ReduceMean(x, a)  y = Expand(m, t)", {"a": [1], "t": [2, 8, 6]}),
    "a mean, resized again": ("m = ReduceMean(x, a)  y = Resize(m, , , t)", {"a": [1], "t": [2, 8, 6]}),
    "a covariance": ("t = Transpose<perm = [0, 2, 1]>(x)  g = MatMul(t, x)  y = Div(g, k)", {"k": 7.0}),
    "a factor of a product": (
        "s = ReduceSum<keepdims = 0>(x, a)  y = Gemm<transA = 1, alpha = 0.125>(s, s)",
        {"a": [0]},
    ),
    "equal weights": ("y = Mul(x, k)", {"k": np.full((2, 8, 1), 1 / 8)}),
    "a root": ("s = ReduceSum(x, a)  y = Div(s, k)", {"a": [1], "k": 8**0.5}),
    "a root that is not folded": ("r = Sqrt(k)  y = Div(x, r)", {"k": 8.0}),
    "the number of elements": ("y = Div(x, k)", {"k": 96.0}),
    "the last index": ("i = ArgMax<axis = 1>(x)  y = Min(i, k)", {"k": 7}),
    "one of a list": ("y = Mul(x, k)", {"k": [1, 1, 1, 1, 8.0, 1]}),
    "a number in a branch": (
        "m = ReduceMax<keepdims = 0>(x)  c = Cast<to = 9>(m)  y = If(c) <then_branch = a () => (p)"
        " { p = Div(m, k) }, else_branch = b () => (q) { q = Neg(m) }>",
        {"k": 8.0},
    ),
    "one window": ("y = Reshape(x, t)", {"t": [2, -1, 8, 6]}),
    "a resize to its own size": ("y = Resize(x, , , s)", {"s": [2, 8, 6]}),
    "a limit": ("y = Slice(x, s, e, a)", {"s": [0], "e": [8], "a": [1]}),
    "padding up to a length": ("y = Pad(x, p)", {"p": [0, 0, 0, 0, 24, 0]}),
    "a pool along one axis": (
        "u = Unsqueeze(x, a)  y = AveragePool<kernel_shape = [8, 1]>(u)",
        {"a": [1]},
    ),
}


def written_for(tmp_path, size, body, constants):
    text = f"g (float[2, {size}, 6] x) => (y) {{ {body} }}".replace("[N]", f"[{size}]")
    return write_model(tmp_path / f"{size}.onnx", text, **constants)


@pytest.mark.parametrize("new", ["12", "4", "n"])
@pytest.mark.parametrize("name", FOLLOWED)
def test_the_result_is_the_model_for_the_new_size(shapewright, tmp_path, name, new):
    body, constants = FOLLOWED[name]
    out = tmp_path / "out.onnx"
    ended = shapewright(
        "resize", written_for(tmp_path, 8, body, constants(8)), f"--shape=2,{new},6", "-o", out, "--json"
    )
    assert json.loads(ended.stdout)["changes"] and str(input_dims(out)["x"][1]) == new
    for size in (6, 8, 14) if new == "n" else [int(new)]:
        feeds = {"x": normal(2, size, 6)}
        assert_gives(out, feeds, run(written_for(tmp_path, size, body, constants(size)), feeds))


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_follow_is_refused_with_the_cause(shapewright, tmp_path, name):
    body, constants, cause = REFUSED[name]
    source, out = written_for(tmp_path, 8, body, constants), tmp_path / "out.onnx"
    ended = shapewright("resize", source, "--shape=2,12,6", "-o", out, check=False)
    assert ended.returncode == 1 and cause in ended.stderr and not out.exists()


@pytest.mark.parametrize(
    ("name", "shapes", "constants"),
    [
        ("windows", "x=2,12,6 y=2,3,4,6", {"t": [2, 3, 4, 6]}),
        ("windows", "x=2,n,6 y=2,2,n//2,6", {"t": [2, 2, 6, 6]}),
        ("a mean by hand", "x=2,12,6 y=2,1,6", {"a": [1], "k": 8.0}),
        ("a crop", "x=2,n,6 y=2,n-4,6", {"s": [2], "e": [10], "a": [1]}),
        ("a crop", "x=2,12,6 y=2,4,6", {"s": [2], "e": [6], "a": [1]}),
    ],
)
def test_the_shape_of_a_result_settles_a_doubt(shapewright, tmp_path, name, shapes, constants):
    body, old, _ = REFUSED[name]
    facts = ["--assume=n >= 6"] if "n" in shapes else []
    shapewright(
        "resize", written_for(tmp_path, 8, body, old), "--shape", shapes, *facts, "-o", tmp_path / "out.onnx"
    )
    feeds = {"x": normal(2, 12, 6)}
    assert_gives(tmp_path / "out.onnx", feeds, run(written_for(tmp_path, 12, body, constants), feeds))


@pytest.mark.parametrize("name", DOUBTED)
def test_a_constant_that_may_be_the_size_is_kept_only_when_told(shapewright, tmp_path, name):
    source, out = written_for(tmp_path, 8, *DOUBTED[name]), tmp_path / "out.onnx"
    for size in (16, "n"):
        ended = shapewright("resize", source, out, f"--shape=2,{size},6", check=False)
        assert ended.returncode == 1 and "--shape 'y=...'" in ended.stderr and not out.exists()
    if name == "an unpooled size":  # as it is, it cannot run at a larger size
        return
    feeds = {"x": normal(2, 16, 6)}
    body, constants = DOUBTED[name]
    wanted = run(
        written_for(tmp_path, 16, body, {"k": 1 / 8} if name == "equal weights" else constants), feeds
    )
    told = ",".join(map(str, wanted[0].shape)) or "[]"
    shapewright("resize", source, out, "--shape=x=2,16,6", f"--shape=y={told}")
    assert_gives(out, feeds, wanted)


def test_all_numbers_in_doubt_are_in_one_message(shapewright, tmp_path):
    source = written_for(tmp_path, 8, "a = Div(x, k)  b = Mul(a, m)  y = Add(b, k)", {"k": 8.0, "m": 5.0})
    ended = shapewright("resize", source, tmp_path / "out.onnx", "--shape=2,12,6", check=False)
    assert "'a' (Div): it computes with 8," in ended.stderr
    assert "likewise 'y' (Add)" in ended.stderr and "(Mul)" not in ended.stderr


def test_a_told_shape_that_changes_the_old_results_is_refused(shapewright, tmp_path):
    source = written_for(tmp_path, 8, *REFUSED["windows"][:2])
    ended = shapewright(
        "resize", source, "--shape=x=2,n,6 y=2,n//2,2,6", "-o", tmp_path / "out.onnx", check=False
    )
    assert ended.returncode == 1 and "not proved to equal the original" in ended.stderr


def test_a_table_bounds_a_free_size(shapewright, tmp_path):
    body, constants = FOLLOWED["positions"]
    source = written_for(tmp_path, 8, body, constants(8))
    ended = shapewright("resize", source, "--shape=batch,n,6", "-o", tmp_path / "out.onnx", "--json")
    assert "n <= 18" in json.loads(ended.stdout)["runs_if"]
    x = normal(3, 18, 6)
    assert_gives(tmp_path / "out.onnx", {"x": x}, [x + TABLE[2:]])


def test_rows_may_mix_along_an_axis_that_is_no_batch(shapewright, tmp_path):
    source, out = written_for(tmp_path, 8, "y = Softmax<axis = 0>(x)", {}), tmp_path / "out.onnx"
    shapewright("resize", source, "--shape=5,8,6", "--batch-axis=none", "-o", out)
    x = normal(5, 8, 6)
    assert_gives(out, {"x": x}, [np.exp(x) / np.exp(x).sum(0)])


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, "give the new shape of an input"),
        (["--shape=2,0,6"], 1, "a new size must be from 1"),
        (["--shape=n,n,6"], 1, "cannot both be 'n'"),
        (["--shape=2*b,8,6"], 1, "a batch takes a number or a plain name"),
        (["--shape=z=1"], 1, "there is no input named 'z'"),
        (["--shape=2,9,6", "--batch-axis=left"], 2, "--batch-axis"),
        (["--shape=x=2,9,6 y=2,7,6"], 1, "'y' comes out as float32[2, 9, 6]"),
    ],
)
def test_a_wrong_request(shapewright, tmp_path, flags, status, message):
    source = written_for(tmp_path, 8, "y = Relu(x)", {})
    ended = shapewright("resize", source, *flags, "-o", tmp_path / "out.onnx", check=False)
    assert ended.returncode == status and message in ended.stderr


def test_an_axis_may_come_out_empty_at_an_opset_whose_reshape_copies_zeros(shapewright, tmp_path):
    text = "g (float[2, 8, 6] x) => (y) { r = Slice(x, s, e, a)  f = Reshape(r, t)  y = Reshape(f, u) }"
    source = write_model(tmp_path / "in.onnx", text, 11, s=[1], e=[8], a=[1], t=[14, 6], u=[2, 7, 2, 3])
    shapewright("resize", source, "--shape=batch,n,6", "-o", tmp_path / "out.onnx")
    for x in (normal(3, 1, 6), normal(3, 5, 6)):
        assert_gives(tmp_path / "out.onnx", {"x": x}, [x[:, 1:].reshape(3, x.shape[1] - 1, 2, 3)])


@pytest.mark.parametrize(
    "flags", [["--shape=2,8,10"], ["--shape=2,8,n", "--assume=n % 2 == 0"], ["--shape=x=2,8,n y=?,?,?"]]
)
def test_uneven_padding_is_kept_only_where_it_fits_or_is_wanted(shapewright, tmp_path, flags):
    source, out = (
        written_for(tmp_path, 8, "y = MaxPool<kernel_shape = [3], strides = [2], pads = [0, 1]>(x)", {}),
        tmp_path / "out.onnx",
    )
    for size in (11, "n"):
        assert (
            "its padding is uneven"
            in shapewright("resize", source, f"--shape=2,8,{size}", "-o", out, check=False).stderr
        )
    shapewright("resize", source, *flags, "-o", out)
    text = """g (float[2, 8, 10] x) => (y) {
      y = MaxPool<kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER">(x) }"""
    assert_gives(
        out, {"x": normal(2, 8, 10)}, run(write_model(tmp_path / "same.onnx", text), {"x": normal(2, 8, 10)})
    )


def test_a_number_that_was_no_size_earlier_is_none_where_it_looks_like_one(shapewright, tmp_path):
    text = """g (float[1, 2, {}] x) => (y) <float low = {{0}}, float high = {{6}}> {{
      {} p = MaxPool<kernel_shape = [4], strides = [4]>(a)  y = Clip(p, low, high) }}"""
    words = ["resize", tmp_path / "m.onnx", "--shape=1,2,40", "-o", tmp_path / "out.onnx"]
    write_model(tmp_path / "m.onnx", text.format(28, "a = Relu(x)"))
    assert "old size 7" in shapewright(*words, check=False).stderr
    write_model(tmp_path / "m.onnx", text.format(28, "a = Clip(x, low, high)"))
    shapewright(*words)
    feed = {"x": 9 * normal(1, 2, 40)}
    wanted = run(write_model(tmp_path / "new.onnx", text.format(40, "a = Clip(x, low, high)")), feed)
    assert_gives(tmp_path / "out.onnx", feed, wanted)
