"""A graph as plain records, which cost far less than protobuf messages. Most are thrown away."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .runtime import Array, Arrays


class Node(NamedTuple):
    op: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: dict[str, Any]


class Region(NamedTuple):
    name: str
    inputs: Sequence[onnx.ValueInfoProto]
    initializers: Arrays
    nodes: list[Node]
    outputs: list[onnx.ValueInfoProto]


def typed(name: str, array: Array, shape: Sequence[str | int | None] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def names_read(nodes: Iterable[Node]) -> Iterator[str]:
    """In their regions too."""
    for node in nodes:
        yield from node.inputs
        for value in node.attributes.values():
            if isinstance(value, Region):
                yield from names_read(value.nodes)


def without_dead_code(region: Region) -> Region:
    live = {value.name for value in region.outputs}
    nodes = []
    for node in reversed(region.nodes):
        if not live.isdisjoint(node.outputs):
            nodes.append(node)
            live.update(names_read([node]))
    initializers = {name: array for name, array in region.initializers.items() if name in live}
    return region._replace(nodes=nodes[::-1], initializers=initializers)


def write_graph(region: Region, graph: onnx.GraphProto) -> None:
    graph.name = region.name
    graph.input.extend(region.inputs)
    graph.output.extend(region.outputs)
    for name, array in region.initializers.items():
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.initializer.add(name=name, data_type=code, dims=array.shape, raw_data=array.tobytes())
    for node in region.nodes:
        attributes = graph.node.add(op_type=node.op, input=node.inputs, output=node.outputs).attribute
        for name, value in node.attributes.items():
            if isinstance(value, Region):
                write_graph(value, attributes.add(name=name, type=onnx.AttributeProto.GRAPH).g)
            elif isinstance(value, int):
                attributes.add(name=name, type=onnx.AttributeProto.INT, i=value)
            else:
                stored = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                attributes.append(helper.make_attribute(name, stored))


def model_of(region: Region, opset: int) -> onnx.ModelProto:
    model = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", opset)])
    write_graph(region, model.graph)
    return model
