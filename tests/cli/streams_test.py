"""Where the commands' results go."""

from tests.ops.text_graph import write_graph


def test_a_model_sent_to_standard_output_is_not_followed_by_its_report(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "y = Neg(x)")
    shapewright("optimize", source, "-o", tmp_path / "out.onnx")
    result = shapewright("optimize", source, "-o", "/dev/stdout", text=False)
    assert result.stdout == (tmp_path / "out.onnx").read_bytes()
    assert b"dynamic slices" in result.stderr


def test_a_dump_never_replaces_its_input(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "y = Neg(x)")
    before = source.read_bytes()
    assert shapewright("dump", source, "--brief", "-o", source, check=False).returncode == 1
    assert source.read_bytes() == before
