"""Small faults to plant in a model."""

import itertools
import random
from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

Nodes = list[onnx.NodeProto]
SIBLINGS = [
    ("Add", "Sub", "Mul", "Max", "Min"),
    ("Less", "Greater", "LessOrEqual", "Equal"),
    ("Floor", "Ceil", "Round", "Relu", "Abs", "Neg"),
    ("ReduceMax", "ReduceMin", "ReduceMean"),
]


def nodes_in(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    inner = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return [*graph.node, *(node for region in inner for node in nodes_in(region))]


def tensors_in(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    """The initializers, and the tensors in attributes by their node's first output."""
    attributes = [(node.output[0], one) for node in nodes_in(graph) for one in node.attribute]
    graphs = [graph, *(one.g for _, one in attributes if one.HasField("g"))]
    stored = {tensor.name: tensor for region in graphs for tensor in region.initializer}
    return stored | {name: one.t for name, one in attributes if one.HasField("t")}


def change_constant(graph: onnx.GraphProto, nodes: Nodes, source: random.Random) -> None:
    """A bound off by one, or one weight."""
    near = {name for node in nodes for name in (*node.input, *node.output)}
    tensor = source.choice([tensor for name, tensor in tensors_in(graph).items() if name in near])
    data = numpy_helper.to_array(tensor).copy()
    flat, at = data.reshape(-1), source.choice(range(data.size))
    with np.errstate(all="ignore"):
        flat[at : at + 1] = (
            ~flat[at]
            if data.dtype == bool
            else flat[at : at + 1] + np.array(source.choice([1, -1])).astype(data.dtype)
        )
    tensor.CopyFrom(numpy_helper.from_array(data, tensor.name))


def swap_operands(graph: onnx.GraphProto, nodes: Nodes, source: random.Random) -> None:
    node = source.choice([node for node in nodes if len(node.input) > 1])
    a, b = source.sample(range(len(node.input)), 2)
    node.input[a], node.input[b] = node.input[b], node.input[a]


def change_attribute(graph: onnx.GraphProto, nodes: Nodes, source: random.Random) -> None:
    kinds = (onnx.AttributeProto.INT, onnx.AttributeProto.INTS, onnx.AttributeProto.FLOAT)
    attribute = source.choice([one for node in nodes for one in node.attribute if one.type in kinds])
    if attribute.name == "perm":
        attribute.ints[:] = source.sample(list(attribute.ints), len(attribute.ints))
    elif attribute.ints:
        attribute.ints[source.randrange(len(attribute.ints))] += source.choice([1, -1])
    elif attribute.type == onnx.AttributeProto.FLOAT:
        attribute.f += 0.5
    elif attribute.type == onnx.AttributeProto.INT:
        attribute.i += source.choice([1, -1])


def change_op(graph: onnx.GraphProto, nodes: Nodes, source: random.Random) -> None:
    node, ops = source.choice([(node, ops) for node in nodes for ops in SIBLINGS if node.op_type in ops])
    node.op_type = source.choice(ops)


def drop_node(graph: onnx.GraphProto, nodes: Nodes, source: random.Random) -> None:
    node = source.choice([node for node in nodes if node.input and len(node.output) == 1])
    node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output))


def read_another(graph: onnx.GraphProto, nodes: Nodes, source: random.Random) -> None:
    """An operand becomes another tensor that the graph has by then."""
    node = source.choice([node for node in nodes if node.input])
    earlier = itertools.takewhile(lambda other: other != node, nodes_in(graph))
    names = [*(value.name for value in graph.input), *(name for other in earlier for name in other.output)]
    node.input[source.randrange(len(node.input))] = source.choice(names[-6:])


def fail_at_one_size(graph: onnx.GraphProto, nodes: Nodes, source: random.Random) -> None:
    """The first output gains 1 where the first input has a given number of elements."""
    output = graph.output[0]
    maker = source.choice([node for node in graph.node if output.name in node.output])
    for node in nodes_in(graph):
        node.input[:] = ["sound" if name == output.name else name for name in node.input]
    maker.output[list(maker.output).index(output.name)] = "sound"
    size = numpy_helper.from_array(np.array(source.choice([0, 1, 4, 6, 12, 24, 60]), np.int64))
    graph.node.extend(
        [
            helper.make_node("Size", [graph.input[0].name], ["count"]),
            helper.make_node("Constant", [], ["unlucky"], value=size),
            helper.make_node("Equal", ["count", "unlucky"], ["is_unlucky"]),
            helper.make_node("Cast", ["is_unlucky"], ["fault"], to=output.type.tensor_type.elem_type),
            helper.make_node("Add", ["sound", "fault"], [output.name]),
        ]
    )


Change = Callable[[onnx.GraphProto, Nodes, random.Random], None]
# These stay within the nodes that they are given.
LOCAL: list[Change] = [
    *[change_constant] * 3,
    swap_operands,
    change_attribute,
    change_op,
    drop_node,
    read_another,
]


def mutant_of(
    model: onnx.ModelProto, source: random.Random, only: Callable[[onnx.NodeProto], bool] | None = None
) -> onnx.ModelProto | None:
    """With `only`, the fault is in a node of which that is true."""
    mutant = onnx.ModelProto()
    mutant.CopyFrom(model)
    nodes = list(filter(only, nodes_in(mutant.graph)))
    try:
        source.choice(LOCAL if only else [*LOCAL, fail_at_one_size])(mutant.graph, nodes, source)
    except IndexError:  # it has nothing of that kind
        return None
    return None if mutant == model else mutant
