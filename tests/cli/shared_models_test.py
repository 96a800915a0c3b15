"""`infer` and `optimize` on real exports and on the cases, judged by ONNX Runtime."""

import json
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime as ort
import pytest
from region_trace import check_regions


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
    def run(command, source):
        spec = json.loads(source.with_suffix(".json").read_text())
        result = Result(command, source, tmp_path_factory.mktemp(command) / source.name, spec)
        facts = [f"--assume={fact}" for fact in spec.get("assume", [])]
        shapewright(command, source, "-o", result.output, *facts)
        return result

    return run


@pytest.fixture(scope="module", params=["infer", "optimize"])
def result(request, apply, shared_model):
    return apply(request.param, shared_model)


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


def run_at_default_level(model, runs):
    """The outputs of each run, or its error."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = None
    for _, arrays in runs:
        try:
            session = session or ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            yield session.run(None, arrays)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            yield error


def test_the_scorer_finds_no_fault(result, score):
    assert score.score_model(result.source, result.output, infer_only=result.command == "infer").faults == []


@pytest.mark.parametrize("command", ["infer", "optimize"])
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_no_dimension_is_left_unknown(apply, shared, score, command, name):
    result = apply(command, shared / f"corpus/onnx/{name}.onnx")
    figures = score.score_model(result.source, result.output, infer_only=True)
    assert (figures.unknown, figures.wrong) == (0, 0)
    assert figures.exact > 0


def test_the_output_runs_at_the_default_level_wherever_the_original_does(result, score):
    runs = result.runs(score)
    source = onnx.load(result.source)
    plain = score.session(source)
    before, after = (
        run_at_default_level(model, runs) for model in (source.SerializeToString(), result.output)
    )
    compared = 0
    for (binding, arrays), original, ours in zip(runs, before, after, strict=True):
        expected = plain.run(None, arrays)
        if score.same(expected, original):
            assert not isinstance(ours, Exception), f"at {binding}: {ours}"
            assert score.same(expected, ours), binding
            compared += 1
    if compared == 0:
        pytest.skip("ONNX Runtime's own optimisations break the original at every binding")


def test_the_output_is_well_formed(result, score):
    """It passes onnx's checker if the original does, has no more nodes, and is right inside regions."""
    original, ours = onnx.load(result.source), onnx.load(result.output)
    before, after = count_nodes(original, original.graph.node), count_nodes(ours, ours.graph.node)
    assert after == before if result.command == "infer" else after <= before

    if any(regions_of(node) for node in ours.graph.node):
        compared, faults = check_regions(ours, result.runs(score), score)
        assert faults == []
        assert compared > 0

    try:
        onnx.checker.check_model(result.source, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return
    onnx.checker.check_model(result.output, full_check=True)


def test_a_second_run_changes_nothing(result, shapewright, tmp_path):
    """The assumptions are not passed again, since the file carries them."""
    again = tmp_path / result.output.name
    shapewright(result.command, result.output, "-o", again)
    assert again.read_bytes() == result.output.read_bytes()


def test_the_check_of_regions_sees_a_dimension_that_is_right_on_the_first_trip_only(apply, shared, score):
    result = apply("infer", shared / "cases/loop_growing_state.onnx")
    model = onnx.load(result.output)
    (body,) = (region for node in model.graph.node for region in regions_of(node))
    for carried in body.input[2:]:
        carried.type.tensor_type.shape.dim[0].dim_param = "past"
    _, faults = check_regions(model, result.runs(score), score)
    assert any("annotated ['past', 4]" in fault for fault in faults)
