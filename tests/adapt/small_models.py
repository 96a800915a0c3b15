"""Models in a few lines of ONNX's text, and what ONNX Runtime makes of them."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

Arrays = dict[str, np.ndarray]


def write_model(path: Path, text: str, opset: int = 18, **constants: Any) -> Path:
    """Each keyword is an initializer. Python's floats are float32."""
    imports = f'"" : {opset}, "my" : 1, "com.microsoft" : 1, "ai.onnx.ml" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def run(path: Path, feeds: Arrays) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options)
    return list(session.run(None, {value.name: feeds[value.name] for value in session.get_inputs()}))


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def assert_gives(path: Path, feeds: Arrays, wanted: list[np.ndarray]) -> None:
    onnx.checker.check_model(path, full_check=True)
    for found, expected in zip(run(path, feeds), wanted, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, strict=True)


def input_dims(path: Path) -> dict[str, list[int | str]]:
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in onnx.load(path).graph.input
    }
