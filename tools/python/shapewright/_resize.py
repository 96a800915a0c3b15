"""Changing a model's sizes, and cutting it."""

from __future__ import annotations

from shapewright._core import Graph, _extract, _resize
from shapewright._models import describe, graph_of, handed_back, shape_flags
from shapewright._reports import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, Unpack

    from shapewright._models import Loading, Model, Path


def resize(
    model: Graph | Model,
    *,
    batch_axis: int | None = 0,
    output: Path | None = None,
    return_report: bool = False,
    **loading: Unpack[Loading],
) -> Any:
    """The model with other sizes than it fixes: `shapes={"x": ["batch", 3, 320, 320]}`.

    `shapes` and `assume` are about the result, and the other keywords of `load` about `model`. With
    `batch_axis=None` rows may be mixed. `output` and `return_report` are as for `optimize`.
    """
    import json

    shapes, assume = shape_flags(loading.pop("shapes", None)), loading.pop("assume", ())
    graph, as_json, text = _resize(
        graph_of(model, loading),
        shapes=shapes,
        assume=assume,
        batch_axis=batch_axis,
        output=output,
        progress=loading.get("progress"),
    )
    report = Report(json.loads(as_json))
    report._json, report._text = as_json, text
    if output is not None:
        return report
    result = handed_back(model, graph, report["warnings"])
    return (result, report) if return_report else result


def extract(
    model: Graph | Model,
    *,
    inputs: str | Iterable[str] = (),
    outputs: str | Iterable[str] = (),
    output: Path | None = None,
    return_report: bool = False,
    **loading: Unpack[Loading],
) -> Any:
    """What lies between the tensors `inputs` and `outputs`. Either may be left out.

    `output` and `return_report` are as for `optimize`, and the other keywords are those of `load`.
    """
    graph = _extract(graph_of(model, loading), inputs=inputs, outputs=outputs, output=output)
    if output is not None:
        return describe(graph)
    report = describe(graph) if return_report else None
    result = handed_back(model, graph, graph.warnings)
    return (result, report) if return_report else result
