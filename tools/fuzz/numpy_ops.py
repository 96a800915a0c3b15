"""The recipes' ops in NumPy, which tell the generator what a node gives at one set of sizes.

They are no oracle. Where one is wrong, a graph fails in ONNX Runtime at those sizes, and is judged as such.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from .draft import Node, Region
from .runtime import Array, Arrays

MOST_ELEMENTS = 2000


class RejectedError(Exception):
    """The node that was tried does not run, or its result is too large."""


def demand(condition: object) -> None:
    if not condition:
        raise RejectedError


def small_shape(dims: Iterable[int]) -> list[int]:
    shape = [int(dim) for dim in dims]
    demand(min(shape, default=0) >= 0 and math.prod(dim or 1 for dim in shape) <= MOST_ELEMENTS)
    return shape


def cast(x: Array, to: int) -> Array:
    return x.astype(helper.tensor_dtype_to_np_dtype(to))


def divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def sliced(x: Array, starts: Array, ends: Array, axes: Array, steps: Array | None = None) -> Array:
    cuts = [slice(None)] * x.ndim
    for place, axis in enumerate(axes):
        start, end, step = int(starts[place]), int(ends[place]), 1 if steps is None else int(steps[place])
        runs_through = step < 0 and end in (2**31 - 1, 2**63 - 1)
        cuts[axis] = slice(max(start, -x.shape[axis]), None if runs_through else end, step)
    return x[tuple(cuts)]


def reshape(x: Array, target: Array, allowzero: int = 0) -> Array:
    demand(target.min() >= -1)
    return x.reshape([size if size or allowzero else x.shape[axis] for axis, size in enumerate(target)])


def pad(x: Array, pads: Array, _: None = None, axes: Array | None = None, *, mode: Any) -> Array:
    """The added elements are all 0, which is near enough."""
    places = range(x.ndim) if axes is None else axes.tolist()
    for axis, before, after in zip(places, *pads.reshape(2, -1).tolist(), strict=True):
        if before or after:
            kept = x.shape[axis] + min(before, 0) + min(after, 0)
            demand(mode == "constant" or kept > (max(before, after) if mode == "reflect" else 0))
            source = np.arange(*small_shape([x.shape[axis] + before + after])) - before
            zero = np.zeros_like(x, shape=np.where(np.arange(x.ndim) == axis % x.ndim, 1, x.shape).tolist())
            inside = (source >= 0) & (source < x.shape[axis])
            x = np.concatenate([x, zero], axis).take(np.where(inside, source, -1), axis)
            small_shape(x.shape)
    return x


def split(x: Array, parts: Array | None = None, *, axis: int, count: int, num_outputs: int = 0) -> Any:
    extent = x.shape[axis]
    if parts is None:
        each = -(-extent // count)
        parts = np.array([each] * (count - 1) + [extent - each * (count - 1) if num_outputs else each])
    demand(parts.min() >= 0 and parts.sum() == extent)
    return np.split(x, parts.cumsum()[:-1], axis)


def counted(start: Array, limit: Array, step: Array) -> Array:
    [count] = small_shape([max(math.ceil((limit.item() - start.item()) / step.item()), 0)])
    return (start + step * np.arange(count)).astype(start.dtype)


def top_k(x: Array, k: Array, axis: int, largest: int) -> list[Array]:
    demand(0 <= k[0] <= x.shape[axis])
    places = np.argsort(-x if largest else x, axis, kind="stable").take(np.arange(k[0]), axis)
    return [np.take_along_axis(x, places, axis), places]


def running_sum(x: Array, axis: Array, exclusive: int, reverse: int) -> Any:
    along = int(axis)
    sums = np.flip(np.flip(x, along).cumsum(along), along) if reverse else x.cumsum(along)
    return sums - exclusive * x


def scatter(x: Array, index: tuple[Any, ...], updates: Array, reduction: str | None = None) -> Array:
    result = x.copy()
    if reduction:
        {"add": np.add, "max": np.maximum}[reduction].at(result, index, updates)
    else:
        result[index] = updates
    return result


def along(indices: Array, axis: int) -> tuple[Any, ...]:
    """The index of the elements that GatherElements reads and ScatterElements writes."""
    grid: list[Any] = list(np.indices(indices.shape))
    grid[axis] = indices
    return tuple(grid)


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axes, keepdims=1: function(x, tuple(axes), keepdims=bool(keepdims))


def tile(x: Array, repeats: Array) -> Array:
    small_shape(repeats * x.shape)
    return np.tile(x, repeats)


OPS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Cast": cast,
    "Ceil": np.ceil,
    "Clip": lambda x, low, high: np.maximum(x, low) if high is None else np.minimum(np.maximum(x, low), high),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Constant": lambda value: value,
    "ConstantOfShape": lambda shape, value=0: np.full(small_shape(shape), value, np.float32),
    "CumSum": running_sum,
    "Div": divide,
    "Equal": np.equal,
    "Expand": lambda x, shape: x + np.zeros(small_shape(shape), x.dtype),
    "Flatten": lambda x, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Floor": np.floor,
    "Gather": lambda x, indices, axis=0: x.take(indices, axis),
    "GatherElements": lambda x, indices, axis: x[along(indices, axis)],
    "GatherND": lambda x, indices: x[tuple(indices.T)],
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Identity": lambda x: x,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "MatMul": np.matmul,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Mul": np.multiply,
    "Neg": np.negative,
    "NonZero": lambda x: np.array(x.nonzero()),
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pad": pad,
    "Pow": np.power,
    "Range": counted,
    "ReduceMax": reduction(np.maximum.reduce),
    "ReduceMin": reduction(np.minimum.reduce),
    "ReduceProd": reduction(np.multiply.reduce),
    "ReduceSum": reduction(np.add.reduce),
    "Relu": lambda x: np.maximum(x, 0),
    "Reshape": reshape,
    "Round": np.rint,
    "ScatterElements": lambda x, at, new, axis, reduction=None: scatter(x, along(at, axis), new, reduction),
    "ScatterND": lambda x, at, new: scatter(x, tuple(at.T), new),
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Sign": np.sign,
    "Size": lambda x: x.size,
    "Slice": sliced,
    "Squeeze": lambda x, axes: x.squeeze(tuple(axes)),
    "Sub": np.subtract,
    "Sum": np.add,
    "Tile": tile,
    "TopK": top_k,
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "Trilu": lambda x, upper: np.triu(x) if upper else np.tril(x),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Where": np.where,
    "Xor": np.logical_xor,
}


def run_region(region: Region, inputs: Sequence[Array], outer: Arrays) -> list[Array]:
    values = outer | region.initializers | {v.name: x for v, x in zip(region.inputs, inputs, strict=True)}
    for node in region.nodes:
        values.update(zip(node.outputs, run_node(node, values), strict=True))
    return [values[value.name] for value in region.outputs]


def run_loop(body: Region, values: Arrays, trips: Array, going: Array, *carried: Array) -> list[Array]:
    demand(trips > 0)
    rows = []
    for trip in range(trips):
        going, *results = run_region(body, [np.array(trip), going, *carried], values)
        rows.append(results[len(carried) :])
        carried = tuple(results[: len(carried)])
    return [*carried, *map(np.stack, zip(*rows, strict=True))]


def run_node(node: Node, values: Arrays) -> list[Array]:
    """Raises RejectedError. Call it where NumPy raises its floating-point errors."""
    inputs: list[Any] = [values[name] if name else None for name in node.inputs]
    try:
        if node.op == "If":
            results = run_region(node.attributes["then_branch" if inputs[0] else "else_branch"], [], values)
        elif node.op == "Loop":
            results = run_loop(node.attributes["body"], values, *inputs)
        elif node.op == "Split":
            results = split(*inputs, count=len(node.outputs), **node.attributes)
        else:
            result = OPS[node.op](*inputs, **node.attributes)
            results = result if isinstance(result, list) else [np.asarray(result)]
    except (ArithmeticError, IndexError, ValueError) as error:
        raise RejectedError from error
    for array in results:
        if not 0 < array.size <= MOST_ELEMENTS:
            small_shape(array.shape)
    return results
