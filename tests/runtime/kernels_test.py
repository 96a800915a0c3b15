"""The tuned kernels against ONNX Runtime, at seeded random shapes, strides and attributes."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper

CASES = 60
UNARY = "Abs Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Neg Reciprocal Relu Sigmoid Sqrt Tanh"


class Graph:
    """Many independent cases in one model, because starting a process costs more than a case."""

    def __init__(self):
        self.random, self.opset = np.random.default_rng(5), 23
        self.nodes, self.constants, self.outputs, self.feeds = [], [], {}, {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def shape(self, rank):
        dims = [self.pick(1, 2, 3, 5) for _ in range(rank)]
        dims[self.pick(-1, -1, 0)] = self.pick(1, 3, 7, 8, 9, 17, 64, 150)
        return dims

    def feed(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(array)
        return name

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def normal(self, shape, scale=1.0):
        return (scale * self.random.standard_normal(shape)).astype(np.float32)

    def operand(self, shape, scale=1.0):
        """A tensor that reaches the kernel dense, transposed, or as a slice of a larger one."""
        kind = self.pick("dense", "dense", "transposed", "sliced") if shape else "dense"
        if kind == "transposed":
            order = self.random.permutation(len(shape))
            stored = self.feed(self.normal([shape[axis] for axis in np.argsort(order)], scale))
            return self.node("Transpose", [stored], perm=order.tolist())[0]
        if kind == "sliced":
            axis, step = self.random.integers(len(shape)), self.pick(1, 1, 2, -1)
            larger = [dim * abs(step) + 1 if each == axis else dim for each, dim in enumerate(shape)]
            bounds = [1, 10**6, axis, step] if step > 0 else [-1, 0, axis, step]
            stored = self.feed(self.normal(larger, scale))
            return self.node("Slice", [stored, *(self.constant([bound]) for bound in bounds)])[0]
        return self.feed(self.normal(shape, scale))

    def node(self, op, inputs, count=1, **attributes):
        outputs = [f"y{len(self.nodes)}_{index}" for index in range(count)]
        self.nodes.append(helper.make_node(op, inputs, outputs, **attributes))
        return outputs

    def case(self, op, inputs, count=1, **attributes):
        self.outputs |= dict.fromkeys(self.node(op, inputs, count, **attributes), f"{op} {attributes}")

    def model(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "cases", inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])


def unary(g):
    extremes = np.float32([0, -0.0, 1e-6, -1e-3, 0.44, 0.46, 4, -4, 20, -20, 88, -88, 200, -200])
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


@pytest.mark.parametrize("family", [unary, broadcasting, products, windows, rows, top_k, movement, lstm])
def test_kernels_match_onnx_runtime(family, shapewright, tmp_path):
    graph = Graph()
    for _ in range(CASES):
        family(graph)
    onnx.save(graph.model(), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **graph.feeds)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    wanted = ort.InferenceSession(tmp_path / "model.onnx", options).run(None, graph.feeds)
    for threads in 1, 2:
        shapewright(
            "run", "model.onnx", "--inputs=in.npz", "--outputs=out.npz", f"--threads={threads}", cwd=tmp_path
        )
        made = np.load(tmp_path / "out.npz")
        for (name, about), array in zip(graph.outputs.items(), wanted, strict=True):
            np.testing.assert_allclose(made[name], array, 1e-4, 2e-5, err_msg=f"{name}: {about}", strict=True)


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
