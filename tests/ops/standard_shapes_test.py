"""The default domain against ONNX Runtime, above all where it departs from the spec."""

import itertools
import random

import numpy as np
import pytest
from single_node import Case, check, floats, ints, ones, scalar


def window_attributes(draw, largest_pad):
    kernel = draw.randint(1, 5)
    attributes = {
        "kernel_shape": [kernel],
        "strides": [draw.randint(1, 4)],
        "dilations": [draw.choice([1, 1, 2, 3])],
    }
    mode = draw.choice(["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    if mode == "NOTSET":
        return {**attributes, "pads": [draw.randint(0, largest_pad(kernel)) for _ in range(2)]}
    return {**attributes, "auto_pad": mode}


def window_cases():
    draw = random.Random(0)
    for _ in range(90):
        attributes = {**window_attributes(draw, lambda kernel: kernel - 1), "ceil_mode": draw.randint(0, 1)}
        op = draw.choice(["MaxPool", "AveragePool", "LpPool"])
        yield Case(op, [draw.choice(["1, 1, n", "n%2, 1, n//2", "0, 1, n"])], attributes, most=40)
    for _ in range(40):
        attributes = window_attributes(draw, lambda _: 4)
        if "pads" not in attributes:
            attributes["dilations"] = [1]  # ONNX Runtime has no dilated convolution with SAME
        yield Case("Conv", ["1, 2, n", ones(3, 2, *attributes["kernel_shape"])], attributes, most=20)
    for _ in range(40):
        attributes = window_attributes(draw, lambda _: 4)
        attributes["output_padding"] = [draw.randrange(*attributes["strides"])]
        weights = ones(2, 3, *attributes["kernel_shape"])
        yield Case("ConvTranspose", ["1, 2, n", weights], attributes, least=1, most=12)


def resize_cases():
    for scale in (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 8):
        yield Case("Resize", ["n", None, floats(scale)], most=50, assume="i0_0 <= 4096")
    for scale in (0.1, 1 / 3, 0.7, 1.1, 10 / 3):
        yield Case("Resize", ["n", None, floats(scale)], most=50, exact=False)
        yield Case("Resize", ["3, 10, 30, 90", None, floats(*[scale] * 4)])
    for policy, size in itertools.product(
        ["not_larger", "not_smaller"], [ints(5, 5), ints(4, 9), ints(21, 2)]
    ):
        yield Case(
            "Resize", ["3, 2, 14", None, None, size], {"keep_aspect_ratio_policy": policy, "axes": [2, 0]}
        )
    yield Case("Resize", ["a, b", None, None, ints(3, 2)])
    yield Case("Resize", ["a, b", None, None, ints(0, 2)])
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    yield Case("Resize", ["a, b", floats(0, 0, 0.5, 0.5), floats(2, 2)], crop)
    yield Case("Resize", ["a, b", floats(), floats(), ints(3, 2)], opset=11)
    yield Case("Resize", ["a, b", floats(2, 0.5)], opset=10)
    yield Case("Resize", ["a, b", None, "2 = s/2"], exact=False)
    yield Case("Upsample", ["a, b", floats(1, 2)], opset=9)
    yield Case("Upsample", ["a, b"], {"scales": [2.0, 3.0]}, opset=7)


GRAMS = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "mode": "TF", "ngram_counts": [0]}

STANDARD = [
    Case("MatMul", ["a, m, k", "b, k, n"], most=2),
    Case("MatMul", ["a, b, m, k", "c, l, n"], most=2),
    Case("MatMul", ["m, k", "b, l, n"], most=2),
    Case("MatMul", ["k", "b, l, n"], most=2),
    Case("MatMul", ["b, m, k", "l"], most=2),
    Case("Gemm", ["k, m", "n, k", "p, q"], {"transA": 1, "transB": 1}, most=2),
    Case("Einsum", ["a, b", "c, d"], {"equation": "ij,jk->ik"}, least=1, most=3),
    Case("Einsum", ["a, b, c", "d, e, c"], {"equation": "...ij, ...kj"}, least=1, most=2),
    Case("Einsum", ["a, b, c"], {"equation": "iji->ji"}, least=1, most=3),
    Case("Det", ["a, n, m"], least=1, most=3),
    Case("Conv", ["b, c, h, w", "m, d, k, 1"], {"group": 2, "pads": [2, 0, 1, 0]}, least=1),
    Case("ConvTranspose", ["b, 4, n", "4, m, k"], {"group": 2, "strides": [2]}, least=1),
    Case("ConvTranspose", ["b, 1, n", ones(1, 2, 3)], {"output_shape": [8], "strides": [2]}, least=1),
    Case("MaxPool", ["b, c, h, w"], {"kernel_shape": [2, 3], "strides": [2, 2]}, outputs=2),
    Case("GlobalMaxPool", ["b, c, n"]),
    Case("MaxUnpool", ["b, 1, n", "int64: b, 1, n = 0"], {"kernel_shape": [3], "strides": [2]}, least=1),
    Case("BatchNormalization", ["b, c, n", "c", "d", "c", "c"], least=1, most=3),
    Case("InstanceNormalization", ["b, c, n", "c", "d"], most=2),
    Case("LayerNormalization", ["b, m, n", "p, q", "r"], {"axis": 1}, outputs=3, most=2),
    Case("RMSNormalization", ["b, n", "p"], opset=23),
    Case("SimplifiedLayerNormalization", ["b, m, n", "n"], outputs=2),
    Case(
        "LSTM",
        ["s-1, b, 3", ones(1, 8, 3), ones(1, 8, 2), None, "int32: c = 0", "1, d, 2"],
        {"hidden_size": 2},
        3,
        least=1,
        most=3,
    ),
    Case(
        "GRU",
        ["s, b, 3", ones(2, 6, 3), ones(2, 6, 2)],
        {"hidden_size": 2, "direction": "bidirectional"},
        2,
        least=1,
    ),
    Case("RNN", ["s, b, 3", ones(1, 2, 3), ones(1, 2, 2)], {"hidden_size": 2}, 2, least=1),
    Case("TopK", ["a, n", ints(2)], outputs=2, least=1),
    Case("TopK", ["a, n"], {"k": 1, "axis": 0}, outputs=2, opset=9),
    Case("NonZero", [" = f"], exact=False),
    Case("Unique", ["a, n"], {"axis": 1}, outputs=4, exact=False),
    Case("Compress", ["a, n", "bool: m"], {"axis": 1}, exact=False),
    Case("NonMaxSuppression", ["b, n, 4", "b, c, m", ints(2)], most=2, exact=False),
    Case("RoiAlign", ["1, c, 4, 4", "r, 4", "int64: q = 0"], {"output_height": 2}, opset=16),
    Case("GridSample", ["b, c, 2, 2", "d, h, w, 2"], most=2),
    Case("SplitToSequence", ["n, m", scalar(2)], most=6, exact=False),
    Case("SplitToSequence", ["n, m"], {"keepdims": 0}),
    Case("SplitToSequence", ["n, m", scalar(1)], {"keepdims": 0}),
    Case("SplitToSequence", ["n, m", ints(2, 2)]),
    Case("DepthToSpace", ["b, 2*c, h, 2"], {"blocksize": 2}),
    Case("SpaceToDepth", ["b, 1, h, w"], {"blocksize": 2}),
    Case("ReverseSequence", ["s, b", "int64: c = 0"]),
    Case("OneHot", ["int64: a, b", scalar(3.7, np.float32), floats(0, 1)], {"axis": 1}, least=1),
    Case("DFT", ["b, n, 1"], {"onesided": 1}, least=1),
    Case("DFT", ["b, n, 2, 1", scalar(6)], {"onesided": 1}, opset=17, least=1),
    Case("STFT", ["1, n, 1", scalar(3), ones(4)], most=20),
    Case("TfIdfVectorizer", ["int64: b, n"], {**GRAMS, "ngram_indexes": [0, 4], "pool_int64s": [1, 2]}),
    Case(
        "Attention",
        ["b, s, 16", "c, t, 8", "d, t, 12"],
        {"q_num_heads": 4, "kv_num_heads": 2},
        4,
        opset=23,
        least=1,
        most=2,
    ),
    Case(
        "Attention",
        ["b, 2, s, 4", "b, 1, t, 4", "b, 1, t, 6", None, "b, 1, p-1, 4", "b, 1, p-1, 6"],
        outputs=4,
        opset=23,
        least=1,
    ),
    *(
        Case("Attention", operands, {"qk_matmul_output_mode": mode, **heads}, 4, opset=25, least=1, most=2)
        for mode in (0, 2)
        for operands, heads in [
            (["b, 2, s, 4", "c, 1, 3, 4", "c, 1, 3, 6", "d, 1, t, 3"], {}),
            (["b, s, 8", "c, 3, 4", "c, 3, 6", "d, 1, t, 3"], {"q_num_heads": 2, "kv_num_heads": 1}),
        ]
    ),
]


@pytest.mark.parametrize("case", [*window_cases(), *resize_cases(), *STANDARD], ids=str)
def test_shapes_and_requirements_hold_wherever_onnx_runtime_runs(shapewright, tmp_path, case):
    check(shapewright, tmp_path, case)
