"""The onnx package's node tests, through `shapewright run`."""

import re

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from tests.node_cases import node_cases
from tests.node_harness import Harness

PASSING = 2155  # docs/ops.md gives this count
# A window passes the input. The record divides by the whole window, and ONNX Runtime by the part inside.
JUDGED_BY_ONNX_RUNTIME = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
# These record the result of the whole op. Its expansion must round a sum of 1.00009 to float16 on the way.
JUDGED_BY_REFERENCE = re.compile("test_logsoftmax_small_log_probability_float16_.*_expanded.*")
# The spec gives no value for a float that is out of the integer's range.
PARTLY_UNDEFINED = re.compile("test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?")
# The record is one draw of many.
DRAWS = "test_bernoulli"


def data_of(case):
    """The inputs, and the outputs that they must give."""
    if case.name == JUDGED_BY_ONNX_RUNTIME:
        return case.inputs, onnxruntime.InferenceSession(case.serialized).run(None, {"x": case.inputs[0]})
    if JUDGED_BY_REFERENCE.fullmatch(case.name):
        model = case.model()
        feeds = {value.name: data for value, data in zip(model.graph.input, case.inputs, strict=True)}
        return case.inputs, ReferenceEvaluator(model).run(None, feeds)
    if PARTLY_UNDEFINED.fullmatch(case.name):
        source, result = case.inputs[0].copy(), case.outputs[0].copy()
        limits = ml_dtypes.iinfo(result.dtype)
        outside = (source < limits.min) | (source > limits.max)
        source[outside] = result[outside] = 0
        return [source, *case.inputs[1:]], [result]
    return case.inputs, case.outputs


def judge(case, shapewright, scratch):
    """Returns `passed`, `no kernel`, or what went wrong."""
    model, (inputs, outputs) = case.model(), data_of(case)
    harness = Harness(model, inputs, outputs)
    onnx.save(model, scratch / "model.onnx")
    np.savez(scratch / "in.npz", **harness.feeds)
    arguments = ("model.onnx", "--inputs", "in.npz", "--outputs", "out.npz", "--threads", 1)
    result = shapewright("run", *arguments, cwd=scratch, check=False)
    if result.returncode != 0:
        lacks_kernel = result.returncode == 1 and "no kernel" in result.stderr
        return "no kernel" if lacks_kernel else f"status {result.returncode}: {result.stderr}"
    with np.load(scratch / "out.npz") as found:
        if case.name.startswith(DRAWS):
            is_draw = found["y"].shape == outputs[0].shape and np.isin(found["y"], (0, 1)).all()
            return "passed" if is_draw else "wrong draws"
        wrong = harness.differing(found, harness.wanted)
    return f"wrong {wrong}" if wrong else "passed"


def test_every_node_test_with_kernels_passes(shapewright, tmp_path):
    verdicts = {case.name: judge(case, shapewright, tmp_path) for case in node_cases()}
    failures = [
        f"{name}: {verdict}" for name, verdict in verdicts.items() if verdict not in ("passed", "no kernel")
    ]
    assert not failures, "\n".join(failures)
    assert list(verdicts.values()).count("passed") == PASSING
