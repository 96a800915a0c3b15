"""`lower --to tosa` on each family of ops, held to ONNX Runtime."""

import functools
import re

import numpy as np
import onnx
import pytest

from tests.formats.tosa import tosa_tools
from tools.fuzz.runtime import open_session


def random_array(generator, element, dims):
    shape = [3 if size == "n" else int(size) for size in re.findall(r"\w+", dims)]
    if element.startswith("float"):
        return generator.normal(size=shape).astype(element)
    low, high = (-2, 3) if element in ("int32", "int64") else (0, 2) if element == "bool" else (-128, 128)
    return generator.integers(low, high, shape).astype(element)


@pytest.fixture
def check(lower, shapewright, tmp_path):
    """Runs a text graph on seeded inputs, and gives its function."""

    def run(inputs, body, opset=18, **options):
        text = lower(inputs, body, opset=opset)
        shapewright("infer", tmp_path / "graph.swg", "-o", tmp_path / "graph.onnx")
        generator = np.random.default_rng(3)
        arrays = {
            name: random_array(generator, *rest)
            for name, *rest in re.findall(r"(\w+): (\w+)\[(.*?)\]", inputs)
        }
        wanted = open_session(onnx.load(tmp_path / "graph.onnx"))(arrays)
        tosa_tools.assert_results(text, arrays.values(), wanted.values(), wanted, **options)
        return text

    return run


def numbered(expressions):
    return "\n".join(f"y{at} = {expression}" for at, expression in enumerate(expressions))


AROUND_SLICES = """
    rows = Slice(x, [0], [2], [1]); positive = Exp(x); sizes = Shape(x); whole = Mul(x, 3.0)
    less = Less(x, z)
    y1 = Transpose(x, perm=[2, 0, 1]); y2 = Concat(x, rows, axis=1); y3 = Pad(x, [1, 0, 2, -1], 1.5, [0, -1])
    y4 = Tile(x, [2, 1, 2]); y5 = Expand(z, sizes); y6 = Gather(x, i, axis=2); y7 = Gather(x, -1, axis=1)
    y8 = Gather(x, [1, 0, -1]); y9 = GatherND(x, wide); y10, y11 = Split(x, [1, 3], axis=-1); y12 = Flatten(x)
    y13 = Add(x, z); y14 = Sub(z, x); y15 = Div(z, positive); y16 = Max(x, z, 0.5); y17 = Pow(positive, z)
    y18 = Sqrt(positive); y19 = Log(positive); y20 = Tanh(x); y21 = Sigmoid(x); y22 = Erf(x); y23 = Relu(x)
    y24 = LeakyRelu(x); y25 = Clip(x, -0.5, 1.0); y26 = Cast(whole, to=6); y27 = Where(less, x, z)
    y28 = Sin(x)
    y29 = Div(i, int32[2]{2, -2}); y30 = Mod(i, int32[2]{3, -3}); y31 = Neg(i); y32 = Cast(less, to=1)
    y33 = ReduceSum(x, [1]); y34 = ReduceMean(x, [0, 2], keepdims=0); y35 = ReduceMax(x); y36 = Softmax(x)
    y37 = LogSoftmax(x, axis=0); y38 = MatMul(x, w); y39 = MatMul(x, z); y40 = MatMul(w, rows2)
    wide = Cast(i, to=7); rows2 = Reshape(rows, [-1, 2, 4])
    y41 = Gemm(w, w, z, transB=1, alpha=0.5, beta=2.0)
    y42 = ConstantOfShape(sizes, value=int32[1]{7}); steps = Range(0.0, 200.0, 2.5); y43 = Add(steps, y35)
"""


@pytest.mark.parametrize("batch", ["3", "n"])
def test_the_ops_around_slices(check, batch):
    check(f"x: float32[{batch}, 3, 4], z: float32[4], w: float32[4, 2], i: int32[2, 2]", AROUND_SLICES)


FUNCTIONS = """Sign Round Tan Sinh Cosh Elu Selu Celu HardSigmoid HardSwish Softplus Softsign Mish Gelu Trilu
    ThresholdedRelu Hardmax LpNormalization ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp ReduceProd
    ReduceMin"""


def test_functions_of_floats(check):
    more = [
        "Pow(x, 3.0)",
        "Pow(x, -2.0)",
        "Pow(x, whole)",
        "Mean(x, whole, x)",
        "Round(halves)",
        "Cast(whole, to=9)",
        "IsNaN(root)",
        "IsInf(steep)",
        "IsInf(steep, detect_negative=0)",
        "Floor(ones)",
        "Clip(x, 1.0, -1.0)",
        "LRN(x, size=3, alpha=0.5)",
        "CumSum(x, 3)",
        "CumSum(x, 1, exclusive=1, reverse=1)",
        "Sqrt(square)",
        "Atan(steep)",
        "Asin(unit)",
        "Acos(unit)",
        "Atanh(unit)",
        "Asinh(x)",
        "Acosh(odd)",
        "Shrink(x, bias=0.2)",
    ]
    prelude = """whole = Floor(x); halves = Add(whole, 0.5); root = Pow(whole, halves); steep = Div(x, whole)
        odd = Add(whole, 41.0); same = Add(halves, 40.5); ones = Div(odd, same); square = Mul(whole, whole)
        unit = Softsign(x)
    """
    check(
        "x: float32[2, 5, 3, 7]",
        prelude + numbered([*(f"{op}(x)" for op in FUNCTIONS.split()), *more]),
        opset=20,
    )


@pytest.mark.parametrize("element", ["float32", "float16"])
def test_normalisations_and_products(check, element):
    body = [
        "LayerNormalization(x, v, v)",
        "InstanceNormalization(x, v, v)",
        "BatchNormalization(x, v, v, v, e)",
        "GroupNormalization(x, v, v, num_groups=2)",
        "RMSNormalization(x, v)",
        "Gelu(x)",
        "Softmax(x)",
        "MatMul(x, v)",
        "Attention(x, x, x, is_causal=1)",
    ]
    if element == "float32":
        body.append('Einsum(x, x, equation="abcd,abed->aec")')
    check(f"x: {element}[2, 4, 3, 4], v: {element}[4]", "e = Exp(v)\n" + numbered(body), opset=23)


@pytest.mark.parametrize("element", ["int8", "uint8", "int32", "int64"])
def test_integers(check, element):
    body = [f"{op}(a, b)" for op in ["Add", "Sub", "Mul", "Max", "Equal", "Less", "BitwiseXor"]]
    body += [
        "Abs(a)",
        "Sign(a)",
        "BitwiseNot(a)",
        "Cast(a, to=1)",
        "Cast(a, to=9)",
        "Cast(a, to=2)",
        "Cast(a, to=5)",
        "ReduceMax(a, [1])",
        "ArgMax(a)",
        "ArgMin(a, axis=1, select_last_index=1)",
        "Pad(a, [1, 0, 0, 2])",
    ]
    if element.startswith("int") and element != "int8":
        body += ["MatMul(a, b)", "ReduceProd(a, [1])", "ReduceSum(a)", "CumSum(a, 0)", "Pow(a, 2)"]
    check(f"a: {element}[5, 5], b: {element}[5, 5]", numbered(body))


@pytest.mark.parametrize("element", ["bool", "uint8", "int16", "uint16", "float16"])
def test_any_type_is_moved(check, element):
    body = [
        "Concat(a, b, axis=1)",
        "Transpose(a)",
        "Gather(a, i)",
        "Expand(a, [2, 5, 5])",
        "Slice(a, [4], [0], [1], [-2])",
        "ScatterND(a, int64[1, 2]{1, 2}, one)",
        "Cast(a, to=1)",
    ]
    check(f"a: {element}[5, 5], b: {element}[5, 5], one: {element}[1], i: int32[3]", numbered(body))


def test_quantised_operators(check):
    body = """q, scale, zero = DynamicQuantizeLinear(x); y0 = MatMulInteger(q, m, zero, int8[]{3})
        y1 = QLinearMatMul(u, 0.02, uint8[]{120}, m, 0.01, int8[]{0}, 0.03, uint8[]{100})
        y2 = QLinearConv(u, 0.02, uint8[]{120}, w, float32[2]{0.01, 0.02}, int8[2]{0, 0}, 0.2, uint8[]{100},
            int32[2]{900, -500})
        y3 = QuantizeLinear(x, float32[2]{0.01, 0.02}, int8[2]{5, -9})
        y4 = DequantizeLinear(m, float32[4, 2]{1, 2, 3, 4, 5, 6, 7, 8}, block_size=2)
        y5 = ConvInteger(u, w, uint8[]{120}, int8[]{2}, pads=[1, 0, 0, 1])"""
    inputs = "x: float32[3, 2, 4], u: uint8[1, 2, 4, 4], m: int8[4, 3], w: int8[2, 2, 3, 3]"
    check(inputs, body, opset=21, steps=1)


def test_recurrent_layers(check):
    body = """y0, y1 = GRU(x, w3, r3, b3, _, h, hidden_size=2, direction="bidirectional")
        y2 = GRU(x, w3, r3, b3, hidden_size=2, direction="bidirectional", linear_before_reset=1)
        y3, y4 = RNN(x, w1, r1, hidden_size=2, direction="reverse", activations=["Relu"])
        lengths = Add(i, int32[]{3})
        y5, y6, y7 = LSTM(x, w4, r4, _, lengths, h, h, p, hidden_size=2,
            direction="bidirectional", clip=0.9)"""
    inputs = """x: float32[5, 3, 4], h: float32[2, 3, 2], i: int32[3], p: float32[2, 6],
        w1: float32[1, 2, 4], r1: float32[1, 2, 2], w3: float32[2, 6, 4], r3: float32[2, 6, 2],
        b3: float32[2, 12], w4: float32[2, 8, 4], r4: float32[2, 8, 2]"""
    check(inputs, body)


def test_a_scan_is_unrolled(check):
    body = """y0, y1 = Scan(first, x, num_scan_inputs=1, scan_input_axes=[1],
        scan_input_directions=[1], scan_output_axes=[-1],
        body=graph (state: float32[2, 3], row: float32[2, 3]) { sum = Add(state, row); next = Tanh(sum)
        out = Mul(next, first) return next, out })"""
    check("first: float32[2, 3], x: float32[2, 70, 3]", body)


def test_indices(check):
    body = [
        "GatherElements(x, i, axis=1)",
        "GatherElements(x, few, axis=2)",
        "Gather(flags, few, axis=1)",
        "GatherND(x, tuples, batch_dims=1)",
        "ScatterND(x, row, plane)",
        "OneHot(i, 4, float32[2]{2, 5}, axis=1)",
        *(f'ScatterElements(x, i, u, axis=1, reduction="{how}")' for how in ["none", "add", "max"]),
    ]
    prelude = """tuples = Reshape(i, [3, -1, 2]); flags = Less(x, 0.0)
        plane = ReduceSum(u, [0, 1], keepdims=0)
        y20, y21 = TopK(x, [3]); whole = Floor(x); y22, y23 = TopK(whole, [4], axis=1, largest=0)
    """
    check(
        "x: float32[3, 4, 5], i: int64[3, 2, 5], u: float32[3, 2, 5], few: int64[2, 2, 2], row: int64[2]",
        prelude + numbered(body),
    )


def test_moves(check):
    body = [f'Pad(x, [0, 1, 2, 0, 0, 0, 3, 1], mode="{mode}")' for mode in ["edge", "reflect", "wrap"]]
    body += [
        "Pad(x, [0, 0, 1, 0, 0, 0, 0, 1], filler)",
        "SpaceToDepth(x, blocksize=2)",
        "DepthToSpace(x, blocksize=2)",
        'DepthToSpace(x, blocksize=2, mode="CRD")',
        "Identity(x)",
        "Identity(x)",
    ]
    check("x: float32[2, 8, 4, 6], filler: float32[]", numbered(body), opset=19)


def test_convolutions(check):
    body = [
        "Conv(x, w)",
        "Conv(x, w, b, strides=[2, 3], pads=[1, 0, 2, 1])",
        "Conv(x, w, dilations=[2, 1], strides=[3, 3])",
        'Conv(x, w, auto_pad="SAME_UPPER", strides=[2, 2])',
        'Conv(x, w, auto_pad="SAME_LOWER")',
        "Conv(x, half, b, group=2)",
        "Conv(x, thin, group=4, strides=[2, 2])",
        "Conv(line, taps, strides=[2], pads=[1, 1])",
        "Conv(cube, block, pads=[1, 0, 0, 1, 1, 0], strides=[2, 1, 2])",
        "ConvTranspose(x, w, b, strides=[2, 3], output_padding=[1, 0], pads=[1, 0, 0, 1])",
        "ConvTranspose(x, half, b, group=2, dilations=[2, 1])",
        "ConvTranspose(x, w, pads=[4, 0, 0, 3])",
        'ConvTranspose(x, w, strides=[2, 2], auto_pad="SAME_UPPER")',
        "ConvTranspose(x, w, strides=[2, 2], output_shape=[16, 17])",
        "ConvTranspose(line, taps, strides=[2])",
    ]
    check(
        """x: float32[2, 4, 8, 9], w: float32[4, 4, 3, 2], b: float32[4], half: float32[4, 2, 3, 3],
        thin: float32[8, 1, 2, 3],
        line: float32[2, 3, 10], taps: float32[3, 3, 3], cube: float32[1, 2, 4, 5, 5],
        block: float32[3, 2, 2, 2, 2]""",
        numbered(body),
    )


def test_pools(check):
    windows = [
        "kernel_shape=[2, 3]",
        "kernel_shape=[3, 3], dilations=[2, 2], strides=[2, 3], ceil_mode=1",
        "kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]",
        "kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1",
        "kernel_shape=[3, 3], strides=[3, 3], pads=[1, 1, 1, 1], ceil_mode=1",
        'kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_LOWER"',
        "kernel_shape=[2, 2], dilations=[2, 3], pads=[1, 0, 1, 1]",
    ]
    body = [
        f"{op}, {window})"
        for op in ["MaxPool(x", "AveragePool(x", "AveragePool(x, count_include_pad=1"]
        for window in windows
    ]
    body += [f"{op}({data})" for op in ["GlobalMaxPool", "GlobalAveragePool"] for data in ["x", "line"]]
    body += [
        "MaxPool(line, kernel_shape=[3], strides=[2])",
        "AveragePool(cube, kernel_shape=[2, 2, 2], strides=[2, 1, 2])",
    ]
    check(
        "x: float32[2, 3, 8, 9], line: float32[2, 3, 10], cube: float32[1, 2, 4, 5, 5]",
        numbered(body),
        opset=19,
    )


@pytest.mark.parametrize(
    "mode",
    [
        *(f'nearest_mode="{way}"' for way in ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        'mode="linear"',
        'mode="cubic"',
        'mode="cubic", exclude_outside=1',
        'mode="linear", antialias=1',
    ],
)
def test_resizes(check, mode):
    targets = ["_, [1, 2, 12, 16]", "_, [1, 2, 4, 3]", "_, [1, 2, 11, 1]", "float32[4]{1, 1, 1.7, 0.6}"]
    coordinates = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    text = check(
        "x: float32[1, 2, 6, 8]",
        numbered(
            f'Resize(x, _, {target}, {mode}, coordinate_transformation_mode="{how}")'
            for target in targets
            for how in coordinates
        ),
    )
    assert ("resize" in tosa_tools.ops(text)) == ("cubic" not in mode and "antialias" not in mode)


def test_older_and_rarer_resizes(check):
    sizes = 'Resize(x, _, _, [9, 5], axes=[2, 3], mode="linear", keep_aspect_ratio_policy="{}")'
    check(
        "x: float32[1, 2, 6, 8]", numbered(sizes.format(policy) for policy in ["not_larger", "not_smaller"])
    )
    scaled = 'Upsample(x, float32[4]{{1, 1, 2, 1.5}}, mode="{}")'
    check("x: float32[1, 2, 6, 8]", numbered(scaled.format(mode) for mode in ["nearest", "linear"]), opset=9)


def test_an_image_keeps_its_channels_last_between_convolutions(check, lower):
    body = """first = Transpose(x, perm=[0, 3, 1, 2]); a = Conv(first, FILTER, pads=[1, 1, 1, 1])
        gate = GlobalAveragePool(a)
        b = Mul(a, gate); c = PRelu(b, float32[2, 1, 1]{0.1, 0.2}); d = Concat(c, first, axis=1)
        e = Slice(d, [1, 0], [3, 6], [1, 3], [1, 2]); f = Pad(e, [0, 0, 1, 0, 0, 0, 0, 1])
        g = Resize(f, _, float32[4]{1, 1, 2, 2}, mode="linear")
        h = Conv(g, FILTER); k = Softmax(h, axis=1); y = Transpose(k, perm=[0, 2, 3, 1])"""
    filters = f"float32[2, 2, 3, 3]{{{', '.join(str(at % 7 / 4 - 0.7) for at in range(36))}}}"
    body = body.replace("FILTER", filters)
    assert "transpose" not in tosa_tools.ops(check("x: float32[3, 5, 6, 2]", body))
    assert "transpose" not in tosa_tools.ops(lower("x: float32[n, 5, 6, 2]", body))


def test_the_batch_of_an_image_may_vary(check):
    body = """a = Conv(x, w, strides=[2, 2]); b = MaxPool(a, kernel_shape=[2, 2]); c = GlobalAveragePool(b)
        d = Mul(b, c); y = Resize(d, _, float32[4]{1, 1, 2, 2}, mode="linear")"""
    check(
        "x: float32[n, 2, 9, 9], w: float32[3, 2, 3, 3]",
        body,
        runner=functools.partial(tosa_tools.on_iree, backend="llvm-cpu"),
    )


def test_a_gemm_of_rank_three_transposes_its_last_axes(lower):
    text = lower("a: float32[2, 3, 3], b: float32[3, 4]", "y = Gemm(a, b, transA=1)", opset=29)
    a, b = np.arange(18, dtype=np.float32).reshape(2, 3, 3), np.arange(12, dtype=np.float32).reshape(3, 4)
    tosa_tools.assert_results(text, [a, b], [a.swapaxes(1, 2) @ b])


def test_an_empty_input_or_output_is_left_out(lower):
    text = lower(
        "past: float32[0, 2], x: float32[3, 2]", "y0 = Slice(x, [2], [1]); y1 = Concat(past, x, axis=0)"
    )
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    tosa_tools.assert_results(text, [x], [x])


def test_int64_data_is_a_stated_requirement(lower):
    assert "// requires that each int64 fits in int32" in lower("x: int64[2]", "y = Neg(x)")
    assert "int64" not in lower("x: float32[2, 2]", "y = Reshape(x, [4])")
