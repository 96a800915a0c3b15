"""`optimize --check`."""

import json

from tests.ops.text_graph import write_graph


def check(shapewright, folder, inputs, body):
    source = write_graph(folder, inputs, body)
    return shapewright("optimize", source, "-o", folder / "out.onnx", "--check", "--json", check=False)


def test_the_sizes_lie_on_either_side_of_each_clamp(shapewright, tmp_path):
    result = check(
        shapewright, tmp_path, "x: float32[n]", "a = Slice(x, [1], [40]); y = Slice(a, [20], [99])"
    )
    assert {f"x: float32[{n}]" for n in (0, 1, 20, 21, 22, 39, 40, 41)} <= set(
        json.loads(result.stdout)["checked"]
    )
    assert (tmp_path / "out.onnx").exists()


def test_a_difference_is_an_error_and_nothing_is_written(shapewright, tmp_path):
    # Outside the contract: at n = 0 the tensor is empty and a computed 0 copies another size.
    body = "n = Shape(x, start=2); t = Concat(n, [2], n, axis=0); r = Reshape(x, t); y = Slice(r, [0], n)"
    result = check(shapewright, tmp_path, "x: float32[2, n, n]", body)
    assert result.returncode == 1
    assert "--check: output 'y' changes with x: float32[2, 0, 0]" in result.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_a_model_that_cannot_be_run_is_not_called_checked(shapewright, tmp_path):
    result = check(shapewright, tmp_path, "x: float32[n]", "y: float32[n] = Mystery(x)")
    assert result.returncode == 1
    assert "Mystery" in result.stderr
