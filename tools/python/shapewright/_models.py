"""Whole models in and out."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

from shapewright._core import Context, Error, Graph, _consume, _describe, _load, _optimize
from shapewright._protos import parts_of
from shapewright._reports import ModelWarning, Report, report_of

# Importing `typing` or `onnx` here would slow the start of the command.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict, Unpack

    from onnx import ModelProto

    Path = str | os.PathLike[str]
    Model = ModelProto | bytes | bytearray | memoryview | Path
    Shapes = Mapping[str, Sequence[int | str | None] | str | int]

    class Loading(TypedDict, total=False):
        """The keywords of `load`, which every function of a model takes."""

        assume: str | Iterable[str]
        shapes: Shapes | None
        freeze_initializers: bool
        trust_names: bool
        signature: str | None
        lazy: bool
        map_weights: bool
        data_folder: Path | None
        context: Context | None
        progress: Progress | None


Progress = Callable[[str, int, int], object]
TEXT_EXTENSIONS = (
    ".json",
    ".onnxjson",
    ".textproto",
    ".txtpb",
    ".prototxt",
    ".pbtxt",
    ".onnxtxt",
    ".onnxtext",
)


def texts(one_or_many: str | Iterable[str]) -> list[str]:
    return [one_or_many] if isinstance(one_or_many, str) else list(one_or_many)


def is_onnx_ir(model: object) -> bool:
    return "onnx_ir" in sys.modules and isinstance(model, sys.modules["onnx_ir"].Model)


def folder_of_onnx_ir(model: Any) -> Path | None:
    """Where it has left its external weights, if it has any."""
    external = sys.modules["onnx_ir"].ExternalTensor
    weights = (value.const_value for graph in model.graphs() for value in graph.initializers.values())
    return next((tensor.base_dir or "." for tensor in weights if isinstance(tensor, external)), None)


def shape_flags(shapes: Shapes | None) -> list[str]:
    """Each entry as `--shape` takes it."""
    if not hasattr(shapes or {}, "items"):
        raise TypeError(f"shapes is a dict such as {{'ids': [1, 'seq']}}, not {shapes!r}")
    return [
        f"{name}={dims if isinstance(dims, str | int) else ','.join(map(str, dims))}"
        for name, dims in (shapes or {}).items()
    ]


def read_onnx_text(path: Path) -> tuple[ModelProto, Path] | None:
    """The model and its folder, if the file is named as ONNX's text is, and `onnx` is there and reads it."""
    if not os.fsdecode(path).lower().endswith(TEXT_EXTENSIONS):
        return None
    import pathlib
    import warnings

    try:
        import onnx

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that onnx's own syntax is experimental
            model = onnx.load(os.fspath(path), load_external_data=False)
    except Exception:  # each parser has its own; the engine then says what the file is
        return None
    return (model, pathlib.Path(path).parent) if model.HasField("graph") else None


def load(
    model: Model,
    *,
    assume: str | Iterable[str] = (),
    shapes: Shapes | None = None,
    freeze_initializers: bool = False,
    trust_names: bool = False,
    signature: str | None = None,
    lazy: bool = False,
    map_weights: bool = False,
    data_folder: Path | None = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Graph:
    """Reads and infers ONNX, TFLite, a frozen GraphDef or the text form. With `onnx`, also its text.

    `assume="seq >= 4"` and `shapes={"ids": [1, "seq"]}` declare facts. With `lazy`, inference waits for the
    first question. With `map_weights`, the file is not read into memory, and must not be written into.
    `data_folder` has the external data of a model that is given in memory.
    """
    source: Any = model
    weights: dict[int, bytes] = {}
    if isinstance(model, str | os.PathLike) and (parsed := read_onnx_text(model)):
        source, data_folder = parsed[0], data_folder or parsed[1]
    if is_onnx_ir(model):
        source, data_folder = sys.modules["onnx_ir"].to_proto(model), data_folder or folder_of_onnx_ir(model)
    if hasattr(source, "SerializeToString"):
        if not hasattr(source, "graph") and not hasattr(source, "versions"):  # the latter is a GraphDef
            raise Error(f"this is not an ONNX model, but a {type(source).__name__}")
        source, weights = parts_of(source) if hasattr(source, "graph") else (source.SerializeToString(), {})
    if isinstance(source, bytearray | memoryview):
        source = bytes(source)
    return _load(
        source,
        weights,
        assume=assume,
        shapes=shape_flags(shapes),
        freeze_initializers=freeze_initializers,
        trust_names=trust_names,
        signature=signature,
        lazy=lazy,
        map_weights=map_weights,
        data_folder=data_folder,
        context=context,
        progress=progress,
    )


def graph_of(model: Graph | Model, loading: Loading) -> Graph:
    """For a function that is done with the graph when it returns."""
    for name in loading.keys() - load.__kwdefaults__.keys():  # type: ignore[union-attr]
        raise TypeError(f"{name!r} is no keyword of this function, nor of load")
    if not isinstance(model, Graph):
        lazily: Loading = {"lazy": True, **loading}
        return load(model, **lazily)
    for name in loading.keys() - {"progress"}:
        raise TypeError(f"{name!r} is no keyword for a Graph, which is loaded already")
    return model


def handed_back(model: object, graph: Graph, warnings: list[str]) -> Any:
    """The graph in the form in which the model came. Unless that is a Graph, `graph` is used up."""
    if isinstance(model, Graph):
        return graph
    warn(warnings)
    proto = _consume(graph)
    return sys.modules["onnx_ir"].from_proto(proto) if is_onnx_ir(model) else proto


def warn(lines: list[str]) -> None:
    import warnings

    for line in lines:
        warnings.warn(line, ModelWarning, stacklevel=4)


def optimize_graph(graph: Graph, **keywords: Any) -> tuple[Graph, Report]:
    better, report = _optimize(graph, False, **keywords)
    return better, report_of(report)


def describe(graph: Graph) -> Report:
    return report_of(_describe(graph))


def infer(
    model: Graph | Model,
    *,
    output: Path | None = None,
    return_report: bool = False,
    **loading: Unpack[Loading],
) -> Any:
    """The same nodes, with every shape that is proved annotated. `model` stays as it is.

    The weights may be absent, as after `onnx.load(path, load_external_data=False)`. `output` and
    `return_report` are as for `optimize`, and the other keywords are those of `load`.
    """
    graph = graph_of(model, loading)
    if output is not None:
        graph.save(output)
        return describe(graph)
    report = describe(graph) if return_report else None
    result = handed_back(model, graph, graph.warnings)
    return (result, report) if return_report else result


def optimize(
    model: Graph | Model,
    *,
    keep_checks: bool = False,
    static_slices: bool = False,
    keep: str | Iterable[str] = (),
    disable: str | Iterable[str] = (),
    stop_after: int | None = None,
    exact: bool = False,
    max_growth: int | None = None,
    rules: Path | Iterable[Path] = (),
    target: Path | None = None,
    opset: int | None = None,
    require_static: bool = False,
    check: bool = False,
    check_inputs: Mapping[str, Any] | Path | Iterable[Path] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    output: Path | None = None,
    report: Path | None = None,
    emit_proofs: Path | None = None,
    return_report: bool = False,
    **loading: Unpack[Loading],
) -> Any:
    """The model with static slices and annotated shapes, as a ModelProto. `model` stays as it is.

    Each keyword is the command's flag, or one of `load`. An `onnx_ir.Model` or a `Graph` comes back as one.
    With `return_report` the result is `(model, Report)`. With `output` the model goes to that file, and the
    result is the Report alone.
    """
    better, made = _optimize(
        graph_of(model, loading),
        not isinstance(model, Graph),
        keep_checks=keep_checks,
        static_slices=static_slices,
        keep=keep,
        disable=disable,
        stop_after=stop_after,
        exact=exact,
        max_growth=max_growth,
        rules=rules,
        target=target,
        opset=opset,
        require_static=require_static,
        check=check,
        check_inputs=check_inputs,
        rtol=rtol,
        atol=atol,
        output=output,
        report=report,
        emit_proofs=emit_proofs,
        progress=loading.get("progress"),
    )
    if output is not None:
        return report_of(made)
    result = handed_back(model, better, made.warnings)
    return (result, report_of(made)) if return_report else result
