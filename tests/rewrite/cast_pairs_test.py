"""ONNX Runtime skips the first of some pairs of Casts, which a rewrite must not bring together."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.ops.text_graph import write_graph
from tools.fuzz.runtime import run_each

TYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64"),
]
# Each is cut to 0, wraps or is rounded up to a whole number by some cast.
VALUES = [0, 0.8, 1e-10, 1e-60, 3 - 1e-4, 3 - 1e-10, 100, 256, 2**16, 2**31 + 512, 2**32]


def code(name):
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))


def defined_values(types):
    """Leaves out the values that some cast takes from a float to an integer too narrow for it."""
    values = np.array(VALUES)
    with np.errstate(all="ignore"):
        inputs = values = values.astype(types[0] if "float" in types[0] else "int64").astype(types[0])
        is_defined = np.ones(len(values), bool)
        for name in types[1:]:
            if values.dtype.kind == "f" and "int" in name:
                is_defined &= (values >= 0) & (values.astype("float64") < float(np.iinfo(name).max))
            values = values.astype(name)
    return inputs[is_defined], values[is_defined]


def optimized(shapewright, folder, inputs, body, outputs="y"):
    result, again = folder / "result.onnx", folder / "again.onnx"
    shapewright("optimize", write_graph(folder, inputs, body, 18, outputs), "-o", result)
    shapewright("optimize", result, "-o", again)
    assert again.read_bytes() == result.read_bytes()
    return onnx.load(result)


@pytest.mark.parametrize("source", TYPES)
def test_every_pair_of_casts_gives_what_numpy_gives(shapewright, tmp_path, source):
    pairs = list(itertools.product(TYPES, TYPES))
    lines, feed, wanted = [], {}, {}
    for index, (via, target) in enumerate(pairs):
        feed[f"x{index}"], wanted[f"y{index}"] = defined_values([source, via, target])
        lines += [
            f"w{index} = Cast(x{index}, to={code(via)}); unused{index} = Shape(w{index})",
            f"y{index} = Cast(w{index}, to={code(target)})",
        ]
    inputs = ", ".join(f"{name}: {source}[{len(array)}]" for name, array in feed.items())
    [got] = run_each(optimized(shapewright, tmp_path, inputs, "\n".join(lines), ", ".join(wanted)), [feed])
    for pair, (name, array) in zip(pairs, wanted.items(), strict=True):
        tolerance = 1e-3 if array.dtype.kind == "f" else 0
        np.testing.assert_allclose(got[name], array, tolerance, err_msg=str(pair), strict=True)


WAYS_TO_A_PAIR = {
    "a shape is folded": "s = Shape(w); b = Cast(w, to=9); y = Expand(b, s)",
    "a slice takes everything": "v = Slice(w, [0], [2]); y = Cast(v, to=9)",
    "a cast changes nothing": "v = Cast(w, to=7); s = Shape(v); b = Cast(v, to=9); y = Expand(b, s)",
    "a wider cast goes": "f = Cast(w, to=1); s = Shape(f); b = Cast(w, to=9); y = Expand(b, s)",
    "the second is a CastLike": "s = Shape(w); t = Equal(s, s); b = CastLike(w, t); y = Expand(b, s)",
    "a branch is decided": """size = Size(x); c = Equal(size, size)
        y = If(c, then_branch=graph { a = Cast(w, to=9); return a },
                  else_branch=graph { b = IsNaN(x); return b })""",
}


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
@pytest.mark.parametrize("way", WAYS_TO_A_PAIR)
def test_a_fraction_stays_false(shapewright, tmp_path, way, level):
    model = optimized(shapewright, tmp_path, "x: float32[2]", "w = Cast(x, to=7); " + WAYS_TO_A_PAIR[way])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    assert session.run(None, {"x": np.float32([0.8, 1.5])})[0].tolist() == [False, True]
