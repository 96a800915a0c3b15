"""The kernels for integers and for packed weights against ONNX Runtime."""

import numpy as np
import pytest

from tests.runtime.cases import assert_close, compare

MS = "com.microsoft."


def integers(g, shape, kind):
    limits = np.iinfo(kind)
    return g.random.integers(limits.min, limits.max, shape, kind, endpoint=True)


def scales(g, shape=(), size=0.02):
    return g.constant(np.float32(size * g.random.uniform(0.5, 1, shape)))


def zeros(g, shape, kind):
    usual = np.full(shape, g.pick(0, 128) if kind == np.uint8 else 0, kind)
    return g.pick(g.constant, g.constant, g.feed)(g.pick(usual, integers(g, shape, kind)))


def activations(g, shape, kind):
    return [g.feed(integers(g, shape, kind)), scales(g), zeros(g, (), kind)]


def weights(g, shape, kind, count):
    each = g.pick((), (count,))
    return [
        g.pick(g.constant, g.constant, g.feed)(integers(g, shape, kind)),
        scales(g, each, 0.001),
        zeros(g, each, kind),
    ]


def kinds(g):
    return g.pick((np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8))


def products(g):
    m, n, k = g.pick(0, 1, 1, 7, 7, 50, 300), g.pick(1, 17, 128, 600), g.pick(1, 5, 64, 1100)
    left, right = kinds(g)
    a, b = activations(g, [g.pick(1, 2), m, k], left), weights(g, [k, n], right, n)
    g.case("MatMulInteger", [a[0], b[0], a[2], b[2]])
    g.case("QLinearMatMul", [*a, *b, scales(g, size=0.1), zeros(g, (), left)])
    g.case(MS + "MatMulIntegerToFloat", [a[0], b[0], a[1], b[1], a[2], b[2], g.weights([n])])
    g.case("MatMul", [*g.node("DequantizeLinear", a), *g.node("DequantizeLinear", b)])
    if m > 0:
        g.case(MS + "DynamicQuantizeMatMul", [g.operand([m, k]), *b, g.weights([n])])
        a, b = activations(g, [m, k], left), weights(g, [n, k], right, n)
        result = g.pick([], [scales(g, size=0.1), zeros(g, (), left)])
        g.case(
            MS + "QGemm", [*a, *b, g.constant(integers(g, [n], np.int16).astype(np.int32)), *result], transB=1
        )
        g.case("Gemm", [*g.node("DequantizeLinear", a), *g.node("DequantizeLinear", b, axis=0)], transB=1)
    a, b = activations(g, [2, 3, 9], left), activations(g, [2, 9, 5], right)
    g.case("MatMulInteger", [a[0], b[0], a[2], b[2]])
    g.case("QLinearMatMul", [*a, *b, scales(g, size=0.5), zeros(g, (), left)])


def convolutions(g):
    rank, size, groups = g.pick(1, 2, 2), g.pick(1, 3), g.pick(1, 1, 1, 4)
    channels, filters = g.pick(1, 3, 20), groups * g.pick(1, 7, 32)
    left, right = kinds(g)
    image = activations(g, [g.pick(1, 2), groups * channels, *(g.pick(3, 8, 45) for _ in range(rank))], left)
    shape = [filters, channels, *[size] * rank]
    window = {
        "group": groups,
        "strides": [g.pick(1, 2)] * rank,
        "pads": [g.pick(0, size // 2) for _ in range(2 * rank)],
    }
    stored = [
        g.constant(integers(g, shape, right)),
        scales(g, g.pick((), (filters,)), 0.001),
        zeros(g, (), right),
    ]
    bias = g.constant(integers(g, [filters], np.int16).astype(np.int32))
    g.case("QLinearConv", [*image, *stored, scales(g), zeros(g, (), left), bias], **window)
    if left == right == np.uint8:
        sums = g.node("ConvInteger", [image[0], stored[0], image[2], stored[2]], **window)
        g.case("Add", [*sums, g.constant(integers(g, [filters, *[1] * rank], np.int32))])
    reals = [
        *g.node("DequantizeLinear", image),
        *g.node("DequantizeLinear", weights(g, shape, right, filters), axis=0),
    ]
    result = g.node("Conv", [*reals, g.weights([filters])], **window)
    g.case("QuantizeLinear", [*g.node("Relu", result), scales(g), zeros(g, (), left)])


def pointwise(g):
    kind, shape = g.pick(np.uint8, np.int8), [2, g.pick(1, 3, 16), g.pick(4, 5), g.pick(4, 19)]
    x, y = activations(g, shape, kind), activations(g, shape, kind)
    result = [scales(g, size=0.05), zeros(g, (), kind)]
    each = [scales(g, shape[1:2]), zeros(g, shape[1:2], kind)]
    g.case("DequantizeLinear", [*g.node("QuantizeLinear", [g.operand(shape), *each]), *each])
    g.case("DynamicQuantizeLinear", [g.operand(shape)], 3)
    g.case(
        MS + g.pick("QLinearAdd", "QLinearMul"), [*x, *activations(g, shape[g.pick(0, 3) :], kind), *result]
    )
    g.case(MS + g.pick("QLinearSigmoid", "QLinearLeakyRelu"), [*x, *result])
    g.case(MS + "QLinearConcat", [*result, *x, *y], axis=g.pick(1, -1))
    fixed = [[scales(g), g.constant(integers(g, (), kind))] for _ in range(3)]
    g.case(MS + "QLinearWhere", [g.feed(g.normal(shape) > 0), x[0], *fixed[0], y[0], *fixed[1], *fixed[2]])
    g.case(MS + "QLinearGlobalAveragePool", [*x, *result], channels_last=g.pick(0, 1))
    g.case(
        MS + "QLinearAveragePool",
        [*x, *result],
        kernel_shape=[3, 3],
        pads=[1] * 4,
        count_include_pad=g.pick(0, 1),
    )
    chances = [g.constant(np.float32(1 / 256)), g.constant(kind(np.iinfo(kind).min))]
    g.case(MS + "QLinearSoftmax", [*x, *chances], axis=g.pick(-1, 2), opset=g.pick(12, 13))
    g.case("MaxPool", x[:1], kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])


def blocks(g):
    m, n, k = g.pick(0, 1, 1, 3, 30), g.pick(1, 17, 130), g.pick(16, 40, 128, 1056)
    bits, block = g.pick(4, 4, 8, 2), g.pick(16, 32, 128)
    count = -(-k // block)
    packed = g.constant(integers(g, [n, count, block * bits // 8], np.uint8))
    points = ["", g.constant(integers(g, [n, -(-count * bits // 8)], np.uint8))]
    points += [g.constant(g.normal([n, count]) + 8)] if bits == 4 else []
    operands = [
        g.feed(g.normal([2, m, k], 0.1)[: g.pick(1, 2)]),
        packed,
        scales(g, [n, count], 2.0**-bits),
        g.pick(*points),
    ]
    g.case(
        MS + "MatMulNBits", [*operands, "", g.pick("", g.weights([n]))], K=k, N=n, bits=bits, block_size=block
    )


def tables(g):
    bits, count = g.pick(4, 8), g.pick(1, 2, 3)
    table = g.constant(integers(g, [9, count * 32 * bits // 8], np.uint8))
    points = g.pick("", g.constant(integers(g, [9, -(-count * bits // 8)], np.uint8)))
    indices = g.feed(g.random.integers(-9, 9, [2, g.pick(0, 3, 3)]))
    g.case(
        MS + "GatherBlockQuantized", [table, indices, scales(g, [9, count]), points], bits=bits, block_size=32
    )


def recurrences(g):
    count, width, hidden, kind = g.pick(1, 2), g.pick(4, 9), g.pick(3, 20), g.pick(np.uint8, np.int8)
    matrices = [g.constant(integers(g, [count, size, 4 * hidden], kind)) for size in (width, hidden)]
    each = g.pick([count], [count, 4 * hidden])
    numbers = [part for _ in matrices for part in (scales(g, each, 0.002), g.constant(np.zeros(each, kind)))]
    operands = [
        g.operand([1, g.pick(1, 2), width]),
        *matrices,
        g.weights([count, 8 * hidden]),
        "",
        "",
        "",
        "",
        *numbers,
    ]
    g.case(
        MS + "DynamicQuantizeLSTM",
        operands,
        3,
        hidden_size=hidden,
        direction=("forward", "bidirectional")[count - 1],
    )


def judge(made, wanted, about):
    """Sums are exact. A number that is quantised at a tie may go either way."""
    if wanted.dtype.itemsize > 1:
        return (
            np.testing.assert_array_equal(made, wanted, about, strict=True)
            if wanted.dtype == np.int32
            else assert_close(made, wanted, about)
        )
    assert (made.dtype, made.shape) == (wanted.dtype, wanted.shape), about
    gaps = np.abs(made.astype(int) - wanted)
    assert gaps.max(initial=0) <= 1, about
    assert "Softmax" in about or gaps.sum() <= 1 + gaps.size / 50, about


@pytest.mark.parametrize("family", [products, convolutions, pointwise, blocks, tables, recurrences])
def test_kernels_match_onnx_runtime(family, shapewright, tmp_path):
    compare(family, 40, shapewright, tmp_path, judge)


@pytest.mark.parametrize("family", [products, convolutions])
def test_sums_do_not_saturate_without_vnni(family, shapewright, tmp_path, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    compare(family, 15, shapewright, tmp_path, judge)
