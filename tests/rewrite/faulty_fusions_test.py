"""ONNX Runtime's default optimisations get some pairs of nodes wrong, so no rewrite may make such a pair."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.ops.text_graph import write_graph


def floats(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype="float32").reshape(shape)


# Inputs, a body in which LINK joins the two nodes, and a feed that shows the fault.
PAIRS = {
    "reciprocal of integers": (
        "x: int64[1]",
        "first = Div([1], x); LINK; y = Mul(link, [7])",
        {"x": np.int64([2])},
    ),
    "reciprocal of a scalar": ("x: int64[]", "first = Div(1, x); LINK; y = Mul(link, 7)", {"x": np.array(2)}),
    "reciprocal with a higher rank": (
        "x: float32[1]",
        "first = Div(float32[1, 1]{1}, x); LINK; y = Mul(link, x)",
        {"x": floats(1)},
    ),
    "own size of a tensor of unknown rank": (
        "x: float32[a, b], to: int64[r], k: int64[1]",
        """any = Expand(x, to); sizes = Shape(any); own = Gather(sizes, 1); piece = Unsqueeze(own, [0])
        first = Concat(k, piece, axis=0); LINK; y = Reshape(any, link)""",
        {"x": floats(2, 0), "to": np.int64([1]), "k": np.int64([2])},
    ),
    "range that counts down": (
        "x: float32[n], k: int64[]",
        "first = Range(k, -1, -1); LINK; y = Gather(x, link)",
        {"x": floats(4), "k": np.array(3)},
    ),
    "target beside an empty axis": (
        "x: float32[n, m], k: int64[1]",
        "first = Concat([0], k, [2], axis=0); LINK; y = Reshape(x, link)",
        {"x": floats(0, 6), "k": np.int64([3])},
    ),
    "target that does not fit": (
        "x: float32, k: int64[1]",
        "first = Concat(k, [2], axis=0); LINK; y = Reshape(x, link)",
        {"x": floats(2, 6), "k": np.int64([5])},
    ),
    "transpose beside a vector": (
        "x: float32[2, 2], v: float32[2]",
        "first = Transpose(x, perm=[1, 0]); LINK; y = MatMul(link, v)",
        {"x": floats(2, 2), "v": floats(2)},
    ),
    "clip of integers": (
        "x: int32[2]",
        "first = Relu(x); LINK; y = Clip(link, int32[]{-3})",
        {"x": np.int32([-2, 2])},
    ),
    "pad of an empty image": (
        "x: float32[1, 1, n]",
        "first = Pad(x, [0, 0, 1, 0, 0, 1]); LINK; y = AveragePool(link, kernel_shape=[2])",
        {"x": floats(1, 1, 0)},
    ),
    "two quantisations": (
        "x: float32[2]",
        """q = QuantizeLinear(x, 1.0, uint8[]{0}); first = DequantizeLinear(q, 1.0, uint8[]{0}); LINK
        r = QuantizeLinear(link, 0.125, uint8[]{0}); y = DequantizeLinear(r, 0.125, uint8[]{0})""",
        {"x": np.float32([0.4, 1.3])},
    ),
}
# A copy that `optimize` removes, and ONNX Runtime does not.
COPY = "wide = Unsqueeze(first, [0]); one = Concat(wide, axis=0); link = Squeeze(one, [0])"


def outcome(path, feed, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.log_severity_level = 4
    try:
        return [result.tolist() for result in onnxruntime.InferenceSession(path, options).run(None, feed)]
    except Exception:  # its errors share no narrower base class
        return "fails"


def written(shapewright, folder, command, inputs, body):
    result = folder / f"{command}.onnx"
    shapewright(command, write_graph(folder, inputs, body, 18), "-o", result)
    return result


def ops_of(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize("name", PAIRS)
def test_onnx_runtime_still_has_the_fault(shapewright, tmp_path, name):
    """If this fails, the fault is mended, and its case in faulty_fusions.cpp can go."""
    inputs, body, feed = PAIRS[name]
    pair = written(shapewright, tmp_path, "infer", inputs, body.replace("LINK", "link = Identity(first)"))
    assert outcome(pair, feed, "ORT_ENABLE_ALL") != outcome(pair, feed, "ORT_DISABLE_ALL")


@pytest.mark.parametrize("name", PAIRS)
def test_a_new_pair_is_parted_and_stays_so(shapewright, tmp_path, name):
    inputs, body, feed = PAIRS[name]
    original, result = (
        written(shapewright, tmp_path, command, inputs, body.replace("LINK", COPY))
        for command in ("infer", "optimize")
    )
    assert "Squeeze" not in ops_of(result)
    for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
        assert outcome(result, feed, level) == outcome(original, feed, "ORT_DISABLE_ALL"), level
    shapewright("optimize", result, "-o", tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == result.read_bytes()


def test_a_pair_of_the_original_is_left_alone(shapewright, tmp_path):
    result = written(shapewright, tmp_path, "optimize", "x: int64[1]", "q = Div([1], x); y = Mul(q, [7])")
    assert ops_of(result) == ["Div", "Mul"]


def test_a_range_of_the_original_is_parted_from_its_gather(shapewright, tmp_path):
    body = "at = Range(k, 2, 1); y = Gather(x, at)"
    result = written(shapewright, tmp_path, "optimize", "x: float32[n], k: int64[]", body)
    assert outcome(result, {"x": floats(2), "k": np.array(-1)}, "ORT_ENABLE_ALL") == [[2, 1, 2]]


def test_a_check_that_stands_in_for_another_is_not_fused_away(shapewright, tmp_path):
    """The Reshape and the Slice both refuse n = 0. The Slice goes, and a fused Reshape would not refuse."""
    body = """n = Shape(x); t = Concat([1], n, axis=0); row = Reshape(x, t); step = Shape(row, start=1)
        none = Slice(v, [3], [3], [0], step); y = Shape(none)"""
    feed = {"x": floats(0), "v": floats(4)}
    for command, level in ("infer", "ORT_DISABLE_ALL"), ("optimize", "ORT_ENABLE_ALL"):
        path = written(shapewright, tmp_path, command, "x: float32[n], v: float32[4]", body)
        assert outcome(path, feed, level) == "fails", command


# Bodies that refuse an `x` of this length, in a node that the runtime's optimisations would take away.
CHECKS = {
    "a reshape that is idle where it succeeds": (
        """row = Unsqueeze(x, [0]); rows = Concat(row, row, axis=0); turned = Transpose(rows, perm=[1, 0])
        both = Concat(turned, turned, axis=1); y = Reshape(both, [2, 4])""",
        1,
    ),
    "an expansion to the shape of an empty tensor": (
        "y = Slice(x, [1], [5], [0], [2]); none = Slice(y, [2], [-3]); t = Shape(none); idle = Expand(y, t)",
        4,
    ),
}


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_outlasts_the_optimisations(shapewright, tmp_path, name):
    body, length = CHECKS[name]
    for command, level in ("infer", "ORT_DISABLE_ALL"), ("optimize", "ORT_ENABLE_ALL"):
        path = written(shapewright, tmp_path, command, "x: float32[n]", body)
        onnxruntime.InferenceSession(path)  # it is the run that fails
        assert outcome(path, {"x": floats(length)}, level) == "fails", command


@pytest.mark.parametrize("opset", [12, 18])
@pytest.mark.parametrize("target", ["t = [0, 1]", "k = Shape(v); z = Sub(k, k); t = Concat(z, [1], axis=0)"])
def test_an_expansion_to_nothing_is_not_dropped(shapewright, tmp_path, target, opset):
    body = f"{target}; r = Relu(x); e = Expand(r, t); y = Concat(e, w, axis=0)"
    source = write_graph(tmp_path, "x: float32[a, b], v: float32[c], w: float32[1, d]", body, opset)
    result, again = tmp_path / "result.onnx", tmp_path / "again.onnx"
    shapewright("optimize", source, "-o", result)
    feed = {"x": floats(1, 2), "v": floats(3), "w": floats(1, 2)}
    assert outcome(result, feed, "ORT_ENABLE_ALL") == [[[1, 2]]]
    assert outcome(result, feed | {"x": floats(2, 2)}, "ORT_ENABLE_ALL") == "fails"
    shapewright("optimize", result, "-o", again)
    assert ops_of(again) == ops_of(result)


def test_splits_into_different_numbers_of_parts_are_not_taken_for_one(shapewright, tmp_path):
    body = """a, b = Split(x); same = Concat(x, axis=0); c, d, e = Split(same); f, g, h, i = Split(x)
        y = Concat(a, c, f, axis=0)"""
    result = tmp_path / "result.onnx"
    shapewright("optimize", write_graph(tmp_path, "x: float32[n]", body, 17), "-o", result)
    x = floats(12)
    assert outcome(result, {"x": x}, "ORT_ENABLE_ALL") == [[*x[:6], *x[:4], *x[:3]]]


@pytest.mark.parametrize("before", ["[3]", "Shape(x, start=1, end=2)"])
def test_a_pad_of_some_axes_survives_a_transpose_that_is_moved_across_it(shapewright, tmp_path, before):
    body = f"""t = Transpose(x); cut = Slice(t, [1], [3], [0]); k = {before}; pads = Concat(k, [0], axis=0)
        more = Pad(cut, pads, _, [-3])
        y = Transpose(more, perm=[0, 2, 1])"""
    x = floats(2, 3, 4)
    result = written(shapewright, tmp_path, "optimize", "x: float32[2, n, 4]", body)
    wanted = np.pad(x.T[1:3], [(3, 0), (0, 0), (0, 0)]).transpose(0, 2, 1)
    assert outcome(result, {"x": x}, "ORT_ENABLE_ALL") == [wanted.tolist()]


def test_a_target_is_parted_once_we_fold_all_its_pieces_but_one(shapewright, tmp_path):
    body = "n = Shape(x, end=1); zero = Sub(n, n); t = Concat(k, zero, axis=0); y = Reshape(x, t)"
    result = written(shapewright, tmp_path, "optimize", "x: float32[a, b], k: int64[1]", body)
    assert outcome(result, {"x": floats(2, 0), "k": np.int64([2])}, "ORT_ENABLE_ALL") == [[[], []]]


def test_the_step_is_shown(shapewright, tmp_path):
    inputs, body, _ = PAIRS["reciprocal of integers"]
    source = write_graph(tmp_path, inputs, body.replace("LINK", COPY))
    assert "prevent-fusion" in shapewright("dump", source, "--rewrites").stdout


STATISTICS = {
    "equal constants": "bias = Constant(value_floats=[0.0, 0.0]); mean = Constant(value_floats=[0.0, 0.0])",
    "equal nodes": "bias = Neg(v); mean = Neg(v)",
    "a view of an equal node": "bias = Neg(v); row = Neg(v); mean = Reshape(row, [2])",
    "a copy that changes nothing": "bias = Neg(v); mean = Concat(bias, axis=0)",
    "a constant that is computed": "bias = Neg(v); mean = Neg([1.0, 2.0])",
}


@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_that_are_updated_in_place_are_not_shared(shapewright, tmp_path, name):
    body = f"""{STATISTICS[name]}; variance = Abs(v)
        z, m, s = BatchNormalization(x, [1.0, 1.0], bias, mean, variance, training_mode=1); y = Add(z, m)"""
    feed = {"x": floats(3, 2), "v": floats(2)}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    runs = []
    for command in ("infer", "optimize"):
        path = written(shapewright, tmp_path, command, "x: float32[n, 2], v: float32[2]", body)
        session = onnxruntime.InferenceSession(path, options)
        runs.append([session.run(None, feed)[0].tolist() for _ in range(2)])
    assert runs[0] == runs[1]


@pytest.mark.parametrize("outputs", ["y", "n"], ids=["used", "unused"])
def test_a_product_still_refuses_the_branch_that_it_rules_out(shapewright, tmp_path, outputs):
    body = """n = Shape(z, end=1); long = Less([4], n)
        chosen = If(long, then_branch=graph flat { a = Neg(z); return a },
                    else_branch=graph deep { b = Neg(x); return b })
        turned = Transpose(chosen); y = MatMul(chosen, turned)"""
    source = write_graph(tmp_path, "x: float32[b, 2, 4], z: float32[m, 4]", body, outputs=outputs)
    shapewright("optimize", source, "-o", tmp_path / "out.onnx", "--trust-names")
    session = onnxruntime.InferenceSession(tmp_path / "out.onnx")
    session.run(None, {"x": floats(3, 2, 4), "z": floats(5, 4)})
    with pytest.raises(Exception, match=r"MatMul|Transpose|Reshape"):
        session.run(None, {"x": floats(0, 2, 4), "z": floats(3, 4)})
