"""The built-in rules are proved and tested, and wrong ones are refused."""

import re

import pytest

from tests.rewrite.rule_text import FILES, HEADER, RULES, mutants


@pytest.fixture
def rules(shapewright, tmp_path):
    def run(action, text):
        (tmp_path / "my.rules").write_bytes(text.encode())
        return shapewright("rules", action, "my.rules", cwd=tmp_path, check=False)

    return run


# The mutants that are right too, by a piece of their changed clause, and why.
EQUIVALENT = {
    "cancel-transposes": {"another": "an axis leaves one Transpose from where it enters the next"},
    "fuse-transposes": {"another": "an axis leaves one Transpose from where it enters the next"},
    "reshape-of-transpose": {"source + 1 >": "two axes never share a place", "place - 1 <": "likewise"},
    "transpose-of-reshape": {"source + 1 >": "two axes never share a place", "place - 1 <": "likewise"},
    "slice-to-static": {"when": "it picks the slices worth rewriting, and the rule is right for all"},
    "drop-whole-slice": {"<= 1 <=": "no other step can pick a whole axis of two or more"},
    "drop-uncut-axis": {"<= 1 <=": "no other step can pick a whole axis of two or more"},
    "slice-into-pad": {"step == 1 and": "a negative amount crops; it is ruled out for back ends that cannot"},
    "slices-to-split": {"let along = 1": "it then fires only on vectors"},
}
# These are not rules of the language at all.
MALFORMED = {"fuse-concats": "another", "drop-uncut-axis": "replace x"}


@pytest.mark.parametrize("name", RULES)
def test_a_built_in_rule_is_proved_and_tested(rules, name):
    assert f"{name}: proved for all sizes" in rules("prove", HEADER + RULES[name]).stdout
    assert re.match(rf"{name}: \d examples pass, and 100 random", rules("test", HEADER + RULES[name]).stdout)


def test_the_listing_says_what_is_proved_how_far_and_what_is_only_tested(shapewright):
    rows = dict(line.split(maxsplit=1) for line in shapewright("rules", "list").stdout.splitlines())
    assert all(rows[name].startswith("proved for all sizes") for name in RULES)
    assert "any rank" in rows["fuse-transposes"]
    assert "up to rank 5" in rows["reshape-of-transpose"]
    assert rows["fold-constants"].startswith("tested")


@pytest.mark.parametrize("name", RULES)
def test_each_mutant_is_refuted_on_the_executor_or_is_right_too(rules, name):
    refuted, survivors = 0, set()
    for clause, text in mutants(RULES[name]):
        result = rules("prove", HEADER + text)
        if MALFORMED.get(name, "?") in clause:
            assert result.stderr.startswith("my.rules:"), clause
        elif result.returncode == 0:
            reasons = {piece for piece in EQUIVALENT.get(name, {}) if piece in clause}
            assert reasons, f"{clause} is proved"
            survivors |= reasons
        else:
            assert f"my.rules:2: rule '{name}': it is false that" in result.stdout, clause
            *_, before, after = ["", *result.stdout.splitlines()]
            if "can hold" not in after:
                assert before.startswith("  the pattern gives "), (clause, result.stdout)
                assert after != before.replace("pattern", "replacement"), (clause, result.stdout)
            refuted += 1
    assert refuted > 0
    assert survivors == set(EQUIVALENT.get(name, {}))


def test_a_counterexample_is_small_and_shows_both_results(rules):
    wrong = RULES["drop-whole-slice"].replace(" and (length <= 1 or step == 1)", "")
    lines = rules("prove", HEADER + wrong).stdout.splitlines()
    assert lines[0].endswith("it is false that the replacement reads the same elements")
    assert lines[1] == "  at extent(x) = 2, start = 1, length = 2, step = -1"
    assert [line.split("[2] ")[1] for line in lines[2:]] == ["{1, 2}", "{2, 1}", "{1, 2}"]


EXAMPLES = """
  fires (x: float32[n]) y = Relu(x)
  stays (x: float32[n]) y = Relu(x)"""


@pytest.mark.parametrize(
    "clauses",
    [
        # Each is right on vectors, and wrong only with a second axis.
        "match Concat(StaticSlice(x, a, n, t), StaticSlice(x, b, m, t), along)"
        "; when not along or b == a + n * t; replace StaticSlice(x, a, n + m if along else n, t)",
        "match Concat(Concat(x, y, inner), z, outer); replace Concat(x, Concat(y, z, outer), inner)",
        "match Reshape(Transpose(x, source, place)); replace Reshape(x)",
        # It takes one axis to be in each padding.
        "match Pad(Pad(x, a, b, u), c, d, v); when a >= 0 and b >= 0 and c >= 0 and d >= 0"
        " and (a + b == 0 or c + d == 0); replace Pad(Pad(x, c, d, v), a, b, u)",
        "match Cast(Cast(x, between), to); replace Cast(x, to)",
        "match Pad(Pad(x, a, b, fill), c, d, fill); replace Pad(x, a + c, b + d, fill)",
        # It is wrong only at sizes that no small search reaches.
        "match StaticSlice(x, s, n, t); when s == 0 and t == 1 and n == min(extent(x), 100000); replace x",
    ],
)
def test_a_subtly_wrong_rule_is_refuted(rules, clauses):
    result = rules("prove", HEADER + "rule mine\n" + clauses.replace("; ", "\n") + EXAMPLES)
    assert "rule 'mine': it is false that the replacement" in result.stdout


@pytest.mark.parametrize(
    "clauses",
    [
        "match Pad(Pad(x, a, b, fill), c, d, fill); when a >= 0 and b >= 0"
        "; replace Pad(x, a + c, b + d, fill)",
        "match Tile(x, repeats); when extent(x) == 1 and repeats >= 0; replace Expand(x, repeats)",
        "match StaticSlice(Cast(x, to), s, n, t); replace Cast(StaticSlice(x, s, n, t), to)",
        "match Concat(Transpose(x, a, b), Transpose(y, a, b), along)"
        "; replace Transpose(Concat(x, y, along), a, b)",
    ],
)
def test_a_right_rule_that_is_not_built_in_is_proved(rules, clauses):
    result = rules("prove", HEADER + "rule mine\n" + clauses.replace("; ", "\n") + EXAMPLES)
    assert "mine: proved for all sizes and any rank" in result.stdout


def test_a_rule_is_not_called_false_while_both_sides_give_the_same(rules):
    round_trip = "match Cast(Cast(x, wide), to)\nwhen type(x) == 6 and wide == 7 and to == 6\nreplace x"
    assert (
        "it is not proved that the replacement reads"
        in rules("prove", f"{HEADER}rule mine\n{round_trip}{EXAMPLES}").stdout
    )


def test_an_example_that_should_fire_says_why_it_does_not(rules):
    text = HEADER + RULES["drop-tile"].replace("Tile(x, [1, 1])", "Tile(x, [1, 2])")
    assert re.search("does not fire: .*repeats == 1", rules("test", text).stdout)


def test_a_wrong_rule_fails_its_examples(rules):
    text = HEADER + RULES["fuse-slices"].replace("start1 + start2 * step1", "start1")
    text = text.replace("(x: float32[n]) rest", "(x: float32[9]) rest")
    lines = rules("test", text).stdout.splitlines()
    assert "example on line 5: the result changes" in lines[0]
    assert " at extent(x) = " in lines[-1]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("rules 1", "rules 3", "my.rules:1:19: this release reads rule files up to version 2, not '3'"),
        (
            "match    StaticSlice",
            "match    Relu",
            "my.rules:3:12: expected a tensor's name, or one of Slice,",
        ),
        (", step)", ")", "my.rules:3:12: write StaticSlice(tensor, start, length, step)"),
        ("start, length", "x, length", "my.rules:3:27: 'x' has another meaning already"),
        ("  when ", "  let a = b + 1\n  when ", "my.rules:4:11: the pattern has no parameter named 'b'"),
        ("replace  x", "replace  Slice(x, 0, 1, 1)", "my.rules:5:12: a replacement cannot make this op"),
        ("when     length", "when     size", "my.rules:4:12: the pattern has no parameter named 'size'"),
        ("replace  x", "replace  y", "my.rules:5:12: the pattern has no tensor named 'y'"),
        ("  stays", "  # stays", "my.rules:2: rule 'drop-whole-slice' needs a 'fires' and a 'stays' example"),
    ],
)
def test_a_syntax_error_gives_its_place(rules, right, wrong, message):
    result = rules("list", (HEADER + RULES["drop-whole-slice"]).replace(right, wrong))
    assert result.returncode == 1
    assert result.stderr.startswith(message)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_file_as_other_systems_save_it_reads_the_same(rules, line_end):
    source = FILES[0].read_text()
    text = "\ufeff" + source.replace("\n", line_end).replace("  ", "\t").rstrip()
    assert rules("test", text).stdout == rules("test", source).stdout != ""
