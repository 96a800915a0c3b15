"""Transposes and reshapes around the ops that they can move past."""

import random

import onnx

from .arithmetic import Dims, Graph


def padded(g: Graph, x: str, rank: int) -> str:
    pads = [g.source.choice([0, 0, 1, g.mostly(2, -1)]) for _ in range(2 * rank)]
    mode = g.source.choice([None, None, "reflect", "edge"])
    if g.opset < 11:
        return g.add("Pad", x, pads=pads, mode=mode)
    return g.add("Pad", x, g.constant(pads, "int64"), *[g.constant(1.5)] * g.source.randint(0, 1), mode=mode)


def transposes_around_movement(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (10, 11, 13, 18))
    rank = source.randint(2, 4)
    dims: Dims = [source.choice([name, 2, 3, 3]) for name in "nchw"[:rank]]
    order = source.sample(range(rank), rank)
    tensors = [g.add("Transpose", g.input(dims), perm=order) for _ in range(source.randint(1, 3))]
    for _ in range(source.randint(1, 3)):
        x = tensors[-1]
        op = source.choice(["Concat", "Pad", "Relu", "Slice", "Sum", "ReduceMean", "ReduceMax", "ReduceSum"])
        axes = sorted(source.sample(range(rank), source.randint(1, rank - 1)))
        if op == "Concat":
            others = [source.choice([x, *tensors]) for _ in range(source.choice([1, 1, 2, 3, 6]))]
            tensors = [g.add(op, x, *others, axis=source.randint(-rank, rank - 1))]
        elif op == "Pad":
            tensors = [padded(g, x, rank)]
        elif op == "Slice":
            axis = source.randint(-rank, rank - 1)
            bounds = [(source.randint(-3, 2), source.randint(-2, 4), axis) for _ in range(2)]
            parts = [g.add(op, x, *(g.constant([bound], "int64") for bound in one)) for one in bounds]
            tensors = [g.add("Concat", *parts, axis=axis)]
        elif op == "Sum":
            tensors.append(g.add(op, x, source.choice(tensors), source.choice(tensors)))
        elif op == "Relu":
            tensors.append(g.add(op, x))
        elif g.maybe(0.3):
            return g.model(g.listed(op, x, axes, keepdims=0))
        else:
            folded = g.listed(op, x, axes)
            tensors = [g.add("Mul", x, folded) if g.maybe() else folded]
    back = g.mostly([order.index(axis) for axis in range(rank)], order)
    return g.model(g.add("Transpose", tensors[-1], perm=back))


def reshapes_around_pointwise(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 13, 18))
    dims: Dims = [source.choice(["n", 2]), source.choice([6, 6, "m"]), 2]
    inputs = [g.input(g.mostly(dims, ["n", 2, 6])) for _ in range(source.randint(1, 2))]
    target = source.choice([None, [0, -1], [-1, 2], [0, 3, 2, 2], [0, 2, -1]])
    tensors = [
        g.add("Reshape", x, g.constant(target, "int64")) if target else g.listed("Unsqueeze", x, [1])
        for x in inputs
    ]
    for _ in range(source.randint(1, 4)):
        x = source.choice(tensors[-2:])
        op = source.choice(["Relu", "Exp", "Softmax", "Add", "Sub", "Mul"])
        if op in ("Add", "Sub", "Mul"):
            other = source.choice(tensors) if g.maybe() else g.weight(source.choice([[], [2], [1], [2, 1]]))
            tensors.append(g.add(op, *source.sample([x, other], 2)))
        else:
            tensors.append(g.add(op, x))
    if target is None and g.maybe():
        return g.model(g.listed("Squeeze", tensors[-1], [1]))
    back = g.add("Shape", inputs[0]) if g.maybe() else g.constant([-1, 6, 2], "int64")
    return g.model(g.add("Reshape", tensors[-1], back))


def transposes_beside_other_tensors(source: random.Random) -> onnx.ModelProto:
    """A skip connection from the input, and a scale for each channel."""
    g = Graph(source, (11, 13, 18))
    x = g.input(["n", "h", 3])
    inner = g.add("Softmax", g.add("Transpose", x, perm=[0, 2, 1]), axis=2)
    y = g.add("Transpose", inner, perm=[0, 2, 1])
    scale = g.listed("Unsqueeze", g.input(["n", 3]), [g.mostly(1, 0)])
    y = g.either_way(source.choice(["Add", "Sub", "Mul"]), y, source.choice([x, scale]))
    for _ in range(source.randint(0, 3)):
        y = g.either_way("Mul", y, g.weight(g.mostly([], [3])))
    return g.model(g.add("Transpose", y, perm=[0, 2, 1]))


PATTERNS = [transposes_around_movement, transposes_beside_other_tensors, reshapes_around_pointwise]
