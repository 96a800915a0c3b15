"""`dump --rewrites`, `--why-not`, and the file that `optimize --report` writes."""

import collections
import itertools
import json
import re
from xml.etree import ElementTree

import onnx
import pytest

from tests.ops.text_graph import write_graph
from tests.report.dump_fixtures import EXAMPLE, dumped, names, read_dot
from tools.fuzz.judge import evaluate

DROP_LAST = "n = Shape(x)\nlast = Sub(n, [1])\ny = Slice(x, [0], last)"


def steps_of(shapewright, *arguments):
    return dumped(shapewright, *arguments, "--rewrites")["steps"]


def test_the_steps_lead_from_the_original_to_the_result(shapewright, shared_model, tmp_path):
    report = json.loads(shapewright("optimize", shared_model, "-o", tmp_path / "out.onnx", "--json").stdout)
    steps = steps_of(shapewright, shared_model)
    counted = [step for step in steps if "." not in step["step"]]
    assert [step["step"] for step in counted] == [str(number + 1) for number in range(len(counted))]
    assert collections.Counter(step["rule"] for step in counted) == report["steps"]
    if "inline-call" in report["steps"]:
        return  # the steps start from the graph with its calls inlined
    given = dumped(shapewright, shared_model)["graph"]["nodes"]
    made = given + [node for step in steps for node in step["after"]]
    last_op = {name: node["op"] for node in made for name in names(node["outputs"])}
    for node in onnx.load(tmp_path / "out.onnx", load_external_data=False).graph.node:
        assert node.op_type == "Constant" or last_op[node.output[0]] == node.op_type, node.output[0]


def test_a_step_is_a_diff_with_its_proof(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "y = Slice(x, [0], [8])\n", 18)
    text = shapewright("dump", source, "--rule", "drop-whole-slice", "--assume", "n <= 6").stdout
    assert re.fullmatch(
        r"step \d+: drop-whole-slice \(proved, exact\)\n"
        r"  - y: float32\[n\] = StaticSlice\(x, .*\)  # cuts \[:\]\n"
        r"  \+ y: float32\[n\] = Identity\(x\)\n"
        r"(  proved .*, by .*\n)+",
        text,
    ), text


def test_each_claim_follows_from_the_facts_given_for_it(shapewright, tmp_path):
    body = "n = Shape(x)\nstart = Sub(n, [3])\ny = Slice(x, start, n)"
    steps = steps_of(shapewright, write_graph(tmp_path, "x: float32[n]", body), "--assume", "n >= 3")
    claims = [claim for step in steps for claim in step["claims"]]
    assert any(
        fact == {"fact": "n >= 3", "from": "the assumption 'n >= 3'"}
        for claim in claims
        for fact in claim["facts"]
    )
    for claim, n in itertools.product(claims, range(12)):
        assert claim["by"] in ("normal form", "intervals", "case search", "Z3")
        if all(evaluate(fact["fact"], {"n": n}) for fact in claim["facts"]):
            assert evaluate(claim["condition"], {"n": n})


def test_a_step_names_the_nodes_that_it_leaves_without_a_use(shapewright, tmp_path):
    steps = steps_of(shapewright, write_graph(tmp_path, "x: float32[n]", DROP_LAST))
    assert [step["unused"] for step in steps if step["unused"]] == [["last", "n"]]


def test_a_matched_node_that_others_still_need_is_not_shown_as_removed(shapewright, tmp_path):
    body = "rest = Slice(x, [1], [9])\nsome = Slice(rest, [2], [5])\ny = Concat(some, x, rest, axis=0)"
    source = write_graph(tmp_path, "x: float32[10]", body)
    (step,) = steps_of(shapewright, source, "--rule", "fuse-slices")
    assert step["kept"] == ["rest"]
    assert "\n    rest: " in shapewright("dump", source, "--rule", "fuse-slices").stdout


def test_a_kept_tensor_is_not_said_to_be_without_a_use(shapewright, tmp_path):
    steps = steps_of(shapewright, write_graph(tmp_path, "x: float32[n]", DROP_LAST), "--keep", "n")
    assert [step["unused"] for step in steps if step["unused"]] == [["last"]]


def test_every_kind_of_step_can_be_asked_for_by_name(shapewright, tmp_path):
    body = "y = shapewright.StridedSlice(x, [1], [0], [1], shrink_axis_mask=1)"
    source = write_graph(tmp_path, "x: float32[3, n]", body, "21\nopset shapewright 1")
    steps = steps_of(shapewright, source)
    assert "write-own-op" in [step["rule"] for step in steps]
    assert steps_of(shapewright, source, *(f"--rule={step['rule']}" for step in steps)) == steps


def test_filters_pick_from_the_same_steps(shapewright):
    steps = steps_of(shapewright, EXAMPLE)
    rules = ["fuse-slices", "write-slice"]
    chosen = steps_of(shapewright, EXAMPLE, "--rule", rules[0], "--rule", rules[1])
    assert {step["rule"] for step in chosen} == set(rules)
    assert chosen == [step for step in steps if step["rule"] in rules]
    assert steps_of(shapewright, EXAMPLE, "--step", chosen[-1]["step"]) == chosen[-1:]
    near = steps_of(shapewright, EXAMPLE, "--around", "table", "--depth", 1)
    assert {name for step in near for node in step["before"] for name in names(node["outputs"])} == {
        "positions"
    }


def test_the_optimizers_flags_apply(shapewright):
    steps = steps_of(shapewright, EXAMPLE)
    assert [
        step for step in steps_of(shapewright, EXAMPLE, "--stop-after", 2) if "." not in step["step"]
    ] == steps[:2]
    flags = ["--rule", "fuse-slices", "--disable", "fuse-slices"]
    assert shapewright("dump", EXAMPLE, *flags).stdout == "no steps\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rule fuse", "no rule or pass named 'fuse'"),
        ("--step 999", "there is no step '999'; the last is"),
        ("--why-not x", "'x' is an input or a constant"),
        ("--why-not rotat", "did you mean 'rotated'"),
    ],
)
def test_a_name_that_names_nothing_is_an_error(shapewright, flags, message):
    result = shapewright("dump", EXAMPLE, *flags.split(), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_dot_draws_a_step_before_and_after(shapewright, tmp_path):
    source = write_graph(
        tmp_path, "z: float32[n]", "x = Abs(z)\n" + DROP_LAST.replace("y =", "cut =") + "\ny = Neg(cut)"
    )
    objects = read_dot(shapewright("dump", source, "--rule", "slice-to-static", "--format", "dot").stdout)[
        "objects"
    ]
    pictures = {
        frame["label"]: sorted(
            re.findall(r"<b>(\w+)</b>", "".join(objects[at]["label"] for at in frame["nodes"]))
        )
        for frame in objects
        if frame["label"] in ("before", "after")
    }
    assert pictures == {
        "before": ["Abs", "Neg", "Shape", "Slice", "Sub"],
        "after": ["Abs", "Neg", "StaticSlice"],
    }


def test_svg_reads_from_left_to_right_and_keeps_its_shapes(shapewright):
    picture = shapewright("dump", EXAMPLE, "--rule", "slice-to-static", "--format", "svg").stdout
    elements = sorted(ElementTree.fromstring(picture).findall(".//{*}text"), key=lambda e: float(e.get("x")))
    texts = [element.text for element in elements]
    steps = steps_of(shapewright, EXAMPLE, "--rule", "slice-to-static")
    assert [text for text in texts if text in ("before", "after")] == ["before", "after"] * len(steps)
    assert re.findall(r"step (\d+):", "".join(texts)) == [step["step"] for step in steps]
    assert sum("float32[" in text for text in texts) >= 4 * len(steps)


def test_why_not_gives_the_condition_and_sizes_that_break_it(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "y = Slice(x, [0], [1000]) as cut")
    (answer,) = dumped(shapewright, source, "--why-not", "cut")["nodes"]
    (miss,) = (miss for miss in answer["near_misses"] if miss["rule"] == "drop-whole-slice")
    n = int(re.fullmatch(r"n = (\d+)", miss["counterexample"])[1])
    assert n > 1000
    assert not evaluate(miss["condition"], {"n": n})
    text = shapewright("dump", source, "--why-not", "y").stdout
    assert f"drop-whole-slice does not fire\n  {miss['reason']}\n  it needs {miss['condition']}\n" in text
    assert f"  which is false at n = {n}\n" in text
    assert steps_of(shapewright, source, "--assume", miss["condition"], "--rule", "drop-whole-slice")


def test_why_not_says_which_step_took_a_node_that_is_gone(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", DROP_LAST)
    (answer,) = dumped(shapewright, source, "--why-not", "last")["nodes"]
    (step,) = steps_of(shapewright, source, "--rule", "slice-to-static")
    assert (answer["gone"], answer["steps"]) == (True, [step["step"]])


def test_why_not_answers_for_each_of_two_nodes_with_one_name(shapewright, tmp_path):
    branch = "graph {{\nt = Slice(x, [{}], [9])\nreturn t\n}}"
    body = f"y = If(c, then_branch={branch.format(1)}, else_branch={branch.format(2)})"
    answers = dumped(shapewright, write_graph(tmp_path, "x: float32[n], c: bool[]", body), "--why-not", "t")[
        "nodes"
    ]
    assert [answer["node"]["cuts"] for answer in answers] == ["[1:9]", "[2:9]"]


def test_a_report_changes_nothing_else_and_is_the_dumps_page(shapewright, tmp_path):
    plain = shapewright("optimize", EXAMPLE, "-o", tmp_path / "a.onnx")
    reported = shapewright("optimize", EXAMPLE, "-o", tmp_path / "b.onnx", "--report", tmp_path / "b.html")
    assert plain.stdout == reported.stdout
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    page = shapewright("dump", EXAMPLE, "--format", "html").stdout
    assert (tmp_path / "b.html").read_text() == page
    piped = shapewright("optimize", EXAMPLE, "-o", tmp_path / "c.onnx", "--report", "/dev/stdout")
    assert (piped.stdout, piped.stderr) == (page, plain.stdout)


@pytest.mark.parametrize(
    ("output", "report"),
    [
        ("out.onnx", "graph.txt"),
        ("out.onnx", "./out.onnx"),
        ("out.onnx", "no/a.html"),
        ("no/out.onnx", "a.html"),
    ],
)
def test_if_either_file_cannot_be_written_neither_is(shapewright, tmp_path, output, report):
    source = write_graph(tmp_path, "x: float32[n]", DROP_LAST)
    before = source.read_bytes()
    assert (
        shapewright(
            "optimize", source, "-o", output, "--report", report, cwd=tmp_path, check=False
        ).returncode
        == 1
    )
    assert list(tmp_path.iterdir()) == [source]
    assert source.read_bytes() == before
