"""A seed's graph, and inputs of several sizes for it."""

import contextlib
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import onnx

from . import sizes, tensors
from .builder import Builder, Recipes, RejectedError, model_of, typed, used_names
from .runtime import Arrays, limited

SYMBOLS = ("a", "b", "n")
DIMENSIONS: tuple[str | int, ...] = (*SYMBOLS, *SYMBOLS, 1, 4, 6)
WIDTHS = (0, 1, 7, 1000, 5592407, 8388609, 12582910, 14680058, 16777213)
FEEDS_PER_GRAPH = 12
DEEPEST_REGION = 2

Shapes = dict[str, list[str | int]]


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list[Arrays]


def weighted(b: Builder, recipes: Recipes) -> Callable[..., str]:
    return b.random.choices(list(recipes), list(recipes.values()))[0]


def branch(b: Builder, x: str) -> str:
    branches = {}
    for name in ("then_branch", "else_branch"):
        inner = b.scope(nested=True)
        inner.tensors.append(x)
        grow(inner, b.pick(0, 1, 2, 3))
        branches[name] = inner.graph(
            [], [inner.emit("Identity", inner.tensors[-1]), inner.emit("Identity", sizes.size(inner))]
        )
    result, size = b.emit_many("If", [sizes.condition(b)], 2, **branches)
    b.sizes.append(size)
    return result


def loop(b: Builder, x: str) -> str:
    count = sizes.size(b)
    inner = b.scope(nested=True)
    firsts = [np.array(0, np.int64), np.array(True), b.values[x], b.values[count]]
    trip, going, carried, counter = names = [inner.define(array) for array in firsts]
    inner.tensors.append(carried)
    inner.sizes += [counter, inner.emit_with_list("Unsqueeze", trip, "axes", [0], 13)]
    grow(inner, b.pick(1, 2, 3))
    results = [going, inner.tensors[-1], inner.emit("Add", counter, sizes.small(inner))]
    results += [inner.recent(inner.tensors)] if b.chance(0.3) else []
    inputs = [typed(name, inner.values[name], [] if name in (trip, going) else None) for name in names]
    body = inner.graph(inputs, [inner.emit("Identity", name) for name in results])
    for stacked in body.output[3:] if b.chance(0.6) else []:
        stacked.CopyFrom(typed(stacked.name, inner.values[results[-1]], [None] * inner.rank(results[-1])))
    trips = sizes.scalar(b, b.emit("Min", sizes.size(b), b.constant([3])))
    outputs = b.emit_many("Loop", [trips, b.constant(True, bool), x, count], len(results) - 1, body=body)
    b.sizes.append(outputs[1])
    return b.pick(outputs[0], *outputs[2:])


def step(b: Builder) -> None:
    """In a region, where no tensor can be seen, nothing is made that may leave the contract."""
    if b.chance(0.35):
        recipes = {r: w for r, w in sizes.RECIPES.items() if b.depth == 0 or r is not sizes.near_float_limit}
        value = weighted(b, recipes)(b)
        if abs(int(b.values[value][0])) > 100:
            raise RejectedError
        b.sizes.append(value)
        return
    regions: Recipes = {branch: 2.5, loop: 1.2} if b.depth < DEEPEST_REGION else {}
    recipes = {r: w for r, w in tensors.RECIPES.items() if b.depth == 0 or r is not tensors.reshaped}
    value = weighted(b, recipes | regions)(b, b.recent(b.tensors))
    # Most tensors should have elements, or there would be little to compare.
    if not 1 <= b.rank(value) <= 5 or (b.values[value].size == 0 and b.chance(0.85)):
        raise RejectedError
    b.tensors.append(value)


def grow(b: Builder, steps: int) -> None:
    for _ in range(8 * steps):
        attempt = b.scope(nested=False)
        with contextlib.suppress(RejectedError):
            step(attempt)
            b.adopt(attempt)
            steps -= 1
        if steps == 0:
            return


def make_feed(shapes: Shapes, binding: dict[str, int]) -> Arrays:
    arrays: Arrays = {"k": np.array([binding["k"]], np.int64)}
    for name, shape in shapes.items():
        dims = [binding[dim] if isinstance(dim, str) else dim for dim in shape]
        arrays[name] = np.arange(np.prod(dims), dtype=np.float32).reshape(dims)
    return arrays


def bindings(source: random.Random) -> Iterator[dict[str, int]]:
    """First the sizes at which the graph is grown, then ones that differ in a few places or in all."""
    home = {name: source.randint(2, 6) for name in (*SYMBOLS, "k", "width")}
    yield home
    for _ in range(FEEDS_PER_GRAPH - 1):
        changed = source.sample(SYMBOLS, source.randint(1, len(SYMBOLS)))
        others = {name: source.choice((0, 0, 1, 1, 2, 3, 4, 5, 6, 8, 9, 12)) for name in changed}
        yield (
            home
            | others
            | {"k": source.choice((home["k"], source.randint(-4, 7))), "width": source.choice(WIDTHS)}
        )


@limited()
def generate(seed: int) -> Case:
    """ONNX Runtime may crash on a node that is tried, so this belongs in a child."""
    b = Builder(random.Random(seed), random.Random(seed).choice((12, 13, 17, 18, 19, 21, 23)))
    shapes: Shapes = {name: [b.pick(*DIMENSIONS) for _ in range(b.pick(1, 2, 2, 3))] for name in ("x", "y")}
    b.tensors += shapes
    shapes["wide"] = ["width", 0]
    feeds = [make_feed(shapes, binding) for binding in bindings(b.random)]
    b.values |= feeds[0]
    b.sizes += ["k"] if b.chance(0.2) else []
    grow(b, b.random.randint(2, 10))

    # A size that nothing reads becomes a dimension, so that its contents are judged too.
    read = set(used_names(b.nodes))
    unread = [name for name in b.sizes if name not in read]
    b.tensors += [b.emit("ConstantOfShape", b.emit("Mod", name, b.constant([11]))) for name in unread]
    outputs = [name for name in b.tensors if name not in read and name not in shapes]
    graph = b.graph([], [*outputs, b.emit("Identity", b.tensors[-1])])
    read = set(used_names(graph.node))
    graph.input.extend(
        typed(name, feeds[0][name], shape) for name, shape in (shapes | {"k": [1]}).items() if name in read
    )
    return Case(model_of(graph, b.opset), feeds)
