"""Rules speak of any pointwise op as `Pointwise(t, f)`, and are proved for every function `f`."""

import onnx
import pytest

from tests.ops.text_graph import write_graph
from tests.rewrite.same_results import assert_same_results

HEADER = "shapewright rules 1\n"
THROUGH_TRANSPOSES = """
rule through-transposes
  match    Transpose(Pointwise(Transpose(x, source, middle), f), middle, place)
  replace  Pointwise(Transpose(x, source, place), f)
  fires    (x: float32[n, 2]) a = Transpose(x); b = Relu(a); y = Transpose(b)
  stays    (x: float32[n, 2]) a = Transpose(x); b = Softmax(a); y = Transpose(b)
"""
AFTER_CONCAT = """
rule after-concat
  match    Concat(Pointwise(a, f), Pointwise(b, f), along)
  replace  Pointwise(Concat(a, b, along), f)
  fires    (a: float32[n], b: float32[m]) c = Abs(a); d = Abs(b); y = Concat(c, d, axis=0)
  stays    (a: float32[n], b: float32[m]) c = Abs(a); d = Neg(b); y = Concat(c, d, axis=0)
"""
EXAMPLES = "fires (x: float32[n]) y = Relu(x)\nstays (x: float32[n]) y = Neg(x)\n"


@pytest.fixture
def rules(shapewright, tmp_path):
    def run(action, text):
        (tmp_path / "my.rules").write_text(HEADER + text)
        return shapewright("rules", action, "my.rules", cwd=tmp_path, check=False)

    return run


@pytest.mark.parametrize("rule", [THROUGH_TRANSPOSES, AFTER_CONCAT])
def test_moving_elements_commutes_with_any_function(rules, rule):
    assert "proved for all sizes and any rank" in rules("prove", rule).stdout
    assert "2 examples pass, and 100 random instances" in rules("test", rule).stdout


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("Pointwise(x, f)", "x"),
        ("Pointwise(Pointwise(x, f), f)", "x"),
        ("Pointwise(Pointwise(x, f), f)", "Pointwise(x, f)"),
        ("Pointwise(Pointwise(x, f), g)", "Pointwise(Pointwise(x, g), f)"),
        ("Pointwise(Pad(x, a, b, fill), f)", "Pad(Pointwise(x, f), a, b, fill)"),
        ("Concat(Pointwise(x, f), Pointwise(y, g), along)", "Pointwise(Concat(x, y, along), f)"),
        ("Reshape(Pointwise(x, f))", "Reshape(x)"),
    ],
)
def test_what_holds_only_of_some_functions_is_refuted(rules, pattern, replacement):
    result = rules("prove", f"rule wrong\nmatch {pattern}\nreplace {replacement}\n{EXAMPLES}")
    assert result.returncode == 1
    assert "it is false that the replacement reads the same elements" in result.stdout


def test_a_function_is_not_applied_to_another_type_even_if_there_is_no_element(rules):
    clauses = "match Cast(Pointwise(x, f), to)\nwhen extent(x) == 0\nreplace Pointwise(Cast(x, to), f)"
    result = rules("prove", f"rule r\n{clauses}\n{EXAMPLES}")
    assert result.returncode == 1
    # The functions that a run can try take every type, so none shows the rule false.
    assert "it is not proved that the replacement is defined" in result.stdout


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("Pointwise(x)", "x", "write Pointwise(tensor, function)"),
        ("Pointwise(x, f)", "Pointwise(x, g)", "needs the function of a matched one"),
        ("Pad(x, a, b, f)", "Pointwise(x, f)", "needs the function of a matched one"),
        ("Pointwise(x, f)", "Pad(x, 0, 0, f)", "needs the fill of a matched one"),
        ("Pointwise(Pad(x, a, b, f), f)", "x", "both a fill and a function"),
    ],
)
def test_a_misused_function_is_an_error(rules, pattern, replacement, message):
    assert message in rules("prove", f"rule r\nmatch {pattern}\nreplace {replacement}\n{EXAMPLES}").stderr


@pytest.mark.parametrize(
    ("first", "second", "ops"),
    [
        ("Shrink(a, lambd=3.0)", "Shrink(b, lambd=3.0)", ["Concat", "Shrink"]),
        ("Shrink(a, lambd=3.0)", "Shrink(b, lambd=2.0)", ["Shrink", "Shrink", "Concat"]),
        ("Shrink(a)", "Shrink(b, lambd=3.0)", ["Shrink", "Shrink", "Concat"]),
        ("Clip(a, 0.0, 2.0)", "Clip(b, 0.0, 3.0)", ["Clip", "Clip", "Concat"]),
        ("IsNaN(a)", "IsNaN(b)", ["IsNaN", "IsNaN", "Concat"]),
    ],
)
def test_one_name_is_one_op_with_its_attributes(shapewright, tmp_path, first, second, ops):
    (tmp_path / "my.rules").write_text(HEADER + AFTER_CONCAT)
    body = f"c = {first}\nd = {second}\ny = Concat(c, d, axis=0)"
    source = write_graph(tmp_path, "a: float32[n], b: float32[m]", body)
    shapewright("infer", source, "-o", "before.onnx", cwd=tmp_path)
    shapewright("optimize", source, "-o", "after.onnx", "--rules", "my.rules", cwd=tmp_path)
    after = onnx.load(tmp_path / "after.onnx")
    assert [node.op_type for node in after.graph.node] == ops
    assert_same_results(onnx.load(tmp_path / "before.onnx"), after, ())
