"""The ways in which a TFLite file stores its weights, and the files that store them wrongly."""

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.formats.tensorflow.litert import assert_matches, noise
from tests.formats.tensorflow.model_files import Tflite, options
from tests.formats.tensorflow.model_files_test import refusal
from tools.schema import tflite

ROWS, TABLE = noise(np.float32, 2, 64), noise(np.float32, 4, 64)
SCALES = np.float32([0.1, 0.2, 0.3, 0.4])


def packed(values, bits):
    fields = values.reshape(-1, 8 // bits).astype(np.uint8) & (2**bits - 1)
    return (fields << np.arange(0, 8, bits)).sum(1).astype(np.uint8)


def dense_layer(model, weights):
    model.op(
        "FULLY_CONNECTED",
        "y",
        [model.input("x", np.float32, [2, 64]), weights, -1],
        options("FullyConnected"),
    )
    return model


def in_blocks(model, scales, size):
    blocks = schema.BlockwiseQuantizationT(model.constant(scales), -1, size)
    return schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=blocks
    )


@pytest.mark.parametrize(("bits", "blocks"), [(8, 0), (4, 0), (4, 2), (2, 0)])
def test_integer_weights_of_a_float_model_stay_integers(shapewright, bits, blocks, tmp_path):
    model, values = Tflite(), noise(np.int8, 4, 64) >> 8 - bits
    scales = np.float16(np.outer(SCALES, [1, 3])) if blocks else SCALES[:, None]
    scheme = {"quantization": in_blocks(model, scales, 32)} if blocks else {"scale": SCALES}
    weights = model.constant(packed(values, bits), f"INT{bits}", values.shape, **scheme)
    dense_layer(model, weights).op("EMBEDDING_LOOKUP", "rows", [model.input("ids", np.int32, [3]), weights])
    inputs, path = {"x": ROWS, "ids": np.int32([3, 0, 3])}, model.write(tmp_path)
    # LiteRT also rounds the activations to 8 bits.
    assert_matches(shapewright, path, inputs, tmp_path, tolerance=0.02)
    real = values * np.float32(scales).repeat(64 // scales.shape[1], 1)
    written = assert_matches(
        shapewright, path, inputs, tmp_path, {"y": ROWS @ real.T, "rows": real[[3, 0, 3]]}
    )
    kinds = {tensor.data_type for tensor in written.graph.initializer if tensor.dims == [4, 64]}
    assert onnx.TensorProto.FLOAT not in kinds
    assert (onnx.TensorProto.INT4 in kinds) == (bits == 4)


def test_an_old_file_calls_signed_weights_uint8(shapewright, tmp_path):
    model = Tflite()
    weights = model.constant(noise(np.uint8, 4, 64), scale=0.01)
    dense_layer(model, weights).op("EMBEDDING_LOOKUP", "rows", [np.int32([2]), weights])
    assert_matches(shapewright, model.write(tmp_path), {"x": ROWS}, tmp_path, tolerance=0.02)


def test_four_bit_filters_of_an_int8_model(shapewright, tmp_path):
    model, values = Tflite(), noise(np.int8, 4, 3, 3, 2) >> 4
    x = model.input("x", np.int8, [1, 5, 5, 2], scale=0.01, zero=5)
    operands = [x, model.constant(packed(values, 4), "INT4", values.shape, scale=SCALES)]
    operands.append(model.constant(np.int32([1, -200, 30, 0]), scale=SCALES * 0.01))
    model.op("CONV_2D", "y", operands, options("Conv2D", strideW=1, strideH=1), np.int8, scale=0.1)
    assert_matches(shapewright, model.write(tmp_path), {"x": noise(np.int8, 1, 5, 5, 2)}, tmp_path, steps=1)


def sparse_model(segments=(0, 2, 3), indices=(0, 15, 7), count=24):
    """Blocks of 2 by 4, of which each row of blocks lists those that it has."""
    model, kinds = Tflite(), schema.SparseIndexVector
    listed = schema.DimensionMetadataT(
        schema.DimensionType.SPARSE_CSR,
        0,
        kinds.Uint16Vector,
        schema.Uint16VectorT(list(segments)),
        kinds.Uint8Vector,
        schema.Uint8VectorT(list(indices)),
    )
    dense = [schema.DimensionMetadataT(denseSize=size) for size in (2, 2, 4)]
    sparsity = schema.SparsityParametersT([0, 1, 2, 3], [0, 1], [dense[0], listed, *dense[1:]])
    stored = model.constant(noise(np.float16, count), shape=[4, 64], sparsity=sparsity)
    halves = model.op("DENSIFY", "halves", [stored], dtype=np.float16)
    return dense_layer(model, model.op("DEQUANTIZE", "weights", [halves]))


def test_sparse_weights_are_filled_in(shapewright, tmp_path):
    assert_matches(shapewright, sparse_model().write(tmp_path), {"x": ROWS}, tmp_path)


@pytest.mark.parametrize(
    "fault", [{"segments": (0, 2)}, {"segments": (0, 2, 4)}, {"indices": (0, 16, 7)}, {"count": 23}]
)
def test_wrong_sparse_indices_are_refused(shapewright, fault, tmp_path):
    assert "its sparse indices do not fit" in refusal(shapewright, sparse_model(**fault).write(tmp_path))


def external_model(folder, name="weights.bin", offset=16, packing="unpacked"):
    model = Tflite()
    (folder / "weights.bin").write_bytes(bytes(16) + TABLE.tobytes())
    model.model.externalBufferGroups = [schema.ExternalBufferGroupT(name)]
    model.model.externalBuffers = [schema.ExternalBufferT(2**31 + 5, 0, offset, TABLE.nbytes, packing)]
    return dense_layer(model, model.tensor("w", np.float32, [4, 64], externalBuffer=2**31 + 5)).write(folder)


def test_weights_may_lie_in_another_file(shapewright, tmp_path):
    path = external_model(tmp_path)
    assert_matches(shapewright, path, {"x": ROWS}, tmp_path, {"y": ROWS @ TABLE.T})
    assert shapewright("optimize", path, "-o", tmp_path / "weights.bin", check=False).returncode == 1
    assert (tmp_path / "weights.bin").read_bytes()[16:] == TABLE.tobytes()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"name": "gone.bin"}, "external data 'gone.bin': cannot read"),
        ({"name": "../weights.bin"}, "outside the model's folder"),
        ({"offset": 17}, "it may be truncated"),
        ({"packing": "tiled"}, "FULLY_CONNECTED (of weights packed as 'tiled')"),
    ],
)
def test_external_weights_that_cannot_be_read_are_named(shapewright, fault, reason, tmp_path):
    assert reason in refusal(shapewright, external_model(tmp_path, **fault))


@pytest.mark.parametrize(
    ("scheme", "reason"),
    [
        ({"scale": [1, 2, 3]}, "its 3 scales do not fit its shape"),
        ({"scale": SCALES, "axis": 2}, "its 4 scales do not fit its shape"),
        ({"scale": np.nan}, "its scale is not finite"),
        ({"scale": 1, "zero": 128}, "its zero point is out of the range of int8"),
        ({"scale": 1, "dtype": "INT4"}, "its 256 bytes do not fit its shape"),
    ],
)
def test_a_wrong_quantisation_is_refused(shapewright, scheme, reason, tmp_path):
    model = Tflite()
    dense_layer(model, model.constant(noise(np.int8, 4, 64), **scheme))
    assert f"tensor 'constant': {reason}" in refusal(shapewright, model.write(tmp_path))


def test_the_numbers_are_those_of_the_schema():
    assert tflite.HEADER.read_text() == tflite.header(), "run tools/schema/tflite.py, and read what changes"
