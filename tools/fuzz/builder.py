"""Grows a graph node by node. Each node is run at one set of input sizes, so the graph is valid there."""

import functools
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .runtime import Array, Arrays, open_session

Choice = TypeVar("Choice")
Recipes = dict[Callable[..., str], float]  # with their weights
MOST_ELEMENTS = 2000
WITH_REGIONS = ("If", "Loop")


class RejectedError(Exception):
    """The node that was tried does not run, or its result is too large."""


def used_names(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """What the nodes read, in their regions too."""
    for node in nodes:
        yield from filter(None, node.input)
        if node.op_type in WITH_REGIONS:
            for attribute in node.attribute:
                yield from used_names(attribute.g.node)


def typed(name: str, array: Array, shape: Sequence[str | int | None] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def model_of(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


@functools.lru_cache(maxsize=2000)
def node_session(
    node: bytes, inputs: tuple[tuple[str, np.dtype[Any]], ...], opset: int
) -> Callable[[Arrays], Arrays]:
    parsed = onnx.NodeProto.FromString(node)
    results = [onnx.ValueInfoProto(name=name) for name in parsed.output]
    operands = [typed(name, np.empty(0, dtype)) for name, dtype in inputs]
    return open_session(model_of(helper.make_graph([parsed], "node", operands, results), opset))


def run_node(node: onnx.NodeProto, values: Arrays, opset: int) -> list[Array]:
    """Operands and results are named by their places, so that like nodes share a session."""
    alike = onnx.NodeProto()
    alike.CopyFrom(node)
    alike.input[:] = [name and f"in{place}" for place, name in enumerate(node.input)]
    alike.output[:] = [f"out{place}" for place in range(len(node.output))]
    arrays = {f"in{place}": values[name] for place, name in enumerate(node.input) if name}
    if node.op_type in WITH_REGIONS:
        arrays |= {name: values[name] for name in used_names([alike]) if name in values}
    inputs = tuple((name, array.dtype) for name, array in arrays.items())
    return list(node_session(alike.SerializeToString(), inputs, opset)(arrays).values())


@dataclass
class Builder:
    random: random.Random
    opset: int
    values: Arrays = field(default_factory=dict)  # of every name that is visible here
    tensors: list[str] = field(default_factory=list)  # float32, of rank 1 or more
    sizes: list[str] = field(default_factory=list)  # int64[1], and never huge
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[onnx.TensorProto] = field(default_factory=list)
    depth: int = 0  # of regions
    serial: Iterator[int] = field(default_factory=itertools.count)

    def pick(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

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
        tensor = numpy_helper.from_array(self.values[name], name)
        if self.chance(0.2):
            self.nodes.append(helper.make_node("Constant", [], [name], value=tensor))
        else:
            self.initializers.append(tensor)
        return name

    def emit_many(self, op: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        outputs = [f"v{next(self.serial)}" for _ in range(count)]
        node = helper.make_node(op, inputs, outputs, **attributes)
        self.reject_crashes(op, inputs)
        try:
            arrays = run_node(node, self.values, self.opset)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise RejectedError from error
        if any(math.prod(max(dim, 1) for dim in array.shape) > MOST_ELEMENTS for array in arrays):
            raise RejectedError
        self.values.update(zip(outputs, arrays, strict=True))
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

    def reject_crashes(self, op: str, inputs: Sequence[str]) -> None:
        if op in ("Div", "Mod") and not self.values[inputs[1]].all():
            raise RejectedError
        if op == "Concat" and len({self.rank(name) for name in inputs}) > 1:
            raise RejectedError
        if op.startswith(("Reduce", "Arg")) and self.values[inputs[0]].size == 0:
            raise RejectedError

    def scope(self, nested: bool) -> "Builder":
        """A builder that sees all of this one's values, and whose own work this one does not see."""
        return replace(
            self,
            values=dict(self.values),
            tensors=list(self.tensors),
            sizes=list(self.sizes),
            nodes=[],
            initializers=[],
            depth=self.depth + nested,
        )

    def adopt(self, other: "Builder") -> None:
        self.values, self.tensors, self.sizes = other.values, other.tensors, other.sizes
        self.nodes += other.nodes
        self.initializers += other.initializers

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[str]) -> onnx.GraphProto:
        results = [typed(name, self.values[name]) for name in outputs]
        graph = helper.make_graph(self.nodes, f"g{next(self.serial)}", inputs, results, self.initializers)
        drop_dead_code(graph)
        return graph


def drop_dead_code(graph: onnx.GraphProto) -> None:
    """ONNX Runtime runs dead nodes, and would fail in runs on which they have no bearing."""
    live = {value.name for value in graph.output}
    for index in reversed(range(len(graph.node))):
        if live.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            live.update(used_names([graph.node[index]]))
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in live:
            del graph.initializer[index]
