"""`optimize --opset`: onnx's checker takes the result, and ONNX Runtime gives the original's results."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.adapt.small_models import assert_gives, normal, run, write_model

ROIS = {"boxes": [[-3, 0.5, 4, 9], [1, 1, 1.2, 1.1], [0, 0, 3, 2]], "images": [1, 0, 1]}
# The opset, the oldest that has a form for it, the nodes on x: float[2, 4, h, w], and their constants.
CASES = [
    (7, 7, "y = Softmax(x)", {}),
    (13, 7, "y = LogSoftmax<axis = -3>(x)", {}),
    (9, 7, "y = Slice<starts = [1], ends = [-1], axes = [3]>(x)", {}),
    (9, 7, "p = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 3.0>(x)  y = Clip<min = 0.0>(p)", {}),
    (9, 7, "y = Upsample(x, s)", {"s": [1, 1, 2.0, 3]}),
    (10, 10, "y = Resize(x, s)", {"s": [1, 1, 0.5, 0.75]}),
    (9, 7, "y, i = TopK<k = 2, axis = 1>(x)", {}),
    (11, 7, "m = ReduceSum<axes = [-1]>(x)  s = Squeeze<axes = [-1]>(m)  y = Unsqueeze<axes = [-2]>(s)", {}),
    (13, 7, "y = Gather<axis = -1>(x, i)", {"i": [-1, 0]}),
    (18, 13, "a, b, y = Split<axis = 3, num_outputs = 3>(x)", {}),
    (18, 7, "y = ReduceL2<noop_with_empty_axes = 1>(x)", {}),
    (18, 7, "y = Pad(x, p, , a)", {"p": [1, 2], "a": [-1]}),
    (18, 11, 'y = Resize<axes = [3, 2], mode = "linear">(x, , , s)', {"s": [7, 3]}),
    (15, 7, "s = Shape<start = -2>(x)  y = CastLike(s, x)", {}),
    (14, 10, "e = Slice(x, z, z)  y = Reshape<allowzero = 1>(e, t)", {"z": [0], "t": [3, 0]}),
    (14, 9, "y = Trilu<upper = 0>(x, k)", {"k": -1}),
    (16, 9, "n = Log(x)  y = GreaterOrEqual(n, k)", {"k": -1.0}),
    (17, 7, "y = LayerNormalization<axis = 2>(x, s, b)", {"s": [2.0], "b": [0.5]}),
    (21, 7, "y = GroupNormalization<num_groups = 2>(x, s, b)", {"s": normal(4), "b": -normal(4)}),
    (23, 7, "y = RMSNormalization(x, s)", {"s": [2.0]}),
    (20, 9, 'g = Gelu(x)  t = Gelu<approximate = "tanh">(g)  m = Mish(t)  y = HardSwish(m)', {}),
    (14, 9, "i = Cast<to = 7>(x)  m = Mod(i, k)  r = Neg(i)  y = Max(m, r)", {"k": -2}),
    (11, 10, "y = RoiAlign<output_height = 2, output_width = 3, sampling_ratio = 2>(x, boxes, images)", ROIS),
    (16, 10, "y = RoiAlign<output_height = 2, spatial_scale = 0.8>(x, boxes, images)", ROIS),
    (16, 9, "y = GridSample(x, grid)", {"grid": normal(2, 5, 7, 2)}),
    (
        20,
        11,
        'y = GridSample<mode = "nearest", padding_mode = "border", align_corners = 1>(x, g)',
        {"g": normal(2, 3, 4, 2)},
    ),
    (20, 7, "y = GlobalLpPool(x)", {}),
    (
        23,
        11,
        "m = ReduceMean(x, last)  q = Mul(m, wide)  k = ReduceMax(q, a)"
        "  y = Attention<is_causal = 1>(q, k, k)",
        {"a": [1], "last": [3], "wide": normal(6)},
    ),
    (
        18,
        7,
        "m = ReduceMax<keepdims = 0>(x)  c = Greater(m, k)  y = If(c)"
        " <then_branch = a () => (p) { p = ReduceMean(x, axes) },"
        " else_branch = b () => (q) { q = ReduceMin(x, axes) }>",
        {"k": 0.0, "axes": [-1]},
    ),
]


def opset_of(path):
    return next(opset.version for opset in onnx.load(path).opset_import if opset.domain == "")


def assert_converts(shapewright, source, opset, out):
    shapewright("optimize", source, "-o", out, "--opset", opset)
    assert opset_of(out) == opset
    for feeds in ({"x": normal(2, 4, 3, 5)}, {"x": -abs(normal(2, 4, 6, 8))}):
        assert_gives(out, feeds, run(source, feeds))


@pytest.mark.parametrize(("own", "oldest", "body", "constants"), CASES, ids=[case[2][:40] for case in CASES])
def test_a_node_means_the_same_at_other_opsets(shapewright, tmp_path, own, oldest, body, constants):
    source = write_model(
        tmp_path / "in.onnx", f"g (float[2, 4, h, w] x) => (y) {{ {body} }}", own, **constants
    )
    for opset in sorted({oldest, 11, 13, 18, 23} - set(range(oldest))):
        assert_converts(shapewright, source, opset, tmp_path / "out.onnx")


def test_a_function_stays_unless_its_body_changes(shapewright, tmp_path):
    text = """g (float[2, 4, h, w] x) => (y) { s = my.Squash(x)  y = my.Mean<over = [1]>(s) }
    <domain: "my", opset_import: ["" : 13]> Squash (a) => (b) { b = Tanh(a) }
    <domain: "my", opset_import: ["" : 13]> Mean <over> (a) => (b) {
      b = ReduceMean<axes: ints = @over>(a) }"""
    source, out = write_model(tmp_path / "in.onnx", text, 13), tmp_path / "out.onnx"
    for opset, functions in ((17, ["Squash", "Mean"]), (18, ["Squash"]), (11, [])):
        assert_converts(shapewright, source, opset, out)
        assert [function.name for function in onnx.load(out).functions] == functions


def test_all_that_cannot_be_expressed_is_in_one_message(shapewright, tmp_path):
    text = """g (float[n] x, int64[1] end) => (a, b, c, d) {
      a = Slice(x, zero, end)  b = CumSum(x, axis)  c = CumSum(b, axis)  d = Relu(x) }"""
    source, out = write_model(tmp_path / "in.onnx", text, zero=[0], axis=0), tmp_path / "out.onnx"
    ended = shapewright("optimize", source, "-o", out, "--opset=9", check=False)
    assert (ended.returncode, out.exists()) == (1, False)
    assert ended.stderr.splitlines() == [
        f"{source}: opset 9 cannot express 3 of the nodes",
        "  node for 'a' (Slice): its ends must be constant there",
        "  node for 'b' (CumSum) and 1 more: opset 9 has no CumSum",
    ]


def test_fixed_sizes_make_a_bound_expressible(shapewright, tmp_path):
    text = """g (float[2, 4, h, w] x) => (y) {
      s = Shape<start = 3>(x)  e = Div(s, two)  y = Slice(x, zero, e, last) }"""
    source, out = write_model(tmp_path / "in.onnx", text, zero=[0], two=[2], last=[3]), tmp_path / "out.onnx"
    assert shapewright("optimize", source, "-o", out, "--opset=9", check=False).returncode == 1
    shapewright("optimize", source, "-o", out, "--opset=9", "--shape=w=6")
    x = normal(2, 4, 3, 6)
    assert_gives(out, {"x": x}, [x[..., :3]])


@pytest.mark.parametrize(
    ("body", "flags", "message"),
    [
        ("y = Relu(x)", ["--opset=6"], "choose one from 7 to"),
        ("y = Relu(x)", ["--opset=1000"], "choose one from 7 to"),
        ("y = Gelu(x)", ["--opset=13", "--exact"], "which --exact rules out"),
        (
            "c = Cast<to = 9>(x)  y = If(c) <then_branch = a () => (p) { p = Neg(x) },"
            " else_branch = b () => (q) { q = Concat<axis = 0>(x, x) }>",
            ["--opset=10"],
            "its branches must give the same shapes there",
        ),
        ("y = Cast<to = 17>(x)", ["--opset=13"], "the spec has no Cast on float8"),
    ],
)
def test_a_refusal(shapewright, tmp_path, body, flags, message):
    source = write_model(tmp_path / "in.onnx", f"g (float[n] x) => (y) {{ {body} }}", 20)
    ended = shapewright("optimize", source, "-o", tmp_path / "out.onnx", *flags, check=False)
    assert ended.returncode != 0 and message in ended.stderr


def branches(body):
    """`body` makes `@` in each branch."""
    return (
        f"c = Cast<to = 9>(n)  s = If(c) <then_branch = a () => (p) {{ {body.replace('@', 'p')} }},"
        f" else_branch = b () => (q) {{ {body.replace('@', 'q')} }}>"
    )


@pytest.mark.parametrize(
    ("body", "since", "message"),
    [
        (branches("@ = SplitToSequence(x)") + " y = ConcatFromSequence<axis = 0>(s)", 13, "a sequence"),
        (
            "e = SequenceEmpty()  s = Loop<body = b (int64 i, bool c, seq(float[]) v) => (bool d, p)"
            " { d = Identity(c)  p = SequenceInsert(v, x) }>(n, , e)  y = ConcatFromSequence<axis = 0>(s)",
            13,
            "a sequence",
        ),
        (branches("@ = Optional(x)") + " y = OptionalGetElement(s)", 16, "an optional"),
        (branches("@ = Cast<to = 16>(x)") + " y = Cast<to = 1>(s)", 16, "bfloat16"),
        (
            "y = Loop<body = b (int64 i, bool c) => (bool d, p)"
            ' { d = Identity(c)  p = Gather(x, i) }>(n, "")',
            11,
            "must carry a value",
        ),
    ],
)
def test_what_an_old_branch_or_loop_cannot_pass(shapewright, tmp_path, body, since, message):
    text = f"g (float[k, 3] x, int64 n) => (float[rows, 3] y) {{ {body} }}"
    source, out = write_model(tmp_path / "in.onnx", text), tmp_path / "out.onnx"
    ended = shapewright("optimize", source, out, "--opset", since - 1, check=False)
    assert ended.returncode == 1 and message in ended.stderr and not out.exists()
    shapewright("optimize", source, out, "--opset", since)
    feeds = {"x": normal(4, 3), "n": np.array(2)}
    assert_gives(out, feeds, run(source, feeds))


def test_the_runtime_counts_up_to_the_last_opset_that_it_loads(shapewright, tmp_path):
    text = "g (float[2, 4, h, w] x) => (y) { y = GatherND(x, i) }"
    source, out = write_model(tmp_path / "in.onnx", text, i=[[1, 2]]), tmp_path / "out.onnx"
    assert_converts(shapewright, source, 28, out)
    shapewright("optimize", source, "-o", out, "--opset=29")
    onnx.checker.check_model(out, full_check=True)
    with pytest.raises(Exception, match="ValidateOpsetForDomain"):
        onnxruntime.InferenceSession(out)


def test_an_old_runtime_gets_an_ir_version_that_it_knows(shapewright, tmp_path):
    source = write_model(tmp_path / "in.onnx", "g (float[n] x) => (y) { y = Relu(x) }")
    for opset in (9, 11, 13, 17, 19, 22, 24):
        shapewright("optimize", source, "-o", tmp_path / "out.onnx", "--opset", opset)
        wanted = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
        assert onnx.load(tmp_path / "out.onnx").ir_version == (wanted if opset < 18 else max(wanted, 10))


@pytest.mark.parametrize("opset", [13, 23])
def test_an_exported_model(shapewright, score, corpus_model, tmp_path, opset):
    spec, out = json.loads(corpus_model.with_suffix(".json").read_text()), tmp_path / "out.onnx"
    shapewright("optimize", corpus_model, "-o", out, "--opset", opset)
    onnx.checker.check_model(out, full_check=True)
    feeds = score.feeds(onnx.load(corpus_model), spec, spec["bindings"][0])
    assert opset_of(out) == opset and all(map(score.same, run(corpus_model, feeds), run(out, feeds)))
