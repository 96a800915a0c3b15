"""Recipes for shape arithmetic. Each returns an int64[1] value."""

import numpy as np
from onnx import TensorProto, helper

from .builder import Builder, Recipes

INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1
EXTREMES = (INT32_MAX, -INT32_MAX - 1, INT32_MAX - 1, INT64_MAX, -INT64_MAX, -INT64_MAX - 1, 1000, -1000)
FACTORS = (0.5, 0.25, 2.0, 1.0, 3.0, 1.5, 0.7, 0.1, 5.0, 7.0, -1.0, -0.5, 1 / 3)


def small(b: Builder) -> str:
    return b.constant([b.pick(0, 1, 1, 2, 2, 3, 4, 5, -1, -1, -2, -3)])


def dimension(b: Builder, tensor: str | None = None, axis: int | None = None) -> str:
    tensor = tensor or b.recent(b.tensors)
    axis = b.axis(tensor) if axis is None else axis
    if b.opset >= 15 and b.chance(0.3):
        return b.emit("Shape", tensor, start=axis, end=axis + 1 or None)
    if b.chance(0.5):
        return b.emit("Gather", b.emit("Shape", tensor), b.constant([axis]))
    return b.emit_with_list(
        "Unsqueeze", b.emit("Gather", b.emit("Shape", tensor), b.constant(axis)), "axes", [0], 13
    )


def computed(b: Builder) -> str:
    return b.recent(b.sizes) if b.sizes and b.chance(0.65) else dimension(b)


def size(b: Builder) -> str:
    return small(b) if b.chance(0.45) else computed(b)


def scalar(b: Builder, value: str) -> str:
    return b.emit_with_list("Squeeze", value, "axes", [0], 13)


def vector(b: Builder, parts: list[str]) -> str:
    return b.emit("Concat", *parts, axis=0)


def condition(b: Builder) -> str:
    if b.chance(0.2):
        return b.emit(b.pick("And", "Or", "Xor"), condition(b), condition(b))
    if b.chance(0.15):
        return (
            b.emit("Not", condition(b)) if b.chance(0.6) else b.emit("Cast", computed(b), to=TensorProto.BOOL)
        )
    return b.emit(b.pick("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"), computed(b), size(b))


def bound(b: Builder) -> str:
    """A bound of a slice, which may be a sentinel."""
    if b.chance(0.75):
        return size(b)
    extreme = b.constant([b.pick(*EXTREMES)])
    return b.emit("Where", condition(b), extreme, size(b)) if b.chance(0.2) else extreme


def arithmetic(b: Builder) -> str:
    operands = b.random.sample([computed(b), size(b)], 2)
    op = b.pick("Add", "Add", "Sub", "Sub", "Sub", "Mul", "Div", "Div", "Mod", "Min", "Max")
    if op in ("Div", "Mod") and (b.depth > 0 or b.chance(0.7)):
        operands = [computed(b), b.constant([b.pick(2, 2, 3, 4, -2, -3, 1)])]
    return b.emit(op, *operands, fmod=b.pick(0, 1) if op == "Mod" else None)


def selection(b: Builder) -> str:
    return b.one_of(
        lambda: b.emit("Where", condition(b), size(b), size(b)),
        lambda: b.emit("Cast", condition(b), to=TensorProto.INT64),
        lambda: b.emit("Clip", computed(b), scalar(b, size(b)), b.pick(scalar(b, size(b)), "")),
        lambda: b.emit(b.pick("Neg", "Abs", "Sign"), computed(b)),
        lambda: b.emit("Pow", computed(b), b.constant([b.pick(2, 3)])),
        lambda: b.emit_with_list("Unsqueeze", b.emit("Size", b.recent(b.tensors)), "axes", [0], 13),
    )


def narrow_integers(b: Builder) -> str:
    code, greatest = b.pick_since(
        ((TensorProto.INT32, INT32_MAX), 7), ((TensorProto.INT8, 127), 14), ((TensorProto.UINT8, 255), 14)
    )
    operand = b.constant([b.pick(1, 3, 100, greatest, greatest // 3)], helper.tensor_dtype_to_np_dtype(code))
    value = b.emit(b.pick("Add", "Sub", "Mul", "Div"), b.emit("Cast", computed(b), to=code), operand)
    return b.emit("Mod", b.emit("Cast", value, to=TensorProto.INT64), b.constant([b.pick(5, 7)]))


def through_floats(b: Builder, start: str | None = None) -> str:
    dtype, code = (np.float32, TensorProto.FLOAT) if b.chance(0.8) else (np.float64, TensorProto.DOUBLE)
    value = b.emit("Cast", start or computed(b), to=code)
    for _ in range(b.pick(1, 1, 2, 2, 3, 4)):
        if b.chance(0.25):
            value = b.emit(b.pick("Floor", "Ceil", "Round", "Neg", "Abs", "Relu", "Sign"), value)
            continue
        other = (
            b.constant([b.pick(*FACTORS)], dtype) if b.chance(0.8) else b.emit("Cast", computed(b), to=code)
        )
        op = b.pick("Mul", "Mul", "Div", "Div", "Div", "Add", "Add", "Sub", "Min", "Max")
        if op == "Div" and b.depth > 0:
            other = b.constant([b.pick(*FACTORS)], dtype)
        value = b.emit(op, value, other)
    if b.chance(0.6):
        value = b.emit(b.pick("Floor", "Ceil", "Round"), value)
    return b.emit("Cast", value, to=TensorProto.INT64)


def near_float_limit(b: Builder) -> str:
    """Float arithmetic on a size of millions. Only a remainder of the result goes on."""
    return b.emit("Mod", through_floats(b, dimension(b, "wide", 0)), b.constant([7]))


def through_table(b: Builder) -> str:
    """Sizes laid out as a matrix, moved about, and one of them taken out again."""
    table = b.emit("Reshape", vector(b, [size(b) for _ in range(4)]), b.constant([2, -1]))
    index = b.constant([[b.pick(0, 1, -1), b.pick(0, 1, -2)]])
    row = b.emit("Expand", size(b), b.constant([1, 2]))
    axis = b.pick(0, 1, -1)
    mode = b.pick_since(("constant", 2), ("edge", 2), ("wrap", 19))
    reduction = b.pick_since((None, 11), ("add", 16), ("max", 18))
    table = b.one_of(
        lambda: b.emit("Transpose", table),
        lambda: b.emit("CumSum", table, b.constant(axis), exclusive=b.pick(0, 1), reverse=b.pick(0, 1)),
        lambda: b.emit("Tile", table, b.constant([b.pick(1, 2), 2])),
        lambda: b.emit("Pad", table, b.constant([1, 0, -1, 1]), mode=mode),
        lambda: b.emit("GatherElements", table, index, axis=axis),
        lambda: b.emit("GatherND", table, index),
        lambda: b.emit("ScatterElements", table, index, row, axis=axis, reduction=reduction),
        lambda: b.emit("ScatterND", table, index, size(b)),
        lambda: b.emit("Trilu", table, upper=b.pick(0, 1)) if b.opset >= 14 else table,
        lambda: b.emit("Concat", table, row, axis=0),
        lambda: b.emit("Mul", table, row),
        lambda: b.emit_with_list("ReduceSum", table, "axes", [axis], 13, keepdims=b.pick(0, 1)),
        lambda: b.emit_with_list(b.pick("ReduceProd", "ReduceMin", "ReduceMax"), table, "axes", [axis], 18),
    )
    flat = b.emit("Reshape", table, b.constant([-1]))
    count = b.values[flat].size
    place = b.emit("Mod", computed(b), b.constant([count])) if b.chance(0.2) else None
    return b.emit("Gather", flat, place or b.constant([b.random.randrange(-count, count)]))


RECIPES: Recipes = {
    dimension: 3,
    arithmetic: 8,
    selection: 3,
    narrow_integers: 1,
    through_floats: 3,
    near_float_limit: 0.7,
    through_table: 2,
}
