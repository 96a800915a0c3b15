"""The flags with which a user steers `optimize`, and what it says could be gained."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.ops.text_graph import write_graph
from tests.rewrite.rule_text import HEADER, RULES

VECTOR = "x: float32[n]"
ALL_BUT_THREE = "n = Shape(x); e = Sub(n, [3]); y = Slice(x, [0], e) as cut"
TWO_SLICES = "a = Slice(x, [1], [9223372036854775807]); y = Slice(a, [2], [5])"
FUSE_PADS = """rule fuse-pads
  match    Pad(Pad(x, before1, after1, fill), before2, after2, fill)
  when     before1 >= 0 and after1 >= 0
  replace  Pad(x, before1 + before2, after1 + after2, fill)
  fires    (x: float32[n]) a = Pad(x, [1, 0]); y = Pad(a, [2, 3])
  stays    (x: float32[n]) a = Pad(x, [-1, 0]); y = Pad(a, [1, 0])
"""


@pytest.fixture
def attempt(shapewright, tmp_path):
    def run(inputs, body, *flags):
        source = write_graph(tmp_path, inputs, body)
        result = shapewright("optimize", source, "-o", "out.onnx", *flags, cwd=tmp_path, check=False)
        assert (tmp_path / "out.onnx").exists() == (result.returncode == 0)
        return result

    return run


def test_a_rule_from_a_file_is_applied(optimize, tmp_path):
    (tmp_path / "my.rules").write_text(HEADER + FUSE_PADS)
    body = "a = Pad(x, [1, 0], 7.0); b = Pad(a, [2, 3], 7.0); y = Pad(b, [1, 1], 8.0)"
    nodes, report = optimize(VECTOR, body, flags=["--rules", tmp_path / "my.rules"])
    assert nodes == ["Pad(x, [3, 3], 7.0)", "Pad(b, [1, 1], 8.0)"]
    assert report["steps"]["fuse-pads"] == 1


def test_a_wrong_rule_is_refused_with_its_counterexample(attempt, tmp_path):
    (tmp_path / "my.rules").write_text(HEADER + FUSE_PADS.replace("before1 >= 0 and ", ""))
    result = attempt(VECTOR, TWO_SLICES, "--rules", "my.rules")
    assert result.returncode == 1
    assert result.stderr.startswith("my.rules:2: rule 'fuse-pads': it is false that the replacement reads")
    assert "before1 = -" in result.stderr
    assert "the replacement gives" in result.stderr


def test_the_manual_s_first_rule_goes_as_it_says(shapewright, tmp_path):
    page = (Path(__file__).resolve().parents[2] / "docs/rules.md").read_text()
    rule, refuted, condition, proved, tested = re.findall(
        r"^```\n(.*?)^```$", page, re.DOTALL | re.MULTILINE
    )[:5]
    mended = rule.replace("  replace", condition + "  replace")
    for text, transcript in ((rule, refuted), (mended, proved), (mended, tested)):
        (tmp_path / "my.rules").write_text(text)
        command, output = transcript.split("\n", 1)
        assert shapewright(*command.split()[2:], cwd=tmp_path, check=False).stdout.startswith(output)


def test_a_rule_from_a_file_takes_the_place_of_a_built_in_one_of_its_name(optimize, tmp_path):
    narrower = RULES["fuse-slices"].replace("  replace", "  when step1 != 1\n  replace")
    (tmp_path / "my.rules").write_text(HEADER + narrower)
    assert len(optimize(VECTOR, TWO_SLICES, flags=["--rules", tmp_path / "my.rules"])[0]) == 2


def test_a_rule_that_is_disabled_does_not_fire(optimize):
    assert len(optimize(VECTOR, TWO_SLICES)[0]) == 1
    assert len(optimize(VECTOR, TWO_SLICES, flags=["--disable", "fuse-slices"])[0]) == 2


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--disable", "fuse"], 1, "there is no rule or pass named 'fuse'"),
        (["--keep", "b"], 1, "there is no tensor named 'b'"),
        (["--rules", "missing.rules"], 1, "missing.rules: "),
        (["--stop-after", "-1"], 2, "--stop-after"),
        (["--emit-proofs", "graph.txt/p"], 1, "graph.txt/p: cannot make the folder"),
    ],
)
def test_a_flag_that_names_nothing_is_an_error(attempt, flags, status, message):
    result = attempt(VECTOR, TWO_SLICES, *flags)
    assert result.returncode == status
    assert message in result.stderr


def test_the_graph_is_right_after_any_number_of_steps(optimize):
    body = """unused = Abs(x); i = Identity(x); n = Shape(i); m = Shape(x); g = Gather(m, 0)
        u = Unsqueeze(g, [0])
        a = Slice(i, [1], n); c = Add([1], [1]); b = Slice(a, c, u); z = ConstantOfShape(u)
        y = Concat(b, z, axis=0)"""
    final, report = optimize(VECTOR, body)
    steps = sum(report["steps"].values())
    assert steps > 6
    for most in range(steps + 1):
        nodes, report = optimize(VECTOR, body, flags=[f"--stop-after={most}"])
        assert sum(report["steps"].values()) == most
        assert most > 0 or len(nodes) == report["before"]["nodes"]
    assert nodes == final


@pytest.mark.parametrize(
    ("body", "nodes"),
    [
        (TWO_SLICES, ["Slice", "Slice"]),
        ("a = Identity(x); y = Neg(a)", ["Identity", "Neg"]),
        ("a = Abs(x); y = Neg(x)", ["Abs", "Neg"]),
        ("a = Add(float32[1]{1}, 2.0); y = Mul(x, a)", ["Add", "Mul"]),
        ("b = Neg(x); a = Neg(x); y = Mul(a, b)", ["Neg", "Neg", "Mul"]),
        ("a = Neg(x); y = Identity(a)", ["Neg", "Identity"]),
    ],
)
def test_a_tensor_that_is_to_be_kept_stays(optimize, body, nodes):
    assert len(optimize(VECTOR, body)[0]) < len(nodes)
    assert [node.split("(")[0] for node in optimize(VECTOR, body, flags=["--keep", "a"])[0]] == nodes


@pytest.mark.parametrize(
    ("body", "offer"),
    [
        (ALL_BUT_THREE, "with --assume 'n >= 3', 1 more slice becomes constant"),
        (
            "n = Shape(x); s = Sub(n, [3]); a = Slice(x, s, n); b = Slice(x, [0], s)"
            "; y = Concat(a, b, axis=0)",
            "with --assume 'n >= 3', 2 more slices become constant",
        ),
    ],
)
def test_an_offer_buys_what_it_says(attempt, body, offer):
    assert offer in attempt(VECTOR, body).stdout
    report = json.loads(attempt(VECTOR, body, "--json", "--assume", offer.split("'")[1]).stdout)
    assert (report["after"]["dynamic_slices"], report["offers"]) == (0, [])


@pytest.mark.parametrize("name", ["batch size", "it's"])
def test_an_offer_can_be_pasted_into_a_shell(attempt, name):
    inputs = f'x: float32["{name}"]'
    flags = shlex.split(re.search("with (--assume .*), 1 more", attempt(inputs, ALL_BUT_THREE).stdout)[1])
    assert "dynamic slices  1 -> 0" in attempt(inputs, ALL_BUT_THREE, *flags).stdout


def test_the_offers_for_real_models_buy_what_they_say(shapewright, shared_model, tmp_path):
    def report(*flags):
        return json.loads(
            shapewright("optimize", shared_model, "-o", tmp_path / "out.onnx", "--json", *flags).stdout
        )

    plain = report()
    for offer in plain["offers"]:
        left = report("--assume", offer["assume"])["after"]["dynamic_slices"]
        assert left <= plain["after"]["dynamic_slices"] - offer["slices"], offer


@pytest.mark.parametrize(
    ("inputs", "body", "left"),
    [
        (
            VECTOR,
            ALL_BUT_THREE,
            ["node 'cut' (Slice): x[:n - 3]", "reads the shape of 'x'", "--assume 'n >= 3'"],
        ),
        ("x: float32[4]", "y = NonZero(x)", ["'y' is int64[1, ", "depends on the data"]),
        ("x: float32[4], k: int64[1]", "y, i = TopK(x, k)", ["element 0 of 'k'"]),
    ],
)
def test_require_static_names_what_is_left_and_writes_nothing(attempt, inputs, body, left):
    result = attempt(inputs, body, "--require-static")
    assert result.returncode == 1
    assert [piece for piece in left if piece not in result.stderr] == []


@pytest.mark.parametrize("flag", ["--shape=x=7", "--assume=n >= 3"])
def test_require_static_passes_once_nothing_is_computed(attempt, flag):
    assert attempt(VECTOR, ALL_BUT_THREE, "--require-static", flag).returncode == 0


def cvc5(script):
    return subprocess.run(
        ["cvc5", "--lang=smt2"], input=script, capture_output=True, text=True, check=True, timeout=300
    ).stdout.strip()


def test_another_solver_confirms_the_proofs_of_a_run(attempt, tmp_path):
    odd = '"n\\x0a(assert false)|"'
    body = (
        """n = Shape(x); e = Sub(n, [3]); a = Slice(x, [0], e); p = Pad(a, [2, 2]); y = Slice(p, [1], [-1])"""
    )
    flags = ["--emit-proofs", "proofs/new", "--assume", f"dim({odd}) >= 3"]
    assert attempt(f"x: float32[{odd}]", body, *flags).returncode == 0
    folder = tmp_path / "proofs/new"
    names = [line.split("\t")[0] for line in (folder / "index.txt").read_text().splitlines()]
    assert sorted(names) == sorted(path.name for path in folder.glob("*.smt2"))
    assert {"rule-slice-into-pad", "step-write-slice"} <= {name[5:-5] for name in names}
    for name in names:
        script = (folder / name).read_text()
        assert cvc5(script) == "unsat", name
        if "-step-" in name:  # it is the claim that cannot be broken, and not the facts that cannot hold
            assert cvc5(re.sub(r"\(assert [^\n]*\n\(check-sat\)", "(check-sat)", script)) == "sat", name
