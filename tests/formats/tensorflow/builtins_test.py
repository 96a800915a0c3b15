"""The builtin ops that are converted only from TFLite, against LiteRT."""

import itertools

import numpy as np
import onnx
import pytest

from tests.formats.tensorflow.litert import assert_matches, noise
from tests.formats.tensorflow.model_files import Tflite, options
from tools.fuzz.runtime import open_session

CUBE = noise(np.float32, 4, 3, 5)
EDGES = np.float32(list(itertools.product([-np.inf, -2, -0.0, 0, 0.5, 2, np.inf], repeat=2))).T.copy()
SEGMENTS = [CUBE, np.int32([2, -1, 0, 2]), np.int32(4)]
CORNERS = np.abs(noise(np.float32, 12, 2))
BOXES = [
    np.hstack([CORNERS, CORNERS + 1]),
    noise(np.float32, 12),
    np.int32(8),
    np.float32(0.3),
    np.float32(-0.5),
]
WINDOW = {"strideW": 2, "strideH": 1, "filterWidth": 2, "filterHeight": 3}
# The op, its operands, its options, and the types of its results if not that of its first operand.
CASES = [
    ("ATAN2", list(EDGES)),
    ("BITWISE_XOR", [noise(np.int16, 3, 2), noise(np.int16, 2)]),
    ("RIGHT_SHIFT", [noise(np.int32, 6), np.int32([0, 1, 5, 17, 30, 31])]),
    ("BUCKETIZE", [EDGES[0]], options("Bucketize", boundaries=[-1, 0.5, 3]), [np.int32]),
    ("FAKE_QUANT", [CUBE], options("FakeQuant", min=-0.7, max=1.1, numBits=4)),
    ("L2_POOL_2D", [CUBE[None]], options("Pool2D", **WINDOW)),
    ("DYNAMIC_UPDATE_SLICE", [CUBE, noise(np.float32, 2, 1, 5), np.int32([3, 1, -2])]),
    ("DYNAMIC_UPDATE_SLICE", [CUBE, noise(np.float32, 4, 3, 2), np.int32([0, 0, 2])]),
    (
        "SPARSE_TO_DENSE",
        [np.int32([[0, 1], [2, 0]]), np.int32([3, 2]), CUBE[0, 0, :2], np.float32(7)],
        options("SparseToDense"),
        [np.float32],
    ),
    (
        "SPARSE_TO_DENSE",
        [np.int32([1, 3]), np.int32([5]), np.float32(1), np.float32(0)],
        options("SparseToDense"),
        [np.float32],
    ),
    (
        "CONV_3D_TRANSPOSE",
        [
            np.int32([1, 4, 3, 6, 2]),
            noise(np.float32, 3, 2, 2, 2, 5),
            noise(np.float32, 1, 2, 3, 2, 5),
            CUBE[0, 0, :2],
        ],
        options("Conv3D", strideD=2, strideH=1, strideW=3),
        [np.float32],
    ),
    ("MATRIX_DIAG", [CUBE]),
    ("MATRIX_SET_DIAG", [CUBE, noise(np.float32, 4, 3)]),
    ("MATRIX_SET_DIAG", [noise(np.float32, 5, 2), noise(np.float32, 2)]),
    ("SEGMENT_SUM", [CUBE, np.int32([0, 0, 1, 2])]),
    *((f"UNSORTED_SEGMENT_{kind}", [np.int32(CUBE * 5), *SEGMENTS[1:]]) for kind in ("MAX", "MIN")),
    *((f"UNSORTED_SEGMENT_{kind}", SEGMENTS) for kind in ("SUM", "PROD")),
    ("REVERSE_SEQUENCE", [CUBE, np.int32([0, 5, 2])], options("ReverseSequence", seqDim=2, batchDim=1)),
    ("UNIQUE", [np.int32([5, 1, 5, 3, 1])], options("Unique"), [np.int32] * 2),
    ("NON_MAX_SUPPRESSION_V4", BOXES, None, [np.int32] * 2),
    ("NON_MAX_SUPPRESSION_V5", [*BOXES, np.float32(0)], None, [np.int32, np.float32, np.int32]),
]


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_an_op_gives_litert_s_result(shapewright, case, tmp_path):
    op, operands, settings, types = (*case, None, None)[:4]
    model = Tflite()
    inputs = {f"x{at}": array for at, array in enumerate(operands) if isinstance(array, np.ndarray)}
    places = [model.input(name, array.dtype, array.shape) for name, array in inputs.items()]
    outputs = [model.tensor(f"y{at}", dtype) for at, dtype in enumerate(types or [operands[0].dtype])]
    model.node(op, places + operands[len(places) :], outputs, settings)
    assert_matches(shapewright, model.write(tmp_path), inputs, tmp_path)


@pytest.mark.parametrize("lengths", [(1, 8), (4, 4)])
def test_a_spectrum_needs_no_complex_tensor(shapewright, lengths, tmp_path):
    model = Tflite()
    spectrum = model.op(
        "RFFT2D",
        "spectrum",
        [model.input("x", np.float32, CUBE.shape), np.int32(lengths)],
        dtype=np.complex64,
    )
    rows = model.op("RESHAPE", "rows", [spectrum, np.int32([4, -1])], dtype=np.complex64)
    for op in ("COMPLEX_ABS", "REAL", "IMAG"):
        model.op(op, op, [rows])
    assert_matches(shapewright, model.write(tmp_path), {"x": CUBE}, tmp_path)


def test_strings_may_be_stored_and_picked(shapewright, tmp_path):
    model = Tflite()
    stored = np.frombuffer(np.int32([2, 16, 19, 21]).tobytes() + b"yesno", np.uint8)
    operands = [model.constant(stored, "STRING", [2]), model.input("i", np.int32, [3])]
    model.op("GATHER", "y", operands, options("Gather"), "STRING")
    shapewright("optimize", model.write(tmp_path), "-o", tmp_path / "out.onnx")
    picked = open_session(onnx.load(tmp_path / "out.onnx"))({"i": np.int32([1, 0, 1])})
    assert picked["y"].tolist() == ["no", "yes", "no"]
