"""`resize` of a batch. The oracle is the fixed model in ONNX Runtime, run on one old batch after another."""

import json

import numpy as np
import onnx
import pytest

from tests.adapt.small_models import assert_gives, input_dims, normal, run, write_model

# Each has the input x: float[B, 4, 6]. `B` in the text, and `b` in a constant, is the old batch.
ROWS_APART = {
    "a -1 that would swallow the batch": ("y = Reshape(x, t)", lambda b: {"t": [b, -1]}),
    "rows merged and split again": (
        "f = Reshape(x, t)  p = MatMul(f, w)  y = Reshape(p, u)",
        lambda b: {"t": [b * 4, 6], "w": normal(6, 3), "u": [b, 4, 3]},
    ),
    "heads merged with the batch, and a mask for each": (
        "h = Reshape(x, t)  m = Add(h, mask)  s = Softmax(m)  y = Reshape(s, u)",
        lambda b: {"t": [b * 2, 2, 6], "mask": np.tile(normal(2, 2, 6), (b, 1, 1)), "u": [b, 24]},
    ),
    "a class token": (
        "y = Concat<axis = 1>(token, x)",
        lambda b: {"token": np.tile(normal(1, 1, 6), (b, 1, 1))},
    ),
    "a computed tile": (
        "e = Expand(token, t)  r = Relu(e)  y = Concat<axis = 1>(r, x)",
        lambda b: {"token": normal(1, 1, 6), "t": [b, 2, 6]},
    ),
    "a first state": (
        "s = Transpose<perm = [1, 0, 2]>(x)  all, last = GRU<hidden_size = 2>(s, w, r, , , h)"
        "  y = Transpose<perm = [1, 0, 2]>(last)",
        lambda b: {"w": normal(1, 6, 6), "r": normal(1, 6, 2), "h": np.tile(normal(1, 1, 2), (1, b, 1))},
    ),
    "a bound": ("y = Slice(x, s, e)", lambda b: {"s": [0, 1], "e": [b, 3]}),
    "an expanded row": ("m = ReduceMax(x, a)  y = Expand(m, t)", lambda b: {"a": [1], "t": [b, 5, 6]}),
    "the sizes of a Resize": (
        "i = Unsqueeze(x, a)  y = Resize(i, , , t)",
        lambda b: {"a": [1], "t": [b, 1, 8, 12]},
    ),
    "a table of indices into merged rows": (
        "f = Reshape(x, t)  y = Gather(f, i)",
        lambda b: {"t": [-1], "i": np.arange(b)[:, None] * 24 + [3, 1, 20]},
    ),
    "each row's own index": (
        "m = ReduceMax<keepdims = 0>(x, a)  i = ArgMax<axis = 1>(m)  j = Add(i, o)  f = Reshape(x, t)"
        "  y = Gather(f, j)",
        lambda b: {"a": [2], "o": np.arange(b)[:, None] * 4, "t": [-1, 6]},
    ),
    "tuples of indices": (
        "y = GatherND(x, i)",
        lambda b: {"i": [[[row, -1], [row, 2]] for row in range(b)]},
    ),
    "tuples of a row's number and its own index": (
        "m = ReduceMax<keepdims = 0>(x, a)  i = ArgMax<axis = 1>(m)  t = Concat<axis = 1>(rows, i)"
        "  y = GatherND(x, t)",
        lambda b: {"a": [2], "rows": np.arange(b)[:, None]},
    ),
    "two batches stacked, and split": (
        "n = Neg(x)  s = Concat<axis = 0>(x, n)  e = Exp(s)  p, q = Split(e, parts)  y = Sub(p, q)",
        lambda b: {"parts": [b, b]},
    ),
    "three batches stacked, and sliced": (
        "t = Tile(x, twice)  n = Neg(x)  s = Concat<axis = 0>(t, n)  p = Slice(s, b1, b2)"
        "  q = Slice(s, b2, end)  y = Sub(p, q)",
        lambda b: {"twice": [2, 1, 1], "b1": [b], "b2": [-b], "end": [99]},
    ),
    "quantised sums": (
        "q = QuantizeLinear(x, s, z)"
        "  a = com.microsoft.QLinearAdd(q, s, z, k, s, z, s, z)  y = DequantizeLinear(a, s, z)",
        lambda b: {"s": 0.05, "z": np.uint8(128), "k": np.uint8([1, 9, 99, 0, 7, 200])},
    ),
    "a linear model": (
        "f = Reshape(x, t)  r = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 2.0, 3.0]>(f)"
        "  y = Reshape(r, u)",
        lambda b: {"t": [b * 8, 3], "u": [b, 8]},
    ),
    "a squeezed row": (
        "m = ReduceMax(x, a)  s = Squeeze(m)  p = MatMul(s, w)  q = Add(p, c)  y = Reshape(q, t)",
        lambda b: {"a": [1], "w": normal(6, 3), "c": normal(3), "t": [-1, 3]},
    ),
    "the runtime's own attention": (
        "y = com.microsoft.Attention<num_heads = 2>(x, w, c)",
        lambda b: {"w": normal(6, 18), "c": normal(18)},
    ),
    "a shape that is still computed": (
        "s = Shape<end = 1>(x)  t = Concat<axis = 0>(s, rest)  y = Reshape(x, t)",
        lambda b: {"rest": [3, 8]},
    ),
    "a loop that starts from zeros": (
        "y = Loop<body = b (int64 i, bool c, float[B, 6] h) => (bool d, float[B, 6] n)"
        " { d = Identity(c)  r = Gather<axis = 1>(x, i)  a = Add(h, r)  n = Tanh(a) }>(trips, , zeros)",
        lambda b: {"trips": 4, "zeros": np.zeros((b, 6))},
    ),
    "a sequence": (
        "s = SplitToSequence<axis = 1>(x)  y = SequenceAt(s, i)",
        lambda b: {"i": 2},
    ),
}
MIXING = {
    "a mean": ("m = ReduceMean(x, a)  y = Sub(x, m)", {"a": [0]}, "(ReduceMean): it mixes the rows"),
    "a softmax": ("y = Softmax<axis = 0>(x)", {}, "(Softmax): it mixes the rows"),
    "a sum of everything": ("f = Reshape(x, t)  y = ReduceSum(f)", {"t": [-1, 6]}, "(ReduceSum): it"),
    "all pairs": (
        "f = Flatten(x)  g = Transpose(f)  y = MatMul(f, g)",
        {},
        "(MatMul): it mixes the rows of the batch, which lie along axis 0 of 'f' and axis 1 of 'g'",
    ),
    "distances": (
        "p = Unsqueeze(x, a)  q = Unsqueeze(x, b)  y = Sub(p, q)",
        {"a": [0], "b": [1]},
        "(Sub): it mixes the rows",
    ),
    "the first row": ("y = Gather(x, i)", {"i": 0}, "(Gather): it mixes the rows"),
    "a running sum": ("y = CumSum(x, a)", {"a": 0}, "(CumSum): it mixes the rows"),
    "a division by the batch": (
        "s = Shape<end = 1>(x)  n = Cast<to = 1>(s)  y = Div(x, n)",
        {},
        "(Cast): it computes with the size of the batch",
    ),
    "a loop over the rows": (
        "s = Shape(x)  n = Gather(s, zero)  y = Loop<body = b (int64 i, bool c) => (bool d, r)"
        " { d = Identity(c)  r = Neg(x) }>(n, )",
        {"zero": 0},
        "(Loop): it computes with the size of the batch",
    ),
    "a row that is put in front": (
        "y = Concat<axis = 0>(k, x)",
        {"k": normal(1, 4, 6)},
        "(Concat): it mixes the rows",
    ),
    "an unknown op": ("y = my.Op(x)", {}, "(Op): what this op does with the rows of a batch is not known"),
}


def fixed(tmp_path, body, batch, constants, opset=18):
    text = f"g (float[B, 4, 6] x) => (y) {{ {body} }}".replace("[B", f"[{batch}")
    return write_model(tmp_path / "in.onnx", text, opset, **constants)


def by_old_batches(source, x, batch):
    return [np.concatenate([run(source, {"x": x[row : row + batch]})[0] for row in range(0, len(x), batch)])]


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", ROWS_APART)
def test_each_row_gets_what_the_original_gave_it(shapewright, tmp_path, name, batch):
    body, constants = ROWS_APART[name]
    source, out, x = fixed(tmp_path, body, batch, constants(batch)), tmp_path / "out.onnx", normal(6, 4, 6)
    wanted = by_old_batches(source, x, batch)
    report = json.loads(shapewright("resize", source, "--shape=x=n,4,6", "-o", out, "--json").stdout)
    assert report["rows_apart"] and input_dims(out) == {"x": ["n", 4, 6]}
    for rows in (1, 3, 6):
        assert_gives(out, {"x": x[:rows]}, [wanted[0][:rows]])
    shapewright("resize", source, "--shape=x=6,4,6", "-o", out)
    assert input_dims(out) == {"x": [6, 4, 6]}
    assert_gives(out, {"x": x}, wanted)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", MIXING)
def test_mixed_rows_are_refused_with_the_node(shapewright, tmp_path, name, batch):
    body, constants, cause = MIXING[name]
    source, out = fixed(tmp_path, body, batch, constants), tmp_path / "out.onnx"
    ended = shapewright("resize", source, "--shape=x=n,4,6", "-o", out, check=False)
    assert ended.returncode == 1 and cause in ended.stderr and not out.exists()


@pytest.mark.parametrize(
    ("body", "constants", "cause"),
    [
        ("y = Add(x, bias)", {"bias": normal(2, 1, 6)}, "the batch of 2 is built into 'bias'"),
        ("y = Reshape(x, t)", {"t": [3, 16]}, "(Reshape): it mixes the rows"),
        ("y = Gather(x, i)", {"i": [1, 0]}, "(Gather): it picks among the rows"),
        ("f = Reshape(x, t)  y = Gather(f, i)", {"t": [-1], "i": [[-1], [23]]}, "(Gather): it picks among"),
        ("t = Concat<axis = 0>(x, x)  y = Slice(t, s, e)", {"s": [1], "e": [3]}, "(Slice): it mixes"),
        ("y = Slice(x, s, e)", {"s": [0], "e": [1]}, "(Slice): it mixes the rows"),
    ],
)
def test_two_rows_that_are_treated_differently_are_refused(shapewright, tmp_path, body, constants, cause):
    source = fixed(tmp_path, body, 2, constants)
    ended = shapewright("resize", source, "--shape=n,4,6", "-o", tmp_path / "out.onnx", check=False)
    assert ended.returncode == 1 and cause in ended.stderr


def test_a_reshape_of_one_row_that_stood_for_a_transpose(shapewright, tmp_path):
    body = "s = Reshape(x, t)  all = RNN<hidden_size = 2>(s, w, r)  y = Reshape(all, u)"
    constants = {"t": [4, 1, 6], "w": normal(1, 2, 6), "r": normal(1, 2, 2), "u": [1, 4, 2]}
    source, x = fixed(tmp_path, body, 1, constants), normal(3, 4, 6)
    shapewright("resize", source, "--shape=n,4,6", "-o", tmp_path / "out.onnx")
    assert_gives(tmp_path / "out.onnx", {"x": x}, by_old_batches(source, x, 1))


def test_a_slice_of_the_axis_that_a_reshape_gave_the_one_row(shapewright, tmp_path):
    constants = {"t": [6, 4, 1], "s": [2], "e": [-1], "u": [1, 12]}
    source = fixed(tmp_path, "r = Reshape(x, t)  c = Slice(r, s, e)  y = Reshape(c, u)", 1, constants)
    shapewright("resize", source, "--shape=n,4,6", "-o", tmp_path / "out.onnx")
    assert_gives(tmp_path / "out.onnx", {"x": normal(3, 4, 6)}, by_old_batches(source, normal(3, 4, 6), 1))


def test_an_output_without_a_place_for_the_batch_must_be_told_one(shapewright, tmp_path):
    source, out, x = fixed(tmp_path, "y = Squeeze(x)", 1, {}), tmp_path / "out.onnx", normal(3, 4, 6)
    ended = shapewright("resize", source, "--shape=n,4,6", "-o", out, check=False)
    assert ended.returncode == 1 and "--shape 'y=...'" in ended.stderr
    shapewright("resize", source, "--shape=x=n,4,6", "--shape=y=4*n,6", "-o", out)
    assert_gives(out, {"x": x}, [x.reshape(12, 6)])


def test_a_batch_on_another_axis(shapewright, tmp_path):
    text = "g (float[5, 1, 6] x) => (y) { s = Softmax<axis = 0>(x)  y = Reshape(s, t) }"
    source, out, x = (
        write_model(tmp_path / "in.onnx", text, t=[5, 1, 2, 3]),
        tmp_path / "out.onnx",
        normal(5, 3, 6),
    )
    wanted = np.concatenate([run(source, {"x": x[:, [row]]})[0] for row in range(3)], axis=1)
    assert "--batch-axis 1" in shapewright("resize", source, "--shape=5,3,6", "-o", out, check=False).stderr
    for flags in (["--shape=5,3,6", "--batch-axis=1"], ["--shape=5,batch,6"]):
        shapewright("resize", source, *flags, "-o", out)
        assert_gives(out, {"x": x}, [wanted])


def test_an_input_that_is_left_out(shapewright, tmp_path):
    text = "g (float[B, 3] x, float[B, 3] z) => (y) { y = Add(x, z) }"
    flags = ("--shape=x=n,3", "-o", tmp_path / "out.onnx")
    one, two = (write_model(tmp_path / f"{b}.onnx", text.replace("B", b)) for b in "12")
    assert "input 'z' is given no batch" in shapewright("resize", one, *flags).stderr
    assert "--shape 'z=...'" in shapewright("resize", two, *flags, check=False).stderr


@pytest.mark.parametrize("batch", [1, 2])
def test_an_exported_model_gets_its_batch_back(shapewright, score, corpus_model, tmp_path, batch):
    spec, model = json.loads(corpus_model.with_suffix(".json").read_text()), onnx.load(corpus_model)
    sizes = spec["bindings"][0]
    if "batch" not in sizes:
        pytest.skip("it has no batch")
    fixing = [f"--shape={name}={batch if name == 'batch' else size}" for name, size in sizes.items()]
    shapewright("optimize", corpus_model, *fixing, "-o", tmp_path / "fixed.onnx")
    freeing = [
        f"--shape={name}=batch{',?' * (len(dims) - 1)}" for name, dims in input_dims(corpus_model).items()
    ]
    shapewright("resize", tmp_path / "fixed.onnx", *freeing, "-o", tmp_path / "out.onnx")
    feeds = score.feeds(model, spec, sizes | {"batch": 3})
    assert all(map(score.same, run(corpus_model, feeds), run(tmp_path / "out.onnx", feeds)))
