"""Models as TensorFlow's own tools wrote them, with its results."""

import json
import re

import numpy as np
import onnx
import pytest

from tests.formats.tensorflow.three_ways import assert_gives
from tools.fuzz.judge import annotated_dims


def pytest_generate_tests(metafunc):
    if "model" in metafunc.fixturenames:
        folder = metafunc.config.getoption("--shared").resolve() / "corpus/tflite"
        models = sorted([*folder.glob("*.tflite"), *folder.glob("*.pb")])
        metafunc.parametrize("model", models, ids=[model.name for model in models])


def test_a_model_gives_its_recorded_outputs(shapewright, model, tmp_path):
    about = json.loads(model.with_suffix(".json").read_text())
    prefix = "graphdef_" if model.suffix == ".pb" else ""
    runs = [
        tuple(
            {name: arrays[f"{side}{index}"] for index, name in enumerate(about[f"{prefix}{side}puts"])}
            for side in ("in", "out")
        )
        for arrays in (np.load(model.parent / run["data"]) for run in about["runs"])
    ]
    written = assert_gives(shapewright, model, runs, tmp_path)
    if not re.search("run-time|Bounds that are inputs", about["about"]):
        known = set(annotated_dims(written).keys())
        assert known >= {name for node in written.graph.node for name in node.output}
        sizes = {dim.dim_param for value in written.graph.input for dim in value.type.tensor_type.shape.dim}
        names = {
            name
            for dims in annotated_dims(written).values()
            for name in re.findall(r"[A-Za-z_]\w*", str(dims))
        }
        assert names <= sizes | {"min", "max", "if", "else", "and", "or", "not"}


def test_the_other_commands_take_it_too(shapewright, model):
    output = json.loads(model.with_suffix(".json").read_text())["outputs"][0]
    assert f"return {output}" in shapewright("dump", model, "--brief").stdout
    assert output in shapewright("explain", model, output).stdout


@pytest.mark.parametrize("suffix", [".tflite", ".pb"])
def test_the_format_is_told_by_content(shapewright, shared, suffix):
    model = (shared / "corpus/tflite/strided_masks").with_suffix(suffix)
    piped = shapewright("dump", "/dev/stdin", input=model.read_bytes(), text=False)
    assert piped.stdout.decode() == shapewright("dump", model).stdout


@pytest.mark.parametrize("suffix", [".tflite", ".pb"])
def test_no_transposes_are_left_between_convolutions(shapewright, shared, suffix, tmp_path):
    shapewright(
        "optimize", (shared / "corpus/tflite/cropping_unet").with_suffix(suffix), "-o", tmp_path / "out.onnx"
    )
    nodes = onnx.load(tmp_path / "out.onnx").graph.node
    makers = {node.output[0]: node.op_type for node in nodes}
    readers = {source: node.op_type for node in nodes for source in node.input}
    ends = [
        (makers.get(node.input[0]), readers.get(node.output[0]))
        for node in nodes
        if node.op_type == "Transpose"
    ]
    assert ends
    assert all({None, "Slice", "Concat"} & set(pair) for pair in ends), ends
