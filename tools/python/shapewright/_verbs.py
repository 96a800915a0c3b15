"""The command's other verbs. Each takes a Graph, or a model with the keywords of `load`."""

from __future__ import annotations

import os

from shapewright._core import (
    BrokenGraph,
    Graph,
    _check,
    _dump,
    _explain,
    _lower,
    _run_files,
    _verify,
    _verify_broken,
)
from shapewright._models import graph_of
from shapewright._reports import Explanations, Verification, explanations_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, Literal, Unpack

    from shapewright._models import Loading, Model, Path

READ_BOTH_MODELS = ("context", "freeze_initializers", "signature")


def explain(model: Graph | Model, tensor: str, **loading: Unpack[Loading]) -> Explanations:
    """Where the tensor's dimensions come from, and what would make them static. Print it, or index it."""
    return explanations_of(*_explain(graph_of(model, loading), tensor))


def check(
    original: Graph | Model,
    result: Graph | Model,
    *,
    inputs: Mapping[str, Any] | Path | Iterable[Path] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **loading: Unpack[Loading],
) -> dict[str, list[str]]:
    """Runs both on `inputs` and on random ones, and raises Error where they differ.

    Gives the inputs' types, under the report's keys `checked` and `checked_refusals`. The keywords of `load`
    are for the original.
    """
    context: Loading = {} if isinstance(result, Graph) else {"context": loading.get("context")}
    same, refused = _check(
        graph_of(original, loading),
        graph_of(result, context),
        inputs=inputs,
        rtol=rtol,
        atol=atol,
        progress=loading.get("progress"),
    )
    return {"checked": same, "checked_refusals": refused}


def verify(
    first: Graph | Model,
    second: Graph | Model,
    *,
    by_position: bool = False,
    exact: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    output: Path | None = None,
    report: Path | None = None,
    emit_proofs: Path | None = None,
    **loading: Unpack[Loading],
) -> Verification:
    """Proves that `second` gives what `first` does wherever that runs, or looks for inputs where it does not.

    What the keywords of `load` say of sizes is said of `first`.
    """
    shared: Any = {name: value for name, value in loading.items() if name in READ_BOTH_MODELS}
    graph = graph_of(first, loading)
    options = {
        "by_position": by_position,
        "exact": exact,
        "rtol": rtol,
        "atol": atol,
        "output": output,
        "report": report,
        "emit_proofs": emit_proofs,
        "progress": loading.get("progress"),
    }
    try:
        other = graph_of(second, {} if isinstance(second, Graph) else shared)
    except BrokenGraph as broken:
        path = os.fspath(second) if isinstance(second, str | os.PathLike) else ""
        return Verification(*_verify_broken(graph, str(broken), path, **options))
    return Verification(*_verify(graph, other, **options))


def assert_equal(first: Graph | Model, second: Graph | Model, **keywords: Any) -> None:
    """For a test: raises AssertionError, with the verdict, unless `verify` proves the two equal."""
    __tracebackhide__ = True
    if not (found := verify(first, second, **keywords)):
        raise AssertionError(str(found))


def dump(
    model: Graph | Model,
    *,
    format: Literal["text", "json", "dot", "svg", "html"] | None = None,
    brief: bool = False,
    around: str | None = None,
    depth: int | None = None,
    rewrites: bool = False,
    rule: str | Iterable[str] = (),
    step: int | str | None = None,
    why_not: str | None = None,
    output: Path | None = None,
    keep_checks: bool = False,
    keep: str | Iterable[str] = (),
    disable: str | Iterable[str] = (),
    stop_after: int | None = None,
    exact: bool = False,
    max_growth: int | None = None,
    rules: Path | Iterable[Path] = (),
    target: Path | None = None,
    **loading: Unpack[Loading],
) -> str:
    """The graph with its shapes, or what `optimize` does to it. Each keyword is the command's flag."""
    return _dump(
        graph_of(model, loading),
        format=format,
        brief=brief,
        around=around,
        depth=depth,
        rewrites=rewrites,
        rule=rule,
        step=step,
        why_not=why_not,
        output=output,
        keep_checks=keep_checks,
        keep=keep,
        disable=disable,
        stop_after=stop_after,
        exact=exact,
        max_growth=max_growth,
        rules=rules,
        target=target,
        progress=loading.get("progress"),
    )


def lower(
    model: Graph | Model,
    *,
    to: Literal["tosa"] = "tosa",
    output: Path | None = None,
    **loading: Unpack[Loading],
) -> str:
    """The model as a function of MLIR's TOSA dialect. What it relies on is in the comments at its top."""
    return _lower(graph_of(model, loading), to=to, output=output)


def run_files(
    model: Graph | Model,
    *,
    inputs: Path | Iterable[Path] = (),
    outputs: Path | None = None,
    threads: int = 0,
    device: str = "cpu",
    profile: bool = False,
    **loading: Unpack[Loading],
) -> str:
    """One run from and to NumPy's files, or on random inputs. Gives the outputs' types, and any profile."""
    return _run_files(
        graph_of(model, loading),
        gpu_index(device),
        inputs=inputs,
        outputs=outputs,
        threads=threads,
        profile=profile,
        progress=loading.get("progress"),
    )


def gpu_index(device: str) -> int:
    """-1 for the CPU."""
    kind, colon, index = str(device).partition(":")
    if device != "cpu" and (kind != "cuda" or (colon and not (index.isdecimal() and len(index) <= 4))):
        raise ValueError(f"the device is 'cpu' or 'cuda', or 'cuda:N' for one of several, not {device!r}")
    return -1 if device == "cpu" else int(index or 0)
