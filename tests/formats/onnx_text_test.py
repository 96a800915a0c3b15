"""ONNX as text, and a model that comes through a pipe."""

import shlex
import subprocess
import sys

import onnx
import pytest

from tests.adapt.small_models import assert_gives, normal, write_model

FORMS = {
    ".json": "JSON",
    ".textproto": "protobuf's text",
    ".pbtxt": "protobuf's text",
    ".onnxtxt": "its own text",
}
pytestmark = pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")


@pytest.fixture
def source(tmp_path):
    return write_model(tmp_path / "in.onnx", "g (float[n] x) => (float[n] y) { y = Add(x, one) }", one=1.0)


@pytest.mark.parametrize("extension", FORMS)
def test_the_command_names_the_form_and_a_line_that_converts_it(shapewright, source, tmp_path, extension):
    onnx.save(onnx.load(source), tmp_path / f"m{extension}")
    ended = shapewright("infer", f"m{extension}", cwd=tmp_path, check=False)
    assert ended.returncode == 1 and f"this is ONNX in {FORMS[extension]}" in ended.stderr
    subprocess.run(
        [sys.executable, *shlex.split(ended.stderr.splitlines()[-1])[1:]], cwd=tmp_path, check=True
    )
    assert_gives(tmp_path / "converted.onnx", {"x": normal(3)}, [normal(3) + 1])


def test_other_json_is_not_taken_for_a_model(shapewright, tmp_path):
    (tmp_path / "config.json").write_text('{"hidden_size": 768}')
    assert "not an ONNX model" in shapewright("infer", tmp_path / "config.json", check=False).stderr


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_piped_model_can_be_checked(shapewright, source, tmp_path, name):
    piped = {"input": source.read_bytes(), "text": False}
    assert b"checked" in shapewright("optimize", name, tmp_path / "out.onnx", "--check", **piped).stdout
    assert shapewright("verify", tmp_path / "out.onnx", name, **piped).stdout.startswith(b"equal")
