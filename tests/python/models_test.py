"""`optimize`, `infer` and `Executor` on whole models, beside the command and ONNX Runtime."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest

import shapewright as sw

ALL_BUT_LAST = """
<ir_version: 8, opset_import: ["": 18]>
g (float[n, width] x, float[n, 1] bias) => (float[?, ?] y) <int64[1] zero = {0}, int64[1] one = {1}> {
  size = Shape<start = 1>(x)
  end = Sub(size, one)
  cut = Slice(x, zero, end, one)
  y = Add(cut, bias)
}"""


@pytest.fixture
def model():
    return onnx.parser.parse_model(ALL_BUT_LAST)


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.mark.parametrize("command", ["infer", "optimize"])
def test_the_package_writes_what_the_command_does(shapewright, shared_model, command, tmp_path):
    facts = json.loads(shared_model.with_suffix(".json").read_text()).get("assume", [])
    shapewright(command, shared_model, "-o", tmp_path / "out.onnx", *[f"--assume={fact}" for fact in facts])
    assert getattr(sw, command)(onnx.load(shared_model), assume=facts) == onnx.load(tmp_path / "out.onnx")


def test_a_model_may_be_a_proto_bytes_or_a_path(model, tmp_path):
    data = model.SerializeToString()
    (path := tmp_path / "my model é.onnx").write_bytes(data)
    first, *others = (sw.optimize(source) for source in (model, data, bytearray(data), path, str(path)))
    assert [node.op_type for node in first.graph.node] == ["Slice", "Add"]
    assert all(other == first for other in others)
    assert model.SerializeToString() == data
    onnx.checker.check_model(first, full_check=True)


def test_declared_shapes_reach_every_input_of_a_trusted_name_and_survive_saving(model):
    assert dims(sw.infer(model, shapes={"x": [2, None]}).graph.input[1]) == ["n", 1]
    graph = sw.load(model, shapes={"x": [2, None]}, assume="width == 5", trust_names=True)
    for result in (graph.to_onnx(), graph.optimize()[0].to_onnx(), graph.to_onnx()):
        assert [dims(value) for value in (*result.graph.input, *result.graph.output)] == [
            [2, 5],
            [2, 1],
            [2, 4],
        ]


def test_a_message_about_facts_names_no_flag(model):
    assert sw.load(model, assume="n >= 4").requirements[0][1] == "the assumption 'n >= 4'"
    with pytest.raises(sw.Error, match=r"^the given shape 'x=1': that input has 2 axes"):
        sw.load(model, shapes={"x": [1]})
    with pytest.raises(sw.Error, match="contradict each other: the assumption 'n <= 3'"):
        sw.load(model, assume="n >= 4").assume("n <= 3")


def test_external_data_is_found_by_path_and_named_otherwise(tmp_path):
    graph = sw.Graph()
    graph.output(graph.op("Add", graph.input("x", "float32", [1000]), np.arange(1000, dtype=np.float32)), "y")
    onnx.save(graph.to_onnx(), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    assert onnx.numpy_helper.to_array(sw.optimize(tmp_path / "m.onnx").graph.initializer[0])[999] == 999
    with pytest.raises(sw.Error, match="load the model by its path"):
        sw.optimize((tmp_path / "m.onnx").read_bytes())


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (b"", sw.Error, "empty"),
        (b"\x08\x08\x3a\x7f", sw.Error, "truncated"),
        ("no.onnx", sw.Error, "no.onnx"),
        (onnx.GraphProto(name="g"), sw.Error, "not an ONNX model"),
        (3, TypeError, "ModelProto"),
        (None, TypeError, None),
    ],
)
def test_what_is_no_model_is_an_error(source, error, message):
    with pytest.raises(error, match=message):
        sw.optimize(source)


def test_the_executor_takes_any_layout_and_its_outputs_are_the_callers(model):
    executor = sw.Executor(model)
    session = ort.InferenceSession(model.SerializeToString())
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    bias = np.broadcast_to(np.float32(1), (2, 1))
    cases = [x[:2], x[::2, ::-1], x.T[:2], x[:2].astype(">f4"), x[:2, :1]]
    results = [executor.run({"x": case, "bias": bias})["y"] for case in cases]
    for case, result in zip(cases, results, strict=True):
        expected = session.run(None, {"x": case.astype(np.float32, order="C"), "bias": bias.copy()})[0]
        np.testing.assert_array_equal(result, expected, strict=True)
        assert result.flags.writeable
    with pytest.raises(sw.Error, match="must be float32"):
        executor.run({"x": x.astype(np.float64), "bias": bias})


def test_any_object_with_dlpack_is_an_input(model):
    class Foreign:
        def __dlpack__(self):
            return x.__dlpack__()

    x = np.arange(12, dtype=np.float32).reshape(3, 4).T
    np.testing.assert_array_equal(
        sw.Executor(model).run({"x": Foreign(), "bias": [[1.0]] * 4})["y"], x[:, :-1] + 1
    )


def test_progress_is_told_and_can_cancel(model):
    stages = []
    sw.optimize(model, progress=lambda stage, done, total: stages.append(stage))
    assert {"infer", "rewrite"} <= set(stages)
    with pytest.raises(sw.Cancelled):
        sw.optimize(model, progress=lambda stage, done, total: stage != "rewrite")
    with pytest.raises(ZeroDivisionError):
        sw.infer(model, progress=lambda stage, done, total: 1 / 0)


def endless_loop():
    graph = sw.Graph()
    body = graph.subgraph()
    body.input("trip", "int64", [])
    body.output(body.input("go", "bool", []))
    body.output(body.op("Neg", body.input("carried", "float32", [1])))
    graph.output(graph.op("Loop", None, graph.input("go", "bool", []), [1.0], body=body), "y")
    return graph


def test_ctrl_c_ends_an_endless_run(tmp_path):
    endless_loop().save(tmp_path / "loop.onnx")
    # The thread can send the signal only if the run has given up the interpreter's lock.
    script = """
import os, signal, sys, threading, shapewright
signal.signal(signal.SIGINT, signal.default_int_handler)
executor = shapewright.Executor(sys.argv[1])
executor.run({"go": False})
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
executor.run({"go": True})
"""
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "loop.onnx"],
        cwd=Path(sw.__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert result.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in result.stderr
