"""Graphs of any size, in the shapes that make a careless pass quadratic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

END = 2**63 - 1


class Graph:
    def __init__(self) -> None:
        self.model = helper.make_model(onnx.GraphProto(name="g"), opset_imports=[helper.make_opsetid("", 18)])
        self.graph = self.model.graph
        self.lists: dict[tuple[int, ...], str] = {}

    def __len__(self) -> int:
        return len(self.graph.node)

    def input(self, *shape: str | int) -> str:
        name = f"x{len(self.graph.input)}"
        self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def ints(self, *values: int) -> str:
        if values not in self.lists:
            name = self.lists[values] = f"c{len(self.lists)}"
            self.graph.initializer.append(helper.make_tensor(name, TensorProto.INT64, [len(values)], values))
        return self.lists[values]

    def floats(self, data: Any) -> str:
        name = f"w{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(data, np.float32), name))
        return name

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self)}"
        node = self.graph.node.add(op_type=op, input=inputs, output=[name])
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        return name

    def output(self, name: str) -> None:
        self.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def block(self, x: str) -> str:
        """Ten nodes as an exporter writes them: drop the last row, pad it back, and part the columns."""
        rows = self.op("Gather", self.op("Shape", x), self.ints(0))
        cut = self.op("Slice", x, self.ints(0), self.op("Sub", rows, self.ints(1)))
        padded = self.op("Pad", self.op("Relu", cut), self.ints(1, 0, 0, 0))
        heads = self.op("Reshape", padded, self.op("Concat", rows, self.ints(2, 4), axis=0))
        return self.op("Flatten", self.op("Transpose", heads, perm=[0, 2, 1]))


def chain(g: Graph, nodes: int) -> None:
    """Blocks one after another."""
    x = g.input("n", 8)
    while len(g) < nodes:
        x = g.block(x)
    g.output(x)


def fan(g: Graph, nodes: int) -> None:
    """One tensor, cut in every place, and one node that reads all the parts."""
    x = g.input("n", END // 2**40)
    parts = [g.op("Relu", g.op("Slice", x, g.ints(i), g.ints(i + 2), g.ints(1))) for i in range(nodes // 2)]
    g.output(g.op("Concat", *parts, axis=1))


def symbols(g: Graph, nodes: int) -> None:
    """An input, with a size of its own, and an output for every five blocks."""
    while len(g) < nodes:
        x = g.input(f"n{len(g)}", 8)
        for _ in range(5):
            x = g.block(x)
        g.output(x)


def sums(g: Graph, nodes: int) -> None:
    """Inputs with sizes of their own, each joined to all before it."""
    x = g.input("n", 8)
    while len(g) < nodes:
        x = g.block(g.op("Concat", x, g.input(f"n{len(g)}", 8), axis=0))
    g.output(x)


def broadcasts(g: Graph, nodes: int) -> None:
    """Inputs with sizes of their own, each added to all before it."""
    x = g.input("n", 8)
    while len(g) < nodes:
        x = g.block(g.op("Add", x, g.input(f"n{len(g)}", 8)))
    g.output(x)


def data(g: Graph, nodes: int) -> None:
    """A size that depends on data in every block."""
    x = g.input("n", 8)
    while len(g) < nodes:
        found = g.op("Squeeze", g.op("NonZero", g.op("ReduceMax", x, g.ints(1), keepdims=0)), g.ints(0))
        x = g.block(g.op("Gather", x, found))
    g.output(x)


def branches(g: Graph, nodes: int) -> None:
    """An If on a size of its own after every five blocks."""
    while len(g) < nodes:
        x = g.input(f"n{len(g)}", 8)
        for _ in range(5):
            x = g.block(x)
        arms = {
            f"{arm}_branch": helper.make_graph(
                [helper.make_node(op, [x], [f"{x}_{arm}"])], arm, [], [onnx.ValueInfoProto(name=f"{x}_{arm}")]
            )
            for arm, op in (("then", "Neg"), ("else", "Abs"))
        }
        g.output(g.op("If", g.op("Less", g.op("Shape", x, end=1), g.ints(9)), **arms))


def slices(g: Graph, nodes: int) -> None:
    """Each slice takes the first row off the one before, whose length is a symbol."""
    x = g.input("n", 8)
    while len(g) < nodes:
        x = g.op("Slice", x, g.ints(1), g.ints(END))
    g.output(x)


def folds(g: Graph, nodes: int) -> None:
    """A constant of 4 MB that goes through an Add for every hundred nodes, and then blocks."""
    weight = g.floats(np.ones((1 << 17, 8)))
    for step in range(nodes // 100):
        weight = g.op("Add", weight, g.floats(step + 1))
    g.output(g.op("MatMul", weight, g.input(8, "m")))
    chain(g, nodes)


def twins(g: Graph, nodes: int) -> None:
    """A constant for each node. They differ only near their ends."""
    x = g.input("n", 256)
    while len(g) < nodes:
        x = g.op("PRelu", x, g.floats([*[0.5] * 250, len(g), *[0.5] * 5]))
    g.output(x)


Family = Callable[[Graph, int], None]
OF_SIZES: dict[str, Family] = {
    family.__name__: family for family in (chain, fan, symbols, sums, broadcasts, data, branches)
}
FAMILIES = OF_SIZES | {family.__name__: family for family in (slices, folds, twins)}


def build(family: str, nodes: int) -> onnx.ModelProto:
    graph = Graph()
    FAMILIES[family](graph, nodes)
    return graph.model
