"""Where ONNX Runtime's size is not the one that onnx infers, the written file is right, and still valid."""

import numpy as np
import onnx
import onnxruntime
import pytest

NODES = {
    "ceil_mode": "MaxPool<kernel_shape = [1], strides = [4], ceil_mode = 1>(x)",
    "dilated": 'AveragePool<kernel_shape = [3], strides = [2], dilations = [2], auto_pad = "SAME_UPPER">(x)',
    "transposed": 'ConvTranspose<strides = [2], output_padding = [1], auto_pad = "SAME_UPPER">(x, weights)',
}


def run_plainly(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def written_dims(shapewright, folder, command, node):
    """The dimensions of `y`, which are checked against a run."""
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 19]>
        g (float[1, 1, 10] x) => (float[1, ?, ?] y)
        <float[1, 1, 3] weights = {{1, 1, 1}}, float[3] scales = {{1, 1, 0.7}}> {{
          t = {node}
          size = Shape(t)
          zeros = ConstantOfShape(size)
          y = Sub(zeros, t)
        }}""")
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, folder / "in.onnx")
    shapewright(command, "in.onnx", "-o", "out.onnx", cwd=folder)
    result = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    feeds = {"x": np.ones((1, 1, 10), "float32")}
    (wanted,) = run_plainly(folder / "in.onnx", feeds)
    (found,) = run_plainly(folder / "out.onnx", feeds)
    np.testing.assert_array_equal(found, wanted)
    dims = [dim.dim_param or dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim]
    assert tuple(map(int, dims)) == wanted.shape
    return dims


@pytest.mark.parametrize("command", ["infer", "optimize"])
@pytest.mark.parametrize("name", NODES)
def test_a_disputed_size_is_written_as_a_name(shapewright, tmp_path, command, name):
    dims = written_dims(shapewright, tmp_path, command, NODES[name])
    assert dims[0] == 1, "the file stated this one"
    assert isinstance(dims[2], str)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_optimize_settles_the_size_of_a_resize(shapewright, tmp_path, mode):
    assert written_dims(shapewright, tmp_path, "optimize", f'Resize<mode = "{mode}">(x, , scales)') == [
        1,
        1,
        7,
    ]


def test_any_other_size_is_written_as_a_number(shapewright, tmp_path):
    node = "MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(x)"
    assert written_dims(shapewright, tmp_path, "infer", node) == [1, 1, 5]
