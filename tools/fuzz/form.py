"""Judges the form of what `optimize` writes, without running it."""

from collections.abc import Iterable, Iterator
from copy import deepcopy

import onnx

from .fault import Fault

MOST_ADDED_FOR_A_SEQUENCE = 16


def count_nodes(nodes: Iterable[onnx.NodeProto]) -> int:
    """Those other than Constant, in regions too."""
    return sum((n.op_type != "Constant") + sum(count_nodes(a.g.node) for a in n.attribute) for n in nodes)


def bare_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Strips the annotations in regions, since one size can be written in several ways."""
    for region in (a.g for node in graph.node for a in node.attribute if a.HasField("g")):
        region.ClearField("value_info")
        for value in [*region.input, *region.output]:
            value.ClearField("type")
        bare_nodes(region)
    return list(graph.node)


def same_nodes(first: onnx.ModelProto, second: onnx.ModelProto) -> bool:
    return bare_nodes(deepcopy(first.graph)) == bare_nodes(deepcopy(second.graph))


def objection_of_onnx(model: onnx.ModelProto) -> str | None:
    """That of onnx's checker with `full_check`, but an output may lack a rank, as one of an If has to."""
    ranked = onnx.ModelProto()
    ranked.CopyFrom(model)
    for output in ranked.graph.output:
        output.type.tensor_type.shape.SetInParent()
    try:
        onnx.checker.check_model(ranked)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def invalid_output(original: onnx.ModelProto, result: onnx.ModelProto) -> Iterator[Fault]:
    if (objection := objection_of_onnx(result)) and not objection_of_onnx(original):
        yield Fault("onnx's checker objects", objection[:300])
    for before, after in zip(original.graph.output, result.graph.output, strict=False):
        if before.type.tensor_type.HasField("shape") and not after.type.tensor_type.HasField("shape"):
            yield Fault("onnx's checker objects", f"{before.name} has lost its rank")


def untidy_output(
    original: onnx.ModelProto, result: onnx.ModelProto, again: onnx.ModelProto
) -> Iterator[Fault]:
    """`again` is what a second run makes of `result`."""
    before, after, last = (count_nodes(model.graph.node) for model in (original, result, again))
    joins = sum(node.op_type == "ConcatFromSequence" for node in original.graph.node)
    if after > before + joins * MOST_ADDED_FOR_A_SEQUENCE:
        yield Fault("more nodes", f"{before} became {after}")
    if not same_nodes(result, again):
        yield Fault("a second run changes the nodes", f"{after} became {last}")
