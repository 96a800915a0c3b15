"""The built-in rules are proved and tested, and wrong ones are refused."""

from pathlib import Path

import pytest

SOURCE = (Path(__file__).resolve().parents[2] / "rules/slice.rules").read_text()
RULES = {block.split()[0]: "shapewright rules 1\nrule " + block for block in SOURCE.split("\nrule ")[1:]}


@pytest.fixture
def rules(shapewright, tmp_path):
    def run(action, text):
        (tmp_path / "my.rules").write_bytes(text.encode())
        return shapewright("rules", action, "my.rules", cwd=tmp_path, check=False)

    return run


@pytest.mark.parametrize(
    ("action", "verdict"), [("prove", "proved for all sizes"), ("test", "2 examples pass")]
)
def test_every_built_in_rule_passes(shapewright, action, verdict):
    output = shapewright("rules", action).stdout
    assert RULES
    assert all(f"{name}: {verdict}" in output for name in RULES)


@pytest.mark.parametrize(
    ("name", "right", "wrong", "obligation"),
    [
        (
            "slice-to-static",
            "StaticSlice(x, first(extent(x), start, end, step)",
            "StaticSlice(x, start",
            "is defined",
        ),
        ("drop-uncut-axis", " and (length <= 1 or step == 1)", "", "reads the same elements"),
        ("drop-whole-slice", "length <= 1", "length <= 2", "reads the same elements"),
        ("drop-whole-slice", "length == extent(x)", "length >= extent(x) - 1", "has the same shape"),
        ("drop-whole-slice", "length == extent(x)", "length > extent(x) and step == 1", "can hold"),
        ("fuse-slices", "start2 * step1", "start2", "is defined"),
        ("fuse-slices", "length2, step1 * step2", "min(length2, 1), step1 * step2", "has the same shape"),
    ],
)
def test_a_wrong_rule_is_refuted(rules, name, right, wrong, obligation):
    assert right in RULES[name]
    result = rules("prove", RULES[name].replace(right, wrong))
    assert result.returncode == 1
    assert f"my.rules:2: rule '{name}': it is false that" in result.stdout
    assert obligation in result.stdout
    assert obligation == "can hold" or "at extent(x) = " in result.stdout


def test_a_wrong_rule_fails_its_examples(rules):
    text = RULES["fuse-slices"].replace("start1 + start2 * step1", "start1")
    text = text.replace("(x: float32[n]) rest", "(x: float32[9]) rest")
    assert "the result changes" in rules("test", text).stdout


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("rules 1", "rules 2", "my.rules:1:19: this release reads rule files of version 1, not '2'"),
        (
            "match    StaticSlice",
            "match    Reshape",
            "my.rules:3:12: expected Slice(...) or StaticSlice(...)",
        ),
        ("when     length", "when     size", "my.rules:4:12: the pattern has no parameter named 'size'"),
        ("replace  x", "replace  y", "my.rules:5:12: expected the pattern's tensor, 'x'"),
        ("  stays", "  # stays", "my.rules:2: rule 'drop-whole-slice' needs a 'fires' and a 'stays' example"),
    ],
)
def test_a_syntax_error_gives_its_place(rules, right, wrong, message):
    result = rules("list", RULES["drop-whole-slice"].replace(right, wrong))
    assert (result.returncode, result.stderr.strip()) == (1, message)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_file_as_other_systems_save_it_reads_the_same(rules, line_end):
    text = "\ufeff" + SOURCE.replace("\n", line_end).replace("  ", "\t").rstrip()
    assert rules("test", text).stdout == rules("test", SOURCE).stdout != ""
