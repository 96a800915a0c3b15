"""The flags and the JSON keys are those that docs/command.md lists, and released names stay usable."""

import json
import re
from pathlib import Path

import pytest

from tests.ops.text_graph import write_graph

MANUAL = (Path(__file__).resolve().parents[2] / "docs/command.md").read_text()
# It has a dynamic slice, an offer, facts of both kinds, a fresh size and an op that is not known.
INPUTS = "x: float32[n], pair: float32[m]"
BODY = """n = Shape(x); e = Sub(n, [3]); cut = Slice(x, [0], e); even = Reshape(pair, [-1, 2])
    found = NonZero(x); y = Reshape(found, [-1, 2]); odd = Odd(x); unused = Reshape(x, [-1, 3])"""


def rows(heading):
    """The names in the first and in the last column of the section's tables."""
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    table = [line.split("|") for line in section.splitlines() if line.startswith("| `")]
    return [[re.findall(r"`([^`]+)`", cells[column]) for column in (1, -2)] for cells in table]


def assert_keys_are_listed(found, heading):
    listed = {key: set(inner) for (key,), inner in rows(heading)}
    assert set(found) == set(listed)
    for key, inner in listed.items():
        assert not inner or set(found[key][0] if isinstance(found[key], list) else found[key]) == inner


@pytest.mark.parametrize(
    "command",
    [
        "optimize",
        "verify",
        "targets check",
        "resize",
        "extract",
        "infer",
        "explain",
        "dump",
        "run",
        "lower",
        "rules",
    ],
)
def test_a_command_has_the_listed_flags(shapewright, command):
    options = re.findall(
        r"^ +(-\w)?,? *(--[\w-]+)", shapewright(*command.split(), "--help").stdout, re.MULTILINE
    )
    listed = {flag for commands, flags in rows("Flags") if command in commands for flag in flags}
    assert {flag for pair in options for flag in pair if flag} == listed | {"-h", "--help"}


def test_the_reports_have_the_listed_keys(shapewright, tmp_path):
    source = write_graph(tmp_path, INPUTS, BODY, outputs="cut, even, y, odd")
    report = json.loads(shapewright("optimize", source, "-o", tmp_path / "out.onnx", "--json").stdout)
    aimed = shapewright("optimize", source, "-o", tmp_path / "out.onnx", "--json", "--target", "tvm")
    report["refusals"] = json.loads(aimed.stdout)["refusals"]
    assert_keys_are_listed(report, "JSON reports")
    [explanation] = json.loads(shapewright("explain", source, "cut", "--json").stdout)
    assert_keys_are_listed(explanation, "JSON explanations")


def test_each_released_rule_and_pass_can_be_disabled(shapewright, tmp_path):
    names = (Path(__file__).with_name("version1") / "steps.txt").read_text().split()
    source = write_graph(
        tmp_path, "x: float32[n]", "a = Identity(x); y = Slice(a, [0], [9223372036854775807])"
    )
    flags = [f"--disable={name}" for name in names]
    report = json.loads(shapewright("optimize", source, "-o", tmp_path / "out.onnx", "--json", *flags).stdout)
    assert not set(report["steps"]) & set(names)
