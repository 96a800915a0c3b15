"""Models that libFuzzer made, each of which was a crash or undefined behaviour. No runtime takes most."""

import pytest

from tests.ops.text_graph import write_graph

# The opset, the inputs and the body.
MODELS = {
    "fraction_among_integers": (18, "", "y = ScatterElements([1, 2], [1], [0.5])"),
}


@pytest.mark.parametrize("case", MODELS)
def test_it_gives_a_result_or_an_error_that_names_the_file(shapewright, tmp_path, case):
    opset, inputs, body = MODELS[case]
    source = write_graph(tmp_path, inputs, body, opset)
    result = shapewright("optimize", source, "-o", tmp_path / "out.onnx", check=False)
    assert result.returncode == 0 or (result.returncode == 1 and result.stderr.startswith(f"{source}: "))
