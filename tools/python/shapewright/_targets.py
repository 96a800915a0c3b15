"""Target profiles. To rewrite a model for one, pass `target` to `optimize`."""

from __future__ import annotations

from shapewright._core import Graph, _check_targets, _list_targets
from shapewright._models import graph_of
from shapewright._reports import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Unpack

    from shapewright._models import Loading, Model, Path


def list_targets() -> Rows:
    """The built-in profiles, as `targets list --json` prints them."""
    return Rows(*_list_targets())


def check_targets(
    model: Graph | Model, *, target: Path | Iterable[Path] = (), **loading: Unpack[Loading]
) -> Rows:
    """For each target, or for all built-in ones, the nodes that it would not take, and the cures."""
    return Rows(*_check_targets(graph_of(model, loading), target=target, progress=loading.get("progress")))
