"""What opsets 23 to 29 added, at the edges that onnx's node tests leave out.

The oracle is onnx.reference, since ONNX Runtime 1.32 loads nothing past opset 28, and for `Attention` both.
"""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from kernel_samples_test import assert_same, reference_outputs
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from op_samples import SIGNED, Draw, Sample, model_of

# The elements and the bytes of a block.
BLOCK_FORMATS = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22)},
    **{"q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110)},
    **{"q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18)},
    **{"iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36)},
}
GRID_FORMATS = {
    "iq1_s": 50,
    "iq1_m": 56,
    "iq2_xxs": 66,
    "iq2_xs": 74,
    "iq2_s": 82,
    "iq3_xxs": 98,
    "iq3_s": 110,
}


def by_reference(node, feeds, opset):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model_of([node], feeds, opset)).run(None, feeds)


def assert_identical(found, wanted, what):
    """Any NaN equals any other, but -0 is not 0."""
    np.testing.assert_array_equal(found, wanted, err_msg=what, strict=True)
    assert np.array_equal(np.signbit(found[found == 0]), np.signbit(wanted[wanted == 0])), what


@pytest.fixture
def run(shapewright, tmp_path):
    def run_model(model, feeds, check=True):
        onnx.save(model, tmp_path / "model.onnx")
        np.savez(tmp_path / "in.npz", **feeds)
        arguments = ("model.onnx", "--inputs", "in.npz", "--outputs", "out.npz")
        result = shapewright("run", *arguments, cwd=tmp_path, check=check)
        return dict(np.load(tmp_path / "out.npz")) if check else result

    return run_model


@pytest.fixture
def check(run):
    def check_samples(op, samples, opset=29, oracle=by_reference, compare=assert_same):
        nodes, feeds, wanted = [], {}, {}
        for index, sample in enumerate(samples):
            node, own_feeds = sample.node(op, f"s{index}_"), sample.feeds(f"s{index}_")
            outputs = oracle(node, own_feeds, opset)
            assert outputs, f"the oracle refuses {sample}"
            nodes.append(node)
            feeds |= own_feeds
            wanted |= {name: (data, sample) for name, data in zip(node.output, outputs, strict=False)}
        assert wanted
        found = run(model_of(nodes, feeds, opset), feeds)
        for name, (data, sample) in wanted.items():
            compare(found[name], np.asarray(data), f"{name}: {sample}")

    return check_samples


def attention(draw, opset):
    batch, heads, sharing, queries, keys, past, width = draw.sizes(7)
    cache = draw.choice(["none", "past", "counted"] if opset >= 24 else ["none", "past"])
    if cache == "past":
        keys = queries  # ONNX Runtime's kernel lets one query see all of several new keys
    else:
        keys, past = keys + past, 0
    inputs = [draw.reals([batch, heads * sharing, queries, width], -3, 3)]
    inputs += [draw.reals([batch, heads, keys, width]) for _ in range(2)]
    mask = [*draw.broadcastable([batch, heads * sharing]), queries, past + keys]
    hiding = np.where(draw.wild(mask, "bool"), draw.reals(mask), np.float32(draw.choice([-np.inf, -1e9])))
    inputs.append(draw.choice([None, hiding, draw.wild(mask, "bool")]))
    inputs += [draw.reals([batch, heads, past, width]) if cache == "past" else None for _ in range(2)]
    inputs.append(draw.between([batch], 0, keys) if cache == "counted" else None)
    attributes = {"is_causal": draw.flag(), "softcap": draw.maybe(0.7), "scale": draw.maybe(0.3)}
    attributes["qk_matmul_output_mode"] = draw.choice([1, 3])
    if opset >= 25:
        attributes |= {f"{side}_window_size": draw.randint(-1, 2) for side in ("left", "right")}
    return Sample(inputs, attributes, 1 if cache == "counted" else 4)


@pytest.mark.parametrize("opset", [23, 24, 25])
@pytest.mark.parametrize("oracle", [by_reference, reference_outputs], ids=["onnx", "onnxruntime"])
def test_attention_with_masks_caps_windows_and_caches(check, opset, oracle):
    draw = Draw(opset)
    check("Attention", [attention(draw, opset) for _ in range(60)], opset, oracle)


def test_attention_reports_its_scores_at_each_stage(check):
    draw = Draw(0)
    inputs = [draw.reals([1, 2, 3, 2], -3, 3) for _ in range(3)]
    stated = {"is_causal": 1, "softcap": 0.5}
    samples = [Sample(inputs, {**stated, "qk_matmul_output_mode": mode}, 4) for mode in range(4)]
    check("Attention", samples, 25, reference_outputs)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_gemm_of_any_rank(check, dtype):
    draw = Draw(dtype)

    def sample():
        rows, (depth, columns) = draw.shape(0, 3), draw.sizes(2, 0 if dtype != "float32" else 1)
        left, right = draw.small([*rows, depth], dtype), draw.small([depth, columns], dtype)
        flags = {"transA": draw.flag(), "transB": draw.flag()}
        left = np.swapaxes(left, -1, -2).copy() if flags["transA"] and rows else left
        bias = draw.maybe(draw.small(draw.broadcastable([*rows, columns]), dtype))
        factors = {"alpha": draw.choice([1.0, 2.0, 0.5]), "beta": draw.choice([1.0, 0.0, -1.5])}
        return Sample([left, right.T.copy() if flags["transB"] else right, bias], flags | factors)

    check("Gemm", [sample() for _ in range(60)])


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64", "uint64"])
def test_scatters_take_means_without_overflow(check, dtype):
    draw = Draw(dtype)

    def sample(indices, updates):
        index_type = draw.choice(["int32", "int64"])
        inputs = [
            draw.wild([3, 2], dtype),
            draw.between(indices, -3, 2, index_type),
            draw.wild(updates, dtype),
        ]
        return Sample(inputs, {"reduction": "mean"})

    check("ScatterElements", [sample([5, 2], [5, 2]) for _ in range(10)])
    check("ScatterND", [sample([5, 1], [5, 2]) for _ in range(10)] + [sample([2, 0], [2, 3, 2])])


def signed_shifts():
    for dtype, direction in itertools.product(SIGNED, ["LEFT", "RIGHT"]):
        limits = np.iinfo(dtype)
        values = np.array([[limits.min], [-7], [-1], [5], [limits.max]], dtype)
        for distances in ([0, 1, 2], [limits.bits - 1, limits.bits, 100, -1]):
            yield Sample([values, np.array(distances, dtype)], {"direction": direction})


def test_shifts_of_signed_integers(check):
    check("BitShift", signed_shifts(), 28, reference_outputs)


def test_a_size_that_is_shifted_right_through_a_negative_number(shapewright, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 13, opset_import: ["": 28]> g (float[n] x) => (float[?] y)
        <int64[1] one = {1}> {
          size = Shape(x)  minus = Neg(size)  half = BitShift<direction = "RIGHT">(minus, one)
          plus = Neg(half)  y = ConstantOfShape(plus) }""")
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("infer", "in.onnx", "-o", "out.onnx", cwd=tmp_path)
    inferred = onnx.load(tmp_path / "out.onnx").graph.output[0].type.tensor_type.shape.dim[0].dim_param
    for n in range(6):
        (y,) = ReferenceEvaluator(model).run(None, {"x": np.zeros(n, "float32")})
        assert eval(inferred, {"n": n}) == len(y)


def test_floored_remainders_of_floats(check):
    edges = np.array([0, -0.0, 4, -4, 2.5, -1, np.inf, -np.inf, np.nan], "float32")
    check("Mod", [Sample([edges[:, None], edges])], 28, reference_outputs, assert_identical)


def test_ranges_of_halves_count_in_float32(check):
    bounds = [(0.1, 3000, 0.7), (-0.1, 2048, 1), (2040, 2056, 1), (5, -60000, -1000)]
    samples = [Sample([np.array(each, "float16") for each in three]) for three in bounds]
    check("Range", samples, 27, reference_outputs, assert_identical)


@pytest.mark.parametrize("opset", [21, 23])
def test_quantizing_divides_in_the_stated_precision(check, opset):
    values, zero = np.array([1000, 3001, 25.05, 2.5004]), np.array(0, "int16")
    samples = [Sample([values.astype("float16"), np.array(0.3, "float16"), zero])]
    if opset >= 23:
        inputs = [values.astype("float32"), np.array(0.3, "float32"), zero]
        samples.append(Sample(inputs, {"precision": TensorProto.FLOAT16}))
    check("QuantizeLinear", samples, opset, reference_outputs)


@pytest.mark.parametrize("name", ["FLOAT6E2M3", "FLOAT6E3M2"])
def test_casts_to_and_from_floats_of_six_bits(run, name):
    element = TensorProto.DataType.Value(name)
    dtype = helper.tensor_dtype_to_np_dtype(element)
    feeds = {"x": np.arange(-1001, 1002, dtype="float32") / 32}
    codes = np.arange(64, dtype="uint8")[1:].view(dtype)
    nodes = [helper.make_node("Cast", ["x"], ["narrow"], to=element)]
    nodes += [helper.make_node("Cast", [x], [f"{x}.wide"], to=TensorProto.FLOAT) for x in ("narrow", "codes")]
    model = model_of(nodes, feeds, 28)
    model.graph.initializer.append(numpy_helper.from_array(codes, "codes"))
    found = run(model, feeds)
    largest = float(ml_dtypes.finfo(dtype).max)
    wanted = np.clip(feeds["x"], -largest, largest).astype(dtype)
    assert found["narrow"].tobytes() == wanted.tobytes()
    assert_identical(found["narrow.wide"], wanted.astype("float32"), name)
    assert_identical(found["codes.wide"], codes.astype("float32"), name)


def test_packing_and_unpacking_along_any_axis(check):
    draw = Draw(0)
    packs, unpacks = [], []
    for _ in range(40):
        shape = [draw.choice([0, 1, 2, 5, 11]) for _ in range(draw.randint(1, 3))]
        radix, size = draw.choice([(3, 5), (5, 3), (3, 39), (256, 7), (2, 1), (8, 1), (32, 1), (256, 1)])
        layout = {"radix": radix, "group_size": size} if size > 1 else {"bits": radix.bit_length() - 1}
        layout["axis"] = draw.axis(shape)
        word = draw.choice([TensorProto.UINT8, TensorProto.UINT32])
        packs.append(Sample([draw.between(shape, 0, radix - 1, "uint8")], {**layout, "output_type": word}))
        (words,) = by_reference(packs[-1].node("Pack"), packs[-1].feeds(), 29)
        unpacks.append(Sample([words, np.array(shape[layout["axis"]])], layout))
    check("Pack", packs)
    check("Unpack", unpacks)


@pytest.mark.parametrize("name", BLOCK_FORMATS)
def test_any_bytes_in_a_block_format(check, name):
    elements, size = BLOCK_FORMATS[name]
    data = np.random.default_rng(0).integers(0, 256, 300 * size, "uint8")
    sample = Sample([data], {"format": f"gguf:{name}", "shape": [100, 3 * elements]})
    check("DequantizePacked", [sample], compare=assert_identical)


@pytest.mark.parametrize("name", GRID_FORMATS)
def test_a_format_with_a_grid_has_a_shape_but_no_kernel(run, name):
    sample = Sample([np.zeros(GRID_FORMATS[name], "uint8")], {"format": f"gguf:{name}", "shape": [256]})
    node = sample.node("DequantizePacked")
    assert by_reference(node, sample.feeds(), 29)[0].shape == (256,)
    assert (
        f"no kernel for gguf:{name}"
        in run(model_of([node], sample.feeds(), 29), sample.feeds(), False).stderr
    )


def test_linear_attention_by_each_rule(check):
    draw = Draw(0)

    def sample(rule):
        batch, length, (key_heads, sharing, key_width, value_width) = 2, draw.randint(0, 3), draw.sizes(4)
        shares_keys = draw.flag()
        query_heads, heads = (key_heads, key_heads * sharing)[:: 1 if shares_keys else -1]
        widths = [query_heads * key_width, key_heads * key_width, heads * value_width]
        inputs = [draw.reals([batch, length, width]) for width in widths]
        inputs.append(draw.maybe(draw.reals([batch, heads, key_width, value_width])))
        decay = draw.reals([batch, length, draw.choice([heads, heads * key_width])], -1, 0)
        beta = draw.reals([batch, length, draw.choice([heads, 1])], 0, 1)
        inputs += [decay if "gated" in rule else None, beta if "delta" in rule else None]
        counts = {"q_num_heads": query_heads, "kv_num_heads": key_heads, "v_num_heads": heads * shares_keys}
        return Sample(inputs, {**counts, "update_rule": rule, "scale": draw.maybe(0.4)}, 3)

    check("LinearAttention", [sample(rule) for rule in ["linear", "gated", "delta", "gated_delta"] * 12])


def test_causal_convolutions_of_any_length(check):
    draw = Draw(0)

    def sample():
        length, (batch, channels, taps, dilation) = draw.randint(0, 5), draw.sizes(4)
        inputs = [draw.reals([batch, channels, length]), draw.reals([channels, 1, taps])]
        inputs += [
            draw.maybe(draw.reals(dims)) for dims in ([channels], [batch, channels, (taps - 1) * dilation])
        ]
        return Sample(inputs, {"dilation": dilation, "activation": draw.choice(["none", "silu", "swish"])}, 2)

    check("CausalConvWithState", [sample() for _ in range(40)])


def test_cumulative_sums_of_exponentials_at_the_edges(check):
    draw = Draw(0)
    check("LogCumSumExp", [Sample([draw.wild([4, 5], "float32")], {"axis": axis}) for axis in [0, -1] * 8])


@pytest.mark.parametrize(
    ("op", "sample", "complaint"),
    [
        ("Pack", Sample([np.array([8], "uint8")], {"bits": 3}), "code 8 is not below 8"),
        ("Unpack", Sample([np.zeros(1, "uint8"), np.array(9)], {"bits": 1}), "number of words"),
        ("DequantizePacked", Sample([np.zeros(17, "uint8")], {"format": "gguf:q4_0", "shape": [32]}), "[18]"),
        ("GroupedMatMul", Sample([np.ones((1, 2)), np.ones((3, 2, 2)), np.array([[-1]])]), "for 3 groups"),
        ("SwiGLU", Sample([np.ones((2, 3)), np.ones((3, 2))]), "must have [2, 3]"),
    ],
)
def test_operands_that_do_not_fit_are_refused(run, op, sample, complaint):
    result = run(model_of([sample.node(op)], sample.feeds(), 29), sample.feeds(), check=False)
    assert result.returncode == 1
    assert complaint in result.stderr
