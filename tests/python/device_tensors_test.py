"""Tensors that come and go by DLPack, and what a run costs, on the stand-in for a GPU."""

import ctypes
import gc
import types
import weakref

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import shapewright as sw

STREAM = 4096
# As in tests/runtime/cuda/stand_in.h.
COUNTS = ["allocations", "waits", "launches", "graphs", "replays", "accessed_bytes", "ordered_stream"]
POINTER_OF = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def parsed(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 18]>\n' + text)


DOUBLE = parsed("g (float[n] x) => (float[n] y) { y = Add(x, x) }")
TOP_K = parsed("""g (float[rows, n] x, int64[1] k) => (float[rows, ?] kept, int64[rows, ?] at)
<int64[1] one = {1}> {
  best, at = TopK(x, k)
  kept = Slice(best, one, k, one)
}""")


class EmptyOnDevice:
    """An empty array has no memory, so it may say that it is anywhere."""

    def __init__(self, kind=2):
        self.kind, self.array = kind, np.zeros(0, np.float32)

    def __dlpack_device__(self):
        return self.kind, 0

    def __dlpack__(self, stream):
        self.stream = stream
        capsule = self.array.__dlpack__()
        ctypes.c_int32.from_address(POINTER_OF(capsule, b"dltensor") + 8).value = self.kind
        return capsule


class Shifted:
    """An array on the device that starts one element after an aligned address."""

    def __init__(self, array):
        self.array, self.tensor = array, put(np.concatenate([array.ravel()[:1], array.ravel()]))
        self.shape = (ctypes.c_int64 * array.ndim)(*array.shape)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        capsule = self.tensor.__dlpack__(stream=stream)
        tensor = POINTER_OF(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + 16).value = self.array.ndim
        ctypes.c_void_p.from_address(tensor + 24).value = ctypes.addressof(self.shape)
        ctypes.c_uint64.from_address(tensor + 40).value = self.array.itemsize  # the offset in bytes
        return capsule


@pytest.fixture(autouse=True)
def counts(pytestconfig, monkeypatch):
    """Gives the stand-in's counts since the call before."""
    module = pytestconfig.getoption("--shapewright").resolve().parents[1] / "lib/libshapewright-stand-in.so"
    monkeypatch.setenv("SHAPEWRIGHT_CUDA_MODULE", str(module))
    read = ctypes.CDLL(module).shapewright_stand_in_counts
    read.restype = ctypes.POINTER(ctypes.c_int64 * len(COUNTS))
    totals, seen = np.ctypeslib.as_array(read().contents), np.zeros(len(COUNTS), np.int64)

    def since():
        added, seen[:-1] = totals - seen, totals[:-1]
        return types.SimpleNamespace(**dict(zip(COUNTS, added, strict=True)))

    return since


def on_gpu(model, device="cuda"):
    return sw.Executor(model, device=device, stream=STREAM)


def put(array):
    graph = sw.Graph()
    graph.output(graph.input("x", array.dtype, list(array.shape)))
    ((tensor, _),) = on_gpu(graph).run_padded({"x": array}).values()
    return tensor


def get(tensor):
    return np.from_dlpack(tensor, device="cpu")


X = np.float32([1, 2, 3])


def test_inputs_on_the_host_give_arrays():
    np.testing.assert_array_equal(on_gpu(DOUBLE).fork().run({"x": X})["y"], 2 * X)


def test_outputs_stay_on_the_chosen_device_and_can_be_fed_back(counts):
    executor, x = on_gpu(DOUBLE, "cuda:1"), put(X)
    y = executor.run({"x": x})["y"]
    counts()
    y = executor.run({"x": y})["y"]
    assert (counts().waits, y.__dlpack_device__()) == (0, (2, 1))
    np.testing.assert_array_equal(get(y), 4 * X)


@pytest.mark.parametrize("kind", [2, 13], ids=["plain", "managed"])
def test_an_input_is_asked_for_on_the_stream_and_held_until_the_work_is_done(kind):
    executor = on_gpu(parsed("g (float[n] x, float[0] z) => (float[n] y) { y = Neg(x) }"))
    x, z = put(X), EmptyOnDevice(kind)
    y = executor.run({"x": x, "z": z})["y"]
    stream, array = z.stream, weakref.ref(z.array)
    del z
    gc.collect()
    assert (stream, array() is not None) == (STREAM, True)
    np.testing.assert_array_equal(get(y), -X)
    executor.run({"x": x, "z": EmptyOnDevice()})
    assert array() is None


def test_another_stream_waits_for_an_output_and_its_memory_waits_for_that_stream(counts):
    y = on_gpu(DOUBLE).run({"x": put(X)})["y"]
    y.__dlpack__(stream=8192)
    executor, x = on_gpu(DOUBLE), put(X)
    y = executor.run({"x": x})["y"]
    counts()
    for stream in STREAM, -1:
        y.__dlpack__(stream=stream)
    assert (counts().waits, counts().ordered_stream) == (0, 8192)
    capsule = y.__dlpack__()
    assert (counts().waits, counts().ordered_stream) == (0, 1)
    del capsule
    assert counts().waits == 1


def test_an_output_is_copied_or_versioned_on_request():
    y = on_gpu(DOUBLE).run({"x": put(X)})["y"]

    def versioned(**wishes):
        """The version, the flags and the address of the data."""
        capsule = y.__dlpack__(stream=STREAM, max_version=(1, 2), **wishes)
        words = (ctypes.c_uint64 * 5).from_address(POINTER_OF(capsule, b"dltensor_versioned"))
        return words[0], words[3], words[4]

    shared, copied = versioned(copy=False), versioned(copy=True, dl_device=(2, 0))
    assert (shared[:2], copied[:2], shared[2] == copied[2], shared == versioned()) == (
        (1, 0),
        (1, 2),
        False,
        True,
    )
    np.testing.assert_array_equal(get(y), 2 * X)
    for wishes in {"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}:
        with pytest.raises(BufferError):
            y.__dlpack__(**wishes)


@pytest.mark.parametrize("queues", [False, True])
def test_c_waits_for_inputs_that_it_borrows_and_not_for_those_that_it_takes(
    queues, counts, pytestconfig, tmp_path
):
    library = ctypes.CDLL(
        pytestconfig.getoption("--shapewright").resolve().parents[1] / "lib/libshapewright_run.so"
    )
    onnx.save(DOUBLE, tmp_path / "double.onnx")
    graph, executor, output = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    options = (ctypes.c_int32 * 12)(48, 0, 0, 2)  # its size, the threads and SW_DEVICE_CUDA
    assert not library.sw_graph_load(bytes(tmp_path / "double.onnx"), None, ctypes.byref(graph))
    assert not library.sw_executor_create(graph, options, ctypes.byref(executor))
    capsule = put(X).__dlpack__(stream=-1)
    given = (ctypes.c_void_p * 9).from_address(POINTER_OF(capsule, b"dltensor"))
    released = []
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(released.append)
    lent = (ctypes.c_void_p * 8)(*given[:7], ctypes.cast(deleter, ctypes.c_void_p))
    one, names = ctypes.c_size_t(1), (ctypes.c_char_p * 1)(b"x")
    arguments = executor, names, (ctypes.c_void_p * 1)(ctypes.addressof(lent)), one, ctypes.byref(output)
    assert not library.sw_executor_run(*arguments, one)
    counts()
    assert not (
        library.sw_executor_queue(*arguments, None, one)
        if queues
        else library.sw_executor_run(*arguments, one)
    )
    assert (counts().waits, released) == (0 if queues else 1, [])
    library.sw_executor_free(executor)
    library.sw_graph_free(graph)
    assert len(released) == queues


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_the_operands_of_a_convolution_may_start_at_any_element(op, element, dtype):
    model = parsed(
        f"g ({element}[1,2,9,9] x, {element}[2,2,3,3] w) => ({element}[1,2,?,?] y) {{ y = {op}(x, w) }}"
    )
    executor, oracle = on_gpu(model), ort.InferenceSession(model.SerializeToString())
    source = np.random.default_rng(0)
    for place in put, Shifted, Shifted, put:
        x, w = (source.integers(-3, 4, shape).astype(dtype) for shape in ([1, 2, 9, 9], [2, 2, 3, 3]))
        y = executor.run({"x": place(x), "w": place(w)})["y"]
        np.testing.assert_array_equal(get(y), oracle.run(None, {"x": x, "w": w})[0])


def test_numpy_is_told_how_to_get_an_output_on_the_device():
    with pytest.raises(TypeError, match="from_dlpack"):
        np.asarray(put(X))


def test_an_executor_on_the_cpu_refuses_a_tensor_on_a_device():
    with pytest.raises(sw.Error, match="'x' is on a device"):
        sw.Executor(DOUBLE).run({"x": EmptyOnDevice()})


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_padded_output_comes_with_its_shape(device, counts):
    executor, place = (on_gpu(TOP_K), put) if device == "cuda" else (sw.Executor(TOP_K), np.asarray)
    feeds = {"x": place(np.float32([[3, 9, 1, 7], [5, 4, 6, 0]])), "k": place(np.int64([3]))}
    executor.run_padded(feeds)
    counts()
    kept, shape = executor.run_padded(feeds)["kept"]
    assert counts().waits == 0
    assert (get(shape).tolist(), get(kept)[:, :2].tolist()) == ([2, 2], [[7, 3], [5, 4]])


@pytest.mark.parametrize("kind", ["normal", "equal", "adjacent"])
@pytest.mark.parametrize(
    ("rows", "length", "k"),
    [
        (1, 8400, 300),
        (1, 50_000, 1),
        (1, 50_000, 50),
        (1, 50_000, 1000),
        (1, 32_768, 300),
        (8, 50_000, 50),
        (64, 200, 2),
    ],
)
def test_top_k_and_its_slice_move_at_most_20_bytes_an_element(rows, length, k, kind, counts):
    x = np.random.default_rng(0).standard_normal((rows, length), np.float32)
    x = {"normal": x, "equal": 0 * x, "adjacent": 1 + np.round(x) * np.float32(2e-7)}[kind]
    executor, feeds = on_gpu(TOP_K), {"x": x, "k": np.int64([k])}
    placed = {name: put(array) for name, array in feeds.items()}
    get(placed["k"])
    counts()
    found = [get(tensor) for tensor in executor.run(placed).values()]
    each = counts().accessed_bytes / x.size
    for ours, theirs in zip(
        found, ort.InferenceSession(TOP_K.SerializeToString()).run(None, feeds), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
    assert 4 <= each <= (12 if kind == "normal" else 20)


@pytest.mark.parametrize("name", ["gpt2_past", "llama_past", "qwen2_past_dynamo"])
def test_a_steady_token_allocates_nothing_waits_once_and_replays_one_graph(name, shared, counts):
    path = shared / "corpus/onnx" / f"{name}.onnx"
    executor, oracle = on_gpu(path), ort.InferenceSession(path)
    wanted = {each.name: np.zeros([1, each.shape[1], 0, 8], np.float32) for each in oracle.get_inputs()[2:]}
    caches, costs = {name: put(cache) for name, cache in wanted.items()}, []
    for past in range(60):
        token = {"input_ids": np.int64([[3 + past % 40]]), "attention_mask": np.ones([1, past + 1], np.int64)}
        counts()
        logits, *made = executor.run(token | caches).values()
        caches, cost = dict(zip(caches, made, strict=True)), counts()
        costs.append((cost.allocations, cost.graphs, cost.launches, cost.waits, cost.replays))
        theirs, *made = oracle.run(None, token | wanted)
        wanted = dict(zip(wanted, made, strict=True))
        np.testing.assert_allclose(get(logits), theirs, 1e-4, 1e-5)
    assert {cost[1:] for cost in costs[3:]} == {(0, 0, 1, 1)}
    # The caches have doubled for the last time by then. The arena and the constants may do so once more.
    assert sum(cost[0] for cost in costs[36:]) <= 2
