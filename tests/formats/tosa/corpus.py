"""Lowers a model of the shared corpus at fixed sizes, and holds it to the results of its own runtime."""

import json
import re

import numpy as np
import onnx
import pytest

from tests.formats.tosa import tosa_tools
from tools.fuzz.runtime import open_session


def lowered(shapewright, model, arrays):
    """The function for inputs like `arrays`, and those in the order of its arguments."""
    flags = [
        f"--shape={name}={','.join(map(str, array.shape))}" for name, array in arrays.items() if array.ndim
    ]
    text = shapewright("lower", model, "--to", "tosa", *flags).stdout
    assert "?" not in text
    return text, [arrays[name] for name in re.findall(r"^// input (.*): ", text, re.MULTILINE)]


def input_names(shapewright, model):
    """Those of a TFLite file's signature, which may not be those of its tensors."""
    header = re.search(
        r"^graph .*?\((.*?)\) *(->|\{)",
        shapewright("dump", "--brief", model).stdout,
        re.DOTALL | re.MULTILINE,
    )
    return re.findall(r'([^\s"]+)"?: \w+\[', header[1])


def check_onnx(shapewright, score, model, binding=0):
    about = json.loads(model.with_suffix(".json").read_text())
    arrays = score.feeds(onnx.load(model), about, about["bindings"][binding])
    wanted = open_session(onnx.load(model))(arrays)
    wanted = {name: value for name, value in wanted.items() if value.size}
    if not wanted:
        pytest.skip("all outputs are empty at these sizes")
    tosa_tools.assert_results(*lowered(shapewright, model, arrays), wanted.values(), wanted)


def check_tensorflow(shapewright, model):
    """Gives the function."""
    about = json.loads(model.with_suffix(".json").read_text())
    recorded = np.load(model.parent / about["runs"][0]["data"])
    names = about["graphdef_inputs"] if model.suffix == ".pb" else input_names(shapewright, model)
    inputs = [recorded[f"in{at}"] for at in range(len(names))]
    text, arguments = lowered(shapewright, model, dict(zip(names, inputs, strict=True)))
    wanted = [recorded[f"out{at}"] for at in range(len(about["outputs"]))]
    is_quantised = inputs[0].dtype.itemsize < 4
    tosa_tools.assert_results(
        text, arguments, [value for value in wanted if value.size], steps=int(is_quantised)
    )
    return text
