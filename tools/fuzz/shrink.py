"""Makes a failing graph small, by trying smaller ones for as long as one still fails."""

from collections.abc import Callable, Iterator
from copy import deepcopy

import onnx
from onnx import numpy_helper

from .draft import typed
from .runtime import Arrays
from .trace import used_names


def unread_results(graph: onnx.GraphProto) -> set[str]:
    """One for each node that the graph does not need, and whose failure may still be the fault."""
    read = {*used_names(graph.node), *(value.name for value in graph.output)}
    return {node.output[0] for node in graph.node if read.isdisjoint(node.output)}


def drop_dead_code(graph: onnx.GraphProto, kept: set[str]) -> None:
    live = kept | {value.name for value in graph.output}
    for index in reversed(range(len(graph.node))):
        if live.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            live.update(used_names([graph.node[index]]))
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in live:
            del graph.initializer[index]


def rename_uses(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        node.input[:] = [new if name == old else name for name in node.input]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                rename_uses(attribute.g, old, new)


def with_fewer_outputs(model: onnx.ModelProto, tensors: Arrays) -> Iterator[onnx.ModelProto]:
    outputs = [value.name for value in model.graph.output]
    choices = [[node.output[0]] for node in model.graph.node if node.op_type != "Constant"]
    for names in choices + [[name for name in outputs if name != dropped] for dropped in outputs]:
        if names and names != outputs and tensors.keys() >= set(names):
            smaller = deepcopy(model)
            smaller.graph.ClearField("output")
            smaller.graph.output.extend(typed(name, tensors[name]) for name in names)
            yield smaller


def with_an_unread_node_less(model: onnx.ModelProto, _: Arrays) -> Iterator[onnx.ModelProto]:
    unread = unread_results(model.graph)
    for index, node in enumerate(model.graph.node):
        if node.output[0] in unread:
            smaller = deepcopy(model)
            del smaller.graph.node[index]
            yield smaller


def with_a_node_less(model: onnx.ModelProto, tensors: Arrays) -> Iterator[onnx.ModelProto]:
    """A result becomes the constant that it was in the failing run, or one of the node's own inputs."""
    for node in reversed(model.graph.node):
        for name in node.output if node.op_type != "Constant" else []:
            if (value := tensors.get(name)) is None:
                continue
            if value.size <= 8:
                smaller = deepcopy(model)
                smaller.graph.initializer.append(numpy_helper.from_array(value, f"{name}_fixed"))
                rename_uses(smaller.graph, name, f"{name}_fixed")
                yield smaller
            for source in dict.fromkeys(node.input):
                if source in tensors and (tensors[source].dtype, tensors[source].ndim) == (
                    value.dtype,
                    value.ndim,
                ):
                    smaller = deepcopy(model)
                    rename_uses(smaller.graph, name, source)
                    yield smaller


def shrink(model: onnx.ModelProto, failure: Callable[[onnx.ModelProto], Arrays | None]) -> onnx.ModelProto:
    """`failure` gives the tensors of a run in which a model fails, or None if there is no such run."""
    tensors = failure(model)
    for smaller_ones in (with_an_unread_node_less, with_fewer_outputs, with_a_node_less, with_fewer_outputs):
        shrunk = True
        while tensors is not None and shrunk:
            shrunk = False
            for smaller in smaller_ones(model, tensors):
                drop_dead_code(smaller.graph, unread_results(model.graph))
                found = failure(smaller) if len(smaller.graph.node) < len(model.graph.node) else None
                if found is not None:
                    model, tensors, shrunk = smaller, found, True
                    break
    read = set(used_names(model.graph.node))
    model = deepcopy(model)
    for value in [value for value in model.graph.input if value.name not in read]:
        model.graph.input.remove(value)
    return model
