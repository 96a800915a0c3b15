"""Grows a graph node by node. Each node is run at one set of input sizes, so the graph is valid there."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import onnx

from .draft import Node, Region, typed, without_dead_code
from .numpy_ops import run_node
from .runtime import Array, Arrays

Choice = TypeVar("Choice")
Recipes = dict[Callable[..., str], float]  # with their weights


@dataclass
class Builder:
    random: random.Random
    opset: int
    values: Arrays = field(default_factory=dict)  # of every name that is visible here
    tensors: list[str] = field(default_factory=list)  # float32, of rank 1 or more
    sizes: list[str] = field(default_factory=list)  # int64[1], and never huge
    nodes: list[Node] = field(default_factory=list)
    initializers: Arrays = field(default_factory=dict)
    depth: int = 0  # of regions
    serial: Iterator[int] = field(default_factory=itertools.count)

    def pick(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

    def pick_since(self, *choices: tuple[Choice, int]) -> Choice:
        """Each choice comes with the first opset that has it."""
        return self.random.choice([choice for choice, since in choices if since <= self.opset])

    def one_of(self, *recipes: Callable[[], str]) -> str:
        return self.random.choice(recipes)()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def recent(self, pool: Sequence[str]) -> str:
        """Favours the newest, which makes chains."""
        return pool[-1] if self.chance(0.5) else self.random.choice(pool)

    def rank(self, name: str) -> int:
        return self.values[name].ndim

    def axis(self, name: str) -> int:
        return self.random.randrange(-self.rank(name), self.rank(name))

    def define(self, array: Array, prefix: str = "v") -> str:
        name = f"{prefix}{next(self.serial)}"
        self.values[name] = array
        return name

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        name = self.define(np.array(value, dtype), "c")
        if self.chance(0.2):
            self.nodes.append(Node("Constant", [], [name], {"value": self.values[name]}))
        else:
            self.initializers[name] = self.values[name]
        return name

    def emit_many(self, op: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        """An attribute that is None is left out. Raises RejectedError."""
        outputs = [f"v{next(self.serial)}" for _ in range(count)]
        node = Node(op, inputs, outputs, {k: v for k, v in attributes.items() if v is not None})
        self.values.update(zip(outputs, run_node(node, self.values), strict=True))
        self.nodes.append(node)
        return outputs

    def emit(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.emit_many(op, inputs, 1, **attributes)[0]

    def emit_with_list(
        self, op: str, data: str, name: str, values: list[int], since: int, **rest: Any
    ) -> str:
        """For an operand that was an attribute before opset `since`."""
        if self.opset < since:
            return self.emit(op, data, **{name: values}, **rest)
        return self.emit(op, data, self.constant(values), **rest)

    def scope(self, nested: bool) -> "Builder":
        """A builder that sees all of this one's values, and whose own work this one does not see."""
        return replace(
            self,
            values=dict(self.values),
            tensors=list(self.tensors),
            sizes=list(self.sizes),
            nodes=[],
            initializers={},
            depth=self.depth + nested,
        )

    def adopt(self, other: "Builder") -> None:
        self.values, self.tensors, self.sizes = other.values, other.tensors, other.sizes
        self.nodes += other.nodes
        self.initializers |= other.initializers

    def region(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[str]) -> Region:
        results = [typed(name, self.values[name]) for name in outputs]
        name = f"g{next(self.serial)}"
        return without_dead_code(Region(name, inputs, self.initializers, self.nodes, results))
