"""The inputs of a random graph: what their axes are called, and the sizes at which they are tried."""

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .judge import evaluate
from .runtime import Arrays

SYMBOLS = ("a", "b", "n")
SIZES: tuple[str | int, ...] = (*SYMBOLS, *SYMBOLS, *SYMBOLS, "n + 1", 1, 4, 6, 4)
LOOSE_NAMES = (*SYMBOLS, "n + 1", "a + b", "dynamic", "dynamic", None)
OTHER_SIZES = (0, 0, 1, 1, 2, 3, 4, 5, 6, 8, 9, 12)
WIDTHS = (0, 1, 7, 1000, 5592407, 8388609, 12582910, 14680058, 16777213)
# After the sizes at which the graph is grown: how many feeds keep its relations, and how many break them.
RELATED_FEEDS = 6
UNRELATED_FEEDS = 5


class Axis(NamedTuple):
    size: str | int  # as the graph is grown for it
    stated: str | int | None  # in the file


Axes = dict[str, list[Axis]]  # by input
Shapes = dict[str, list[int]]


def choose_axes(source: random.Random, loosely: bool) -> Axes:
    def axis() -> Axis:
        size = source.choice(SIZES)
        is_renamed = loosely and isinstance(size, str) and source.random() < 0.7
        return Axis(size, source.choice(LOOSE_NAMES) if is_renamed else size)

    axes = {name: [axis() for _ in range(source.choice((1, 2, 2, 3)))] for name in ("x", "y")}
    return axes | {"wide": [Axis("width", "width"), Axis(0, 0)], "k": [Axis(1, 1)]}


def home_binding(source: random.Random) -> dict[str, int]:
    return {name: source.randint(2, 6) for name in (*SYMBOLS, "k", "width")}


def shapes_at(axes: Axes, binding: dict[str, int]) -> Shapes:
    return {name: [evaluate(str(axis.size), binding) for axis in axes[name]] for name in axes}


def arrays_at(shapes: Shapes, k: int) -> Arrays:
    """No two elements of `x` and `y` are equal, so that one cannot pass for another."""
    first = {"x": 0, "y": 0.5, "wide": 0}
    return {
        name: np.array([k], np.int64)
        if name == "k"
        else np.arange(math.prod(shape), dtype=np.float32).reshape(shape) + first[name]
        for name, shape in shapes.items()
    }


def varied_shapes(source: random.Random, axes: Axes, home: dict[str, int], trust: bool) -> Iterator[Shapes]:
    for _ in range(RELATED_FEEDS + trust * UNRELATED_FEEDS):
        changed = source.sample(SYMBOLS, source.randint(1, len(SYMBOLS)))
        others = {name: source.choice(OTHER_SIZES) for name in changed}
        yield shapes_at(axes, home | others | {"width": source.choice(WIDTHS)})
    free = [
        (n, at) for n in ("x", "y") for at, axis in enumerate(axes.get(n, [])) if axis.size not in (1, 4, 6)
    ]
    for _ in range(UNRELATED_FEEDS if free and not trust else 0):
        shapes = shapes_at(axes, home)
        for name, at in source.sample(free, source.choice((1, 1, source.randint(1, len(free))))):
            size = shapes[name][at]
            shapes[name][at] = source.choice((size - 1, size + 1, 1, source.choice(OTHER_SIZES)))
        yield shapes


def feeds(source: random.Random, axes: Axes, home: dict[str, int], trust_names: bool) -> list[Arrays]:
    """First the sizes at which the graph is grown. Unless names are trusted, each axis also moves alone."""
    chosen = [(shapes_at(axes, home), home["k"])]
    for shapes in varied_shapes(source, axes, home, trust_names):
        k = source.choice((home["k"], source.randint(-4, 7))) if "k" in axes else home["k"]
        if (shapes, k) not in chosen:
            chosen.append((shapes, k))
    return [arrays_at(shapes, k) for shapes, k in chosen]
