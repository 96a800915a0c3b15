"""The rows of docs/onnx-runtime.md as probes, and cases that an older ONNX Runtime got wrong.

A probe that ONNX Runtime no longer passes shows that a newer release has changed: follow it in the op's
definition and in that page.
"""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import pytest
from op_samples import Sample, model_of

NAN, INF = np.nan, np.inf


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype="float32").reshape(shape)


def ints(*values, dtype="int64"):
    return np.array(values, dtype)


def floats(*values):
    return np.array(values, "float32")


@dataclass
class Probe:
    """`result` is the last output's shape as a tuple, its elements as a list, or None for a refusal."""

    op: str
    sample: Sample
    result: tuple | list | None
    opset: int

    def model(self, stored=False):
        return model_of([self.sample.node(self.op)], self.sample.feeds(), self.opset, stored)

    def assert_gives(self, output):
        if output is None or self.result is None:
            assert output is self.result
        elif isinstance(self.result, tuple):
            assert output.shape == self.result
        else:
            np.testing.assert_array_equal(output.ravel(), np.array(self.result, output.dtype))


def probe(result, op, *inputs, outputs=1, opset=21, **attributes):
    return Probe(
        op, Sample([None if x is None else np.asarray(x) for x in inputs], attributes, outputs), result, opset
    )


def pool(result, length, op="MaxPool", **attributes):
    return probe(result, op, counting(1, 1, length), **attributes)


SIZES = {
    "a window overhangs": pool((1, 1, 1), 2, kernel_shape=[3], strides=[2]),
    "a window starts past the input": pool(
        (1, 1, 1), 3, kernel_shape=[1], strides=[3], ceil_mode=1, opset=12
    ),
    "valid rounds up": pool((1, 1, 2), 3, kernel_shape=[2], strides=[2], ceil_mode=1, auto_pad="VALID"),
    "same ignores dilation": pool(
        (1, 1, 3), 8, kernel_shape=[3], strides=[2], dilations=[2], auto_pad="SAME_UPPER"
    ),
    "short transposed kernel": probe(
        (1, 1, 5), "ConvTranspose", counting(1, 1, 2), counting(1, 1, 2), strides=[3], auto_pad="SAME_UPPER"
    ),
    "whole output shape": probe(
        (1, 1, 4), "ConvTranspose", counting(1, 1, 2), counting(1, 1, 2), strides=[2], output_shape=[1, 1, 4]
    ),
    "scale in float32": probe((7,), "Resize", counting(10), None, floats(0.7)),
    "a crop keeps the size": probe(
        (8,),
        "Resize",
        counting(4),
        floats(0, 0.5),
        floats(2),
        coordinate_transformation_mode="tf_crop_and_resize",
    ),
    "resize to nothing": probe(None, "Resize", counting(4), None, None, [0]),
    "slice down to the greatest end": probe((3,), "Slice", counting(3), [-1], [2**63 - 1], [0], [-1]),
    "slice down to the greatest int32": probe((3,), "Slice", counting(3), [-1], [2**31 - 1], [0], [-1]),
    "-1 beside an allowed 0": probe((0, 8, 3), "Reshape", counting(0, 4, 6), [0, -1, 3], allowzero=1),
    "-1 beside an allowed 0, of two": probe((0, 6), "Reshape", counting(0, 0, 6), [0, -1], allowzero=1),
    "-1 beside an allowed 0, not dividing": probe(None, "Reshape", counting(0, 4), [0, -1, 3], allowzero=1),
    "-1 beside an allowed 0, not empty": probe(None, "Reshape", counting(2, 4), [0, -1], allowzero=1),
    "-1 beside a copied 0": probe(None, "Reshape", counting(0, 4), [0, -1]),
    "empty split": probe((2,), "Split", counting(4), ints(), outputs=2),
    "empty last part": probe((0,), "Split", counting(4), outputs=3, num_outputs=3),
    "negative last part": probe(None, "Split", counting(1), outputs=3, num_outputs=3),
    "squeeze by no axes": probe((2,), "Squeeze", counting(1, 2), ints()),
    "squeeze twice": probe((2,), "Squeeze", counting(1, 2), [0, 0]),
    "reduce twice": probe((2,), "ReduceSum", counting(2, 3), [1, -1], keepdims=0),
    "pad twice": probe((6,), "Pad", counting(2), [1, 2, 1, 2], None, [0, 0]),
    "reduce a scalar": probe((), "ReduceSum", counting(), [2]),
    "reduce an empty input from the end": probe((0, 1), "ReduceSum", counting(0, 3), [-1]),
    "the same without keepdims": probe((3,), "ReduceSum", counting(3, 0), [-1], keepdims=0),
    "reduce nothing of an empty input": probe(
        (0, 3), "ReduceSum", counting(0, 3), ints(), noop_with_empty_axes=1
    ),
    "best of nothing": probe(None, "ArgMax", counting(3, 0), axis=1),
    "best of nothing, for no row": probe((0, 1), "ArgMax", counting(0, 0), axis=1),
    "inner 0 broadcasts": probe((3, 2, 4), "MatMul", counting(1, 2, 0), counting(3, 0, 4)),
    "inner 0 is checked": probe(None, "MatMul", counting(2, 2, 0), counting(3, 0, 4)),
    "vectors are checked": probe(None, "MatMul", counting(3), counting(4)),
    "gemm of a vector": probe((1, 2), "Gemm", counting(3), counting(3, 2)),
    "einsum broadcasts": probe((2, 2), "Einsum", counting(2, 1), counting(3, 2), equation="ij,jk->ik"),
    "slope is wider": probe((3,), "PRelu", counting(1), counting(3)),
    "nonzero of a scalar": probe((1, 1), "NonZero", counting()),
    "range of vectors": probe((3,), "Range", [0], [3], [1]),
    "range in float64": probe((3,), "Range", *floats(0.1, 1.1, 0.5)),
    "range of large integers": probe((3,), "Range", 0, 2**60 + 1, 2**59),
    "negative repeat of nothing": probe(None, "Tile", counting(0), [-1]),
    "reflection too wide": probe(None, "Pad", counting(3), [3, 0], mode="reflect"),
    "reflection of nothing": probe((0, 5), "Pad", counting(0, 2), [0, 3, 0, 0], mode="reflect"),
    "edge after cropping all": probe(None, "Pad", counting(3), [-3, 1], mode="edge"),
    "wrap of nothing": probe(None, "Pad", counting(0, 2), [0, 3, 0, 0], mode="wrap"),
    "gather from no rows": probe(None, "Gather", counting(0, 0), [0], axis=1),
    "transform of a matrix": probe(None, "DFT", counting(2, 4), opset=17),
}

AGREED_VALUES = {
    "pads differ by axis": probe(
        [1, 2, 5 / 3],
        "AveragePool",
        counting(1, 1, 3, 1),
        kernel_shape=[3, 1],
        pads=[1, 0, 1, 0],
        count_include_pad=1,
    ),
    "exact remainder": probe([1], "Mod", [2**53 + 1], [2], fmod=1),
    "greatest of no integers": probe([-(2**31)], "ReduceMax", ints(dtype="int32")),
    "wide wrap": probe([3, 1, 2, 3, 1, 2, 3], "Pad", counting(3), [4, 0], mode="wrap"),
    "least of large integers": probe([5] * 4, "Min", [2**31] * 4, [5] * 4),
    "infinite mask": probe([-INF, 0], "Max", floats(-INF, -1), floats(-INF, 0)),
    "cast at the edge": probe([0, 255], "Cast", floats(-0.5, 255.5), to=onnx.TensorProto.UINT8),
    "distinct indices": probe([6, 5], "ScatterElements", counting(2), [1, 0], floats(5, 6)),
    "doubled size": probe([1, 1, 2, 2], "Resize", counting(2), None, floats(2)),
}

# `run` gives what ONNX Runtime does.
FOLLOWED_VALUES = {
    "greatest with NaN": probe([3], "ReduceMax", floats(1, NAN, 3)),
    "least of a long row with NaN": probe([1], "ReduceMin", floats(*[2, NAN, 1] * 20)),
    "NaN comes first": probe([NAN, 2], "ReduceMax", np.array([[NAN, 2], [1, NAN]]), [0]),
    "place of the greatest with NaN": probe([2], "ArgMax", floats(1, NAN, 3)),
    "mean of nothing": probe([0], "ReduceMean", floats()),
    "clip of infinity": probe([np.finfo("float32").max], "Clip", floats(INF)),
    "average past the input": pool(
        [2, 3.5], 4, "AveragePool", kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1, opset=11
    ),
    "average of an overhang": pool(
        [1.5], 2, "AveragePool", kernel_shape=[3], strides=[2], count_include_pad=1
    ),
    "the same before opset 19": pool(
        [1], 2, "AveragePool", kernel_shape=[3], strides=[2], count_include_pad=1, opset=11
    ),
    "first window inside": probe(
        [2], "Conv", counting(1, 1, 4), counting(1, 1, 1), strides=[4], auto_pad="SAME_UPPER"
    ),
    "resize to the same shape": probe(
        [1, 2, 3, 4], "Resize", counting(1, 4), None, floats(1, 1.2), mode="linear"
    ),
    "range drifts": probe(np.cumsum(floats(0, *[0.1] * 9)).tolist(), "Range", *floats(0, 1, 0.1)),
    "large power": probe([4052555153018976256], "Pow", [3], [39]),
    "negative power": probe([0], "Pow", [2], [-1]),
    "wide shift": probe([0], "BitShift", ints(1, dtype="uint32"), ints(32, dtype="uint32"), direction="LEFT"),
    "one index twice": probe([6, 2], "ScatterElements", counting(2), [0, -2], floats(5, 6)),
}

# Here `run` keeps to the spec, or the result depends on the machine.
OTHER_VALUES = {
    "sum beyond float64": probe([2**53 + 2], "ReduceSum", [2**53 + 1, 2]),
    "sum saturates": probe([2**31 - 1], "ReduceSum", ints(2**31 - 1, 5, dtype="int32")),
    "product saturates": probe([2**31 - 1], "ReduceProd", ints(2**20, 2**20, dtype="int32")),
    "cast out of range": probe((1,), "Cast", floats(3e9), to=onnx.TensorProto.INT32),
    "choice of -0": probe([0], "Where", [True], floats(-0.0), floats(1)),
}
RUN_ALIKE = SIZES | AGREED_VALUES | FOLLOWED_VALUES
DISPUTED = FOLLOWED_VALUES | OTHER_VALUES


@pytest.mark.parametrize("name", RUN_ALIKE | OTHER_VALUES)
def test_onnx_runtime_is_as_the_manual_says(name):
    case = (RUN_ALIKE | OTHER_VALUES)[name]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    model = case.model()
    for value in model.graph.input:  # so that the kernel decides, and not the inference before it
        value.type.tensor_type.ClearField("shape")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    try:
        output = session.run(None, case.sample.feeds())[-1]
    except Exception:  # its errors share no narrower base class
        output = None
    case.assert_gives(output)


@pytest.mark.parametrize("name", RUN_ALIKE)
def test_run_gives_the_same(shapewright, tmp_path, name):
    case = RUN_ALIKE[name]
    onnx.save(case.model(), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **case.sample.feeds())
    flags = ["--inputs", "in.npz", "--outputs", "out.npz"]
    status = shapewright("run", "model.onnx", *flags, cwd=tmp_path, check=False).returncode
    assert status == (1 if case.result is None else 0)
    if status == 0:
        with np.load(tmp_path / "out.npz") as found:
            case.assert_gives(found[f"out{case.sample.outputs - 1}"])


@pytest.mark.parametrize("name", AGREED_VALUES | DISPUTED)
def test_only_agreed_values_are_folded(shapewright, tmp_path, name):
    case = (AGREED_VALUES | DISPUTED)[name]
    onnx.save(case.model(stored=True), tmp_path / "model.onnx")
    shapewright("optimize", "model.onnx", "-o", "out.onnx", cwd=tmp_path)
    ops = [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node]
    assert (case.op in ops) == (name in DISPUTED)
