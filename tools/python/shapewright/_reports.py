"""Reports and explanations as Python's own containers, and how they and graphs show themselves."""

from __future__ import annotations

from shapewright._core import Graph, _dump, _Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_LINES_SHOWN = 200


class ModelWarning(UserWarning):
    """Something that the user should know about a model, such as an opaque node or a stale annotation."""


class Entry(tuple["Any", ...]):
    """A row of a report. It unpacks as a short tuple, and has all the keys of the command's JSON."""

    _fields: dict[str, Any]

    @staticmethod
    def of(fields: dict[str, Any], *unpacked: str) -> Entry:
        entry = Entry(fields[key] for key in unpacked)
        entry._fields = fields
        return entry

    def __getitem__(self, key: Any) -> Any:
        return self._fields[key] if isinstance(key, str) else super().__getitem__(key)

    def keys(self) -> list[str]:
        return list(self._fields)


class Printed:
    """`str` gives the text that the command prints, and `to_json` what it prints with `--json`."""

    _json = _text = ""

    def to_json(self) -> str:
        return self._json

    def __str__(self) -> str:
        return self._text


class Report(Printed, dict[str, "Any"]):
    """What `optimize --json` or `infer --json` prints, as a dict. `str(report)` is the command's summary."""

    def _repr_html_(self) -> str:
        return preformatted(self._text + "".join(f"warning: {line}\n" for line in self["warnings"]))


class Rows(Printed, list[dict[str, "Any"]]):
    """What a command prints with `--json`, as a list."""

    def __init__(self, as_json: str, text: str) -> None:
        import json

        super().__init__(json.loads(as_json))
        self._json, self._text = as_json, text

    def _repr_html_(self) -> str:
        return preformatted(self._text)


class Explanations(Rows):
    """What `explain --json` prints."""


class Verification(Printed, dict[str, "Any"]):
    """What `verify --json` prints, as a dict. It is true only if the models are proved equal."""

    def __init__(self, as_json: str, text: str) -> None:
        import json

        super().__init__(json.loads(as_json))
        self._json, self._text = as_json, text

    def __bool__(self) -> bool:
        return bool(self["verdict"] == "equal")

    def _repr_html_(self) -> str:
        return preformatted(self._text)


def report_of(made: _Report) -> Report:
    import json

    text = made.to_json()
    report = Report(json.loads(text))
    report._json, report._text = text, made.to_text()
    if "steps" in report:
        report["still_dynamic"] = [Entry.of(row, "node", "reason") for row in report["dynamic_slices"]]
        report["offers"] = [Entry.of(row, "assume", "slices", "reshapes") for row in report["offers"]]
        report["kept_checks"] = [
            Entry.of(row | {"fact": str(row["fact"])}, "node", "fact") for row in report["kept_checks"]
        ]
        if names := report["trust_names"]:
            report["trust_names"] = Entry.of(names, "slices", "reshapes", "checks")
    return report


def explanations_of(as_json: str, text: str) -> Explanations:
    return Explanations(as_json, text)


def preformatted(text: str) -> str:
    import html

    lines = text.splitlines()
    rest = [f"... and {len(lines) - MOST_LINES_SHOWN} more lines"] if len(lines) > MOST_LINES_SHOWN else []
    return "<pre>" + html.escape("\n".join(lines[:MOST_LINES_SHOWN] + rest)) + "</pre>"


def graph_repr(graph: Graph) -> str:
    return f"<shapewright.Graph of {len(graph.nodes)} nodes: {graph.inputs} -> {graph.outputs}>"


def graph_html(graph: Graph) -> str:
    from shapewright._core import Error

    try:
        return preformatted(_dump(graph, brief=True))
    except Error:  # a subgraph has no view of its own
        return preformatted(repr(graph))
