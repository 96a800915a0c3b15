import json
import re

import onnx
import pytest

from tests.ops.text_graph import write_graph
from tests.rewrite.same_results import assert_same_results


@pytest.fixture
def optimize(shapewright, tmp_path):
    """Gives the nodes of the result, as text without annotations, and the report."""

    def run(inputs, body, assume=(), flags=(), opset=18, suffix=".onnx", outputs="y", compare=True):
        source = write_graph(tmp_path, inputs, body, opset, outputs)
        before, after, result = (
            tmp_path / "before.onnx",
            tmp_path / "after.onnx",
            tmp_path / f"result{suffix}",
        )
        flags = [*flags, *(word for fact in assume for word in ("--assume", fact))]
        shapewright("infer", source, "-o", before)
        report = json.loads(shapewright("optimize", source, "-o", result, "--json", *flags).stdout)
        shapewright("optimize", result, "-o", after, *flags)
        if suffix == ".onnx" and not any(str(flag).startswith("--stop-after") for flag in flags):
            assert after.read_bytes() == result.read_bytes()
        onnx.checker.check_model(after, full_check=True)
        if compare:
            assert_same_results(onnx.load(before), onnx.load(after), assume)
        lines = shapewright("dump", result, "--brief").stdout.splitlines()
        return [
            re.sub(r"^.*? = |\s+#.*| as \S+", "", line) for line in lines if re.match(r"  \w.* = ", line)
        ], report

    return run
