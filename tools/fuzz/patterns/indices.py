"""Gathers and scatters by indices computed from `Range`, as exporters write slice assignment and masks."""

import random

import numpy as np
import onnx

from .arithmetic import Dims, Graph


def integers(g: Graph, data: object) -> str:
    return g.constant(data, "int64")


def size_of(g: Graph, x: str, axis: int) -> str:
    return g.add("Gather", g.add("Shape", x), integers(g, axis))


def places_along(g: Graph, x: str, axis: int) -> str:
    """Mostly consecutive places on the axis, and mostly within it."""
    if g.maybe(0.15):
        first = g.source.randint(-3, 2)
        return integers(g, np.arange(first, first + g.source.randint(1, 2)))
    every = g.add("Range", integers(g, 0), size_of(g, x, axis), integers(g, 1))
    if g.maybe(0.55):
        return every
    start, end = g.source.randint(-3, 2), g.source.choice([-1, 1, 2, 3, 2**63 - 1])
    if g.maybe(0.8):
        bounds = ([start], [end], [0], [g.mostly(1, 2, -1)])
        return g.add("Slice", every, *(integers(g, bound) for bound in bounds))
    op = g.source.choice(["Add", "Sub", "Mul"])
    return g.add(op, *g.source.sample([every, integers(g, g.source.randint(-1, 2))], 2))


def on_axis(g: Graph, vector: str, axis: int, rank: int) -> str:
    others = [other for other in range(rank) if other != axis]
    if not others:
        return vector
    if g.maybe():
        return g.listed("Unsqueeze", vector, others)
    return g.add("Reshape", vector, integers(g, [-1] + [1] * (rank - axis - 1)))


def grid(g: Graph, x: str, depth: int, extra: int = 0) -> str:
    """Tuples for the first axes of `x`, with `extra` more axes of length 1."""
    rank = depth + extra
    axes = sorted(g.source.sample(range(rank), depth))
    axes = g.mostly(axes, axes[::-1])
    columns = [on_axis(g, places_along(g, x, at), axis, rank) for at, axis in enumerate(axes)]
    total = integers(g, np.zeros([1] * rank))
    for column in columns:
        total = g.add("Add", total, column)
    shape = g.add("Shape", total)
    parts = [g.listed("Unsqueeze", g.add("Expand", column, shape), [-1]) for column in columns]
    return g.add("Concat", *parts, axis=g.source.choice([-1, rank]))


def some_dims(g: Graph, least: int = 1) -> Dims:
    return [g.source.choice([name, name, 1, 3, 4]) for name in "abcd"[: g.source.randint(least, 4)]]


def slice_assignment(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 13, 16, 18), source.choice(["float32", "float32", "int64"]))
    dims = some_dims(g)
    x = g.input(dims)
    for _ in range(source.randint(1, 2)):
        indices = grid(g, x, source.randint(1, len(dims)))
        new = g.add("Neg", g.add("GatherND", x, indices))
        if g.maybe(0.2):
            new = g.input([f"u{axis}" for axis in range(len(dims))])
        reduction = g.mostly(None, "add") if g.opset >= 16 else None
        x = g.add("ScatterND", x, indices, new, reduction=reduction)
    return g.model(x)


def window_gathered(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 13, 18))
    dims = some_dims(g)
    x = g.input(dims)
    sized = g.mostly(x, g.input([f"o{axis}" for axis in range(len(dims))]))
    return g.model(g.add("GatherND", x, grid(g, sized, source.randint(1, len(dims)), source.randint(0, 2))))


def element_by_element(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 13, 18))
    dims = some_dims(g)
    x = g.input(dims)
    axis = source.randrange(len(dims))
    line = g.add("Slice", x, integers(g, [0]), integers(g, [1]), integers(g, [axis]))
    places = on_axis(g, places_along(g, x, axis), g.mostly(axis, 0), len(dims))
    indices = g.add("Expand", places, g.add("Shape", line))
    axis -= len(dims) * source.randint(0, 1)
    picked = g.add("GatherElements", x, indices, axis=axis)
    return g.model(
        g.add("ScatterElements", x, indices, g.add("Neg", picked), axis=axis) if g.maybe() else picked
    )


def mask_by_flat_index(source: random.Random) -> onnx.ModelProto:
    g = Graph(source, (11, 13, 14, 18))
    mask = g.input([source.choice(["b", 2]), source.choice(["s", 3])])
    sized = mask if g.maybe(0.7) else g.input(["b", "s"])
    rows, columns = (
        g.add("Range", integers(g, 0), size_of(g, sized, axis), integers(g, 1))
        if g.maybe(0.8)
        else places_along(g, sized, axis)
        for axis in range(2)
    )
    rank = source.randint(2, 4)
    first, second = g.mostly((0, rank - 1), (rank - 1, 0))
    starts = g.add("Mul", on_axis(g, rows, first, rank), size_of(g, mask, g.mostly(1, 0)))
    indices = g.add("Add", on_axis(g, columns, second, rank), starts)
    flat = g.add("Flatten", mask, axis=2) if g.maybe() else g.add("Reshape", mask, integers(g, [-1]))
    if g.maybe(0.1):
        indices = g.add("Cast", indices, to=onnx.TensorProto.INT32)
    return g.model(g.add("Gather", flat, indices))


PATTERNS = [slice_assignment, window_gathered, element_by_element, mask_by_flat_index]
