"""After a Loop with no trips, ONNX Runtime takes the shape of a stack from its own inference."""

import numpy as np
import onnx
import pytest

from tests.rewrite.same_results import assert_same_results
from tools.fuzz.runtime import run_each

# ONNX Runtime cannot tell that `row` has 4 elements, until `Reshape` has a constant target or an annotation.
GRAPH = """<ir_version: 10, opset_import: ["": 18]>
g (float[4] x, float[n] clock) => (float[?, ?] y, float[n] z)
<int64[1] two = {2}, int64[1] twice = {2}, bool go = {1}> {
  size = Shape(x)
  half = Div(size, two)
  whole = Mul(half, twice)
  row = Reshape(x, whole)
  trips = Size(clock)
  y = Loop(trips, go) <body = b (int64 i, bool on) => (bool again, float[WIDTH] item) {
    again = Identity(on)
    item = Neg(row)
  }>
  copy = Identity(clock)
  z = Neg(copy)
}"""


def rewritten(shapewright, folder, command, width, assume=()):
    model = onnx.parser.parse_model(GRAPH.replace("WIDTH", width or "?"))
    if width is None:
        model.graph.node[5].attribute[0].g.output[1].type.tensor_type.ClearField("shape")
    onnx.save(model, folder / "in.onnx")
    flags = [f"--assume={fact}" for fact in assume]
    done = shapewright(command, folder / "in.onnx", "-o", folder / "out.onnx", *flags)
    result = onnx.load(folder / "out.onnx")
    assert_same_results(model, result, assume)
    return [node.op_type for node in result.graph.node], done.stderr


@pytest.mark.parametrize("width", [None, "?"])
@pytest.mark.parametrize("command", ["infer", "optimize"])
def test_what_shapes_an_empty_stack_stays(shapewright, tmp_path, command, width):
    ops, warnings = rewritten(shapewright, tmp_path, command, width)
    assert "'item' and all that it is computed from stay as they are" in warnings
    assert ("Identity" in ops) == (command == "infer")


@pytest.mark.parametrize(("width", "assume"), [("4", []), ("?", ["n >= 1"])])
def test_a_stated_shape_or_a_sure_trip_frees_it(shapewright, tmp_path, width, assume):
    ops, warnings = rewritten(shapewright, tmp_path, "optimize", width, assume)
    assert "Div" not in ops
    assert not warnings


def test_run_gives_an_empty_stack_the_sizes_that_are_known(shapewright, tmp_path):
    model = onnx.parser.parse_model(GRAPH.replace("WIDTH", "?").replace("Neg(row)", "Neg(x)"))
    arrays = {"x": np.ones(4, np.float32), "clock": np.ones(0, np.float32)}
    onnx.save(model, tmp_path / "in.onnx")
    np.savez(tmp_path / "in.npz", **arrays)
    shapewright(
        "run", tmp_path / "in.onnx", "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz"
    )
    assert np.load(tmp_path / "out.npz")["y"].shape == run_each(model, [arrays])[0]["y"].shape == (0, 4)


def test_a_stack_that_comes_to_be_unread_frees_it(shapewright, tmp_path):
    graph = (
        GRAPH.replace("WIDTH", "?").replace("float[?, ?] y", "int64[2] y").replace("y = Loop", "stack = Loop")
    )
    graph = graph.replace("bool go", "int64 zero = {0}, bool go")
    model = onnx.parser.parse_model(
        graph.replace("copy =", "sizes = Shape(stack) y = Mul(sizes, zero) copy =")
    )
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    result = onnx.load(tmp_path / "out.onnx")
    assert_same_results(model, result, ())
    assert not {"Loop", "Div", "Reshape"} & {node.op_type for node in result.graph.node}


@pytest.mark.parametrize("rows", [0, 1])
def test_only_empty_trips_may_differ_in_shape(shapewright, tmp_path, rows):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
    g (float[n, 3] x) => (float[?, ?, ?] y) <int64 trips = {3}, bool go = {1}> {
      last, y = Loop(trips, go, x) <body = b (int64 i, bool on, float[?, ?] row) =>
          (bool again, float[?, ?] wider, float[?, ?] item) {
        again = Identity(on)
        wider = Concat<axis = 1>(row, row)
        item = Neg(wider)
      }>
    }""")
    arrays = {"x": np.ones((rows, 3), np.float32)}
    source, inputs, outputs = (tmp_path / name for name in ("in.onnx", "in.npz", "out.npz"))
    onnx.save(model, source)
    np.savez(inputs, **arrays)
    done = shapewright("run", source, "--inputs", inputs, "--outputs", outputs, check=False)
    [expected] = run_each(model, [arrays])
    if rows:
        assert "Inconsistent shape" in expected
        assert "a scan output changes from float32[1, 6] to float32[1, 12]" in done.stderr
    else:
        assert np.load(outputs)["y"].shape == expected["y"].shape == (3, 0, 6)
