"""The full-size models that executor.py times, and their inputs.

Some come from the Hugging Face hub. The others have a published architecture and seeded weights, which take
as long as trained ones. ONNX Runtime's own tools quantise and halve them.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from executor_cases import Arrays
from hub_models import seed_random_ops
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

MICROSOFT = "com.microsoft"
MINILM = "Xenova/all-MiniLM-L6-v2"
# Of SmolLM2-135M.
LAYERS, WIDTH, HEADS, SHARED_HEADS, INNER, WORDS = 30, 576, 9, 3, 1536, 49152


class Network:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int, terms: float = 100) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) / np.float32(terms**0.5))

    def __call__(self, op: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
        outputs = outputs or [f"t{len(self.nodes)}"]
        self.nodes.append(helper.make_node(op, inputs, outputs, f"n{len(self.nodes)}", **attributes))
        return outputs[0]

    def linear(self, x: str, inner: int, outer: int, bias: bool = False) -> str:
        product = self("MatMul", x, self.weights(inner, outer, terms=inner))
        return self("Add", product, self.weights(outer)) if bias else product

    def convolve(self, x: str, channels: int, filters: int, size: int, stride: int = 1, rank: int = 2) -> str:
        weights = self.weights(filters, channels, *[size] * rank, terms=channels * size**rank)
        window = {"strides": [stride] * rank, "pads": [size // 2] * 2 * rank, "kernel_shape": [size] * rank}
        return self("Conv", x, weights, self.weights(filters), outputs=None, **window)

    def model(self, inputs: dict[str, tuple[int, list[Any]]], outputs: list[str]) -> onnx.ModelProto:
        declared = [helper.make_tensor_value_info(name, *form) for name, form in inputs.items()]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "network", declared, results, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def resnet50() -> onnx.ModelProto:
    net = Network()
    x = net("Relu", net.convolve("image", 3, 64, 7, 2))
    x, channels = net("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = net("Relu", net.convolve(x, channels, width, 1))
            y = net.convolve(net("Relu", net.convolve(y, width, width, 3, stride)), width, 4 * width, 1)
            skip = x if block else net.convolve(x, channels, 4 * width, 1, stride)
            x, channels = net("Relu", net("Add", y, skip)), 4 * width
    x = net("Flatten", net("GlobalAveragePool", x))
    x = net("Gemm", x, net.weights(1000, channels, terms=channels), net.weights(1000), transB=1)
    return net.model({"image": (TensorProto.FLOAT, [1, 3, 224, 224])}, [x])


def whisper_encoder() -> onnx.ModelProto:
    """Of the tiny model, as PyTorch exports it."""
    net, width = Network(), 384

    def gelu(x: str) -> str:
        erf = net("Erf", net("Div", x, net.constant(np.float32(2**0.5))))
        return net(
            "Mul", net("Mul", x, net("Add", erf, net.constant(np.float32(1)))), net.constant(np.float32(0.5))
        )

    def normalized(x: str) -> str:
        return net("LayerNormalization", x, net.weights(width, terms=1), net.weights(width))

    def heads(x: str, order: list[int]) -> str:
        return net("Transpose", net("Reshape", x, net.constant([1, -1, 6, 64])), perm=order)

    x = gelu(net.convolve(gelu(net.convolve("mel", 80, width, 3, rank=1)), width, width, 3, 2, rank=1))
    x = net("Add", net("Transpose", x, perm=[0, 2, 1]), net.weights(1500, width))
    for _ in range(4):
        y = normalized(x)
        query, key, value = (net.linear(y, width, width, bias) for bias in (True, False, True))
        query = net("Mul", query, net.constant(np.float32(0.125)))
        weights = net("Softmax", net("MatMul", heads(query, [0, 2, 1, 3]), heads(key, [0, 2, 3, 1])), axis=-1)
        y = net("Transpose", net("MatMul", weights, heads(value, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = net("Add", x, net.linear(net("Reshape", y, net.constant([1, -1, width])), width, width, True))
        x = net(
            "Add",
            x,
            net.linear(gelu(net.linear(normalized(x), width, 4 * width, True)), 4 * width, width, True),
        )
    return net.model({"mel": (TensorProto.FLOAT, [1, 80, 3000])}, [normalized(x)])


def decoder() -> onnx.ModelProto:
    """In the ops that ONNX Runtime's model builder writes."""
    net, head = Network(), WIDTH // HEADS
    inputs: dict[str, tuple[int, list[Any]]] = {
        "ids": (TensorProto.INT64, [1, "seq"]),
        "last": (TensorProto.INT32, [1]),
        "total": (TensorProto.INT32, []),
    }
    angles = np.outer(np.arange(8192), 1e5 ** (-np.arange(0, head, 2) / head))
    tables = [net.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def normalized_sum(x: str, y: str) -> tuple[str, str]:
        names = [f"normal{len(net.nodes)}", "", "", f"sum{len(net.nodes)}"]
        net(
            "SkipSimplifiedLayerNormalization",
            x,
            y,
            net.weights(WIDTH, terms=1),
            outputs=names,
            domain=MICROSOFT,
            epsilon=1e-5,
        )
        return names[3], names[0]

    x = net("Gather", net.weights(WORDS, WIDTH, terms=1), "ids")
    y, presents = net("SimplifiedLayerNormalization", x, net.weights(WIDTH, terms=1)), []
    for layer in range(LAYERS):
        pasts = [f"past_{kind}{layer}" for kind in ("keys", "values")]
        inputs |= dict.fromkeys(pasts, (TensorProto.FLOAT, [1, SHARED_HEADS, "past", head]))
        presents += [name.replace("past", "present") for name in pasts]
        y = net(
            "GroupQueryAttention",
            *[
                net.linear(y, WIDTH, (HEADS + 2 * SHARED_HEADS) * head),
                "",
                "",
                *pasts,
                "last",
                "total",
                *tables,
            ],
            outputs=[f"attended{layer}", *presents[-2:]],
            domain=MICROSOFT,
            num_heads=HEADS,
            kv_num_heads=SHARED_HEADS,
            do_rotary=1,
        )
        x, y = normalized_sum(x, net.linear(y, WIDTH, WIDTH))
        gate, up = net.linear(y, WIDTH, INNER), net.linear(y, WIDTH, INNER)
        x, y = normalized_sum(
            x, net.linear(net("Mul", net("Mul", gate, net("Sigmoid", gate)), up), INNER, WIDTH)
        )
    return net.model(inputs, [net.linear(y, WIDTH, WORDS), *presents])


def from_hub(repository: str, file: str = "onnx/model.onnx") -> onnx.ModelProto:
    model = onnx.load(hf_hub_download(repository, file))
    seed_random_ops(model)
    return model


def kokoro() -> onnx.ModelProto:
    """With a little added to its spectrum. It takes the phases of bins that are only rounding noise."""
    model = from_hub("onnx-community/Kokoro-82M-v1.0-ONNX")
    place, node = next((place, node) for place, node in enumerate(model.graph.node) if node.op_type == "STFT")
    model.graph.node.insert(place + 1, helper.make_node("Add", ["spectrum", "little"], [node.output[0]]))
    model.graph.initializer.append(numpy_helper.from_array(np.array(0.01, np.float32), "little"))
    node.output[0] = "spectrum"
    return model


def with_four_bits(source: Path) -> onnx.ModelProto:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    model: onnx.ModelProto = quantizer.model.model
    return model


def with_qdq(source: Path) -> onnx.ModelProto:
    class Images(quantization.CalibrationDataReader):  # type: ignore[misc]  # the package has no annotations
        def __init__(self) -> None:
            self.rest = [noise(image=(1, 3, 224, 224))]

        def get_next(self) -> Arrays | None:
            return self.rest.pop() if self.rest else None

    made = source.with_suffix(".part")
    quantization.quantize_static(
        source, made, Images(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    model = onnx.load(made, "protobuf")
    made.unlink()
    return model


# Each gets a way to the files of the others.
MAKERS: dict[str, Callable[[Callable[[str], Path]], onnx.ModelProto]] = {
    "minilm": lambda _: from_hub(MINILM),
    "minilm-int8": lambda _: from_hub(MINILM, "onnx/model_quantized.onnx"),
    "minilm-float16": lambda file: convert_float_to_float16(onnx.load(file("minilm")), keep_io_types=True),
    "minilm-4bit": lambda file: with_four_bits(file("minilm")),
    "resnet": lambda _: resnet50(),
    "resnet-qdq": lambda file: with_qdq(file("resnet")),
    "whisper": lambda _: whisper_encoder(),
    "decoder": lambda _: decoder(),
    "decoder-4bit": lambda file: with_four_bits(file("decoder")),
    "piper": lambda _: from_hub(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    "kokoro": lambda _: kokoro(),
}


def model_file(name: str, folder: Path) -> Path:
    """Made once, and kept in `folder`."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        logging.disable(logging.WARNING)  # the quantisers report each node
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(MAKERS[name](lambda other: model_file(other, folder)), path)
    return path


def noise(**shapes: tuple[int, ...]) -> Arrays:
    return {
        name: np.random.default_rng(1).standard_normal(shape, np.float32) for name, shape in shapes.items()
    }


def tokens(count: int, high: int) -> Any:
    return np.random.default_rng(count).integers(1, high, (1, count))


def sentence() -> Arrays:
    ones = np.ones((1, 128), np.int64)
    return {"input_ids": tokens(128, 30000), "attention_mask": ones, "token_type_ids": 0 * ones}


def prompt(length: int, past: int) -> Arrays:
    shape = (1, SHARED_HEADS, past, WIDTH // HEADS)
    caches = noise(**{f"past_{kind}{layer}": shape for layer in range(LAYERS) for kind in ("keys", "values")})
    total = np.array(past + length, np.int32)
    return {"ids": tokens(length, WORDS), "last": np.array([total - 1], np.int32), "total": total, **caches}


def next_token(feeds: Arrays, outputs: Arrays) -> Arrays:
    caches = {name.replace("present", "past"): array for name, array in outputs.items() if "present" in name}
    return {"ids": feeds["ids"], "last": feeds["last"] + 1, "total": np.asarray(feeds["total"] + 1), **caches}


@dataclass
class FullSize:
    title: str
    file: str
    feeds: Callable[[], Arrays]
    # The greatest error that is allowed, as a share of the root mean square of an output.
    tolerance: float = 1e-3
    is_integer: bool = False
    # For a decoder, whose every call has new sizes.
    advance: Callable[[Arrays, Arrays], Arrays] | None = None


FULL_SIZE = [
    FullSize("MiniLM, 128 tokens, float32", "minilm", sentence),
    FullSize("MiniLM, float16", "minilm-float16", sentence, 0.01),
    # Each rounding that goes the other way changes later ones. Both are 0.18 from the float32 model.
    FullSize("MiniLM, int8", "minilm-int8", sentence, 0.25, is_integer=True),
    FullSize("MiniLM, 4 bits", "minilm-4bit", sentence),
    FullSize("ResNet-50, float32", "resnet", lambda: noise(image=(1, 3, 224, 224))),
    FullSize(
        "ResNet-50, QDQ int8", "resnet-qdq", lambda: noise(image=(1, 3, 224, 224)), 0.05, is_integer=True
    ),
    FullSize("Whisper tiny's encoder, float32", "whisper", lambda: noise(mel=(1, 80, 3000))),
    FullSize(
        "Piper, 40 phonemes, float32",
        "piper",
        lambda: {
            "input": tokens(40, 100),
            "input_lengths": np.array([40]),
            "scales": np.array([0, 1, 0], np.float32),
        },
    ),
    # Its phases add up over the whole sentence, which magnifies any rounding.
    FullSize(
        "Kokoro, 12 phonemes, float32",
        "kokoro",
        lambda: {
            "input_ids": tokens(12, 100),
            "style": noise(style=(1, 256))["style"] / 10,
            "speed": np.ones(1, np.float32),
        },
        0.1,
    ),
    FullSize("SmolLM2-135M, prefill of 128, float32", "decoder", lambda: prompt(128, 0)),
    FullSize("SmolLM2-135M, decoding, float32", "decoder", lambda: prompt(1, 128), advance=next_token),
    FullSize("SmolLM2-135M, prefill of 128, 4 bits", "decoder-4bit", lambda: prompt(128, 0)),
    FullSize("SmolLM2-135M, decoding, 4 bits", "decoder-4bit", lambda: prompt(1, 128), advance=next_token),
]
