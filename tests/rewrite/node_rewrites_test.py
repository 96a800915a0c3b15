"""The onnx package's node tests through `infer` and `optimize`: the output is valid and means the same.

The judge is ONNX Runtime where it runs the original, and otherwise onnx.reference against the record.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.node_cases import node_cases
from tests.node_harness import Harness

sys.path.append(str(Path(__file__).parents[1] / "ops"))
from inferred import Verdict, broken_requirements


def with_symbols(case, keeps_numbers=False):
    """The model with a name on each axis of each input, and the sizes of those names."""
    model, sizes = case.model(), {}
    for value, data in zip(model.graph.input, case.inputs, strict=True):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if not (keeps_numbers and dim.HasField("dim_value")):
                dim.dim_param = f"d{len(sizes)}"
                sizes[dim.dim_param] = data.shape[axis]
    return model, sizes


def as_it_is(case):
    """Only an axis that has no number gets a name."""
    return with_symbols(case, keeps_numbers=True)


def with_constants(case):
    model = case.model()
    for value, data in zip(list(model.graph.input), case.inputs, strict=True):
        if value.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(data, value.name))
            model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)
    return model, {}


def complaint_of_checker(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def by_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def by_reference(model, feeds):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(model).run(None, feeds)


def attempt(runtime, model, case):
    """The harness and the outputs by name, or the error in their place."""
    given = dict(zip((value.name for value in case.model().graph.input), case.inputs, strict=True))
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    harness = Harness(copy, [given[value.name] for value in model.graph.input], case.outputs)
    try:
        return harness, dict(zip(harness.wanted, map(np.asarray, runtime(copy, harness.feeds)), strict=True))
    except Exception as error:  # the runtimes' errors share no narrower base class
        return harness, error


def computation(model):
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    return list(model.graph.node), {name: numpy_helper.from_array(data) for name, data in stored.items()}


def random_nodes(model):
    return [
        (node.op_type, list(node.attribute)) for node in model.graph.node if node.op_type.startswith("Random")
    ]


def faults_of_values(case, original, result):
    harness, before = attempt(by_onnx_runtime, original, case)
    runtime = by_onnx_runtime
    if isinstance(before, Exception):
        runtime, before = by_reference, harness.wanted
    _, after = attempt(runtime, result, case)
    if isinstance(after, Exception):
        if not isinstance(attempt(runtime, original, case)[1], Exception):
            yield f"no longer runs: {after}"
        return
    yield from (f"{name} has changed" for name in harness.differing(after, before))
    if all(node.op_type == "Constant" for node in result.graph.node):
        wrong = harness.differing(after, harness.wanted)
        yield from (f"{name} is folded against the spec" for name in wrong)


def faults_of(shapewright, scratch, command, prepare, case):
    original, sizes = prepare(case)
    (scratch / "in.onnx").write_bytes(original.SerializeToString())
    done = shapewright(command, "in.onnx", "-o", "out.onnx", cwd=scratch, check=False)
    if done.returncode != 0:
        yield f"status {done.returncode}: {done.stderr}"
        return
    result = onnx.load(scratch / "out.onnx")
    if (complaint := complaint_of_checker(result)) and not complaint_of_checker(original):
        yield f"invalid: {complaint}"
    yield from (f"requires {fact}" for fact in broken_requirements(result, sizes))
    verdict = Verdict(sizes)
    for output, value in zip(result.graph.output, case.outputs, strict=True):
        verdict.judge(output.name, output.type, value)
    yield from verdict.wrong
    if random_nodes(result) != random_nodes(original):
        yield "its random nodes have changed"
    if computation(result) != computation(original) and not random_nodes(original):
        yield from faults_of_values(case, original, result)


@pytest.mark.parametrize(
    ("command", "prepare"),
    [("infer", as_it_is), ("optimize", with_symbols), ("optimize", with_constants)],
    ids=["infer", "optimize_with_symbols", "optimize_with_constants"],
)
def test_every_node_test_stays_valid_and_means_the_same(shapewright, tmp_path, command, prepare):
    assert len(node_cases()) > 2000
    report = [
        f"{case.name}: {fault}"
        for case in node_cases()
        for fault in faults_of(shapewright, tmp_path, command, prepare, case)
    ]
    assert not report, "\n".join(report)
