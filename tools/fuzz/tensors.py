"""Recipes for data movement. Each returns a float32 tensor made from the tensor `x`."""

import itertools

import numpy as np
from onnx import TensorProto

from . import sizes
from .builder import Builder, Recipes
from .sizes import EXTREMES, bound, computed, dimension, scalar, size, small, vector


def some_axes(b: Builder, x: str) -> list[int]:
    rank = b.rank(x)
    return [
        axis - b.pick(0, rank)
        for axis in b.random.sample(range(rank), b.pick(1, 1, b.random.randint(1, rank)))
    ]


def own_bound(b: Builder, x: str, axis: int) -> str:
    """Mostly near an end of the axis itself, where a slice has a constant form or just misses one."""
    if b.chance(0.55):
        return bound(b)
    extent = dimension(b, x, axis)
    return b.emit("Sub", extent, small(b)) if b.chance(0.7) else extent


def sliced(b: Builder, x: str) -> str:
    axes = some_axes(b, x)
    steps = [b.pick(1, 1, 1, 1, 1, 2, 3, -1, -1, -2, b.pick(*EXTREMES)) for _ in axes]
    starts = [
        b.constant([0 if step > 0 else -1]) if b.chance(0.3) else own_bound(b, x, axis)
        for axis, step in zip(axes, steps, strict=True)
    ]
    ends = [own_bound(b, x, axis) for axis in axes]
    operands = [vector(b, starts), vector(b, ends), b.constant(axes)]
    if b.chance(0.08):
        operands.append(vector(b, [computed(b) for _ in axes]))
    elif set(steps) != {1} or b.chance(0.5):
        operands.append(b.constant(steps))
    if b.chance(0.08):
        operands = [b.emit("Cast", operand, to=TensorProto.INT32) for operand in operands]
    return b.emit("Slice", x, *operands)


def constant_slice(b: Builder, x: str) -> str:
    step = b.pick(1, 1, 1, 2, 3, -1, -1, -2)
    start, end = b.pick(0, 0, 1, 2, -3, -100), b.pick(-1, -2, 3, 100, sizes.INT32_MAX, sizes.INT64_MAX)
    if step < 0:
        start, end = end, b.pick(start, -sizes.INT64_MAX, sizes.INT64_MAX)
    return b.emit("Slice", x, *(b.constant([value]) for value in (start, end, b.axis(x), step)))


def reshaped(b: Builder, x: str) -> str:
    target = [dimension(b, x, axis) for axis in range(b.rank(x))]
    for _ in range(b.pick(1, 1, 2)):
        place = b.random.randrange(len(target))
        change = b.pick("merge", "split", "split", "shuffle", "one", "other")
        if change == "merge" and place + 1 < len(target):
            target[place : place + 2] = [b.emit("Mul", *target[place : place + 2])]
        elif change == "split":
            factor = b.constant([b.pick(2, 3)]) if b.chance(0.7) else computed(b)
            target[place : place + 1] = [b.emit("Div", target[place], factor), factor]
        elif change == "shuffle":
            b.random.shuffle(target)
        elif change == "one":
            target.insert(place, b.constant([1]))
        else:
            target[place] = size(b)
    for special, probability in ((0, 0.15), (-1, 0.45)):
        if b.chance(probability):
            target[b.random.randrange(len(target))] = b.constant([special])
    return b.emit("Reshape", x, vector(b, target), allowzero=1 if b.opset >= 14 and b.chance(0.2) else None)


def broadcast(b: Builder, x: str) -> str:
    other = b.recent(b.tensors) if b.chance(0.6) else b.pick(sliced, constant_slice, filled, counted)(b, x)
    if b.chance(0.25):
        return b.emit(
            "Expand", x, b.emit("Shape", other) if b.chance(0.5) else vector(b, [size(b), b.constant([1])])
        )
    if b.chance(0.15):
        return b.emit("Where", b.emit("Less", other, b.constant(3, np.float32)), x, b.recent(b.tensors))
    return b.emit(b.pick("Add", "Sub", "Max", "Sum"), *b.random.sample([x, other], 2))


def padded(b: Builder, x: str) -> str:
    axes = some_axes(b, x) if b.opset >= 18 and b.chance(0.5) else None
    pads = [
        size(b) if b.chance(0.4) else b.constant([0]) for _ in range(2 * (len(axes) if axes else b.rank(x)))
    ]
    mode = b.pick_since(("constant", 2), ("constant", 2), ("edge", 2), ("reflect", 2), ("wrap", 19))
    return b.emit("Pad", x, vector(b, pads), *(["", b.constant(axes)] if axes else []), mode=mode)


def joined(b: Builder, x: str) -> str:
    other = b.pick(x, b.recent(b.tensors), constant_slice(b, x)) if b.depth == 0 else x
    return b.emit("Concat", *b.random.sample([x, other], 2), axis=b.axis(x))


def parted(b: Builder, x: str) -> str:
    axis = b.axis(x)
    if b.opset >= 13 and b.chance(0.5):
        first = size(b)
        parts = vector(b, [first, b.emit("Sub", dimension(b, x, axis), first)])
        return b.pick(*b.emit_many("Split", [x, parts], 2, axis=axis))
    count = b.pick(2, 3)
    return b.pick(*b.emit_many("Split", [x], count, axis=axis, num_outputs=count if b.opset >= 18 else None))


def rearranged(b: Builder, x: str) -> str:
    rank = b.rank(x)
    return b.one_of(
        lambda: b.emit("Transpose", x, perm=b.random.sample(range(rank), rank)),
        lambda: b.emit("Transpose", x),
        lambda: b.emit("Flatten", x, axis=b.axis(x)),
        lambda: b.emit_with_list("Unsqueeze", x, "axes", [b.random.randint(-rank - 1, rank)], 13),
        lambda: b.emit_with_list("Squeeze", x, "axes", [b.axis(x)], 13),
        lambda: b.emit(b.pick("Identity", "Neg", "Relu"), x),
        lambda: b.emit(
            "Tile", x, vector(b, [size(b) if b.chance(0.3) else b.constant([1]) for _ in range(rank)])
        ),
    )


def gathered(b: Builder, x: str) -> str:
    indices = b.pick(size, lambda b: scalar(b, size(b)), integer_range)(b)
    return b.emit("Gather", x, indices, axis=b.axis(x))


def reduced(b: Builder, x: str) -> str:
    op, since = b.pick(("ReduceSum", 13), ("ReduceMax", 18))
    return b.emit_with_list(op, x, "axes", some_axes(b, x), since, keepdims=b.pick(0, 1))


def multiplied(b: Builder, x: str) -> str:
    """Unlike a broadcast, it demands that two sizes be equal."""
    other = b.recent(b.tensors)
    return b.emit("MatMul", x, b.emit("Transpose", other) if b.chance(0.5) else other)


def filled(b: Builder, _: str) -> str:
    shape = vector(b, [size(b) for _ in range(b.pick(1, 2))])
    return b.emit("ConstantOfShape", shape, value=np.array([2], np.float32))


def integer_range(b: Builder) -> str:
    step = b.constant([b.pick(1, 1, 1, 2, 3, -1, -2)]) if b.chance(0.85) else computed(b)
    return b.emit("Range", *(scalar(b, value) for value in (size(b), size(b), step)))


def counted(b: Builder, _: str) -> str:
    if b.chance(0.7):
        return b.emit("Cast", integer_range(b), to=TensorProto.FLOAT)
    start, limit = (b.emit("Cast", scalar(b, size(b)), to=TensorProto.FLOAT) for _ in range(2))
    return b.emit("Range", start, limit, b.constant(b.pick(*sizes.FACTORS), np.float32))


def filtered(b: Builder, x: str) -> str:
    """A size that depends on data."""
    found = b.emit("NonZero", b.emit("Greater", x, b.constant(2, np.float32)))
    return b.emit("Cast", found, to=TensorProto.FLOAT)


def spaced(b: Builder, x: str) -> str:
    """A Gather that may be a slice."""
    first, step = b.random.randint(-4, 4), b.pick(1, 1, 2, -1, -2, 0)
    return b.emit("Gather", x, b.constant([first + step * i for i in range(b.pick(1, 2, 3))]), axis=b.axis(x))


def best_few(b: Builder, x: str) -> str:
    axis = b.axis(x)
    values, indices = b.emit_many("TopK", [x, size(b)], 2, axis=axis, largest=b.pick(0, 1))
    bounds = [b.constant([bound]) for bound in (b.pick(0, 0, 0, 1), b.pick(0, 1, 2, -1), axis)]
    places = b.emit("Cast", b.emit("Slice", indices, *bounds), to=TensorProto.FLOAT)
    return b.pick(places, b.emit("Add", places, b.emit("Slice", values, *bounds)))


def cut_up(b: Builder, x: str) -> str:
    """Slices that meet end to end, and are joined again, in their order or not."""
    axis = b.axis(x)
    cuts = [
        b.pick(0, 0, 1),
        *sorted(b.random.sample((1, 2, 3, 4), b.pick(1, 2))),
        b.pick(6, -1, sizes.INT64_MAX),
    ]
    parts = [
        b.emit("Slice", x, *(b.constant([n]) for n in (*bounds, axis))) for bounds in itertools.pairwise(cuts)
    ]
    if b.chance(0.4) or b.depth > 0:
        b.tensors += parts
        return parts[0]
    return b.emit("Concat", *(b.random.sample(parts, len(parts)) if b.chance(0.3) else parts), axis=axis)


def moved_and_cut(b: Builder, x: str) -> str:
    """The pairs of ops that rules speak of."""
    first = b.pick(padded, joined, parted, rearranged, rearranged, spread, constant_slice)
    moved = first(b, x)
    return (
        b.pick(constant_slice, constant_slice, sliced, rearranged, joined)(b, moved) if b.rank(moved) else x
    )


def spread(b: Builder, x: str) -> str:
    wide = b.emit_with_list("Unsqueeze", x, "axes", [-1], 13) if b.chance(0.5) else x
    target = [b.pick(2, 3) if dim == 1 else 1 for dim in (1, *b.values[wide].shape)]
    return b.emit("Expand", wide, b.constant(target[b.pick(0, 1) :]))


RECIPES: Recipes = {
    moved_and_cut: 8,
    cut_up: 1.5,
    spaced: 1,
    best_few: 1,
    sliced: 10,
    constant_slice: 5,
    reshaped: 5,
    broadcast: 5,
    padded: 3,
    joined: 3,
    parted: 1.5,
    rearranged: 4,
    gathered: 1.5,
    reduced: 1,
    multiplied: 1.5,
    filled: 1,
    counted: 1.5,
    filtered: 0.4,
}
