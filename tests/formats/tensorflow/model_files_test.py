"""What the two formats may hold, and what must be refused. NumPy is the oracle."""

import itertools
import math
import random

import numpy as np
import pytest

from tests.formats.tensorflow.model_files import GraphDef, Tflite, field, options
from tests.formats.tensorflow.three_ways import assert_gives
from tools.fuzz.judge import annotated_dims

ACTIVATIONS = [lambda x: x, lambda x: x.clip(0), lambda x: x.clip(-1, 1), lambda x: x.clip(0, 6), np.tanh]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def refusal(shapewright, model, *flags):
    result = shapewright("infer", model, *flags, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{model}: ")
    return result.stderr


def same_windows(image, kernel, stride, filler):
    """The windows of TensorFlow's SAME padding: [batch, rows, columns, channels, kernel, kernel]."""
    totals = [max((-(-size // stride) - 1) * stride + kernel - size, 0) for size in image.shape[1:3]]
    padded = np.pad(
        image,
        [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)],
        constant_values=filler,
    )
    return np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (1, 2))[:, ::stride, ::stride]


def test_same_padding_is_tensorflows_at_every_remainder(shapewright, tmp_path):
    model = Tflite()
    x = model.input("x", np.float32, [1, -1, -1, 2])
    oracles = {}
    for number, (kernel, stride) in enumerate([(3, 1), (3, 2), (2, 4), (1, 4), (3, 6)]):
        weights, bias, strides = (
            normal(3, kernel, kernel, 2),
            normal(3),
            {"strideW": stride, "strideH": stride},
        )
        model.op(
            "CONV_2D",
            f"conv{number}",
            [x, model.constant(weights), model.constant(bias)],
            options("Conv2D", fusedActivationFunction=number, **strides),
        )
        oracles[f"conv{number}"] = (
            lambda image, k=kernel, s=stride, w=weights, b=bias, f=ACTIVATIONS[number]: f(
                np.einsum("nhwcij,oijc->nhwo", same_windows(image, k, s, 0), w) + b
            )
        )
        for code, reduce in {"MAX_POOL_2D": np.nanmax, "AVERAGE_POOL_2D": np.nanmean}.items():
            model.op(
                code,
                f"pool{code}_{number}",
                [x],
                options("Pool2D", filterWidth=kernel, filterHeight=kernel, **strides),
            )
            oracles[f"pool{code}_{number}"] = lambda image, k=kernel, s=stride, f=reduce: f(
                same_windows(image, k, s, np.nan), (4, 5)
            )
    images = [normal(1, size, 13 - size, 2) for size in (3, 5, 6)]
    runs = [({"x": image}, {name: oracle(image) for name, oracle in oracles.items()}) for image in images]
    assert_gives(shapewright, model.write(tmp_path), runs, tmp_path)


def test_narrow_weights_give_what_they_stand_for(shapewright, tmp_path):
    model = Tflite()
    x = model.input("x", np.float32, [-1, 4])
    halves, stored, scales = (
        normal(3, 4).astype(np.float16),
        np.arange(-6, 6, dtype=np.int8).reshape(3, 4),
        normal(3),
    )
    model.op("FULLY_CONNECTED", "half", [x, model.op("DEQUANTIZE", "", [model.constant(halves)]), -1])
    by_row = model.constant(stored, scale=scales, zero=[0, 1, -2])
    model.op("FULLY_CONNECTED", "rows", [x, by_row, -1])
    data = normal(2, 4)
    real = (stored - np.float32([[0], [1], [-2]])) * scales[:, None]
    outputs = {"half": data @ halves.astype(np.float32).T, "rows": data @ real.T}
    assert_gives(shapewright, model.write(tmp_path), [({"x": data}, outputs)], tmp_path)


def test_ops_that_only_tflite_has(shapewright, tmp_path):
    model = Tflite()
    x, ids = model.input("x", np.float32, [-1, 4]), model.input("ids", np.int32, [2])
    model.op("GELU", "gelu", [x])
    model.op("PRELU", "prelu", [x, model.constant(normal(4))])
    model.op("RELU_0_TO_1", "unit", [x])
    model.op("EMBEDDING_LOOKUP", "rows", [ids, x])
    data = normal(3, 4)
    outputs = {
        "gelu": data * (1 + np.vectorize(math.erf, [np.float32])(data / math.sqrt(2))) / 2,
        "prelu": np.where(data < 0, data * normal(4), data),
        "unit": data.clip(0, 1),
        "rows": data[[2, 0]],
    }
    assert_gives(
        shapewright, model.write(tmp_path), [({"x": data, "ids": np.int32([2, 0])}, outputs)], tmp_path
    )


def test_an_end_may_be_an_offset_from_the_begin(shapewright, tmp_path):
    model = Tflite()
    bounds = [model.constant(np.int32([bound])) for bound in (2, 3, 1)]
    model.op(
        "STRIDED_SLICE",
        "y",
        [model.input("x", np.float32, [8]), *bounds],
        options("StridedSlice", offset=True),
    )
    assert_gives(shapewright, model.write(tmp_path), [({"x": normal(8)}, {"y": normal(8)[2:5]})], tmp_path)


def test_a_constant_may_list_fewer_values_than_it_has(shapewright, tmp_path):
    model = GraphDef()
    x = model.input("x", np.int32, [4])
    for name, values in {"repeats": field(7, -3) + field(7, 5), "zeros": b""}.items():
        constant = model.constant(np.zeros(4, np.int32), values)
        model.op("AddV2", name, [f"{x}:0", constant, "^" + model.op("NoOp", f"{name}_order")])
    data = np.arange(4, dtype=np.int32)
    outputs = {"repeats": data + np.int32([-3, 5, 5, 5]), "zeros": data}
    assert_gives(shapewright, model.write(tmp_path), [({"x": data}, outputs)], tmp_path)


def test_sizes_that_tensorflow_computes_in_int32_stay_plain_formulas(shapewright, tmp_path):
    model = GraphDef()
    shape = model.op("Shape", "shape", [model.input("x", np.float32, [-1, -1])])
    bounds = [model.constant(np.int32([bound])) for bound in (1, 2, 1)]
    width = model.op("StridedSlice", "width", [shape, *bounds], shrink_axis_mask=1)
    sizes = model.op("Pack", "sizes", [model.op("Mul", "twice", [width, model.constant(np.int32(2))]), width])
    model.op("Fill", "y", [sizes, model.constant(np.float32(1))])
    runs = [({"x": normal(2, 3)}, {"y": np.ones((6, 3), np.float32)})]
    written = assert_gives(shapewright, model.write(tmp_path), runs, tmp_path, ["--shape", "x=h,w"])
    assert annotated_dims(written)["y"] == ["2 * w", "w"]


def test_floor_division_rounds_down_even_at_the_least_integer(shapewright, tmp_path):
    model = GraphDef()
    operands = [model.input(name, np.int32, [-1]) for name in "ab"]
    model.op("FloorDiv", "quotient", operands)
    model.op("FloorMod", "rest", operands)
    a, b = np.int32(list(itertools.product([-(2**31), -7, -6, 0, 7, 2**31 - 1], [-3, 2, 3]))).T
    assert_gives(
        shapewright,
        model.write(tmp_path),
        [({"a": a, "b": b}, {"quotient": a // b, "rest": a % b})],
        tmp_path,
    )


def test_a_rank_that_the_file_lacks_comes_from_the_command_line(shapewright, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, None)
    model.op("BatchMatMulV2", "y", [x, x], adj_y=True)
    assert "node 'y' (BatchMatMulV2): the rank of 'x' is not known" in refusal(
        shapewright, model.write(tmp_path)
    )
    data = normal(2, 3, 4)
    runs = [({"x": data}, {"y": data @ data.swapaxes(1, 2)})]
    assert_gives(shapewright, model.write(tmp_path), runs, tmp_path, ["--shape", "x=n,3,4"])


def test_one_message_names_every_op_that_cannot_be_converted(shapewright, tmp_path):
    lite = Tflite()
    x = lite.input("x", np.float32, [2])
    for number, code in enumerate(["SKIP_GRAM", "HASHTABLE_FIND", "HASHTABLE_FIND", "NEG"]):
        x = lite.op(code, f"step{number}", [x])
    lite.model.operatorCodes[-1].builtinCode = 9999
    lite.op("ABS", "list", [x], dtype="VARIANT")
    message = refusal(shapewright, lite.write(tmp_path))
    named = [
        "SKIP_GRAM, at node 'step0'",
        "FIND, at node 'step1' and 1 more",
        "op 9999",
        "ABS (of type VARIANT)",
    ]
    assert all(words in message for words in named)

    graph = GraphDef()
    graph.op("FFT", "spectrum", [graph.op("Qr", "qr", [graph.op("VariableV2", "weights")])])
    message = refusal(shapewright, graph.write(tmp_path))
    assert all(words in message for words in ["FFT, at node 'spectrum'", "Qr", "freeze it first"])


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([("Neg", "y", ["gone"])], "node 'y' reads 'gone', which it lacks"),
        ([("Neg", "a", ["b"]), ("Neg", "b", ["a"]), ("Neg", "y", ["a"])], "depends on itself"),
        ([("Neg", "x", ["x"])], "two nodes are named 'x'"),
        ([("Neg", "a", ["x"]), ("Neg", "y", ["a:3"])], "its output 3 cannot be converted"),
        ([("ReverseV2", "y", ["x"])], "node 'y' (ReverseV2): input 1 is missing"),
        ([], "no outputs"),
    ],
)
def test_a_wrong_graphdef_is_refused_with_the_cause(shapewright, nodes, reason, tmp_path):
    model = GraphDef()
    model.input("x", np.float32, [2])
    for node in nodes:
        model.op(*node)
    assert reason in refusal(shapewright, model.write(tmp_path))


def test_a_split_on_an_axis_that_is_not_there_is_refused(shapewright, tmp_path):
    model = GraphDef()
    model.op("Split", "y", [model.constant(np.int32(3)), model.input("x", np.float32, [2])], num_split=2)
    assert "axis 3 is out of range for rank 1" in refusal(shapewright, model.write(tmp_path))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("saved_model.pb", b"\x08\x01\x12\x00", "this is a SavedModel"),
        ("graph.pbtxt", b'node {\n  name: "x"\n}', "as text"),
        ("MODEL.TFLITE", b"\x1c\0\0\0TFL", "not a TFLite model"),
        ("model.pb", b"\x0a\x7f", "truncated"),
    ],
)
def test_a_file_of_another_kind_is_named(shapewright, name, content, reason, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert reason in refusal(shapewright, tmp_path / name)


def test_a_graphdef_that_is_cut_between_nodes_is_refused(shapewright, tmp_path):
    model = GraphDef()
    model.op("Neg", "y", [model.input("x", np.float32, [2])])
    message = refusal(shapewright, model.write(tmp_path, ending=b""))
    assert all(words in message for words in ["truncated", "after node 'y'", "graph_def.versions.producer ="])


def test_a_library_after_the_nodes_shows_that_they_are_all_there(shapewright, tmp_path):
    model = GraphDef()
    model.op("Neg", "y", [model.input("x", np.float32, [2])])
    runs = [({"x": normal(2)}, {"y": -normal(2)})]
    assert_gives(shapewright, model.write(tmp_path, ending=field(2, b"")), runs, tmp_path)


@pytest.mark.parametrize("suffix", [".tflite", ".pb"])
def test_a_damaged_file_is_an_error_and_never_a_crash(shapewright, shared, suffix, tmp_path):
    whole = (shared / "corpus/tflite/strided_masks").with_suffix(suffix).read_bytes()
    model = tmp_path / f"model{suffix}"
    for length in range(9, len(whole) - 8, 151):
        model.write_bytes(whole[:length])
        assert "truncated" in refusal(shapewright, model), length
    generator = random.Random(5)
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(generator.choice([1, 4])):
            damaged[generator.randrange(len(whole))] = generator.choice(
                [0, 1, 127, 255, generator.randrange(256)]
            )
        model.write_bytes(damaged)
        result = shapewright("infer", model, check=False, errors="replace")
        assert result.returncode == 0 or (result.returncode == 1 and result.stderr.startswith(f"{model}: "))


def test_the_input_is_not_replaced_by_another_format(shapewright, tmp_path):
    model = GraphDef()
    model.op("Neg", "y", [model.input("x", np.float32, [2])])
    source = model.write(tmp_path)
    before = source.read_bytes()
    for output in (source, tmp_path / "out.tflite"):
        assert shapewright("optimize", source, "-o", output, check=False).returncode == 1
    assert source.read_bytes() == before
