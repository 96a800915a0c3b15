"""The arrays that `Executor.run` takes and returns, large ones of which are not copied."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

import shapewright as sw


@pytest.mark.parametrize("size", [3, 50_000])
def test_an_output_may_be_changed_and_kept(size):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[n] x)'
        "=> (float[n] y, float[n] twin, float[n] same, float[n] weight)"
        "{ y = Add(x, w) twin = Identity(y) same = Identity(x) weight = Identity(w) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(np.ones(size, np.float32), "w"))
    executor, x = sw.Executor(model), np.arange(size, dtype=np.float32)
    runs = [executor.run({"x": x + step}) for step in range(5)]
    for step, outputs in enumerate(runs):
        for name, wanted in {
            "y": x + step + 1,
            "twin": x + step + 1,
            "same": x + step,
            "weight": 1 + 0 * x,
        }.items():
            np.testing.assert_array_equal(outputs[name], wanted, strict=True)
            outputs[name][:] = -1
    np.testing.assert_array_equal(executor.run({"x": x[::-1]})["y"], x[::-1] + 1)


def test_a_large_output_outlives_later_runs_and_its_executor():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    )
    executor = sw.Executor(model)
    runs = [executor.run({"x": np.full(50_000, step, np.float32)})["y"] for step in range(8)]
    del executor
    runs[0] += 1
    assert [set(y) for y in runs] == [{1}, *({-step} for step in range(1, 8))]
