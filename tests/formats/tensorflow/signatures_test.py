"""Choosing among the signatures of a TFLite model, and keeping their names."""

import numpy as np
import pytest

from tests.formats.tensorflow.model_files import GraphDef, Tflite
from tests.formats.tensorflow.three_ways import assert_gives

DATA = np.float32([1, -2, 3])


@pytest.fixture
def two_signatures(tmp_path):
    model = Tflite()
    x = model.input("serving_x:0", np.float32, [-1])
    negated, squared = model.op("NEG", "Call:0", [x]), model.op("SQUARE", "Call:1", [x])
    signatures = [("negate", {"x": x}, {"minus": negated}), ("square", {"side": x}, {"area": squared})]
    return model.write(tmp_path, signatures)


def test_each_signature_has_its_own_graph_and_names(shapewright, two_signatures, tmp_path):
    runs = [({"x": DATA}, {"minus": -DATA})]
    assert_gives(shapewright, two_signatures, runs, tmp_path, ["--signature", "negate"])
    runs = [({"side": DATA}, {"area": DATA**2})]
    assert_gives(shapewright, two_signatures, runs, tmp_path, ["--signature", "square", "--shape", "side=3"])


@pytest.mark.parametrize(
    "command",
    [
        "infer",
        "optimize -o out.onnx",
        "optimize --check -o out.onnx",
        "explain area",
        "dump",
        "run",
        "lower --to tosa",
    ],
)
def test_every_command_needs_the_choice(shapewright, two_signatures, command, tmp_path):
    verb, *flags = command.split()
    for wrong in ([], ["--signature", "cube"]):
        result = shapewright(verb, two_signatures, *flags, *wrong, check=False, cwd=tmp_path)
        assert result.returncode == 1
        assert result.stderr.endswith("give --signature one of these:\n  'negate'\n  'square'\n")
    shapewright(verb, two_signatures, *flags, "--signature", "square", "--shape", "side=3", cwd=tmp_path)


def test_one_tensor_may_have_several_names(shapewright, tmp_path):
    model = Tflite()
    x = model.input("serving_state:0", np.float32, [3])
    y = model.op("NEG", "echo", [x])
    path = model.write(tmp_path, [("only", {"state": x}, {"state": y, "echo": x, "again": y})])
    runs = [({"state": DATA}, {"state_output": -DATA, "echo": DATA, "again": -DATA})]
    assert_gives(shapewright, path, runs, tmp_path)


def test_a_choice_is_refused_where_there_is_none(shapewright, tmp_path):
    lite, graph = Tflite(), GraphDef()
    lite.op("NEG", "y", [lite.input("x", np.float32, [3])])
    graph.op("Neg", "y", [graph.input("x", np.float32, [3])])
    for model, reason in ((lite, "it has no signatures"), (graph, "not a TFLite model")):
        assert reason in shapewright("infer", model.write(tmp_path), "--signature", "a", check=False).stderr
