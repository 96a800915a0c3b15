"""The engine's own ops as ONNX: ONNX Runtime must give what NumPy gives, at every small size."""

import itertools

import numpy as np
import onnx
import pytest

from tools.fuzz.judge import annotated_dims
from tools.fuzz.runtime import open_session

BOUNDS = [-(2**63), -6, -3, -1, 0, 2, 5, 2**31 - 1, 2**63 - 1]
LENGTH = "n = Shape(x); "


@pytest.fixture(params=[("infer", 11), ("optimize", 18)], ids=["infer", "optimize"])
def written(request, shapewright, tmp_path):
    command, opset = request.param

    def write(inputs, body):
        header = f"shapewright graph 1\nopset {opset}\nopset shapewright 1\n"
        (tmp_path / "graph.swg").write_text(f"{header}graph ({inputs}) {{\n{body}\nreturn y\n}}")
        shapewright(command, tmp_path / "graph.swg", "-o", tmp_path / "out.onnx")
        model = onnx.load(tmp_path / "out.onnx")
        onnx.checker.check_model(model)
        assert [entry.domain for entry in model.opset_import] == [""]
        assert not shapewright("infer", tmp_path / "out.onnx").stderr  # no annotation is stale
        return model

    return write


@pytest.mark.parametrize(("begin_mask", "end_mask"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_run_time_bounds_clamp_as_in_numpy(written, begin_mask, end_mask):
    body = f"y = shapewright.StridedSlice(x, b, e, s, begin_mask={begin_mask}, end_mask={end_mask})"
    run = open_session(written("x: int64[n], b: int64[1], e: int64[1], s: int64[1]", body))
    for size, begin, end, step in itertools.product((0, 1, 5), BOUNDS, BOUNDS, (-2, -1, 1, 3)):
        x = np.arange(size)
        got = run({"x": x, "b": np.array([begin]), "e": np.array([end]), "s": np.array([step])})["y"]
        assert list(got) == list(x[None if begin_mask else begin : None if end_mask else end : step])


@pytest.mark.parametrize(
    ("body", "index"),
    [
        ("y = shapewright.StridedSlice(x, [-4], [-7], [-2])", lambda n: slice(-4, -7, -2)),
        (
            "b = Sub([2], n); y = shapewright.StridedSlice(x, b, [0], [-1], end_mask=1)",
            lambda n: slice(2 - n, None, -1),
        ),
        ("b = Sub(n, [5]); y = shapewright.StridedSlice(x, b, [-9], [-2])", lambda n: slice(n - 5, -9, -2)),
        (
            "e = Div(n, [2]); y = shapewright.StridedSlice(x, [0], e, [-1], begin_mask=1)",
            lambda n: slice(None, n // 2, -1),
        ),
        ("b = Div(n, [2]); y = shapewright.SizedSlice(x, b, [-1])", lambda n: slice(n // 2, None)),
    ],
)
def test_computed_bounds_clamp_as_in_numpy(written, body, index):
    run = open_session(written("x: int64[n]", LENGTH + body))
    for x in map(np.arange, range(9)):
        assert list(run({"x": x})["y"]) == list(x[index(len(x))])


def test_a_window_at_a_run_time_place_keeps_its_size(written):
    model = written("x: int64[n, 4], at: int64[2]", "y = shapewright.SizedSlice(x, at, [3, 2])")
    assert annotated_dims(model)["y"] == ["3", "2"]
    x = np.arange(24).reshape(6, 4)
    np.testing.assert_array_equal(open_session(model)({"x": x, "at": np.array([2, 1])})["y"], x[2:5, 1:3])


def test_a_run_time_index_may_count_from_the_back(written):
    masks = "ellipsis_mask=1, new_axis_mask=2, shrink_axis_mask=4"
    body = f"y = shapewright.StridedSlice(x, at, at, [1, 1, 1], {masks})"
    run = open_session(written("x: int64[2, n], at: int64[3]", body))
    x = np.arange(6).reshape(2, 3)
    for at in range(-3, 3):
        np.testing.assert_array_equal(run({"x": x, "at": np.full(3, at)})["y"], x[..., None, at], strict=True)
