"""Quantised TFLite models give LiteRT's integers, and keep the form that runtimes look for."""

import functools
import json

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import OpResolverType

from tests.formats.tensorflow.litert import assert_matches, interpret, noise, ops_in
from tests.formats.tensorflow.model_files import Tflite, options

RELU, RELU6, VALID = 1, 3, 1
STRIDES = {"strideW": 1, "strideH": 1}


def ints(*values):
    return np.int32(values)


class Quantised(Tflite):
    """Its activations have one type, and cover about `-span` to `span`."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype, self.levels = dtype, 2 ** (8 * np.dtype(dtype).itemsize)

    def scheme(self, span):
        return {
            "scale": 2 * span / self.levels,
            "zero": {np.int8: -7, np.uint8: 120, np.int16: 0}[self.dtype],
        }

    def image(self, name, *shape):
        return self.input(name, self.dtype, shape, **self.scheme(2))

    def layer(self, op, name, inputs, settings=None, span=2, **scheme):
        return self.op(op, name, inputs, settings, self.dtype, **(scheme or self.scheme(span)))

    def weights(self, *shape, axis=0):
        """And a bias. They are per channel, unless the type is uint8."""
        plain = self.dtype == np.uint8
        scales = np.float32(0.002 if plain else np.linspace(0.002, 0.006, shape[axis]))
        # With all 8 bits, ONNX Runtime's sums saturate on a processor without VNNI.
        stored = noise(np.uint8, *shape) if plain else noise(np.int8, *shape) >> 1
        bias = (
            noise(np.int8, shape[axis]).astype(np.int64 if self.dtype == np.int16 else np.int32)
            * self.levels
            // 8
        )
        return [
            self.constant(stored, scale=scales, zero=131 * plain, axis=axis),
            self.constant(bias, scale=scales * self.scheme(2)["scale"]),
        ]

    def convolution(self, name, x, channels=4):
        settings = options("Conv2D", fusedActivationFunction=RELU6, **STRIDES)
        return self.layer("CONV_2D", name, [x, *self.weights(4, 3, 3, channels)], settings)

    def beside_int16(self):
        """That takes the model to opset 21, where ONNX Runtime optimises in other ways."""
        self.op("QUANTIZE", "wide", [np.float32([1])], dtype=np.int16, scale=0.1)


FORMS = [(np.int8, False), (np.int8, True), (np.uint8, False), (np.int16, False)]


@pytest.fixture(params=FORMS, ids=["int8", "int8 at opset 21", "uint8", "int16"])
def model(request):
    model = Quantised(request.param[0])
    if request.param[1]:
        model.beside_int16()
    return model


def test_layers_are_within_a_step(shapewright, model, tmp_path):
    x, y = model.image("x", -1, 5, 6, 4), model.image("y", 1, 1, 6, 4)
    model.convolution("conv", x)
    settings = options("DepthwiseConv2D", depthMultiplier=2, dilationHFactor=2, **STRIDES)
    model.layer("DEPTHWISE_CONV_2D", "depthwise", [x, *model.weights(1, 2, 3, 8, axis=3)], settings)
    kernel, bias = model.weights(3, 3, 2, 4)
    settings = options("TransposeConv", strideW=2, strideH=2)
    model.layer("TRANSPOSE_CONV", "transposed", [ints(1, 2, 12, 3), kernel, y, bias], settings)
    for name, keeps in {"dense": False, "dense_kept": True}.items():
        settings = options("FullyConnected", fusedActivationFunction=RELU, keepNumDims=keeps)
        model.layer("FULLY_CONNECTED", name, [x, *model.weights(3, 4)], settings)
    window = {
        "strideW": 2,
        "strideH": 2,
        "filterWidth": 3,
        "filterHeight": 2,
        "fusedActivationFunction": RELU,
    }
    for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        model.layer(op, op, [x], options("Pool2D", **window))
    for op in ("ADD", "SUB", "MUL"):
        model.layer(op, op, [x, y], options(op.title(), fusedActivationFunction=RELU), span=3)
    for op in ("MAXIMUM", "MINIMUM"):
        model.layer(op, op, [x, y])
    for op in ("MEAN", "REDUCE_MAX"):
        model.layer(op, op, [x, ints(1, 2)], options("Reducer"))
    model.layer("MAXIMUM", "of_integers", [x, model.constant(noise(model.dtype, 4), **model.scheme(5))])
    model.layer("RELU", "relu", [x], span=1.5)
    model.layer("LEAKY_RELU", "leaky", [x], options("LeakyRelu", alpha=0.3))
    model.layer("QUANTIZE", "requantised", [x], span=1.3)
    model.layer("CONCATENATION", "clamped", [x, x], options("Concatenation", axis=-1))
    real = model.op("DEQUANTIZE", "real", [model.layer("RELU6", "relu6", [x])])
    model.layer("QUANTIZE", "again", [model.op("RESHAPE", "flat", [real, ints(-1)])], span=4)
    model.op("SLICE", "some", [real, ints(0, 1, 1, 1), ints(1, 2, 2, 2)])
    inputs = {"x": noise(model.dtype, 2, 5, 6, 4), "y": noise(model.dtype, 1, 1, 6, 4)}
    # LiteRT's int16 convolutions round their multiplier to 16 bits.
    assert_matches(
        shapewright, model.write(tmp_path), inputs, tmp_path, steps=2 if model.dtype == np.int16 else 1
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_functions_are_within_a_step(shapewright, dtype, tmp_path):
    model = Quantised(dtype)
    x, least = model.image("x", 2, 3, 4, 5), np.iinfo(dtype).min
    model.layer("SOFTMAX", "softmax", [x], options("Softmax", beta=1.5), scale=1 / 256, zero=least)
    model.layer("LOG_SOFTMAX", "log_softmax", [x], scale=1 / 16, zero=least + 255)
    model.layer("LOGISTIC", "logistic", [x], scale=1 / 256, zero=least)
    for op in ("TANH", "L2_NORMALIZATION"):
        model.layer(op, op, [x], scale=1 / 128, zero=least + 128)
    for op in ("HARD_SWISH", "GELU"):
        model.layer(op, op, [x])
    model.layer("PRELU", "prelu", [x, model.constant(noise(dtype, 1, 1, 5), **model.scheme(1))])
    model.layer(
        "RESIZE_BILINEAR", "bilinear", [x, ints(6, 8)], options("ResizeBilinear", halfPixelCenters=True)
    )
    model.layer("SUM", "sum", [x, ints(3)], options("Reducer", keepDims=True), span=6)
    model.op("GREATER", "greater", [x, model.constant(noise(dtype, 5), **model.scheme(1.3))], dtype=bool)
    if dtype == np.int8:
        model.layer("BATCH_MATMUL", "product", [x, x], options("BatchMatMul", adjY=True), span=9)
        model.layer("SQUARED_DIFFERENCE", "squares", [x, model.layer("ABS", "abs", [x])], span=9)
        model.layer("EXP", "exp", [x], span=8)
    else:
        wider = model.layer("RELU", "wider", [x], span=3)
        model.layer("CONCATENATION", "rescaled", [x, wider], options("Concatenation", axis=1), span=2.5)
    assert_matches(shapewright, model.write(tmp_path), {"x": noise(dtype, 2, 3, 4, 5)}, tmp_path, steps=1)


def test_data_moves_as_integers(shapewright, model, tmp_path):
    x = model.image("x", 2, 4, 6, 4)
    edges = ints([0, 0], [1, 2], [0, 1], [1, 0])
    filler = model.constant(np.array(9, model.dtype), **model.scheme(2))
    moves = {
        "STRIDED_SLICE": (
            [x, ints(0, 3, 1, 0), ints(2, 0, 6, 4), ints(1, -1, 2, 3)],
            options("StridedSlice"),
        ),
        "SLICE": ([x, ints(0, 1, 2, 0), ints(1, 2, -1, 3)],),
        "RESHAPE": ([x, ints(8, -1)],),
        "TRANSPOSE": ([x, ints(2, 0, 3, 1)],),
        "PAD": ([x, edges],),
        "PADV2": ([x, edges, filler],),
        "MIRROR_PAD": ([x, edges], options("MirrorPad")),
        "GATHER": ([x, ints(3, 0)], options("Gather", axis=2)),
        "PACK": ([x, x], options("Pack", valuesCount=2, axis=1)),
        "CONCATENATION": ([x, x], options("Concatenation", axis=2)),
        "REVERSE_V2": ([x, ints(1)],),
        "SPACE_TO_BATCH_ND": ([x, ints(2, 2), ints([1, 1], [0, 2])],),
        "RESIZE_NEAREST_NEIGHBOR": ([x, ints(8, 12)], options("ResizeNearestNeighbor")),
    }
    if model.dtype != np.int16:
        moves["SPACE_TO_DEPTH"] = ([x], options("SpaceToDepth", blockSize=2))
        moves["DEPTH_TO_SPACE"] = ([x], options("DepthToSpace", blockSize=2))
    for op, arguments in moves.items():
        model.layer(op, op, *arguments)
    written = assert_matches(
        shapewright, model.write(tmp_path), {"x": noise(model.dtype, 2, 4, 6, 4)}, tmp_path
    )
    assert "DequantizeLinear" not in ops_in(written)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_blocks_of_wide_integers_move(shapewright, dtype, tmp_path):
    model = Tflite()
    x = model.input("x", dtype, [-1, 4, 6, 8])
    model.op("SPACE_TO_DEPTH", "deep", [x], options("SpaceToDepth", blockSize=2), dtype)
    model.op("DEPTH_TO_SPACE", "wide", [x], options("DepthToSpace", blockSize=2), dtype)
    assert_matches(shapewright, model.write(tmp_path), {"x": noise(dtype, 2, 4, 6, 8)}, tmp_path)


@pytest.mark.parametrize("scale", [3.1e-9, 1.1e-5])
def test_int16_goes_to_int32(shapewright, scale, tmp_path):
    model = Quantised(np.int16)
    model.op(
        "QUANTIZE", "y", [model.input("x", np.int16, [50], scale=7e-5)], dtype=np.int32, scale=scale, zero=3
    )
    assert_matches(shapewright, model.write(tmp_path), {"x": noise(np.int16, 50)}, tmp_path, steps=1)


def test_what_is_past_int32_saturates(shapewright, tmp_path):
    model = Quantised(np.int16)
    model.op("QUANTIZE", "y", [model.input("x", np.int16, [3], scale=1.0)], dtype=np.int32, scale=2.0**-20)
    wanted = {"y": ints(-(2**31), 3 << 20, 2**31 - 1)}
    assert_matches(shapewright, model.write(tmp_path), {"x": np.int16([-5000, 3, 5000])}, tmp_path, wanted)


def test_no_transpose_stands_between_layers(shapewright, model, tmp_path):
    first = model.convolution("first", model.image("x", 1, 6, 6, 3), channels=3)
    step = functools.partial(model.layer, span=2)
    mean = step("MEAN", "mean", [first, ints(1, 2)], options("Reducer"))
    gate = step("FULLY_CONNECTED", "gate", [mean, *model.weights(4, 4)], options("FullyConnected"))
    x = step("MUL", "gated", [first, step("RESHAPE", "pixel", [gate, ints(1, 1, 1, 4)])], options("Mul"))
    x = step(
        "ADD",
        "shifted",
        [x, model.constant(noise(model.dtype, 6, 1, 4), **model.scheme(1.1))],
        options("Add"),
    )
    x = step("PAD", "padded", [x, ints([0, 0], [1, 0], [0, 2], [0, 2])])
    bounds = [ints(0, 1, 0, 0), ints(1, 0, 6, 6), ints(1, 1, 1, 1)]
    x = step("STRIDED_SLICE", "cut", [x, *bounds], options("StridedSlice", endMask=2))
    x = step("CONCATENATION", "joined", [x, first], options("Concatenation", axis=-1))
    halves = [model.tensor(name, model.dtype, **model.scheme(2)) for name in ("left", "right")]
    model.node("SPLIT", [np.int32(3), x], halves, options("Split", numSplits=2))
    x = model.convolution("second", step("MAXIMUM", "larger", halves), channels=5)
    x = step("RESHAPE", "flat", [x, ints(1, -1)])
    step("FULLY_CONNECTED", "y", [x, *model.weights(5, 144)], options("FullyConnected"), span=8)
    inputs = {"x": noise(model.dtype, 1, 6, 6, 3)}
    written = assert_matches(shapewright, model.write(tmp_path), inputs, tmp_path, steps=2)
    assert [node.input[0] for node in written.graph.node if node.op_type == "Transpose"] == ["x"]
    # What a runtime fuses into an integer kernel.
    makers = {node.output[0]: node for node in written.graph.node}
    stored = {tensor.name: tensor.data_type for tensor in written.graph.initializer}
    for node in written.graph.node:
        if node.op_type in ("Conv", "Gemm"):
            assert [makers[name].op_type for name in node.input] == ["DequantizeLinear"] * 3
            assert stored[makers[node.input[2]].input[0]] == onnx.TensorProto.INT32


def test_no_transpose_stands_between_convolutions_of_one_axis(shapewright, tmp_path):
    model = Quantised(np.int8)
    x = model.image("x", -1, -1, 4)
    for name in ("first", "second"):
        x = model.convolution(name, model.layer("EXPAND_DIMS", f"{name}_image", [x, np.int32(1)]))
        x = model.layer("SQUEEZE", f"{name}_sequence", [x], options("Squeeze", squeezeDims=[1]))
        x = model.layer("ADD", f"{name}_shifted", [x, model.constant(noise(np.int8, 4), **model.scheme(1))])
    model.layer("MEAN", "y", [x, ints(1)], options("Reducer"))
    written = assert_matches(
        shapewright, model.write(tmp_path), {"x": noise(np.int8, 2, 9, 4)}, tmp_path, steps=2
    )
    assert ops_in(written).count("Transpose") == 1


def test_no_transpose_stands_around_keras_s_upsampling(shapewright, tmp_path):
    model = Quantised(np.int8)
    x = model.convolution("first", model.image("x", 1, 3, 5, 4))
    x = model.layer(
        "TILE", "rows", [model.layer("RESHAPE", "a", [x, ints(1, 3, 1, 5, 4)]), ints(1, 1, 3, 1, 1)]
    )
    x = model.layer(
        "TILE", "columns", [model.layer("RESHAPE", "b", [x, ints(1, 9, 5, 1, 4)]), ints(1, 1, 1, 2, 1)]
    )
    model.convolution("y", model.layer("RESHAPE", "c", [x, ints(1, 9, 10, 4)]))
    inputs = {"x": noise(np.int8, 1, 3, 5, 4)}
    written = assert_matches(shapewright, model.write(tmp_path), inputs, tmp_path, steps=1)
    assert ops_in(written).count("Transpose") == 2


def pytest_generate_tests(metafunc):
    if "shipped" in metafunc.fixturenames:
        models = sorted(
            (metafunc.config.getoption("--shared").resolve() / "corpus/tflite_public").glob("*.tflite")
        )
        metafunc.parametrize("shipped", models, ids=[path.stem for path in models])


def test_a_shipped_model_gives_its_recorded_outputs(shapewright, shipped, tmp_path):
    """Those are of LiteRT's reference kernels, from which its default ones stray too."""
    shapewright("infer", shipped, "-o", tmp_path / "named.onnx")
    graph = onnx.load(tmp_path / "named.onnx").graph
    for run in json.loads(shipped.with_suffix(".json").read_text())["runs"]:
        arrays = np.load(shipped.parent / run["data"])
        inputs = {value.name: arrays[f"in{index}"] for index, value in enumerate(graph.input)}
        outputs = {value.name: arrays[f"out{index}"] for index, value in enumerate(graph.output)}
        default = next(interpret(shipped, inputs, kernels=OpResolverType.AUTO))
        pairs = zip(default.values(), outputs.values(), strict=True)
        spread = max(np.abs(one.astype(float) - other).max() for one, other in pairs)
        written = assert_matches(shapewright, shipped, inputs, tmp_path, outputs, steps=max(spread, 1))
        assert ops_in(written).count("Transpose") <= 1
