"""Slices that ONNX Runtime's kernel and its inference read differently."""

import numpy as np
import onnx
import pytest

from tests.ops.text_graph import write_graph
from tools.fuzz.runtime import run_each, with_every_output

WARNING = "ONNX Runtime may refuse the true shapes around node for 'back'"


def reversal(folder, end, step=-1):
    body = f"back = Slice(x, [-1], [{end}], [0], [{step}]); y = Concat(back, x, axis=0)"
    return write_graph(folder, "x: float32[3, n]", body)


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_infer_warns_and_optimize_mends(shapewright, tmp_path, end):
    source, target = reversal(tmp_path, end), tmp_path / "out.onnx"
    assert WARNING in shapewright("infer", source, "-o", target).stderr
    assert shapewright("optimize", source, "-o", target).stderr == ""
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    [result] = run_each(onnx.load(target), [{"x": x}])
    np.testing.assert_array_equal(result["y"], np.concatenate([x[::-1], x]), strict=True)


@pytest.mark.parametrize(("end", "step"), [(2**63 - 1, 1), (-(2**63), -1), (2**31, -1)])
def test_other_ends_bring_no_warning(shapewright, tmp_path, end, step):
    assert shapewright("infer", reversal(tmp_path, end, step)).stderr == ""


def test_a_slice_is_mended_even_if_its_input_has_a_size_from_data(shapewright, tmp_path):
    body = f"rows = Tile(x, k); y = Slice(rows, [-2], [{2**63 - 1}], [0], [-1])"
    source, target = write_graph(tmp_path, "x: float32[3], k: int64[1]", body), tmp_path / "out.onnx"
    assert shapewright("optimize", source, "-o", target).stderr == ""
    x = np.arange(3, dtype=np.float32)
    [result] = run_each(onnx.load(target), [{"x": x, "k": np.array([2])}])
    np.testing.assert_array_equal(result["y"], np.tile(x, 2)[-2::-1], strict=True)


def test_a_slice_that_is_kept_is_mended_too(shapewright, tmp_path):
    target = tmp_path / "out.onnx"
    assert shapewright("optimize", reversal(tmp_path, 2**63 - 1), "-o", target, "--keep", "back").stderr == ""
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    [result] = run_each(onnx.load(target), [{"x": x}])
    np.testing.assert_array_equal(result["y"], np.concatenate([x[::-1], x]), strict=True)


def test_a_slice_is_mended_if_the_runtime_can_fold_its_operands(shapewright, tmp_path):
    body = f"""starts = Neg([1]); back = Slice(x, starts, [{2**63 - 1}], [0], [-1])
        y = Concat(back, x, axis=1)"""
    source, target = write_graph(tmp_path, "x: float32[3, n]", body), tmp_path / "out.onnx"
    shapewright("optimize", source, "-o", target, "--keep", "starts", "--keep", "back")
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    [result] = run_each(onnx.load(target), [{"x": x}], defaults=True)
    np.testing.assert_array_equal(result["y"], np.concatenate([x[::-1], x], 1), strict=True)


def test_a_step_from_a_loop_is_not_overlooked_once_the_bounds_are_constant(shapewright, tmp_path):
    body = """step = Loop(2, true, [6], body=graph (i: int64[], go: bool[], was: int64[1]) {
          more = Add(was, [2]); again = Identity(go); return again, more })
        start = Neg([-1]); some = Slice(x, start, [-1], [0], step); y = Add(some, x)"""
    target = tmp_path / "out.onnx"
    shapewright("optimize", write_graph(tmp_path, "x: float32[4]", body), "-o", target)
    x = np.arange(4, dtype=np.float32)
    [result] = run_each(with_every_output(onnx.load(target)), [{"x": x}])
    np.testing.assert_array_equal(result["y"], x[1:-1:10] + x, strict=True)


def test_a_computed_end_that_is_never_the_greatest_is_not_taken_for_it(shapewright, tmp_path):
    body = """is_large = GreaterOrEqual(k, [4]); some = Where(is_large, k, [2]); end = Div(some, [-3])
        y = Slice(x, [10], end, [0], [-1])"""
    target = tmp_path / "out.onnx"
    shapewright("optimize", write_graph(tmp_path, "x: float32[10], k: int64[1]", body), "-o", target)
    x = np.arange(10, dtype=np.float32)
    [result] = run_each(onnx.load(target), [{"x": x, "k": np.array([9])}])
    np.testing.assert_array_equal(result["y"], x[10:-3:-1], strict=True)
