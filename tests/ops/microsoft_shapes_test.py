"""The ops of com.microsoft against ONNX Runtime."""

import numpy as np
import pytest
from single_node import MICROSOFT, ONE, ZERO, Case, check, ones, scalar

HEADS = {"num_heads": 2}
GROUPS = {"num_heads": 4, "kv_num_heads": 2}
PAST = "b, 2, p-1, 8"
QUANTIZED = [ONE, ZERO]

FUSED = [
    Case("Attention", ["b, s, 8", ones(8, 24), ones(24), None, "2, c, 2, p-1, 4"], HEADS, 2),
    Case("Attention", ["b, s, 8", ones(8, 28), ones(28)], {**HEADS, "qkv_hidden_sizes": [8, 8, 12]}),
    Case(
        "QAttention",
        [
            "uint8: b, s, 8",
            ones(8, 24, dtype=np.uint8),
            ones(24),
            ONE,
            ONE,
            None,
            None,
            None,
            "2, b, 2, p, 4",
        ],
        HEADS,
        2,
    ),
    Case("MultiHeadAttention", ["b, s, 8", "c, t, 8", "b, t, 12"], HEADS, 3),
    Case("MultiHeadAttention", ["b, s, 8", "b, 2, t, 4", "b, 2, t, 4"], HEADS, 3),
    Case("MultiHeadAttention", ["b, s, 16", "b, t, 16", "b, t, 16", None, None, None, PAST, PAST], HEADS, 3),
    Case("Gelu", ["b, s"]),
    Case(
        "GroupQueryAttention",
        ["b, 1, 32", "b, 1, 16", "b, 1, 16", PAST, PAST, "int32: b = p-1", "int32: = p"],
        GROUPS,
        3,
        exact=False,
    ),
    Case(
        "GroupQueryAttention",
        ["b, 2, 64", None, None, PAST, PAST, "int32: b = 1", scalar(2, np.int32)],
        GROUPS,
        3,
    ),
    Case("RotaryEmbedding", ["b, s, 16", "int64: b, s = 0", ones(9, 4), ones(9, 4)], HEADS),
    Case("SkipLayerNormalization", ["b, s, h", "1, t, h", "h", "g"], outputs=4, most=2),
    Case("SkipSimplifiedLayerNormalization", ["s, h", "s, h", "h"], outputs=4),
    Case(
        "EmbedLayerNormalization",
        ["int32: b, s", "int32: b, t", ones(3, 4), ones(9, 4), ones(2, 4), ones(4), ones(4), "int32: c, s"],
        outputs=3,
        most=2,
    ),
    Case("BiasGelu", ["b, s, h", "g"]),
    Case("FastGelu", ["b, h", "g"]),
    Case("QuickGelu", ["b, h"]),
    Case("FusedMatMul", ["b, k, m", "n, l"], {"transA": 1, "transB": 1}, most=2),
    Case("FusedMatMul", ["m, 2, b, k", "k, 2, b, n"], {"transBatchA": 1, "transBatchB": 1}),
    Case("FusedMatMul", ["k, b, m", "b, k, n"], {"transBatchA": 1, "transA": 1}),
    Case("FusedGemm", ["m, k", "l, n"], {"activation": "Relu"}),
    Case("FusedConv", ["b, 2, n", ones(3, 2, 2)], {"activation": "Relu"}),
    Case(
        "MatMulNBits",
        ["b, s, 32", ones(3, 1, 16, dtype=np.uint8), ones(3)],
        {"K": 32, "N": 3, "bits": 4, "block_size": 32},
    ),
    Case("DynamicQuantizeMatMul", ["b, s, k", "uint8: l, n", ONE], most=2),
    Case("MatMulIntegerToFloat", ["uint8: s, k", "uint8: k, n", ONE, ONE]),
    Case("QGemm", ["uint8: m, k", *QUANTIZED, "uint8: k, n", *QUANTIZED]),
    Case("QGemm", ["uint8: m, k", *QUANTIZED, "uint8: n, k", *QUANTIZED, None, *QUANTIZED], {"transB": 1}),
    Case("QLinearAdd", ["uint8: a, b", *QUANTIZED, "uint8: c", *QUANTIZED * 2]),
    Case("QLinearWhere", ["bool: a, 1", "uint8: b", *QUANTIZED, "uint8: c", *QUANTIZED * 2]),
    Case("QLinearConcat", [*QUANTIZED, "uint8: a, b", *QUANTIZED, "uint8: c, d", *QUANTIZED], {"axis": -1}),
    Case("QLinearSoftmax", ["uint8: a, 3", *QUANTIZED * 2], {"opset": 13}),
    Case(
        "QLinearAveragePool",
        ["uint8: b, n, c", *QUANTIZED * 2],
        {"kernel_shape": [2], "strides": [2], "channels_last": 1},
    ),
    Case("QLinearGlobalAveragePool", ["uint8: b, n, c", *QUANTIZED * 2], {"channels_last": 1}),
    Case(
        "QLinearConv",
        ["uint8: b, n, 2", *QUANTIZED, ones(3, 2, 2, dtype=np.uint8), *QUANTIZED * 2],
        {"channels_last": 1},
    ),
    Case(
        "DynamicQuantizeLSTM",
        [
            "s, b, 3",
            ones(1, 3, 8, dtype=np.uint8),
            ones(1, 2, 8, dtype=np.uint8),
            *[None] * 5,
            *[ones(1), ones(1, dtype=np.uint8)] * 2,
        ],
        {"hidden_size": 2},
        3,
    ),
    Case(
        "GatherBlockQuantized", [ones(4, 16, dtype=np.uint8), "int64: b, s", ones(4, 1)], {"block_size": 32}
    ),
    Case(
        "GatherBlockQuantized",
        [ones(4, 32, dtype=np.uint8), "int64: s", ones(4, 1)],
        {"block_size": 32, "bits": 8},
    ),
]
for fused in FUSED:
    fused.domain, fused.least = MICROSOFT, 1  # some of these kernels end the process on an empty batch


@pytest.mark.parametrize("case", FUSED, ids=str)
def test_shapes_and_requirements_hold_wherever_onnx_runtime_runs(shapewright, tmp_path, case):
    check(shapewright, tmp_path, case)
