"""The spellings of `--shape`."""

import pytest

from tests.adapt.small_models import input_dims, write_model

ONE = "g (float[batch, 3, height, max] x) => (y) { y = Relu(x) }"
TWO = """g (float[batch, "p2o.Dim.0"] "x:0", float[batch, past, "past + seq", seq] x) => (y, z) {
  y = Relu("x:0")  z = Relu(x) }"""


def inferred(shapewright, tmp_path, text, *shapes, check=True):
    source = write_model(tmp_path / "in.onnx", text)
    return shapewright(
        "infer", source, *(f"--shape={shape}" for shape in shapes), "-o", tmp_path / "out.onnx", check=check
    )


@pytest.mark.parametrize(
    "shape",
    [
        "x=1,3,8,9",
        "x:1,3,8,9",
        "x=1x3x8x9",
        "x:1x3x8x9",
        "x=[1, 3, 8, 9]",
        "x:(1,3,8,9)",
        "x[1,3,8,9]",
        "1,3,8,9",
        "[1,3,8,9]",
        "1x3x8x9",
        "batch=1,height=8,max=9",
        "batch:1 x=?,?,8,9",
    ],
)
def test_one_input(shapewright, tmp_path, shape):
    inferred(shapewright, tmp_path, ONE, shape)
    assert input_dims(tmp_path / "out.onnx") == {"x": [1, 3, 8, 9]}


@pytest.mark.parametrize(
    "shapes",
    [
        ["x:0=1,2", "x=1,3,7,4"],
        ["x:0:1,2 x:1,3,7,4"],
        ["x:1x3x7x4,x:0:1x2"],
        ["x:0=1,2;x=1,3,7,4"],
        ["x:0[1,2],x[1,3,7,4]"],
        ["batch=1", "p2o.Dim.0=2", "past=3 seq=4"],
    ],
)
def test_several_inputs_with_odd_names(shapewright, tmp_path, shapes):
    assert inferred(shapewright, tmp_path, TWO, *shapes).stderr == ""
    assert input_dims(tmp_path / "out.onnx") == {"x:0": [1, 2], "x": [1, 3, 7, 4]}


@pytest.mark.parametrize(
    ("text", "shape", "message"),
    [
        (TWO, "1,2", "write it as INPUT=DIM"),
        (ONE, "z:1,3,8,9", "there is no input named 'z'; the known ones are x"),
        (ONE, "x=1x3x8", "that input has 4 axes, not 3"),
        (ONE, "batch=1,2", "'batch' is a dimension, and takes one size"),
        (ONE, "batch=1 batch=2", "'batch' is given two sizes"),
        (ONE, "x=1,4,8,9", "the model fixes that size at 3, not 4\n  `shapewright resize` changes"),
    ],
)
def test_a_wrong_shape(shapewright, tmp_path, text, shape, message):
    ended = inferred(shapewright, tmp_path, text, shape, check=False)
    assert ended.returncode == 1 and message in ended.stderr


def test_a_name_does_not_free_a_fixed_size_and_says_what_does(shapewright, tmp_path):
    ended = inferred(shapewright, tmp_path, ONE, "x=1,channels,8,9")
    assert "the model fixes 'channels' at 3" in ended.stderr and "`shapewright resize`" in ended.stderr
    assert input_dims(tmp_path / "out.onnx") == {"x": [1, 3, 8, 9]}
