"""A seed's graph, and inputs of several sizes for it."""

import contextlib
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx

from . import inputs, sizes, tensors
from .builder import Builder, Recipes
from .draft import model_of, names_read, typed
from .numpy_ops import RejectedError
from .runtime import Arrays

OPSETS = (12, 13, 17, 18, 19, 21, 23, 24, 25, 26, 27, 28)  # up to the newest that ONNX Runtime loads
DEEPEST_REGION = 2


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list[Arrays]  # the first is the one at which the graph was grown
    trust_names: bool = False
    may_round: bool = False  # it has arithmetic that a rewrite may round in another way


def weighted(b: Builder, recipes: Recipes) -> Callable[..., str]:
    return b.random.choices(list(recipes), list(recipes.values()))[0]


def branch(b: Builder, x: str) -> str:
    branches = {}
    for name in ("then_branch", "else_branch"):
        inner = b.scope(nested=True)
        inner.tensors.append(x)
        grow(inner, b.pick(0, 1, 2, 3))
        branches[name] = inner.region(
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
    given = [typed(name, inner.values[name], [] if name in (trip, going) else None) for name in names]
    body = inner.region(given, [inner.emit("Identity", name) for name in results])
    for stacked in body.outputs[3:] if b.chance(0.6) else []:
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


@np.errstate(all="raise", under="ignore")
def generate(seed: int) -> Case:
    source = random.Random(seed)
    b = Builder(source, source.choice(OPSETS))
    trust_names = b.chance(0.15)
    axes = inputs.choose_axes(source, loosely=not trust_names and b.chance(0.5))
    home = inputs.home_binding(source)
    b.values |= inputs.arrays_at(inputs.shapes_at(axes, home), home["k"])
    b.tensors += ["x", "y"]
    b.sizes += ["k"] if b.chance(0.2) else []
    grow(b, source.randint(2, 10))

    # A size that nothing reads becomes a dimension, so that its contents are judged too.
    read = set(names_read(b.nodes))
    unread = [name for name in b.sizes if name not in read]
    b.tensors += [b.emit("ConstantOfShape", b.emit("Mod", name, b.constant([11]))) for name in unread]
    outputs = [name for name in b.tensors if name not in read and name not in axes]
    graph = b.region([], [*outputs, b.emit("Identity", b.tensors[-1])])
    if len(graph.outputs) > 1 and b.chance(
        0.15
    ):  # ONNX Runtime runs, and may fail in, nodes that nothing reads
        del graph.outputs[0]
    if not any(node.op in ("If", "Loop") for node in graph.nodes):  # which may change a rank
        graph.outputs[:] = [typed(v.name, b.values[v.name], [None] * b.rank(v.name)) for v in graph.outputs]

    read = set(names_read(graph.nodes))
    axes = {name: its_axes for name, its_axes in axes.items() if name in read}
    given = [typed(name, b.values[name], [axis.stated for axis in axes[name]]) for name in axes]
    feeds = inputs.feeds(source, axes, home, trust_names)
    return Case(model_of(graph._replace(inputs=given), b.opset), feeds, trust_names)
