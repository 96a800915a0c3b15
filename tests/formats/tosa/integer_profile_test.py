"""`lower --to tosa` on quantised models: TFLite's held to LiteRT, and ONNX's to ONNX Runtime."""

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import OpResolverType
from onnxruntime import quantization

from tests.formats.tensorflow.litert import interpret, noise
from tests.formats.tensorflow.model_files import options
from tests.formats.tensorflow.quantised_test import RELU, STRIDES, Quantised, ints
from tests.formats.tensorflow.recurrent_test import int8_lstm
from tests.formats.tosa import corpus, tosa_tools
from tools.fuzz.runtime import open_session

TYPES = [np.int8, np.uint8, np.int16]


@pytest.fixture
def check(shapewright, tmp_path):
    """Holds a TFLite model to LiteRT's reference kernels, and gives its function, which has no floats."""

    def run(model, inputs, steps=0):
        path = model.write(tmp_path)
        wanted = next(interpret(path, inputs, kernels=OpResolverType.BUILTIN_REF))
        text, arguments = corpus.lowered(shapewright, path, inputs)
        tosa_tools.assert_results(text, arguments, wanted.values(), wanted, steps)
        assert "pro_fp" not in text, text[: text.index("func.func")]
        return text

    return run


@pytest.mark.parametrize("dtype", TYPES)
def test_layers_give_the_integers_of_litert(check, dtype):
    model = Quantised(dtype)
    x, y = model.image("x", 2, 9, 12, 4), model.image("y", 1, 1, 12, 4)
    model.convolution("conv", x)
    model.layer(
        "CONV_2D", "strided", [x, *model.weights(3, 1, 1, 4)], options("Conv2D", strideW=2, strideH=2)
    )
    settings = options("DepthwiseConv2D", depthMultiplier=2, dilationHFactor=2, **STRIDES)
    model.layer("DEPTHWISE_CONV_2D", "depthwise", [x, *model.weights(1, 2, 3, 8, axis=3)], settings)
    kernel, bias = model.weights(3, 3, 2, 4)
    model.layer(
        "TRANSPOSE_CONV",
        "transposed",
        [ints(2, 18, 24, 3), kernel, x, bias],
        options("TransposeConv", strideW=2, strideH=2),
    )
    if dtype != np.int16:  # whose multiplier has 15 bits in TOSA, and more in LiteRT
        settings = options("FullyConnected", fusedActivationFunction=RELU)
        model.layer("FULLY_CONNECTED", "dense", [x, *model.weights(9, 4)], settings)
    for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        model.layer(op, op, [x], options("Pool2D", strideW=2, strideH=2, filterWidth=3, filterHeight=2))
    for op in ("ADD", "SUB", "MUL"):
        model.layer(op, op, [x, y], options(op.title(), fusedActivationFunction=RELU), span=3.3)
    model.layer("MAXIMUM", "maximum", [x, y])
    model.layer("MEAN", "mean", [x, ints(1, 2)], options("Reducer"), span=0.7)
    model.layer("REDUCE_MAX", "most", [x, ints(1, 2)], options("Reducer"))
    model.layer("RELU6", "relu6", [x], span=1.5)
    model.layer("LEAKY_RELU", "leaky", [x], options("LeakyRelu", alpha=0.3), span=2.3)
    model.layer("QUANTIZE", "requantised", [x], span=2.9)
    model.layer("CONCATENATION", "joined", [x, x], options("Concatenation", axis=-1))
    model.layer("PAD", "padded", [x, ints([0, 0], [1, 2], [0, 1], [1, 0])])
    model.layer("RESIZE_NEAREST_NEIGHBOR", "nearest", [x, ints(18, 24)], options("ResizeNearestNeighbor"))
    check(model, {"x": noise(dtype, 2, 9, 12, 4), "y": noise(dtype, 1, 1, 12, 4)})


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_functions_are_within_a_step_of_litert(check, dtype):
    model = Quantised(dtype)
    x, least = model.image("x", 2, 6, 40, 5), np.iinfo(dtype).min
    model.layer("SOFTMAX", "softmax", [x], options("Softmax", beta=1.5), scale=1 / 256, zero=least)
    row = model.layer("RESHAPE", "row", [x, ints(2, 1200)])
    model.layer("SOFTMAX", "long", [row], options("Softmax", beta=20.0), scale=1 / 256, zero=least)
    model.layer("LOGISTIC", "logistic", [x], scale=1 / 256, zero=least)
    model.layer("TANH", "tanh", [x], scale=1 / 128, zero=least + 128)
    for op in ("HARD_SWISH", "GELU"):
        model.layer(op, op, [x])
    model.layer("PRELU", "prelu", [x, model.constant(noise(dtype, 1, 1, 5), **model.scheme(1))])
    for name, corners in {"centres": False, "corners": True}.items():
        settings = options("ResizeBilinear", halfPixelCenters=not corners, alignCorners=corners)
        model.layer("RESIZE_BILINEAR", name, [x, ints(11, 79) if corners else ints(12, 80)], settings)
    model.layer("SUM", "sum", [x, ints(3)], options("Reducer", keepDims=True), span=6)
    model.op("ARG_MAX", "best", [x, ints(3)], options("ArgMax", outputType=2), dtype=np.int32)
    model.op("GREATER", "greater", [x, model.constant(noise(dtype, 5), **model.scheme(1.3))], dtype=bool)
    if dtype == np.int8:
        model.layer("BATCH_MATMUL", "product", [x, x], options("BatchMatMul", adjY=True), span=9)
        model.layer("SQUARED_DIFFERENCE", "squares", [x, model.layer("ABS", "abs", [x])], span=9)
        model.layer("EXP", "exp", [x], span=8)
    check(model, {"x": noise(dtype, 2, 6, 40, 5)}, steps=1)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_activations_give_the_integers_of_litert_at_every_level(check, dtype):
    model, least, inputs = Quantised(dtype), np.iinfo(dtype).min, {}
    for span in (0.9, 2.7, 6.1, 13.3, 41.7):
        x = model.input(f"x{span}", dtype, [256], **model.scheme(span))
        inputs[f"x{span}"] = np.arange(256).astype(dtype)
        model.layer("HARD_SWISH", f"swish{span}", [x], scale=(span + 0.4) / 255, zero=least + 9)
        model.layer("LOGISTIC", f"logistic{span}", [x], scale=1 / 256, zero=least)
        model.layer("TANH", f"tanh{span}", [x], scale=1 / 128, zero=least + 128)
    check(model, inputs)


def test_functions_of_int16_are_within_a_step_of_their_definitions(shapewright, tmp_path):
    model = Quantised(np.int16)
    x = model.input("x", np.int16, [512, 128], scale=2**-11)
    for op in ("LOGISTIC", "TANH", "SOFTMAX"):
        model.layer(op, op, [x], options("Softmax", beta=1.0) if op == "SOFTMAX" else None, scale=2**-15)
    levels = np.random.default_rng(0).permutation(2**16).astype(np.int16).reshape(512, 128)
    real = levels * 2.0**-11
    exact = [1 / (1 + np.exp(-real)), np.tanh(real), np.exp(real) / np.exp(real).sum(1, keepdims=True)]
    wanted = [np.minimum(np.round(values * 2**15), 2**15 - 1).astype(np.int16) for values in exact]
    text, arguments = corpus.lowered(shapewright, model.write(tmp_path), {"x": levels})
    assert "pro_fp" not in text
    tosa_tools.assert_results(text, arguments, wanted, steps=1)


def test_a_network_has_no_transposes_and_goes_on_the_npu(check):
    model = Quantised(np.int8)
    first = model.convolution("first", model.image("x", 1, 6, 6, 3), channels=3)
    mean = model.layer("MEAN", "mean", [first, ints(1, 2)], options("Reducer"))
    gate = model.layer("FULLY_CONNECTED", "gate", [mean, *model.weights(4, 4)], options("FullyConnected"))
    x = model.layer(
        "MUL", "gated", [first, model.layer("RESHAPE", "pixel", [gate, ints(1, 1, 1, 4)])], options("Mul")
    )
    x = model.layer("LEAKY_RELU", "leaky", [x], options("LeakyRelu", alpha=0.1))
    x = model.layer("PRELU", "prelu", [x, model.constant(noise(np.int8, 1, 1, 4), **model.scheme(1))])
    x = model.layer("CONCATENATION", "joined", [x, first], options("Concatenation", axis=-1))
    x = model.convolution("second", x, channels=8)
    model.layer("SOFTMAX", "classes", [x], options("Softmax", beta=1.0), scale=1 / 256, zero=-128)
    x = model.layer("RESHAPE", "flat", [x, ints(1, -1)])
    model.layer("FULLY_CONNECTED", "y", [x, *model.weights(5, 144)], options("FullyConnected"), span=8)
    text = check(model, {"x": noise(np.int8, 1, 6, 6, 3)})
    assert "transpose" not in tosa_tools.ops(text)
    assert tosa_tools.operators_left_by_vela(text) == 0


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_doubled_image_has_the_integers_of_litert(check, dtype):
    model = Quantised(dtype)
    x = model.image("x", 1, 8, 9, 4)
    for name, centres in {"centres": True, "edges": False}.items():
        model.layer(
            "RESIZE_BILINEAR", name, [x, ints(16, 18)], options("ResizeBilinear", halfPixelCenters=centres)
        )
    check(model, {"x": noise(dtype, 1, 8, 9, 4)})


def test_a_sum_around_an_axis_of_one_element_has_no_floats(check):
    model = Quantised(np.int8)
    x = model.convolution("conv", model.image("x", 1, 1, 3, 4))
    for op in ("SUM", "MEAN"):
        model.layer(op, op, [x, ints(2, 3)], options("Reducer"), span=7)
    check(model, {"x": noise(np.int8, 1, 1, 3, 4)})


def test_int16_goes_to_int32_without_float64(shapewright, tmp_path):
    model, inputs = Quantised(np.int16), {"x": noise(np.int16, 200)}
    model.op("QUANTIZE", "y", [model.image("x", 200)], dtype=np.int32, scale=3.1e-9, zero=3)
    path = model.write(tmp_path)
    tosa_tools.assert_results(
        *corpus.lowered(shapewright, path, inputs), next(interpret(path, inputs)).values(), steps=1
    )


def test_an_int8_lstm_has_no_floats(check):
    model, shape = int8_lstm(6)
    check(model, {"x": noise(np.int8, *shape)}, steps=1)


def test_a_pixel_joins_the_state_before_it_without_a_transpose(check):
    model = Quantised(np.int8)
    pixel = model.convolution("pixel", model.image("x", 1, 1, 1, 4))
    state = model.constant(noise(np.int8, 1, 4, 1, 4), **model.scheme(2))
    window = model.layer("CONCATENATION", "window", [state, pixel], options("Concatenation", axis=1))
    model.convolution("whole", window)
    part = model.layer("SLICE", "part", [window, ints(0, 2, 0, 1), ints(1, 3, 1, 2)])
    model.convolution("some", part, channels=2)
    assert "transpose" not in tosa_tools.ops(check(model, {"x": noise(np.int8, 1, 1, 1, 4)}))


def test_a_model_rounds_as_the_runtime_that_it_was_quantised_for(shapewright, tmp_path):
    model, inputs = Quantised(np.int8), {"x": noise(np.int8, 1, 40, 40, 4)}
    operands = [model.image("x", 1, 40, 40, 4), *model.weights(8, 1, 1, 4)]
    model.layer(
        "HARD_SWISH",
        "y",
        [model.layer("CONV_2D", "conv", operands, options("Conv2D", **STRIDES), span=0.73171)],
    )
    path, converted = model.write(tmp_path), tmp_path / "model.onnx"
    by_litert = next(interpret(path, inputs, kernels=OpResolverType.BUILTIN_REF))["y"]
    shapewright("optimize", path, "-o", converted)
    tosa_tools.assert_results(*corpus.lowered(shapewright, converted, inputs), [by_litert])

    plain = onnx.load(converted)
    del plain.metadata_props[:]
    onnx.save(plain, converted)
    by_onnx = open_session(plain)(inputs)["y"]
    text, arguments = corpus.lowered(shapewright, converted, inputs)
    [got] = tosa_tools.execute(text, arguments)
    # What is left are near ties, which float32 may round either way.
    assert np.sum(got != by_onnx) < np.sum(by_litert != by_onnx) / 10
    assert "doubleround" not in text


LAYERS = """<ir_version: 10, opset_import: ["": 21]> layers (float[2,4,6,6] x) => (OUTPUTS) {
    y0 = Conv <pads = [1, 1, 1, 1]> (x, w, b)
    grouped = Conv <group = 2> (x, half, b1)  y1 = Relu(grouped)
    y2 = ConvTranspose <strides = [2, 2]> (x, spread, b2)
    y3 = MatMul(x, matrix)  y4 = MatMul(x, x)  flat = Flatten(x)  y5 = Gemm <transB = 1> (flat, dense, b3)
    y6 = Add(x, m)  y7 = Mul(x, m)  y8 = Sigmoid(x)  y9 = Softmax <axis = 1> (x)
    y10 = AveragePool <kernel_shape = [3, 3]> (x)  y11 = GlobalAveragePool(x)
    y12 = MaxPool <kernel_shape = [2, 2]> (x)  y13 = Resize <mode = "linear"> (x, , scales)
    y14 = LeakyRelu(x)  y15 = Concat <axis = 1> (x, x)
}"""


class Samples(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.left = [{"x": x}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize(
    ("activations", "per_channel"), [("QInt8", True), ("QUInt8", False), ("QUInt8", True), ("QInt16", True)]
)
def test_what_onnx_runtime_quantised_is_within_a_step_of_it(shapewright, activations, per_channel, tmp_path):
    model = onnx.parser.parse_model(LAYERS.replace("OUTPUTS", ", ".join(f"y{at}" for at in range(16))))
    shapes = {"w": (4, 4, 3, 3), "half": (4, 2, 3, 3), "m": (6, 6), "dense": (4, 144)}
    shapes |= {"spread": (4, 4, 2, 3), "matrix": (6, 5), "b": (4,), "b1": (4,), "b2": (4,), "b3": (4,)}
    stored = {name: noise(np.float32, *shape) for name, shape in shapes.items()} | {
        "scales": np.float32([1, 1, 2, 2])
    }
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in stored.items()
    )
    x = noise(np.float32, 2, 4, 6, 6)
    quantization.quantize_static(
        onnx.shape_inference.infer_shapes(model),
        tmp_path / "qdq.onnx",
        Samples(x),
        per_channel=per_channel,
        activation_type=quantization.QuantType[activations],
        extra_options={"ActivationSymmetric": activations == "QInt16"},
    )
    # The model then takes and gives integers, in which a step can be counted.
    model = onnx.load(tmp_path / "qdq.onnx")
    last = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    [first] = [node.output[0] for node in model.graph.node if node.input[0] == "x"]
    ends = [last[value.name] for value in model.graph.output]
    shapewright(
        "extract", tmp_path / "qdq.onnx", "--inputs", first, "--outputs", *ends, "-o", tmp_path / "cut.onnx"
    )
    model.graph.output.add(name=first)
    inputs = {first: open_session(model)({"x": x})[first]}
    wanted = open_session(onnx.load(tmp_path / "cut.onnx"))(inputs)
    text, arguments = corpus.lowered(shapewright, tmp_path / "cut.onnx", inputs)
    # A multiplier for int16 has only 15 bits.
    tosa_tools.assert_results(
        text, arguments, wanted.values(), wanted, steps=2 if activations == "QInt16" else 1
    )
    assert "pro_fp" not in text, text[: text.index("func.func")]


def test_an_op_without_an_integer_form_is_named(lower):
    text = lower(
        "x: int8[2, 3]",
        "a = DequantizeLinear(x, 0.1); b = LpNormalization(a)\n"
        'y = QuantizeLinear(b, 0.01, int8[]{3}) as "norm"',
    )
    assert "// node 'norm' (QuantizeLinear) quantises a float" in text
    x = np.int8([[3, 4, 0], [-5, 0, 12]])
    tosa_tools.assert_results(text, [x], [np.int8([[63, 83, 3], [-35, 3, 95]])])
