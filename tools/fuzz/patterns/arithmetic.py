"""What the rules over tensors look for, and what they must leave."""

import math
import random
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..runtime import Array

T = TypeVar("T")
Dims = Sequence[Any]  # numbers and names
FLOATS = ("float32", "float32", "float32", "float64", "float16")
TYPES = (*FLOATS, "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "bool")


class Graph:
    """A model in the making. Now and then a tensor inside it is an output too."""

    def __init__(self, source: random.Random, opsets: Sequence[int], dtype: str = "float32") -> None:
        self.source, self.opset, self.dtype = source, source.choice(opsets), dtype
        self.numbers = np.random.default_rng(source.getrandbits(32))
        self.graph = onnx.GraphProto(name="pattern")

    def maybe(self, chance: float = 0.5) -> bool:
        return self.source.random() < chance

    def mostly(self, usual: T, *others: T) -> T:
        return usual if self.maybe(0.85) else self.source.choice(others)

    def input(self, dims: Dims, dtype: str | None = None) -> str:
        name = f"x{len(self.graph.input)}"
        self.graph.input.append(helper.make_tensor_value_info(name, code(dtype or self.dtype), dims))
        return name

    def constant(self, data: Any, dtype: str | None = None) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(data, dtype or self.dtype), name))
        return name

    def data(self, dims: Sequence[int], is_positive: bool = False) -> Array:
        return self.numbers.uniform(0.5, 2, dims) * (1 if is_positive else self.numbers.choice([-1, 1], dims))

    def weight(self, dims: Sequence[int]) -> str:
        return self.constant(self.data(dims)) if self.maybe(0.93) else self.input(dims)

    def add(self, op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        names = [f"t{len(self.graph.node)}_{index}" for index in range(outputs)]
        self.graph.node.append(helper.make_node(op, inputs, names, **attributes))
        return names[0]

    def either_way(self, op: str, a: str, b: str) -> str:
        # A quotient by a sum that nearly cancels would magnify its rounding beyond any tolerance.
        is_turned = self.maybe({"Sub": 0.1, "Div": 0.0}.get(op, 0.5))
        return self.add(op, b, a) if is_turned else self.add(op, a, b)

    def listed(self, op: str, x: str, axes: list[int], **attributes: Any) -> str:
        if self.opset < (13 if op in ("ReduceSum", "Squeeze", "Unsqueeze") else 18):
            return self.add(op, x, axes=axes, **attributes)
        return self.add(op, x, self.constant(axes, "int64"), **attributes)

    def clip(self, x: str, low: float | None, high: float | None) -> str:
        if self.opset < 11:
            return self.add("Clip", x, min=low, max=high)
        return self.add("Clip", x, *("" if bound is None else self.constant(bound) for bound in (low, high)))

    def after_channels(self, x: str, channels: int, rank: int) -> str:
        """A few scales, biases and normalisations, mostly by channel."""
        for _ in range(self.source.randint(1, 3)):
            op = self.source.choice(["BatchNormalization", "Mul", "Div", "Add", "Sub"])
            if op == "BatchNormalization":
                stored = [self.constant(self.data([channels], is_positive=at == 3)) for at in range(4)]
                x = self.add(op, x, *stored, epsilon=self.source.choice([None, 0.5]))
            else:
                column = [channels] + [1] * (rank - 2)
                dims = self.source.choice([column, [1, *column], [], [1]])
                dims = self.mostly(
                    dims, [channels], [*column, 1], [1, 1, *column], [channels, *[1] * (rank - 1)]
                )
                x = self.either_way(op, x, self.constant(self.data(dims)))
        return x

    def model(self, *results: str) -> onnx.ModelProto:
        made = [name for node in self.graph.node for name in node.output if name]
        also = [self.source.choice(made)] if self.maybe(0.15) else []
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys([*results, *also]))
        opsets = [helper.make_opsetid("", self.opset)]
        version = max(helper.find_min_ir_version_for(opsets), 4)
        return onnx.shape_inference.infer_shapes(
            onnx.ModelProto(ir_version=version, opset_import=opsets, graph=self.graph)
        )


def code(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def window(g: Graph, rank: int) -> dict[str, Any]:
    def each(count: int, least: int, most: int) -> list[int] | None:
        return [g.source.randint(least, most) for _ in range(count)] if g.maybe() else None

    mode = g.mostly(None, "VALID", "SAME_UPPER", "SAME_LOWER", "NOTSET")
    return {"auto_pad": mode, "strides": each(rank, 1, 2), "pads": None if mode else each(2 * rank, 0, 1)}


def convolution_and_channels(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (8, 11, 13, 18, 22), source.choice(["float32"] * 7 + ["float16"]))
    rank, groups, inner, outer = (source.randint(1, 3) for _ in range(4))
    x = g.input(["n", groups * inner, *"hwd"[:rank]])
    op = source.choice(["Conv", "ConvTranspose"])
    kernel = [source.randint(1, 2) for _ in range(rank)]
    weights = g.weight(([groups * outer, inner] if op == "Conv" else [groups * inner, outer]) + kernel)
    bias = [g.weight([groups * outer])] if g.maybe() else []
    y = g.after_channels(
        g.add(op, x, weights, *bias, group=groups, **window(g, rank)), groups * outer, rank + 2
    )
    return g.model(y, *([g.add(op, x, weights, group=groups)] if g.maybe(0.1) else []))


def pad_and_window(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (10, 11, 13, 18, 19))
    rank = source.randint(1, 2)
    x = g.input(["n", 2, *(source.choice([name, 4]) for name in "hw"[:rank])])
    halves = [
        [g.mostly(0, 0, 1), 0, *(g.mostly(source.randint(0, 2), -1) for _ in range(rank))] for _ in range(2)
    ]
    fill, mode = g.mostly(0.0, 1.0, -0.0), g.mostly(None, "edge", "constant")
    if g.opset < 11:
        x = g.add("Pad", x, pads=halves[0] + halves[1], value=fill, mode=mode)
    elif g.opset >= 18 and g.maybe():
        pads = g.constant(halves[0][:1:-1] + halves[1][:1:-1], "int64")
        x = g.add("Pad", x, pads, g.constant(fill), g.constant([-1, -2][:rank], "int64"), mode=mode)
    else:
        x = g.add("Pad", x, g.constant(halves[0] + halves[1], "int64"), g.constant(fill), mode=mode)
    kernel = [source.randint(2, 3) for _ in range(rank)]
    op = source.choice(["Conv", "Conv", "AveragePool", "AveragePool", "MaxPool"])
    if op == "Conv":
        return g.model(g.add(op, x, g.weight([3, 2, *kernel]), **window(g, rank)))
    counts = {"count_include_pad": source.randint(0, 1)} if op == "AveragePool" else {}
    return g.model(g.add(op, x, kernel_shape=kernel, ceil_mode=g.mostly(0, 1), **counts, **window(g, rank)))


def matrices(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (9, 11, 13, 18), source.choice(FLOATS))
    is_gemm = g.maybe()
    turns = [int(is_gemm and g.maybe()) for _ in range(2)]
    depth: Any = g.mostly(3, "k")
    operands = []
    for dims, is_turned in zip((["n", depth], [depth, 4]), turns, strict=True):
        has_node = g.maybe(0.3)
        own: list[Any] = dims[::-1] if has_node != is_turned else dims
        # ONNX Runtime sums in another order once a transposed weight is folded, and so is packed in advance.
        tensor = g.weight(own) if not has_node and all(isinstance(dim, int) for dim in own) else g.input(own)
        operands.append(g.add("Transpose", tensor, perm=g.mostly([1, 0], None)) if has_node else tensor)
    if is_gemm:
        operands += [g.weight(source.choice([[], [4], [1, 4], [1]]))] if g.opset < 11 or g.maybe() else []
        scales: dict[str, Any] = {name: source.choice([None, 0.0, 2.0]) for name in ("alpha", "beta")}
        y = g.add("Gemm", *operands, transA=turns[0], transB=turns[1], **scales)
    else:
        y = g.add("MatMul", *operands)
    if g.maybe(0.3):
        y = g.either_way("Add", y, g.input(source.choice([["n", 4], ["n", 1], [4], ["m", 4], [2, 1, 4]])))
    y = g.after_channels(y, 4, 2) if g.maybe(0.8) else y
    return g.model(g.add("Transpose", y) if g.maybe(0.2) else y)


def idle_ops(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (10, 12, 13, 15, 18), source.choice((*FLOATS, "int32", "int64", "bool")))
    x = g.input(["n", source.choice([1, 3, "m"])])
    ops = ["And", "Or", "Not"] if g.dtype == "bool" else ["Mul", "Div", "Add", "Sub", "Neg", "Abs"]
    ops += ["Pow", "Dropout", "Relu", "Floor", "Ceil", "Clip"] if g.dtype in FLOATS else []
    for op in source.choices(ops, k=source.randint(1, 3)):
        if op in ("Not", "Neg", "Abs", "Relu", "Floor", "Ceil"):
            x = g.add(g.mostly(op, ops[-1] if g.dtype == "bool" else "Abs"), g.add(op, x))
        elif op == "Clip":
            for _ in range(2):
                x = g.clip(x, *(source.choice([None, -1.0, 0.0, 0.5]) for _ in range(2)))
        elif op == "Dropout":
            rest = [g.constant(0.5, "float32"), g.constant(False, "bool")] if g.opset >= 12 else []
            x = g.add(op, x, *rest[: source.randint(0, 2)], outputs=source.randint(1, 2))
        else:
            number = g.mostly(1, 2) if op in ("Mul", "Div", "Pow", "And") else g.mostly(0.0, -0.0, 1)
            unit = g.constant(np.full(source.choice([[], [], [1], [3], [1, 1], [1, 1, 1]]), number))
            unit = g.add("Expand", unit, g.add("Shape", x)) if g.maybe(0.2) else unit
            x = g.add(op, x, unit) if op in ("Div", "Pow") else g.either_way(op, x, unit)
    return g.model(x)


def casts(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 15, 19), source.choice(TYPES))
    x = g.input(["n", 3])
    # A negative float as an unsigned integer is not laid down.
    types = [dtype for dtype in TYPES if not (dtype.startswith("u") and not g.dtype.startswith(("u", "b")))]
    for dtype in [source.choice(types), g.mostly(g.dtype, *types)]:
        is_like = g.opset >= 15 and g.maybe(0.3)
        x = g.add("CastLike", x, g.input(["m"], dtype)) if is_like else g.add("Cast", x, to=code(dtype))
    return g.model(x)


def transposes_around_pointwise(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 13, 18))
    rank = source.randint(2, 4)
    dims: Dims = [source.choice([name, 2, 3, 1]) for name in "nchw"[:rank]]
    order = source.sample(range(rank), rank)
    turned = [dims[axis] if isinstance(dims[axis], int) else 1 for axis in order]
    tensors = [g.add("Transpose", g.input(dims), perm=order) for _ in range(source.randint(1, 2))]
    for _ in range(source.randint(1, 5)):
        x = source.choice(tensors[-2:])
        op = source.choice(
            ["Relu", "Sigmoid", "Elu", "Softmax", "Clip", "Pow", "PRelu", "Add", "Sub", "Mul", "Max"]
        )
        sizes = [int(source.choice([size, 1])) for size in turned[source.randint(0, rank) :]]
        if op == "Clip":
            tensors.append(g.clip(x, -0.5, 0.5))
        elif op in ("Pow", "PRelu"):
            tensors.append(g.add(op, x, g.constant(np.full(sizes, 2) if op == "Pow" else g.data(sizes))))
        elif op in ("Add", "Sub", "Mul", "Max"):
            other = source.choice(tensors) if g.maybe() else g.weight(g.mostly(sizes, [2, *[1] * rank]))
            tensors.append(g.add(op, *source.sample([x, other], 2)))
        else:
            tensors.append(g.add(op, x))
    back = g.mostly([order.index(axis) for axis in range(rank)], order)
    return g.model(g.add("Transpose", tensors[-1], perm=back))


def broadcast_copies(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (9, 13, 18), source.choice(["float32", "int64"]))
    x = g.input([source.choice(["n", 1, 2]), source.choice([1, 4, 4, "m"])])
    small = g.input([source.choice([1, 1, 2, "n"]), source.choice([1, 2, 4])])
    if g.maybe():
        copy = g.add("Tile", small, g.constant([source.randint(0, 2), source.choice([1, 2, 4])], "int64"))
    else:
        target = g.constant(source.choice([[2, 4], [4], [1, 1, 1], [2, 1], [0, 1]]), "int64")
        copy = g.add("Expand", small, g.add("Shape", x) if g.maybe() else target)
    operands = source.sample([x, copy], 2)
    if g.maybe(0.3):
        return g.model(g.add("Where", g.input(source.choice([["n", 1], [4], []]), "bool"), *operands))
    return g.model(g.add(source.choice(["Add", "Sub", "Mul", "Less", "Max"]), *operands))


def reduction_and_axes(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 13, 18))
    rank = source.randint(1, 4)
    x = g.input([source.choice([name, 1, 3]) for name in "nchw"[:rank]])
    axes = source.sample(range(rank), source.randint(1, rank))
    keeps = source.randint(0, 1)
    op = "Reduce" + source.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"])
    y = g.listed(op, x, [axis - rank * source.randint(0, 1) for axis in axes], keepdims=keeps)
    axes = g.mostly(axes, source.sample(range(rank), len(axes)), axes[:1])
    return g.model(g.listed("Squeeze" if keeps else "Unsqueeze", y, axes))


def first_states(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 14, 18))
    op, gates = source.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    ways = source.randint(1, 2)
    x = g.input([3, source.choice(["n", 2]), 3])

    def state() -> str:
        if g.maybe(0.3):
            return g.constant(np.full([ways, 2, 2], g.mostly(0, 1)))
        batch = g.add("Gather", g.add("Shape", g.mostly(x, g.input(["m", "m"]))), g.constant([1], "int64"))
        sizes = g.add("Concat", g.constant([ways], "int64"), batch, g.constant([2], "int64"), axis=0)
        return (
            g.add("ConstantOfShape", sizes)
            if g.maybe()
            else g.add("Expand", g.constant(g.mostly(0, 1)), sizes)
        )

    weights = [g.weight([ways, 2 * gates, size]) for size in (3, 2)]
    states = [state() for _ in range(2 if op == "LSTM" else 1)]
    direction = "bidirectional" if ways == 2 else source.choice(["forward", "reverse"])
    g.add(op, x, *weights, "", "", *states, outputs=2, hidden_size=2, direction=direction)
    results = g.graph.node[-1].output
    results[0] = g.mostly(results[0], "")
    return g.model(*filter(None, results))


def spelled_out_norm(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (13, 17, 18, 23, 23), source.choice(FLOATS[:4]))
    x = g.input(["n", 3, g.mostly(4, "m")])
    axes = g.mostly([-1], [1, 2], [1], [2, 1])
    d = g.add("Sub", x, g.listed("ReduceMean", x, axes)) if g.maybe() else x
    square = g.add("Pow", d, g.constant(g.mostly(2, 4))) if g.maybe() else g.add("Mul", d, d)
    epsilon = g.constant(np.full(g.mostly([], [1], [4], [1, 1, 1, 1]), 0.01))
    root = g.add("Sqrt", g.either_way("Add", g.listed("ReduceMean", square, g.mostly(axes, [1])), epsilon))
    y = g.add("Div", d, root) if g.maybe(0.7) else g.either_way("Mul", d, g.add("Reciprocal", root))
    for op in ["Mul", "Add"][: source.randint(1, 2)]:
        y = g.either_way(op, y, g.weight(g.mostly([3, 4][-len(axes) :], [1], [3, 1], [1, 1, 4])))
    return g.model(y)


def spelled_out_activation(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (10, 14, 20, 20, 23), source.choice(FLOATS))
    x = g.input(["n", source.choice([1, 3])])

    def by(op: str, tensor: str, number: float) -> str:
        other = g.constant(np.full(g.mostly([], [1], [1], [3]), number * (1 if g.maybe(0.95) else 1.1)))
        return g.either_way(op, tensor, other) if op in ("Add", "Mul") else g.add(op, tensor, other)

    def over(tensor: str, number: float) -> str:
        return by("Div", tensor, number) if g.maybe() else by("Mul", tensor, 1 / number)

    if g.maybe(0.3):
        ramp = g.clip(by("Add", x, 3), 0.0, g.mostly(6.0, 5.0, None))
        return g.model(over(g.either_way("Mul", x, ramp) if g.maybe() else ramp, 6))
    if g.maybe():
        step = g.add("Erf", over(x, math.sqrt(2)))
    else:
        inner = g.either_way("Add", x, by("Mul", by("Pow", x, 3), 0.044715))
        step = g.add("Tanh", by("Mul", inner, math.sqrt(2 / math.pi)))
    first, second = source.sample([x, by("Add", step, 1)], 2)
    if g.maybe():
        return g.model(by("Mul", g.add("Mul", first, second), 0.5))
    return g.model(g.either_way("Mul", by("Mul", first, 0.5), second))


PATTERNS = [
    convolution_and_channels,
    pad_and_window,
    matrices,
    idle_ops,
    casts,
    transposes_around_pointwise,
    broadcast_copies,
    reduction_and_axes,
    first_states,
    spelled_out_norm,
    spelled_out_activation,
]
