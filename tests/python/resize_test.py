"""`resize`, `extract` and ONNX as text, from Python."""

import onnx
import pytest

import shapewright as sw
from tests.adapt.small_models import assert_gives, input_dims, normal, write_model


@pytest.fixture
def source(tmp_path):
    text = "g (float[1, 6] x) => (float[1, 2, 3] y) { r = Relu(x)  y = Reshape(r, t) }"
    return write_model(tmp_path / "in.onnx", text, t=[1, 2, 3])


def test_resize_gives_a_model_and_its_report(source, tmp_path):
    model, report = sw.resize(onnx.load(source), shapes={"x": ["batch", None]}, return_report=True)
    onnx.save(model, tmp_path / "out.onnx")
    x = normal(4, 6)
    assert_gives(tmp_path / "out.onnx", {"x": x}, [x.clip(0).reshape(4, 2, 3)])
    assert [(change["before"], change["after"]) for change in report["changes"]] == [
        ("[1, 2, 3]", "[batch, 2, 3]")
    ]


def test_a_graph_stays_as_it_is_and_its_result_can_be_worked_on(source, tmp_path):
    graph = sw.load(source)
    free = sw.resize(graph, shapes={"x": "n,6"}, assume="n <= 8")
    sw.optimize(sw.extract(free, inputs="r"), output=tmp_path / "out.onnx")
    assert input_dims(tmp_path / "out.onnx") == {"r": ["n", 6]}
    assert "n <= 8" in str(sw.load(tmp_path / "out.onnx").describe())
    sw.assert_equal(graph, source)


def test_a_dimension_is_fixed_by_its_name(source, tmp_path):
    sw.optimize(sw.resize(source, shapes={"x": "batch,6"}), shapes={"batch": 5}, output=tmp_path / "out.onnx")
    assert input_dims(tmp_path / "out.onnx") == {"x": [5, 6]}


@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
@pytest.mark.parametrize("extension", [".json", ".textproto", ".pbtxt", ".onnxtxt"])
def test_onnx_as_text_is_read(source, extension):
    onnx.save(onnx.load(source), source.with_suffix(extension))
    sw.assert_equal(source, source.with_suffix(extension))
