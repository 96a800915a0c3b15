"""The tuned kernels against ONNX Runtime, at seeded random shapes, strides and attributes."""

import numpy as np
import onnx
import pytest

from tests.runtime.cases import Graph, compare

CASES = 60
UNARY = (
    "Abs Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Log Neg Reciprocal Relu Round"
    " Sigmoid Sin Sqrt Tanh com.microsoft.Gelu com.microsoft.QuickGelu"
)


def unary(g):
    extremes = np.float32(
        [0, -0.0, 1e-6, -1e-3, 0.44, 0.46, 4, -4, 20, -20, 88, -88, 200, -200, 0.5, 2.5, 1e6]
    )
    op = g.pick(*UNARY.split())
    attributes = {"approximate": g.pick("none", "tanh")} if op == "Gelu" else {}
    g.case(op, [g.operand(g.shape(g.pick(1, 2, 3)), 3)], **attributes)
    g.case(op, [g.feed(extremes)], **attributes)


def broadcasting(g):
    shape = g.shape(g.pick(1, 2, 3, 4))

    def part():
        return [g.pick(dim, dim, 1) for dim in shape[g.pick(0, 0, 1) :]]

    g.case(g.pick("Add", "Sub", "Mul", "Div", "Max", "Min"), [g.operand(part()), g.operand(part())])
    g.case("Where", [g.feed(g.normal(part()) > 0), g.operand(part()), g.operand(part())])
    g.case("Pow", [g.operand(shape), g.constant(np.float32(g.pick(2, 3)))])
    g.case("Clip", [g.operand(shape), g.pick("", g.operand([])), g.constant(np.float32(0.5))])


def products(g):
    m, n, k = (g.pick(1, 2, 7, 33, 130) for _ in range(3))
    batch = [g.pick(1, 2, 3) for _ in range(g.pick(0, 1, 2))]
    left = [g.pick(dim, 1) for dim in batch]
    g.case("MatMul", [g.operand([*left, m, k], 0.3), g.operand([*batch[g.pick(0, 1) :], k, n], 0.3)])
    turn_a, turn_b = g.pick(0, 1), g.pick(0, 1)
    bias = g.pick([], [[n]], [[m, 1]], [[m, n]])
    shapes = [[k, m] if turn_a else [m, k], [n, k] if turn_b else [k, n], *bias]
    g.case(
        "Gemm",
        [g.operand(s, 0.3) for s in shapes],
        transA=turn_a,
        transB=turn_b,
        alpha=0.5,
        beta=g.pick(1.0, 2.0),
    )
    equation = g.pick("bcxd,bcyd->bcxy", "bxd,dy->ybx", "x,y->xy", "bdc,cdb->b", "bxd,bd->x")
    sizes = {letter: g.pick(1, 2, 5) for letter in "bcdxy"}
    terms = equation.split("->")[0].split(",")
    g.case("Einsum", [g.operand([sizes[letter] for letter in term]) for term in terms], equation=equation)


def windows(g):
    rank = g.pick(1, 2, 2, 3)
    kernel, strides, dilations = (
        [g.pick(*among) for _ in range(rank)] for among in ((1, 2, 3), (1, 1, 2, 3), (1, 1, 2))
    )
    pads = [g.pick(0, size - 1, size // 2) for size in kernel * 2]
    extents = [g.pick(5, 8, (700, 45, 9)[rank - 1]) for _ in range(rank)]
    groups, channels, filters = g.pick(1, 1, 2, 5), g.pick(1, 1, 3, 12), g.pick(1, 2, 6)
    image = [g.pick(1, 2), groups * channels, *extents]
    window = {"strides": strides, "pads": pads, "dilations": dilations, "kernel_shape": kernel}
    for op, weights in (
        ("Conv", [groups * filters, channels]),
        ("ConvTranspose", [groups * channels, filters]),
    ):
        bias = g.pick([], [g.constant(g.normal([groups * filters]))])
        g.case(op, [g.operand(image), g.operand(weights + kernel, 0.2), *bias], group=groups, **window)
    g.case("MaxPool", [g.operand(image)], ceil_mode=g.pick(0, 1), **window)
    g.case("AveragePool", [g.operand(image)], kernel_shape=kernel, strides=strides)
    g.case(g.pick("GlobalAveragePool", "GlobalMaxPool"), [g.operand(image)])


def rows(g):
    shape = g.shape(g.pick(3, 4))
    axis = g.pick(-1, -1, 0, 1)
    g.case(g.pick("Softmax", "LogSoftmax"), [g.operand(shape, 5)], axis=axis)
    axes = g.random.permutation(len(shape))[: g.pick(1, 2, 3)]
    reduction = g.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")
    g.case(reduction, [g.operand(shape), g.constant(axes)], keepdims=g.pick(0, 1))
    per_element = [g.operand(shape[axis:]) for _ in range(g.pick(1, 2))]
    g.case("LayerNormalization", [g.operand(shape), *per_element], axis=axis, epsilon=0.1)
    g.case("RMSNormalization", [g.operand(shape), per_element[0]], axis=axis)
    per_channel = [g.feed(np.abs(g.normal(shape[1:2])) + 0.1) for _ in range(4)]
    g.case("InstanceNormalization", [g.operand(shape), *per_channel[:2]], epsilon=0.1)
    g.case("BatchNormalization", [g.operand(shape), *per_channel])


def top_k(g):
    length = g.pick(1, 5, 63, 64, 257, 3000, 20011)
    data = g.normal([g.pick(1, 3), length])
    data = g.pick(
        data,
        data.round(),
        np.sort(data),
        0 * data,
        np.where(data > 0, np.inf, data),
        np.where(data > -2, -np.inf, data),
    )
    k, axis = min(g.pick(1, 1, 2, 50, 1000), length), g.pick(0, 1)
    g.case(
        "TopK",
        [g.feed(data if axis else data.T.copy()), g.pick(g.feed, g.constant)([k])],
        2,
        axis=axis,
        largest=g.pick(0, 1),
    )


def movement(g):
    shape = g.shape(g.pick(2, 3, 4))
    axis = int(g.random.integers(len(shape)))

    def indices(extent, dims):
        return g.random.integers(-extent, extent, dims)

    given = g.pick(g.feed, g.constant)
    g.case("Gather", [g.operand(shape), given(indices(shape[axis], g.pick([], [2], [3, 4])))], axis=axis)
    batch = g.pick(0, 1)
    places = np.stack(
        [indices(dim, [*shape[:batch], 6]) for dim in shape[batch : batch + g.pick(1, 2, 3)]], -1
    )
    g.case("GatherND", [g.operand(shape), given(places)], batch_dims=batch)
    parts = [[g.pick(1, 2, 9) if each == axis else dim for each, dim in enumerate(shape)] for _ in range(3)]
    g.case("Concat", [g.operand(part) for part in parts], axis=axis)
    pads = [g.pick(0, dim - 1, dim // 2) for dim in shape * 2]
    g.case(
        "Pad",
        [g.operand(shape), g.constant(pads), g.operand([])],
        mode=g.pick("constant", "reflect", "edge", "wrap"),
    )
    g.case("Tile", [g.operand(shape), g.constant([g.pick(1, 2, 3) for _ in shape])])


def lstm(g):
    time, batch, width, hidden = g.pick(1, 6), g.pick(1, 3), g.pick(2, 9), g.pick(1, 4, 19)
    direction = g.pick("forward", "reverse", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    weights = [g.operand([count, 4 * hidden, size], 0.5) for size in (width, hidden)]
    states = [g.pick("", g.operand([count, batch, hidden])) for _ in range(2)]
    inputs = [
        g.operand([time, batch, width]),
        *weights,
        g.pick("", g.operand([count, 8 * hidden])),
        "",
        *states,
    ]
    g.case("LSTM", inputs, 3, hidden_size=hidden, direction=direction)


def chains(g):
    """Random graphs of pointwise ops, some of whose results are outputs too, and some reshaped or turned."""
    rows, columns = g.pick(0, 1, 6, 6, 40), g.pick(1, 5, 6, 48, 1100)
    start = g.node("MatMul", [g.feed(g.normal([2, rows, 9], 0.3)), g.weights([9, columns])])
    values = g.pick(start, [g.feed(g.normal([2, rows, columns]))])
    for _ in range(g.pick(2, 6, 40)):
        x = g.pick(values[-1], values[-1], g.pick(*values))
        other = g.pick(g.pick(*values), g.feed(g.normal(g.pick([], [columns], [rows, 1], [2, 1, columns]))))
        kind = g.pick("binary", "binary", "unary", "choice", "view")
        if kind == "binary":
            values += g.node("Tanh", g.node(g.pick("Add", "Mul", "Sub", "Max", "Sum"), [x, other]))
        elif kind == "unary":
            values += g.node(g.pick("Relu", "Sigmoid", "Neg", "Identity"), [x])
        elif kind == "choice":
            a, b = (g.feed(g.normal(shape).round()) for shape in ([columns], [rows, 1]))
            truth = g.node(g.pick("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"), [a, b])
            truth = g.node(g.pick("And", "Or"), [*g.node("Not", truth), g.feed(g.normal([columns]) > 0)])
            values += g.node("Where", [*truth, x, *g.node("Cast", truth, to=1)])
        elif rows > 0:
            turned = g.node("Abs", g.node("Reshape", [x, g.constant([columns, 2, rows])]))
            values += g.node("Transpose", turned, perm=[1, 2, 0])
        if g.pick(0, 0, 0, 1):
            g.case("Identity", [values[-1]])
    g.case("Neg", [values[-1]])


def packed_products(g):
    m, n, k = g.pick(0, 1, 2, 5, 50, 203), g.pick(1, 17, 64, 200), g.pick(0, 3, 64, 700)
    product = g.node(
        "MatMul", [g.feed(g.normal([g.pick(1, 2), m, k], 0.1)), g.constant(g.normal([k, n], 0.3))]
    )
    g.case("com.microsoft.BiasGelu" if m else "Add", [*product, g.weights([n])])
    if m and k:
        turned = g.node("Transpose", [g.constant(g.normal([n, k], 0.3))])
        g.case("com.microsoft.FusedMatMul", [g.operand([k, m], 0.1), *turned], transA=1, alpha=0.5)
        operands = [g.operand([m, k], 0.1), g.weights([n, k], 0.3), g.weights([n])]
        g.case("com.microsoft.FusedGemm", operands, transB=1, activation="LeakyRelu", activation_alpha=0.2)


def networks(g):
    """Results of convolutions, whose channels come last in memory, as the operands of other ops."""
    channels, filters, size = g.pick(3, 16, 40), g.pick(1, 8, 24, 128), g.pick(1, 3, 3, 5)
    image = g.feed(g.normal([g.pick(1, 1, 2), channels, g.pick(4, 9, 70), g.pick(4, 21)]))
    window = {"pads": [g.pick(size // 2, size // 2, size + 1)] * 4, "strides": [g.pick(1, 2)] * 2}
    operands = [image, g.weights([filters, channels, size, size], 0.05), g.weights([filters])]
    (x,) = g.node("Conv", operands, **window)
    g.case(
        "com.microsoft.FusedConv", [*operands, x], activation="Clip", activation_params=[0.0, 1.0], **window
    )
    per_channel = [g.constant(np.abs(g.normal([filters])) + 0.5) for _ in range(4)]
    (x,) = g.node("Relu", g.node("BatchNormalization", [x, *per_channel]))
    g.case("Conv", [x, g.weights([filters, 1, 3, 3], 0.3)], group=filters, pads=[1] * 4)
    g.case("ConvTranspose", [x, g.weights([filters, 4, 3, 2], 0.1)], strides=[2, 3], output_padding=[1, 0])
    g.case("AveragePool", [x], kernel_shape=[3, 2], pads=[1, 0, 1, 1], count_include_pad=g.pick(0, 1))
    g.case(
        "Resize",
        [x, "", g.constant(np.float32([1, 1, g.pick(2, 1.5, 0.5), 2]))],
        mode=g.pick("nearest", "linear", "cubic"),
    )
    g.case("Concat", [x, *g.node("MaxPool", [x], kernel_shape=[3, 3], pads=[1] * 4)], axis=g.pick(1, 2))
    g.case("Pad", [x, g.constant([0, 0, 1, 0, 0, 0, 0, 1])], mode=g.pick("constant", "edge"))
    g.case(g.pick("ReduceMean", "ReduceMax"), [x, g.constant(g.pick([1], [2], [2, 3], [0, 3]))])
    g.case("InstanceNormalization", [x, *per_channel[:2]], epsilon=0.1)
    g.case("GroupNormalization", [x, *per_channel[:2]], num_groups=min(filters, 4), epsilon=0.1)


def odd_windows(g):
    """Pads that pass a window or crop whole ones, strides that pass a window, and axes of length 1."""
    rank = g.pick(1, 2, 2, 3)
    kernel, strides, dilations = (
        [g.pick(*among) for _ in range(rank)] for among in ((1, 2, 4), (1, 2, 5), (1, 1, 3))
    )
    groups, channels = g.pick(1, 1, 3, 17), g.pick(1, 2, 17)
    extents = [g.pick(1, 1, 11) if size == 1 else g.pick(11, 14) for size in kernel]
    image, window = [g.pick(1, 2), groups * channels, *extents], {"group": groups, "strides": strides}
    weights = g.weights([groups * channels, channels, *kernel], 0.05)
    pads = [g.pick(0, 1, 3, 12) for _ in range(2 * rank)]
    g.case("Conv", [g.operand(image), weights], pads=pads, dilations=dilations, **window)
    g.case("Conv", [g.operand(image), weights], auto_pad=g.pick("SAME_UPPER", "SAME_LOWER"), **window)
    pads = [g.pick(0, 1, 5) if extent > 1 else 0 for extent in 2 * extents]
    more = [g.pick(0, stride - 1) for stride in strides]
    if channels * groups < 40:
        g.case(
            "ConvTranspose",
            [g.operand(image), weights],
            pads=pads,
            output_padding=more,
            dilations=dilations,
            **window,
        )


def fourier(g):
    length, parts = g.pick(1, 2, 12, 37, 64, 74, 101), g.pick(1, 2)
    signal = g.operand([2, length, 3, parts], 0.02)
    stated = g.pick("", g.constant(np.int64(g.pick(8, 43))))
    g.case("DFT", [signal, stated, g.constant(np.int64(1))], inverse=g.pick(0, 1))
    g.case("DFT", [g.operand([2, length, 1], 0.02)], onesided=1)
    window = g.pick("", g.operand([length]))
    sizes = [g.constant(np.int64(number)) for number in (g.pick(1, 7), length)]
    g.case("STFT", [g.operand([2, length + 20, 1], 0.02), sizes[0], window, sizes[1]], onesided=g.pick(0, 1))


def seeded(g):
    g.opset = 21  # the last at which ONNX Runtime has them
    shape, seed = [g.pick(1, 3), g.pick(1, 5, 8)], float(g.pick(0, 1, 77))
    g.case("RandomNormal", [], shape=shape, seed=seed, mean=1.0, scale=2.0, dtype=g.pick(1, 11))
    g.case("RandomUniform", [], shape=shape, seed=seed, low=-1.0, high=3.0)
    g.case(g.pick("RandomNormalLike", "RandomUniformLike"), [g.operand(shape)], seed=seed)
    g.case("Multinomial", [g.operand(shape)], seed=seed, sample_size=4)


@pytest.mark.parametrize("family", [unary, broadcasting, products, windows, rows, top_k, movement, lstm])
def test_kernels_match_onnx_runtime(family, shapewright, tmp_path):
    compare(family, CASES, shapewright, tmp_path)


@pytest.mark.parametrize("family", [chains, packed_products, networks, odd_windows, fourier, seeded])
def test_larger_cases_match_onnx_runtime(family, shapewright, tmp_path):
    compare(family, CASES // 2, shapewright, tmp_path)


def test_the_pads_of_a_transposed_convolution_may_crop_more_than_its_kernel_adds(shapewright, tmp_path):
    def cropped(g):
        kernel, strides = ([g.pick(1, 2), g.pick(1, 2)] for _ in range(2))
        operands = [g.operand([1, 4, 6, 7]), g.weights([4, 3, *kernel])]
        g.case("ConvTranspose", operands, group=g.pick(1, 2), strides=strides, pads=[0, 1, g.pick(0, 3), 3])

    compare(cropped, 12, shapewright, tmp_path)


def test_halves_match_onnx_runtime(shapewright, tmp_path):
    def halves(g):
        def half(*shape, given=g.feed):
            return given(g.normal(shape, 0.3).astype(np.float16))

        m, n, k = g.pick(1, 3, 40), g.pick(5, 64, 70), g.pick(7, 600)
        product = g.node("MatMul", [half(m, k), half(k, n, given=g.pick(g.constant, g.feed))])
        x = g.node("Sigmoid", g.node("Add", [*product, half(n)]))
        g.case("LayerNormalization", [*x, half(n), half(n)])
        g.case("Cast", g.node("Softmax", x), to=1)
        g.case("Conv", [half(1, 3, 9, n), half(4, 3, 3, 3, given=g.constant), half(4)])

    def judge(made, wanted, about):
        np.testing.assert_allclose(made, wanted, 4e-3, 4e-3, err_msg=about, strict=True)

    compare(halves, 20, shapewright, tmp_path, judge)


@pytest.mark.parametrize("length", [3, 19])
def test_a_nan_goes_through(length, shapewright, tmp_path):
    """As in NumPy."""
    graph = Graph()
    x = graph.feed(np.float32([1, np.nan, *range(length - 2)]))
    for op in [*UNARY.split(), "Softmax"]:
        graph.case(op, [x])
    for op in "Max", "Min":
        graph.case(op, [x, graph.constant(np.float32(0))])
        graph.case(op, [graph.constant(np.float32(0)), x])
    onnx.save(graph.model(), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **graph.feeds)
    shapewright("run", "model.onnx", "--inputs=in.npz", "--outputs=out.npz", cwd=tmp_path)
    made = np.load(tmp_path / "out.npz")
    assert [about for name, about in graph.outputs.items() if not np.isnan(made[name][:2][-1])] == []


@pytest.mark.parametrize(
    "dims", [[7], [3, 1, 5], [46340, 46341], [2**31 - 1], [2, 2**30 - 1], [2**20, 2**20]]
)
def test_unravel_index_matches_numpy(dims, shapewright, tmp_path):
    (tmp_path / "graph.swg").write_text(
        "shapewright graph 1 opset 18 opset shapewright 1\n"
        f"graph (x: int64[n]) {{ y = shapewright.UnravelIndex(x, {dims}) return y }}"
    )
    size = int(np.prod(dims))
    indices = np.append(np.random.default_rng(0).integers(size, size=1000), [0, size - 1, dims[-1] - 1])
    command = ["run", "graph.swg", "--inputs=x.npy", "--outputs=y.npy"]
    np.save(tmp_path / "x.npy", indices)
    shapewright(*command, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.unravel_index(indices, dims))
    for place, outside in (0, size), (-1, size), (0, -1), (1, 2**52):
        wrong = indices.copy()
        wrong[place] = outside
        np.save(tmp_path / "x.npy", wrong)
        assert f"index {outside} is out of range" in shapewright(*command, cwd=tmp_path, check=False).stderr
