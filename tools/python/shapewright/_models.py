"""Whole models in and out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence

from shapewright._core import Context, Graph, _load

# Importing `typing` or `onnx` here would slow the start of the command.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from onnx import ModelProto

    Model = ModelProto | bytes | bytearray | memoryview | str | os.PathLike[str]
    Shapes = Mapping[str, Sequence[int | str | None]]

Progress = Callable[[str, int, int], object]


def texts(one_or_many: str | Iterable[str]) -> list[str]:
    return [one_or_many] if isinstance(one_or_many, str) else list(one_or_many)


def load(
    model: Model,
    *,
    assume: str | Iterable[str] = (),
    shapes: Shapes | None = None,
    freeze_initializers: bool = False,
    trust_names: bool = False,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Graph:
    """Reads and infers a model. `assume="seq >= 4"` and `shapes={"ids": [1, "seq"]}` declare facts."""
    source = model.SerializeToString() if hasattr(model, "SerializeToString") else model
    if isinstance(source, bytearray | memoryview):
        source = bytes(source)
    declared = [
        f"{name}={dims if isinstance(dims, str) else ','.join(map(str, dims))}"
        for name, dims in (shapes or {}).items()
    ]
    return _load(
        source, texts(assume), declared, freeze_initializers, trust_names, context or Context(), progress
    )


def infer(
    model: Model,
    *,
    assume: str | Iterable[str] = (),
    shapes: Shapes | None = None,
    freeze_initializers: bool = False,
    trust_names: bool = False,
    context: Context | None = None,
    progress: Progress | None = None,
) -> ModelProto:
    """The same nodes, with every shape that is proved annotated. `model` stays as it is."""
    return load(
        model,
        assume=assume,
        shapes=shapes,
        freeze_initializers=freeze_initializers,
        trust_names=trust_names,
        context=context,
        progress=progress,
    ).to_onnx()


def optimize(
    model: Model,
    *,
    assume: str | Iterable[str] = (),
    shapes: Shapes | None = None,
    freeze_initializers: bool = False,
    trust_names: bool = False,
    keep_checks: bool = False,
    keep: str | Iterable[str] = (),
    disable: str | Iterable[str] = (),
    context: Context | None = None,
    progress: Progress | None = None,
) -> ModelProto:
    """The model with static slices and annotated shapes. `model` stays as it is.

    The facts that the result relies on are in its metadata, under "shapewright.requires".
    """
    graph = load(
        model,
        assume=assume,
        shapes=shapes,
        freeze_initializers=freeze_initializers,
        trust_names=trust_names,
        context=context,
        progress=progress,
    )
    better, _ = graph.optimize(
        keep_checks=keep_checks, keep=texts(keep), disable=texts(disable), progress=progress
    )
    return better.to_onnx()
