"""Each graph is optimized, compared with what it should become, and run in ONNX Runtime before and after."""

import itertools
import json

import numpy as np
import onnx
import pytest

from tests.ops.text_graph import write_graph
from tests.rewrite.same_results import assert_same_results
from tools.fuzz.judge import input_sizes, wrong_annotations
from tools.fuzz.runtime import run_each, with_every_output

END = 2**63 - 1
VECTOR = "x: float32[n]"
LENGTH = "n = Shape(x, end=1); "


@pytest.mark.parametrize(
    ("inputs", "body", "assume", "nodes"),
    [
        (VECTOR, LENGTH + "e = Sub(n, [1]); y = Slice(x, [0], e)", [], ["Slice(x, [0], [-1], [0], [1])"]),
        (
            VECTOR,
            LENGTH + "e = Sub(n, [3]); y = Slice(x, [0], e)",
            ["n >= 3"],
            ["Slice(x, [0], [-3], [0], [1])"],
        ),
        (VECTOR, LENGTH + "y = Slice(x, [0], n)", [], ["Identity(x)"]),
        (VECTOR, "y = Slice(x, [0], [8])", ["n <= 8"], ["Identity(x)"]),
        (VECTOR, f"a = Slice(x, [1], [{END}]); y = Slice(a, [2], [5])", [], ["Slice(x, [3], [6], [0], [1])"]),
        (
            VECTOR,
            f"a = Slice(x, [-1], [-{END}], [0], [-1]); y = Slice(a, [-1], [-{END}], [0], [-1])",
            [],
            ["Identity(x)"],
        ),
        (VECTOR, f"y = Slice(x, [3], [{END}], [0], [-1])", [], [f"Slice(x, [3], [{-END - 1}], [0], [-1])"]),
        (
            VECTOR,
            LENGTH + "m = Min(n, [5000]); y = Slice(x, [1], m)",
            [],
            ["Slice(x, [1], [5000], [0], [1])"],
        ),
        ("x: float32[n, 3]", "s = Shape(x); y = Slice(x, [0, 1], s)", [], ["Slice(x, [1], [3], [1], [1])"]),
        (
            "x: float32[n, m]",
            f"a = Slice(x, [1], [{END}], [0]); y = Slice(a, [0], [-1], [-1], [2])",
            [],
            [f"Slice(x, [1, 0], [{END}, -1], [0, 1], [1, 2])"],
        ),
        (
            "x: float32[n, 4], k: int64[1]",
            LENGTH + "e = Concat(n, k, axis=0); y = Slice(x, [0, 1], e)",
            [],
            ["Slice(x, [1], k, [1], [1])"],
        ),
        (
            "x: float32[n, 6]",
            LENGTH + "t = Concat(n, [2, 3], axis=0); y = Reshape(x, t)",
            [],
            ["Reshape(x, [0, 2, 3])"],
        ),
        (
            VECTOR,
            LENGTH
            + "c = Less(n, [0]); y = If(c, then_branch=graph { a = Neg(x); return a },"
            + " else_branch=graph { b = Abs(x); return b })",
            [],
            ["Abs(x)"],
        ),
    ],
)
def test_a_graph_becomes(optimize, inputs, body, assume, nodes):
    assert optimize(inputs, body, assume)[0] == nodes


def test_a_bound_that_is_constant_only_for_long_inputs_stays_and_says_why(optimize):
    nodes, report = optimize(VECTOR, LENGTH + "e = Sub(n, [3]); y = Slice(x, [0], e) as cut")
    assert [node.split("(")[0] for node in nodes] == ["Shape", "Sub", "Slice"]
    [left] = report["dynamic_slices"]
    assert (left["node"], left["slice"], left["kind"]) == ("node 'cut' (Slice)", "x[:n - 3]", "symbolic")


def test_a_run_time_bound_is_named(optimize):
    [left] = optimize("x: float32[n], k: int64[1]", "y = Slice(x, k, [5])")[1]["dynamic_slices"]
    assert left["kind"] == "run-time"
    assert "element 0 of 'k'" in left["reason"]


def test_constant_slices_are_not_fused_into_a_computed_one(optimize):
    nodes, report = optimize(VECTOR, f"a = Slice(x, [-6], [{END}]); y = Slice(a, [0], [2])")
    assert (len(nodes), report["after"]["dynamic_slices"]) == (2, 0)


def test_slices_with_attributes_keep_them(optimize):
    body = f"a = Slice(x, starts=[1], ends=[{END}]); y = Slice(a, starts=[2], ends=[5])"
    assert optimize(VECTOR, body, opset=9)[0] == ["Slice(x, axes=[0], ends=[6], starts=[3])"]


def test_a_size_that_must_stay_is_computed_once(optimize):
    chain = (
        "s{0} = Shape(x); g{0} = Gather(s{0}, 0); u{0} = Unsqueeze(g{0}, [0]); c{0} = ConstantOfShape(u{0}); "
    )
    nodes, _ = optimize("x: float32[n, 2]", chain.format(1) + chain.format(2) + "y = Mul(c1, c2)")
    assert [node.split("(")[0] for node in nodes] == ["Shape", "ConstantOfShape", "Mul"]


def test_a_size_is_not_rebuilt_through_numbers_that_leave_int64(optimize):
    # As an exact fraction, min(37 * n, 0.1) has a numerator of 37 * n * 2^55.
    body = """n = Shape(x); m = Mul(n, [37]); f = Cast(m, to=11); a = Min(f, float64[1]{0.1}); b = Ceil(a)
        c = Identity(b); d = Identity(c); e = Cast(d, to=7); y = ConstantOfShape(e)"""
    assert not any(node.startswith("Div") for node in optimize(VECTOR, body)[0])


def test_keep_checks_keeps_a_node_whose_success_was_used_though_another_demands_the_same(optimize):
    body = "check = Reshape(x, [2, 2]); s = Shape(check); less = Neg(x); y = Reshape(less, s)"
    assert optimize(VECTOR, body)[0] == ["Neg(x)", "Reshape(less, [2, 2])"]
    assert "Reshape(x, [2, 2])" in optimize(VECTOR, body, flags=["--keep-checks"])[0]


@pytest.mark.parametrize(
    "body",
    [
        "check = Reshape(x, [4]); y = Neg(check)",
        "check = Reshape(x, [2, 2]); s = Shape(check); y = Neg(s)",
    ],
    ids=["used", "left unused"],
)
def test_a_second_run_keeps_the_checks_too(optimize, tmp_path, body):
    optimize(VECTOR, body, flags=["--keep-checks"])
    fits, breaks = run_each(onnx.load(tmp_path / "after.onnx"), [{"x": np.zeros(n, "f")} for n in (4, 5)])
    assert list(fits) == ["y"]
    assert "Reshape" in breaks


@pytest.mark.parametrize("opset", [11, 18])
def test_the_text_form_keeps_static_slices_and_they_can_be_written_as_onnx(optimize, opset):
    body = "n = Shape(x); s = Sub(n, [3]); y = Slice(x, s, n)"
    [node], _ = optimize(VECTOR, body, opset=opset, suffix=".swg")
    assert node.startswith("shapewright.StaticSlice(x, axes=[0]")


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_all_small_bounds_from_either_end_keep_their_results(shapewright, tmp_path, step):
    """Bounds `c` and `n + c` in one graph, whose output joins all the slices."""
    bounds = [f"[{c}]" for c in (-4, -1, 0, 2)] + [f"b{c}" for c in range(5)]
    body = LENGTH + "".join(f"b{c} = Add(n, [{c - 3}]); " for c in range(5))
    pairs = list(itertools.product(bounds, bounds))
    body += "".join(f"p{i} = Slice(x, {a}, {b}, [0], [{step}]); " for i, (a, b) in enumerate(pairs))
    body += f"y = Concat({', '.join(f'p{i}' for i in range(len(pairs)))}, axis=0)"
    source = write_graph(tmp_path, VECTOR, body)
    shapewright("infer", source, "-o", tmp_path / "before.onnx")
    report = json.loads(shapewright("optimize", source, "-o", tmp_path / "after.onnx", "--json").stdout)
    assert report["after"]["dynamic_slices"] < report["before"]["dynamic_slices"]
    assert_same_results(onnx.load(tmp_path / "before.onnx"), onnx.load(tmp_path / "after.onnx"), [])


def test_a_size_that_is_learned_leaves_the_input_types_alone_in_later_runs_too(optimize, tmp_path):
    _, report = optimize(VECTOR, "y = Reshape(x, [2, 2])")
    assert [entry["fact"] for entry in report["requires"]] == ["n == 4"]
    assert onnx.load(tmp_path / "after.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_param == "n"


def test_a_broadcast_of_very_many_sizes_becomes_a_fresh_size_and_says_so(shapewright, tmp_path):
    count = 300
    inputs = ", ".join(f"x{i}: float32[n{i}]" for i in range(count))
    body = "s0 = Neg(x0); " + "".join(f"s{i} = Add(s{i - 1}, x{i}); " for i in range(1, count))
    source = write_graph(tmp_path, inputs, body + f"y = Neg(s{count - 1})")
    report = json.loads(shapewright("optimize", source, "-o", tmp_path / "out.onnx", "--json").stdout)
    assert {size["kind"] for size in report["fresh_sizes"]} == {"too_large"}
    arrays = {f"x{i}": np.ones(3 if i % 7 == 5 else 1, np.float32) for i in range(count)}
    model = onnx.load(tmp_path / "out.onnx")
    [tensors] = run_each(with_every_output(model), [arrays])
    assert not list(wrong_annotations(model, tensors, input_sizes(model, arrays)))


def test_a_fact_is_credited_to_the_op_that_the_user_wrote(optimize):
    body = """n = Shape(x); table = float32[4]{2}; rows = Slice(table, [0], n)
        wide = Expand(rows, n); y = Mul(wide, x)"""
    nodes, report = optimize("x: float32[n]", body)
    assert not any(node.startswith("Expand") for node in nodes)
    assert report["requires"] == [{"fact": "n <= 4", "from": "node for 'wide' (Expand)"}]
