"""Judges the form of what `optimize` writes, without running it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx

from .fault import Fault, invoke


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


def objection_of_onnx(path: Path) -> str | None:
    """What onnx's checker adds with `full_check`."""
    try:
        onnx.shape_inference.infer_shapes(onnx.load(path), check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:
        return str(error)
    return None


def form_faults(shapewright: Path, source: Path, result: Path) -> Iterator[Fault]:
    if failure := invoke(shapewright, "optimize", source, "-o", result):
        yield failure
        return
    before, after = (count_nodes(onnx.load(path).graph.node) for path in (source, result))
    if after > before:
        yield Fault("more nodes", f"{before} became {after}")
    if (objection := objection_of_onnx(result)) and not objection_of_onnx(source):
        yield Fault("onnx's inference objects", objection[:300])
    again = result.with_name("again.onnx")
    if failure := invoke(shapewright, "optimize", result, "-o", again):
        yield failure
    elif bare_nodes(onnx.load(again).graph) != bare_nodes(onnx.load(result).graph):
        yield Fault(
            "a second run changes the nodes", f"{after} became {count_nodes(onnx.load(again).graph.node)}"
        )
