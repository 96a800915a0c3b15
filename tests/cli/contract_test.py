"""The contract on real exports, on the cases and on past faults, as the shared judge.py holds it."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import onnx
import pytest
from model_runs import assert_runs_right, flags_of, names_flag
from region_trace import check_regions

from tests.ops.text_graph import write_graph

# A second run has the facts from its first node on, and in these it proves a little more with them.
GAIN_FROM_STORED_FACTS = {"onnx/longformer", "loose_names/llama_past"}


@dataclass
class Result:
    command: str
    source: Path
    output: Path
    spec: dict

    def runs(self, score):
        """The inputs at each binding."""
        model = onnx.load(self.source)
        return [(binding, score.feeds(model, self.spec, binding)) for binding in self.spec["bindings"]]


@pytest.fixture(scope="module")
def apply(shapewright, tmp_path_factory):
    @functools.cache
    def run(command, source):
        spec = json.loads(source.with_suffix(".json").read_text())
        result = Result(command, source, tmp_path_factory.mktemp(command) / source.name, spec)
        shapewright(command, source, "-o", result.output, *flags_of(spec))
        return result

    return run


@pytest.fixture(params=["infer", "optimize"])
def result(request, apply, judged_model):
    return apply(request.param, judged_model)


def regions_of(node):
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def count_nodes(model, nodes):
    """Not counting Constant. Regions are included, and a function once for each call."""
    functions = {
        (function.domain, function.name, function.overload): function for function in model.functions
    }
    total = 0
    for node in nodes:
        function = functions.get((node.domain, node.op_type, node.overload))
        total += count_nodes(model, function.node) if function else node.op_type != "Constant"
        total += sum(count_nodes(model, region.node) for region in regions_of(node))
    return total


def test_the_judge_passes_what_optimize_writes(apply, judged_model, judge):
    assert judge.judge(judged_model, apply("optimize", judged_model).output) == []


def test_the_judge_passes_what_infer_writes(apply, judged_model, judge):
    """But for the limits on what may be left."""
    result = apply("infer", judged_model)
    original, ours = onnx.load(result.source), onnx.load(result.output)
    faults = list(judge.form(original, ours, {"keeps": result.spec.get("keeps", [])}))
    if judge.loads(original):
        faults += judge.score.score_model(result.source, result.output, infer_only=True).faults
        faults += judge.results(original, ours, result.spec)
    else:
        faults += judge.reference_results(original, ours, result.spec)
    if "fails onnx.checker" in faults and {node.op_type for node in ours.graph.node} == {"Resize"}:
        # The case wants ONNX Runtime's size, the checker computes another, and infer may add no node.
        with pytest.raises(onnx.shape_inference.InferenceError, match=r"op_type:Resize.*differ in dimension"):
            onnx.checker.check_model(ours, full_check=True)
        faults.remove("fails onnx.checker")
    repeats_a_loose_name = "annotated '"
    assert [f for f in faults if not (result.spec.get("loose_names") and repeats_a_loose_name in f)] == []


def test_run_is_right_before_and_after_optimize(apply, judged_model, judge, shapewright, tmp_path):
    assert_runs_right(judged_model, apply("optimize", judged_model).output, judge, shapewright, tmp_path)


def test_run_refuses_an_unknown_op_by_its_name(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "y: float32[n] = Mystery(x)")
    refusal = shapewright("run", source, check=False)
    assert refusal.returncode == 1
    assert "these ops have no kernel:\n  Mystery" in refusal.stderr


@pytest.mark.parametrize("command", ["infer", "optimize"])
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_no_dimension_is_left_unknown(apply, shared, score, command, name):
    result = apply(command, shared / f"corpus/onnx/{name}.onnx")
    figures = score.score_model(result.source, result.output, infer_only=True)
    assert (figures.unknown, figures.wrong) == (0, 0)
    assert figures.exact > 0


def test_no_node_is_added_and_the_annotations_in_regions_are_true(result, score):
    original, ours = onnx.load(result.source), onnx.load(result.output)
    before, after = count_nodes(original, original.graph.node), count_nodes(ours, ours.graph.node)
    after -= sum(
        node.output[0].startswith("unfused_") for node in ours.graph.node
    )  # see faulty_fusions_test.py
    assert after == before if result.command == "infer" else after <= before

    if any(regions_of(node) for node in ours.graph.node):
        compared, faults = check_regions(ours, result.runs(score), score)
        assert faults == []
        assert compared > 0


def test_a_second_run_keeps_the_refusals_and_changes_nothing(result, judge, shapewright, tmp_path):
    """The assumptions are not passed again, since the file carries them."""
    again = tmp_path / result.output.name
    shapewright(result.command, result.output, "-o", again, *names_flag(result.spec))
    assert list(judge.refusals(onnx.load(result.source), onnx.load(again), result.spec)) == []
    settled = result.output
    if f"{result.source.parent.name}/{result.source.stem}" in GAIN_FROM_STORED_FACTS:
        settled, again = again, tmp_path / "third.onnx"
        shapewright(result.command, settled, "-o", again)
    assert again.read_bytes() == settled.read_bytes()


def test_the_check_of_regions_sees_a_dimension_that_is_right_on_the_first_trip_only(apply, shared, score):
    result = apply("infer", shared / "cases/loop_growing_state.onnx")
    model = onnx.load(result.output)
    (body,) = (region for node in model.graph.node for region in regions_of(node))
    for carried in body.input[2:]:
        carried.type.tensor_type.shape.dim[0].dim_param = "past"
    _, faults = check_regions(model, result.runs(score), score)
    assert any("annotated ['past', 4]" in fault for fault in faults)
