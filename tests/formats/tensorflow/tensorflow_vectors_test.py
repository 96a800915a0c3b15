"""Single ops with TensorFlow's recorded results, as model files: many to a file, and one to a refusal."""

import json

import numpy as np
import pytest

from tests.formats.tensorflow.model_files import GraphDef, Tflite, options
from tests.formats.tensorflow.three_ways import assert_fails, assert_gives, run

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
# The op, its name in TFLite, and the keys of its operands.
FILES = {
    "tf_strided_slice": ("StridedSlice", "STRIDED_SLICE", ("begin", "end", "strides")),
    "tf_slice_size": ("Slice", "SLICE", ("begin", "size")),
    "unravel_index": ("UnravelIndex", None, ("indices", "dims")),
}
# Whether the sizes and the bounds are fixed.
FORMS = {"static": (True, True), "any size": (False, True), "run-time bounds": (False, False)}
VECTORS_PER_MODEL = 100
# Inference is slow where nothing is fixed. tests/ops/kernels runs every vector in that form.
RUN_TIME_SAMPLE = 16


def vectors(shared, file, refused):
    lines = (shared / "vectors" / f"{file}.jsonl").read_text().splitlines()
    found = [vector for vector in map(json.loads, lines) if vector.get("error", False) == refused]
    assert found
    return found


def build(file, batch, form, use_tflite, folder):
    op, code, keys = FILES[file]
    fixed_sizes, fixed_bounds = FORMS[form]
    model = Tflite() if use_tflite and code else GraphDef()
    inputs, outputs = {}, {}

    def feed(name, array, fixed):
        inputs[name] = array
        return model.input(name, array.dtype, [size if fixed else -1 for size in array.shape])

    for number, vector in enumerate(batch):
        dtype = vector.get("dtype", "int64")
        operands = []
        if "shape" in vector:
            data = np.arange(np.prod(vector["shape"]), dtype=np.int32).reshape(vector["shape"])
            operands.append(feed(f"x{number}", data, fixed_sizes))
        for key in keys:
            array = np.array(vector[key], dtype)
            fixed = fixed_bounds and key != "indices"
            operands.append(model.constant(array) if fixed else feed(f"{key}{number}", array, True))
        masks = {mask: vector[mask] for mask in MASKS if mask in vector}
        if isinstance(model, Tflite):
            settings = {mask.title().replace("_", ""): bits for mask, bits in masks.items()}
            settings = {mask[0].lower() + mask[1:]: bits for mask, bits in settings.items()}
            model.op(code, f"y{number}", operands, options(op, **settings), np.int32)
        else:
            model.op(op, f"y{number}", operands, **masks)
        if "out" in vector:
            result = np.array(vector["out"], np.int32 if "shape" in vector else dtype)
            outputs[f"y{number}"] = result.reshape(vector["out_shape"])
    return model.write(folder), inputs, outputs


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("file", FILES)
def test_each_result_is_tensorflows(shapewright, shared, file, form, tmp_path):
    accepted = vectors(shared, file, refused=False)[:: 1 if FORMS[form][1] else RUN_TIME_SAMPLE]
    for number, start in enumerate(range(0, len(accepted), VECTORS_PER_MODEL)):
        use_tflite = (number + list(FORMS).index(form)) % 2
        model, *pair = build(file, accepted[start : start + VECTORS_PER_MODEL], form, use_tflite, tmp_path)
        written = assert_gives(shapewright, model, [pair], tmp_path)
        if FORMS[form][1]:
            stored = {tensor.name for tensor in written.graph.initializer}
            assert all(
                set(node.input[1:]) <= stored for node in written.graph.node if node.op_type == "Slice"
            )


@pytest.mark.parametrize("file", FILES)
def test_what_tensorflow_refuses_is_an_error(shapewright, shared, file, tmp_path):
    for number, vector in enumerate(vectors(shared, file, refused=True)):
        model, inputs, _ = build(file, [vector], list(FORMS)[number % 3], number % 2, tmp_path)
        assert run(shapewright, model, inputs, tmp_path, check=False) is None, vector


@pytest.mark.parametrize("file", ["tf_slice_size", "unravel_index"])
def test_the_onnx_that_is_written_refuses_it_too(shapewright, shared, file, tmp_path):
    written = 0
    for vector in vectors(shared, file, refused=True)[:: RUN_TIME_SAMPLE // 4]:
        model, inputs, _ = build(file, [vector], "run-time bounds", False, tmp_path)
        if shapewright("infer", model, check=False).returncode == 0:
            assert_fails(shapewright, model, [inputs], tmp_path)
            written += 1
    assert written
