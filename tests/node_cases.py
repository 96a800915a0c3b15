"""The node tests of the onnx package, which ships the code that makes them but not their files.

They are made once for each release of onnx, into build/node-tests.
"""

import fcntl
import functools
import pickle
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

CACHE = Path(__file__).resolve().parents[1] / "build/node-tests"
# ONNX Runtime departs from the record here, and we follow it. Its outputs replace the recorded ones.
JUDGED_BY_ONNX_RUNTIME = {
    "test_averagepool_1d_dilations_same_lower",
    "test_averagepool_1d_dilations_same_upper",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}


@dataclass(frozen=True)
class NodeCase:
    """A value is an array, a list of arrays, or None for an empty optional."""

    name: str
    serialized: bytes
    inputs: list[Any]
    outputs: list[Any]

    def model(self) -> onnx.ModelProto:
        """A copy that the caller may change."""
        return onnx.ModelProto.FromString(self.serialized)


def as_value(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if isinstance(value, list):
        return [as_value(member) for member in value]
    return None if value is None else np.asarray(value)


def generate() -> list[tuple[str, bytes, list[Any], list[Any]]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        from onnx.backend.test.case.node import collect_testcases

        cases = collect_testcases()
    rows = []
    for case in sorted(cases, key=lambda case: case.name):
        assert case.model and case.data_sets
        inputs, outputs = ([as_value(value) for value in values] for values in case.data_sets[0])
        rows.append((case.name, case.model.SerializeToString(), inputs, outputs))
    return rows


def with_the_runtimes_outputs(case: NodeCase) -> NodeCase:
    if case.name not in JUDGED_BY_ONNX_RUNTIME:
        return case
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(case.serialized, options)
    feeds = {value.name: data for value, data in zip(session.get_inputs(), case.inputs, strict=True)}
    return replace(case, outputs=session.run(None, feeds))


@functools.cache
def node_cases() -> list[NodeCase]:
    CACHE.mkdir(parents=True, exist_ok=True)
    path = CACHE / f"onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's workers all ask at once
        if not path.exists():
            partial = path.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(generate()))
            partial.rename(path)
    return [with_the_runtimes_outputs(NodeCase(*row)) for row in pickle.loads(path.read_bytes())]
