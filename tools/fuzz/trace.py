"""Runs a model one node at a time, to see what it computes in a run that fails."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .draft import typed
from .runtime import Arrays, Runner, with_every_output


@dataclass
class Trace:
    tensors: Arrays  # the inputs, the constants and all that could be computed
    failures: list[tuple[onnx.NodeProto, str]]  # the nodes that fail though they have their operands


def used_names(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """What the nodes read, in their regions too."""
    for node in nodes:
        yield from filter(None, node.input)
        for attribute in node.attribute:
            yield from used_names(attribute.g.node)


def constants_of(graph: onnx.GraphProto) -> Arrays:
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in (node for node in graph.node if node.op_type == "Constant"):
        [stated] = node.attribute
        value = helper.get_attribute_value(stated)
        constants[node.output[0]] = (
            numpy_helper.to_array(value) if stated.name == "value" else np.array(value)
        )
    return constants


def trace(model: onnx.ModelProto, feed: Arrays, runner: Runner) -> Trace:
    result = Trace(constants_of(model.graph) | feed, [])
    [whole] = runner(with_every_output(model), [feed], False)
    result.tensors |= {} if isinstance(whole, str) else whole
    outer = {name for node in model.graph.node for name in node.output} | result.tensors.keys()
    for node in model.graph.node:
        read = sorted(outer.intersection(used_names([node])))
        if node.output[0] in result.tensors or not result.tensors.keys() >= set(read):
            continue
        operands = {name: result.tensors[name] for name in read}
        inputs = [typed(name, array) for name, array in operands.items()]
        graph = helper.make_graph([node], "node", inputs, [onnx.ValueInfoProto(name=n) for n in node.output])
        alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
        [outcome] = runner(alone, [operands], False)
        if isinstance(outcome, str):
            result.failures.append((node, outcome))
        else:
            result.tensors |= outcome
    return result
