"""Where the commands' results go."""

import functools
import resource

import pytest

from tests.ops.text_graph import write_graph


def test_a_model_sent_to_standard_output_is_not_followed_by_its_report(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "y = Neg(x)")
    shapewright("optimize", source, "-o", tmp_path / "out.onnx")
    result = shapewright("optimize", source, "-o", "/dev/stdout", text=False)
    assert result.stdout == (tmp_path / "out.onnx").read_bytes()
    assert b"dynamic slices" in result.stderr


@pytest.mark.parametrize("command", ["dump --brief", "run", "lower --to tosa"])
def test_what_is_no_model_never_replaces_the_input(shapewright, tmp_path, command):
    source = write_graph(tmp_path, "x: float32[n]", "y = Neg(x)")
    before = source.read_bytes()
    assert "part of the input" in shapewright(*command.split(), source, "-o", source, check=False).stderr
    assert source.read_bytes() == before


def test_a_limit_on_file_size_is_an_error_that_leaves_no_file(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "y = Add(x, float32[1000]{1})")
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    result = shapewright("optimize", source, "-o", tmp_path / "out.onnx", check=False, preexec_fn=limit)
    assert "cannot write: File too large" in result.stderr
    assert list(tmp_path.iterdir()) == [source]
