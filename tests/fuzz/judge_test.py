"""The judge can fail: it is shown results that were made wrong on purpose."""

import numpy as np
import onnx
import pytest

from tools.fuzz.contract import executor_may_differ
from tools.fuzz.fault import Fault
from tools.fuzz.generate import Case
from tools.fuzz.runtime import run_each
from tools.fuzz.shrink import shrink
from tools.fuzz.trace import trace
from tools.fuzz.trial import Trial


def parse(inputs, body, output="float[?] y", opset=21, requires=None):
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({output}) {{ {body} }}")
    onnx.helper.set_model_props(model, {"shapewright.requires": requires} if requires else {})
    return model


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>() "


def feed(**shapes):
    return {name: np.arange(np.prod(shape), dtype="f").reshape(shape) + 1 for name, shape in shapes.items()}


@pytest.fixture
def verdict(tmp_path):
    def hold(original, result, *feeds, again=None):
        trial = Trial(tmp_path / "unused", Case(original, list(feeds)), tmp_path)
        trial.optimized, trial.optimized_again = result, again or result
        return trial.hold(["optimize"])

    return hold


def kinds(verdict):
    return [fault.kind.removeprefix("optimize: ") for fault in verdict.faults]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (parse("float[n] x", "y = Relu(x)", "float[n] y"), []),
        (parse("float[n] x", "y = Neg(x)"), ["changed output"]),
        (parse("float[n] x", "y = Relu(x)", 'float["n + 1"] y'), ["wrong dimension"]),
        (parse("float[n] x", "y = Relu(x)", requires="n >= 4"), ["false requirement"]),
        (parse("float[n] x", ints("i", 3) + "y = Gather(x, i)"), ["output does not run"]),
        (parse("float[n] x", "y = Relu(x)", "float[] y"), ["onnx's checker objects"]),
    ],
)
def test_each_kind_of_fault_is_found(verdict, result, expected):
    assert kinds(verdict(parse("float[n] x", "y = Relu(x)"), result, feed(x=[3]))) == expected


def test_a_result_that_is_invalid_but_runs_is_found(verdict):
    def model(body):
        return parse("float[n] x", body + "y = Cast<to = 1>(c)", opset=8)

    original = model("c = Constant<value = float[1] {1}>() ")
    result = model("c = Constant<value = int64[1] {1}>() ")
    assert "onnx's checker objects" in kinds(verdict(original, result, feed(x=[3])))


@pytest.mark.parametrize("name", ["n", '"n + 1"'])
def test_where_names_are_untrue_a_spelling_is_not_judged_but_a_constant_is(verdict, name):
    inputs, untrue = f"float[n] x, float[{name}] z", feed(x=[2], z=[5])
    original = parse(inputs, "t = Neg(z) y = Neg(t)")
    for dim, expected in (("n", []), (2, ["wrong dimension"])):
        result = parse(inputs, "t = Neg(z) y = Neg(t)")
        result.graph.value_info.append(onnx.helper.make_tensor_value_info("t", 1, [dim]))
        assert kinds(verdict(original, result, untrue)) == expected


def test_a_change_that_shows_only_with_the_defaults_is_found(verdict):
    """With its defaults ONNX Runtime fuses `1 / n * 7` into `7 / n`, for integers too."""
    start = "n = Shape(x) " + ints("one", 1) + ints("seven", 7) + "d = Div(one, n) "
    original = parse("float[n] x", start + "a = Abs(d) y = Mul(a, seven)", "int64[1] y")
    result = parse("float[n] x", start + "y = Mul(d, seven)", "int64[1] y")
    assert kinds(verdict(original, result, feed(x=[2]))) == ["changed output with ONNX Runtime's defaults"]


GATHER = parse("float[n] x", ints("i", 2, 3) + "y = Gather(x, i)")
SLICE = parse("float[n] x", ints("s", 2) + ints("e", 4) + "y = Slice(x, s, e)")


def test_where_the_original_fails_the_result_may_give_no_values(verdict):
    assert kinds(verdict(GATHER, GATHER, feed(x=[3]))) == []
    assert kinds(verdict(GATHER, SLICE, feed(x=[4]), feed(x=[2]))) == []  # the same, and then empty
    assert kinds(verdict(GATHER, SLICE, feed(x=[3]))) == ["lost refusal"]
    assert kinds(verdict(GATHER, GATHER, feed(x=[3]), again=SLICE)) == ["lost refusal after a second run"]


def test_a_failure_by_data_is_excused_unless_another_node_fails_for_the_sizes(verdict):
    inputs = "float[n] x, int64[1] k"
    original = parse(inputs, ints("i", 2) + "a = Gather(x, k) b = Gather(x, i) y = Add(a, b)")
    result = parse(inputs, "y = Identity(x)")
    far = {"k": np.array([9])}
    excused = verdict(original, result, feed(x=[3]) | far)
    assert (kinds(excused), excused.excuses) == ([], {"a failure by data": 1})
    assert kinds(verdict(original, result, feed(x=[2]) | far)) == ["lost refusal"]


def test_only_a_computed_zero_in_an_empty_reshape_is_excused(verdict):
    inputs, wrong = "float[a, b] x", parse("float[a, b] x", ints("y", 5), "int64[?] y")
    computed = "s = Shape(x) " + ints("i", 1, 1) + "t = Gather(s, i) "
    for target, expected in ((computed, []), (ints("t", 0, 0), ["changed output"])):
        original = parse(inputs, target + "r = Reshape(x, t) y = Shape(r)", "int64[?] y")
        assert kinds(verdict(original, wrong, feed(x=[3, 0]))) == expected


@pytest.mark.parametrize(("width", "expected"), [(2**23 - 1, ["false requirement"]), (2**23, [])])
def test_only_a_size_that_reaches_the_limit_of_float32_is_excused(verdict, width, expected):
    graph = "float[n, 0] x", "s = Shape<end = 1>(x) f = Cast<to = 1>(s) y = Add(f, f)"
    assert kinds(verdict(parse(*graph), parse(*graph, requires="n <= 9"), feed(x=[width, 0]))) == expected


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("p = Neg(x) q = Abs(p) y = Relu(q)", ["Abs"]),
        ("p = Neg(x) q = Abs(p) r = Neg(x) y = Relu(x)", ["Neg", "Abs"]),
    ],
)
def test_shrinking_keeps_only_what_fails(body, left):
    def failure(model):
        fails = any(node.op_type == "Abs" for node in model.graph.node)
        return trace(model, feed(x=[3]), run_each).tensors if fails else None

    assert [node.op_type for node in shrink(parse("float[n] x", body), failure).graph.node] == left


@pytest.mark.parametrize(
    ("axis", "shape", "is_excused"),
    [(2, [0, 2], True), (-3, [0, 2], True), (1, [0, 2], False), (2, [1, 2], False)],
)
def test_run_may_refuse_a_softmax_only_along_a_missing_axis_of_an_empty_tensor(axis, shape, is_excused):
    model = parse("float[] x", f"y = Softmax<axis = {axis}>(x)")
    fault = Fault("refuses a graph that runs", f"axis {axis} is out of range for rank 2")
    assert bool(executor_may_differ(model, feed(x=shape), fault)) == is_excused


@pytest.mark.parametrize(("part", "trips", "is_excused"), [("?", 0, True), ("1", 0, False), ("?", 1, False)])
def test_run_may_differ_only_in_an_empty_stack_with_an_open_size(part, trips, is_excused):
    body = f"b (int64 i, bool c) => (bool d, float[{part}] p) {{ d = Identity(c) p = Neg(x) }}"
    model = parse("float[1] x, int64 n, bool go", f"y = Loop<body = {body}>(n, go)")
    assert bool(executor_may_differ(model, feed(y=[trips, 1]), Fault("changed output", ""))) == is_excused
