"""Tensors that come and go by DLPack, on the stand-in for a GPU."""

import ctypes

import numpy as np
import onnx
import pytest

import shapewright as sw

# The last node shows a value in its error, which is the one way to see it from here.
GRAPH = """<ir_version: 10, opset_import: ["" : 18]>
g (int64[2, 2] x, float[0] nothing, float[n] table) => (int64[2, 2] y, float[2, 2] picked) {
  y = Add(x, x)
  picked = Gather(table, y)
}"""


class EmptyOnDevice:
    """An empty array has no memory, so it may say that it is anywhere."""

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        self.stream = stream
        capsule = np.zeros(0, np.float32).__dlpack__()
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        ctypes.c_int32.from_address(pointer_of(capsule, b"dltensor") + 8).value = 2
        return capsule


@pytest.fixture
def executor(pytestconfig, monkeypatch):
    build = pytestconfig.getoption("--shapewright").resolve().parents[1]
    monkeypatch.setenv("SHAPEWRIGHT_CUDA_MODULE", str(build / "lib/libshapewright-stand-in.so"))
    return sw.Executor(onnx.parser.parse_model(GRAPH), device="cuda", stream=4096)


def feeds(x, nothing):
    return {"x": x, "nothing": nothing, "table": np.arange(9, dtype=np.float32)}


X = np.int64([[0, 1], [2, 3]])


def test_inputs_on_the_host_give_arrays(executor):
    np.testing.assert_array_equal(executor.fork().run(feeds(X, np.zeros(0, np.float32)))["picked"], 2 * X)


def test_outputs_stay_on_the_device_and_can_be_fed_back(executor):
    nothing = EmptyOnDevice()
    y = executor.run(feeds(X, nothing))["y"]
    assert (nothing.stream, y.__dlpack_device__()) == (4096, (2, 0))
    with pytest.raises(sw.Error, match="index 12 is out of range for axis 0 of length 9"):
        executor.run(feeds(y, nothing))
    with pytest.raises(BufferError, match="ready on stream 4096"):
        y.__dlpack__(stream=8192)


def test_an_executor_on_the_cpu_refuses_a_tensor_on_a_device():
    with pytest.raises(sw.Error, match="'nothing' is on a device"):
        sw.Executor(onnx.parser.parse_model(GRAPH)).run(feeds(X, EmptyOnDevice()))
