"""Each form for a target cures its limit, and gives the same in ONNX Runtime at every small size."""

import json
import random

import numpy as np
import onnx
import pytest

from tests.ops.text_graph import feeds, write_graph
from tools.fuzz.faults import mutant_of
from tools.fuzz.mutants import judge_mutant
from tools.fuzz.runtime import in_child, run_each

END = 2**63 - 1
LACKS = "need {}: never".format
RANDOM = np.random.default_rng(0)


def weights(*shape):
    return f"float32{list(shape)}{{{', '.join(f'{x:.2f}' for x in RANDOM.normal(size=shape).flat)}}}"


def lstm(directions, direction, states=""):
    stored = ", ".join([weights(directions, 8, 3), weights(directions, 8, 2), weights(directions, 16)])
    return (
        f'all, h, c = LSTM(x, {stored}{states}, hidden_size=2, direction="{direction}")\n'
        "last = Concat(h, c, axis=0); y = Add(all, 1.0)\nreturn y, last"
    )


PICK = "s = Shape(x); n = Gather(s, [0])"
COUNT = "s = Shape(x); n = Gather(s, 0); r = Range(0, n, 1)"
PARITY = f"{PICK}; odd = Mod(n, [2]); pads = Concat(odd, [1], axis=0)"
# The step, the limit, the inputs and the nodes.
CASES = [
    ("neg-as-product", LACKS("Neg"), "x: float32[n]", "y = Neg(x)"),
    ("abs-as-max", LACKS("Abs"), "x: float32[n]", "a = Sub(x, 3.0); y = Abs(a)"),
    ("min-as-max", LACKS("Min"), "x: float32[n]", "a = Sub(6.0, x); y = Min(x, a)"),
    ("reciprocal-as-quotient", LACKS("Reciprocal"), "x: float32[n]", "y = Reciprocal(x)"),
    ("spell-out-hard-sigmoid", LACKS("HardSigmoid"), "x: float32[n]", "y = HardSigmoid(x)"),
    (
        "spell-out-instance-norm",
        LACKS("InstanceNormalization"),
        "x: float32[n, 2, 3]",
        f"y = InstanceNormalization(x, {weights(2)}, {weights(2)})",
    ),
    (
        "spell-out-layer-norm",
        LACKS("LayerNormalization"),
        "x: float32[n, 3]",
        f"y = LayerNormalization(x, {weights(3)})",
    ),
    (
        "unroll-loop",
        LACKS("Loop"),
        "x: float32[n]",
        "y = Loop(9, true, x, body=graph (i: int64[], c: bool[], a: float32[n]) {"
        "\nb = Sin(a)\nreturn c, b\n})",
    ),
    ("unroll-recurrence", LACKS("LSTM"), "x: float32[3, 2, 3]", lstm(2, "bidirectional")),
    (
        "unroll-recurrence",
        LACKS("LSTM"),
        "x: float32[3, 2, 3]",
        lstm(1, "reverse", f", _, {weights(1, 2, 2)}, {weights(1, 2, 2)}"),
    ),
    *[
        (
            "unroll-recurrence",
            LACKS(op),
            "x: float32[3, n, 3]",
            f"s = Slice(x, [0, 0], [2, 2], [0, 2])\n"
            f"y, last = {op}(x, {weights(2, 2 * gates, 3)}, "
            f"{weights(2, 2 * gates, 2)}{more}, hidden_size=2, "
            f'direction="bidirectional"{option})\nreturn y, last',
        )
        for op, gates, option in [("RNN", 1, ""), ("GRU", 3, ""), ("GRU", 3, ", linear_before_reset=1")]
        for more in ["", f", {weights(2, 4 * gates)}", f", {weights(2, 4 * gates)}, _, s"]
    ],
    (
        "zero-first-state",
        "need LSTM: present 5 6 if dynamic",
        "x: float32[2, n, 3]",
        lstm(2, "bidirectional"),
    ),
    (
        "einsum-as-matmul",
        LACKS("Einsum"),
        "x: float32[5, 2, 3], z: float32[3, 4, 5]",
        'y = Einsum(x, z, equation="bik,kjb->jbi")',
    ),
    (
        "scatter-as-gather",
        LACKS("ScatterND"),
        "x: float32[4, 2], z: float32[2]",
        "y = ScatterND(x, int64[2, 2]{3, 0, -3, 1}, z)",
    ),
    ("gather-as-slices", LACKS("Gather"), "x: float32[n, 5]", "y = Gather(x, [3, 4, -5], axis=1)"),
    ("other-gather", LACKS("Gather"), "x: float32[2, 5, 3], i: int64[n, 2]", "y = Gather(x, i, axis=1)"),
    (
        "other-gather",
        LACKS("GatherElements"),
        "x: float32[2, 3]",
        "y = GatherElements(x, int64[2, 2]{2, 0, -2, 2}, axis=1)",
    ),
    (
        "other-gather",
        LACKS("GatherND"),
        "x: float32[2, 3, 2]",
        "y = GatherND(x, int64[3, 2]{1, 2, 0, -2, 1, 0})",
    ),
    ("pad-then-slice", "need Pad: constant 1", "x: float32[n]", f"{PARITY}; y = Pad(x, pads, 7.0)"),
    ("pad-then-slice", "need Pad: constant 1", "x: float32[n]", f'{PARITY}; y = Pad(x, pads, mode="edge")'),
    ("pad-then-slice", "need Pad: nonnegative 1", "x: float32[4]", "y = Pad(x, [-1, 2])"),
    (
        "pad-as-concat",
        "need Pad: constant 1",
        "x: float32[n]",
        f"{PICK}; pads = Concat([1], n, axis=0); y = Pad(x, pads)",
    ),
    ("pad-as-concat", LACKS("Pad"), "x: float32[n, 4]", 'y = Pad(x, [0, 2, 0, 3], mode="reflect")'),
    (
        "split-as-slices",
        LACKS("Split"),
        "x: float32[n, 5]",
        "a, b = Split(x, [2, 3], axis=1); y = Sin(a)\nreturn y, b",
    ),
    (
        "slice-without-steps",
        "need Slice: unit-steps",
        "x: float32[n, 8]",
        f"y = Slice(x, [1], [{END}], [1], [2])",
    ),
    (
        "slice-without-steps",
        "need Slice: unit-steps",
        "x: float32[n]",
        f"y = Slice(x, [1], [{END}], [0], [3])",
    ),
    (
        "slice-without-steps",
        "need Slice: forward-steps",
        "x: float32[n]",
        f"y = Slice(x, [-1], [{-END}], [0], [-1])",
    ),
    ("state-bounds", "need Slice: in-bounds", "x: float32[n]", f"y = Slice(x, [-3], [{END}])"),
    ("expand-as-copies", LACKS("Expand"), "x: float32[n, 1]", "y = Expand(x, [2, 1, 3])"),
    ("expand-as-copies", LACKS("Expand Tile"), "x: float32[n, 2]", "y = Tile(x, [1, 3])"),
    (
        "merge-axes",
        "need all: max-rank 3",
        "x: float32[2, 3, 4]",
        "a = Reshape(x, [2, 3, 2, 2]); b = Transpose(a, perm=[0, 1, 3, 2]); y = Reshape(b, [6, 4])",
    ),
    ("merge-axes", "need Mul: max-rank 2", "x: float32[2, 3, 4], z: float32[2, 3, 1]", "y = Mul(x, z)"),
    (
        "merge-axes",
        "need Concat: max-rank 2",
        "x: float32[2, 3, 4], z: float32[2, 3, 1]",
        "y = Concat(x, z, axis=2)",
    ),
    ("merge-axes", "need Slice: max-rank 2", "x: float32[2, 3, 4]", "y = Slice(x, [1], [3], [2])"),
    (
        "indices-from-zero",
        "need Gather: nonnegative 1",
        "x: float32[n, 5]",
        "y = Gather(x, [-1, 2, -4], axis=1)",
    ),
    (
        "indices-from-zero",
        "need Gather: nonnegative 1",
        "x: float32[n, 2]",
        "p = Pad(x, [1, 0, 1, 0]); y = Gather(p, -2)",
    ),
    (
        "indices-as-int32",
        "need Gather: type 1 int32",
        "x: float32[n], z: float32[5]",
        f"{COUNT}; i = Unsqueeze(r, [0]); j = Mul(i, -1); y = Gather(z, j)",
    ),
    ("state-sizes", LACKS("Flatten"), "x: float32[n, m, 2]", "y = Flatten(x, axis=2)"),
    ("state-sizes", "need Expand: stated-sizes", "x: float32[n, 1]", "y = Expand(x, [1, 3])"),
    ("restate-sizes", "need Range: restated", "x: float32[n]", f"{COUNT}; y = Neg(r)"),
    (
        "sizes-from-scalars",
        "need ConstantOfShape: symbolic 0",
        "x: float32[n]",
        f"{PICK}; twice = Mul(n, [2]); y = ConstantOfShape(twice)",
    ),
    ("sizes-as-tensors", "need Add: tensors", "x: float32[n], i: int64[3]", "s = Shape(x); y = Add(i, s)"),
    ("sizes-as-tensors", "need Mul: run-time 1", "x: float32[n], i: int64[n]", "s = Shape(x); y = Mul(i, s)"),
    (
        "hide-positions",
        "need Less: untraced",
        "x: float32[n]",
        f"{COUNT}; down = Unsqueeze(r, [1]); y = Less(r, down)",
    ),
    (
        "sums-as-terms",
        "need Reshape: single-terms",
        "x: float32[n, m]",
        f"h = Slice(x, [0, 0], [{END}, {END}], [0, 1], [2, 2]); p = Pad(h, [1, 1, 0, 0])\n"
        "y = Reshape(p, [-1])",
    ),
    ("where-as-gather", LACKS("Where"), "x: float32[n]", "c = Less(x, 3.0); y = Where(c, 0.0, -9.0)"),
    *[
        ("where-as-gather", LACKS("Where"), f"x: float32[2, 2, 3, 2], z: float32{z}, m: float32{mask}", body)
        for z, mask in [([2, 2, 3, 2], [2, 2, 3, 2]), ([1], [2, 1, 3, 1]), ([3, 1], [2, 3, 1]), ([2], [1])]
        for body in ["c = Less(m, 1.0); r = Log(x); y = Where(c, r, z)"]  # a NaN must not get through
    ],
    ("where-as-gather", LACKS("Where"), "x: float32[1]", "c = Less(x, 3.0); y = Where(c, 2.5, -9.0)"),
    ("where-as-gather", LACKS("Where"), "x: float32[n, 3]", "y = Where(bool[3]{1, 0, 1}, -9.0, x)"),
    *[
        (
            "transposed-conv-by-phases",
            LACKS("ConvTranspose"),
            f"x: float32{x}",
            f"y = ConvTranspose(x, {rest})",
        )
        for x, rest in [
            ([2, 2, 5], f"{weights(2, 3, 8)}, {weights(3)}, strides=[4], pads=[2, 2]"),
            ([1, 2, 3], f"{weights(2, 1, 2)}, strides=[3], output_padding=[2]"),
            (
                [1, 2, 3, 4],
                f"{weights(2, 3, 3, 2)}, strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 0]",
            ),
            ([1, 4, 3, 2], f"{weights(4, 3, 3, 3)}, {weights(6)}, group=2, strides=[2, 1]"),
            ([1, 1, 3, 3], f'{weights(1, 2, 3, 3)}, strides=[2, 2], auto_pad="SAME_UPPER"'),
            ([1, 1, 2, 2, 2], f"{weights(1, 2, 2, 3, 2)}, strides=[2, 2, 2]"),
        ]
    ],
    (
        "transposed-conv-by-phases",
        LACKS("ConvTranspose"),
        "x: float32[n, 2, m]",
        f"p = Pad(x, [0, 0, 1, 0, 0, 0])\n"
        f"y = ConvTranspose(p, {weights(2, 3, 4)}, {weights(3)}, strides=[2])",
    ),
    (
        "logic-as-arithmetic",
        LACKS("And Or Not"),
        "x: float32[n]",
        "a = Less(x, 5.0); b = Less(x, 3.0); c = Not(b); d = And(a, c); y = Or(d, b)",
    ),
    (
        "store-constant",
        "need Constant: attribute value stated",
        "x: float32[n]",
        "c = Constant(value_floats=[2.0]); y = Add(x, c)",
    ),
]


@pytest.fixture
def aim(shapewright, tmp_path):
    """Optimizes for a profile with these limits. Gives the report, and the models before and after."""

    def run(limits, inputs, body, *flags, opset=18, target=tmp_path / "mine.target"):
        (tmp_path / "mine.target").write_text(f"shapewright target 1\n{limits}\n")
        body, _, outputs = body.rpartition("\nreturn y, ") if "\nreturn y, " in body else (body, "", "")
        source = write_graph(tmp_path, inputs, body, opset, f"y, {outputs}" if outputs else "y")
        before, after = tmp_path / "before.onnx", tmp_path / "after.onnx"
        shapewright("infer", source, "-o", before)
        done = shapewright("optimize", before, "-o", after, "--json", "--target", target, *flags)
        onnx.checker.check_model(after, full_check=True)
        return json.loads(done.stdout), onnx.load(before), onnx.load(after)

    return run


def varied(array):
    return array + np.arange(array.size, dtype=array.dtype).reshape(array.shape) % 7


def assert_same_results_and_refusals(before, after, sizes=range(8), defaults=False):
    runs = [{name: varied(array) for name, array in arrays.items()} for arrays in feeds(before, sizes)]
    pairs = list(zip(run_each(before, runs), run_each(after, runs, defaults), strict=True))
    assert any(not isinstance(wanted, str) for wanted, _ in pairs)
    for wanted, got in pairs:
        if isinstance(wanted, str):
            assert isinstance(got, str) or not any(array.size for array in got.values())
            continue
        assert not isinstance(got, str), got
        for name, array in wanted.items():
            np.testing.assert_allclose(got[name], array, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(("step", "limits", "inputs", "body"), CASES, ids=[case[0] for case in CASES])
def test_a_form_cures_its_limit(aim, shapewright, tmp_path, step, limits, inputs, body):
    report, before, after = aim(limits, inputs, body)
    assert step in report["steps"]
    assert report["refusals"] == []
    # An empty batch ends ONNX Runtime's process in a GRU.
    assert_same_results_and_refusals(before, after, range(int("GRU" in body), 8))
    assert shapewright("verify", tmp_path / "before.onnx", tmp_path / "after.onnx").stdout.startswith("equal")


@pytest.mark.parametrize(("step", "limits", "inputs", "body"), CASES, ids=[case[0] for case in CASES])
def test_a_fault_in_a_form_is_never_proved_equal(aim, pytestconfig, tmp_path, step, limits, inputs, body):
    _, before, after = aim(limits, inputs, body)
    onnx.save(before, tmp_path / "a.onnx")
    runs = [{name: varied(array) for name, array in arrays.items()} for arrays in feeds(before, (2, 3))]
    program, source = pytestconfig.getoption("--shapewright").resolve(), random.Random(body)
    mutants = [mutant_of(after, source, lambda _: True) for _ in range(3)]
    found = in_child(lambda mutant: judge_mutant(program, after, mutant, runs, tmp_path), mutants)
    assert not [outcome for outcome in found if outcome and "FAILED" in outcome]


@pytest.mark.parametrize("target", ["tvm", "tract", "nnapi", "coreml"])
def test_a_shared_model_is_proved_equal_to_its_result_for_a_target(
    shapewright, shared_model, tmp_path, target
):
    shapewright("optimize", shared_model, "-o", tmp_path / "out.onnx", "--target", target)
    assert shapewright("verify", shared_model, tmp_path / "out.onnx").stdout.startswith("equal")


def test_bounds_are_clamped_by_the_arithmetic_of_scalars(aim):
    _, before, after = aim(
        "need Slice: in-bounds\nneed Slice: symbolic 1 2", "x: float32[n]", "y = Slice(x, [2], [5])"
    )
    assert "Div" in {node.op_type for node in after.graph.node}
    assert_same_results_and_refusals(before, after)


@pytest.mark.parametrize(
    ("inputs", "body", "cure"),
    [
        ("x: float32[n, 2], z: float32[m, 2]", "y = Add(x, z)", "m == n"),
        ("x: float32[n, 2, 2], z: float32[m, 2, 2]", "y = MatMul(x, z)", "m == n"),
        ("x: float32[n]", "a = Slice(x, [0], [-1]); b = Pad(a, [1, 0]); y = Add(x, b)", "n >= 1"),
    ],
)
def test_an_open_broadcast_is_named_with_an_assumption_that_cures_it(
    aim, shapewright, tmp_path, inputs, body, cure
):
    [refusal] = aim("need all: matched-sizes", inputs, body)[0]["refusals"]
    assert refusal["assume"] == cure
    report, _, after = aim("need all: matched-sizes", inputs, body, "--assume", cure)
    assert report["refusals"] == []
    assert shapewright("infer", tmp_path / "after.onnx").stderr == ""
    assert len({value.type.tensor_type.shape.dim[0].dim_param for value in after.graph.input}) == 1


def test_sizes_that_are_equal_only_by_the_facts_are_restated(aim):
    body = f"""a = Slice(x, [0], [{END}], [0], [4]); b = Concat(a, a, axis=0)
        c = Slice(x, [0], [{END}], [0], [2]); y = Add(c, b)"""
    report, before, after = aim("need all: same-terms", "x: float32[n]", body, "--assume=n % 4 == 0")
    assert "restate-sizes" in report["steps"] and report["refusals"] == []
    assert_same_results_and_refusals(before, after, range(0, 16, 4))


def test_axes_that_the_graph_proves_equal_get_one_name(aim, shapewright, tmp_path):
    _, _, after = aim("need all: matched-sizes", "x: float32[2, n], z: float32[m, 2]", "y = MatMul(x, z)")
    x, z = (value.type.tensor_type.shape.dim for value in after.graph.input)
    assert x[1].dim_param == z[0].dim_param == "n"
    assert shapewright("infer", tmp_path / "after.onnx").stderr == ""
    assert shapewright("verify", tmp_path / "before.onnx", tmp_path / "after.onnx").stdout.startswith("equal")


def test_strings_are_not_gathered(aim):
    body = """c = Less(x, 3.0); a = Cast(z, to=8); b = Cast(x, to=8); y = Where(c, a, b)"""
    report, _, _ = aim(LACKS("Where"), "x: float32[2, 1], z: float32[2, 3]", body)
    assert len(report["refusals"]) == 1


def test_a_recurrent_layer_is_unrolled_where_a_slice_has_attributes(aim):
    report, before, after = aim(LACKS("LSTM"), "x: float32[3, 2, 3]", lstm(1, "forward"), opset=9)
    assert report["refusals"] == []
    assert_same_results_and_refusals(before, after)


def test_a_limit_may_pass_over_empty_inputs(aim):
    for limit, is_met in [("in-bounds", False), ("in-bounds if nonempty", True)]:
        report, _, _ = aim(f"need Slice: {limit}", "x: float32[n]", "y = Slice(x, [0], [-1])")
        assert ("state-bounds" not in report["steps"]) == is_met


def test_without_a_target_a_clamped_size_is_hidden_from_importers_that_do_not_clamp(shapewright, tmp_path):
    graph = write_graph(tmp_path, "x: float32[n]", "a = Slice(x, [0], [-1]); y = Neg(a)")
    shapewright("optimize", graph, "-o", tmp_path / "out.onnx")
    [inner] = onnx.load(tmp_path / "out.onnx").graph.value_info
    assert inner.type.tensor_type.shape.dim[0].dim_param == "max(n - 1, 0) ##"


def test_a_node_that_the_target_takes_stays(aim):
    report, _, _ = aim(LACKS("Relu"), "x: float32[n, m, 2]", "a = Neg(x); y = Flatten(a, axis=2)")
    assert report["steps"] == {}


def test_no_rule_writes_an_op_that_the_target_lacks(aim):
    body = f"p = MatMul(x, {weights(2, 2)}); y = Add(p, {weights(2)})"
    assert aim("ops MatMul Add", "x: float32[n, 2]", body)[0]["steps"] == {}
    assert "matmul-add-to-gemm" in aim("ops MatMul Add Gemm", "x: float32[n, 2]", body)[0]["steps"]


@pytest.mark.parametrize("flag", ["--exact", "--disable=unroll-recurrence"])
def test_a_form_is_held_back_like_any_step(aim, flag):
    report, _, _ = aim(LACKS("LSTM"), "x: float32[3, 2, 3]", lstm(1, "forward"), flag)
    assert [refusal["reason"] for refusal in report["refusals"]] == ["the back end lacks LSTM"]


def test_a_node_that_the_user_keeps_gets_no_other_operands(aim):
    body = "e = Expand(x, [1, 3]); y = Neg(e)"
    report, _, _ = aim("need Expand: stated-sizes", "x: float32[n, 1]", body, "--keep=e")
    assert report["steps"] == {}


def test_indices_from_the_caller_are_not_narrowed(aim):
    report, _, _ = aim("need Gather: type 1 int32", "x: float32[5], i: int64[n]", "y = Gather(x, i)")
    assert "must be int32" in report["refusals"][0]["reason"]


def test_a_float_that_holds_a_size_is_not_cast_to_an_integer(aim):
    body = "s = Shape(x); d = Sub([2], s); f = Cast(d, to=1); y = Mul(x, f)"
    _, before, after = aim("need Mul: run-time 0 1", "x: float32[n]", body)
    assert_same_results_and_refusals(before, after)


def test_an_index_out_of_range_still_fails(aim):
    _, before, after = aim(LACKS("Gather"), "x: float32[n]", "y = Gather(x, [3, 1, 0])")
    assert_same_results_and_refusals(before, after)


def test_slices_of_two_phases_still_demand_an_even_length(aim):
    body = f"""a = Slice(x, [0], [{END}], [1], [2]); b = Slice(x, [1], [{END}], [1], [2])
        y = Concat(a, b, axis=0)"""
    report, before, after = aim("need Slice: unit-steps if dynamic", "x: float32[1, n]", body)
    assert report["refusals"] == []
    assert_same_results_and_refusals(before, after, range(2, 8))  # at 1, Concat passes over the empty operand


def test_without_a_target_sizes_that_were_scalars_stay_scalars(shapewright, tmp_path):
    body = """s = Shape(x); n = Gather(s, 0); a = Add(n, 3); b = Sub(a, 1); m = Mul(b, 2)
        list = Unsqueeze(m, [0]); y = ConstantOfShape(list)"""
    shapewright("optimize", write_graph(tmp_path, "x: float32[n]", body, 13), "-o", tmp_path / "out.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node][-2] == "Unsqueeze"


@pytest.mark.parametrize("clause", ["without drop-identity", "only merge-constants"])
def test_a_profile_holds_steps_back(aim, clause):
    assert aim(clause, "x: float32[n]", "a = Identity(x); y = Neg(a)")[0]["steps"] == {}


def test_a_cubic_resize_of_a_reshaped_weight_still_shrinks_with_the_runtimes_defaults(aim):
    body = f"""s = Shape(x); c = Gather(s, [1]); target = Concat([1, 4, 4], c, axis=0)
        grid = Reshape({weights(16, 3)}, target); image = Transpose(grid, perm=[0, 3, 1, 2])
        n = Gather(s, [0]); sizes = Concat([1, 3], n, n, axis=0)
        small = Resize(image, _, _, sizes, mode="cubic"); y = Transpose(small, perm=[0, 2, 3, 1])"""
    _, before, after = aim("only merge-constants", "x: float32[n, 3]", body)
    runs = list(feeds(before, [2]))
    [wanted], [got] = run_each(before, runs), run_each(after, runs, True)
    np.testing.assert_allclose(got["y"], wanted["y"], atol=1e-5)


def test_commented_sizes_leave_inputs_and_outputs_plain(aim):
    _, _, after = aim("annotations commented", "x: float32[n]", "a = Concat(x, x, axis=0); y = Neg(a)")
    values = [*after.graph.input, *after.graph.value_info, *after.graph.output]
    assert [value.type.tensor_type.shape.dim[0].dim_param for value in values] == ["n", "2 * n ##", "2 * n"]


@pytest.mark.parametrize("step", [2**31 - 1, 2**53 + 1, 2**62, END, -(2**31 - 1), -END, -END - 1])
@pytest.mark.parametrize("start", [-1, 1])
def test_a_huge_step_does_not_overflow(aim, start, step):
    body = f"y = Slice(x, [{start}], [{1000 if step > 0 else -1000}], [0], [{step}])"
    _, before, after = aim("need Slice: unit-steps", "x: float32[n]", body)
    assert_same_results_and_refusals(before, after)


@pytest.mark.parametrize("opset", [10, 11, 12])
@pytest.mark.parametrize(("start", "end"), [(0, -1), (1, END), (1, -1), (2, -2), (-3, END)])
def test_bounds_are_not_clamped_by_where(aim, start, end, opset):
    body = f"y = Slice(x, [{start}], [{end}])"
    report, before, after = aim("need Slice: in-bounds", "x: float32[n]", body, opset=opset)
    assert ("state-bounds" in report["steps"]) == (opset >= 12)
    assert_same_results_and_refusals(before, after)


QUANTISE = "QuantizeLinear({}, 0.5, int8[]{{0}})".format
DEQUANTISE = "DequantizeLinear({}, 0.5, int8[]{{0}})".format
TWO_TRIPS = "Loop(2, true, {}, body=graph (i: int64[], c: bool[], a: float32[n, 2, 4]) {{\n{}\n}})".format


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(
    ("limits", "node"),
    [
        ("need Add: max-rank 2", "Add({0}, {0})".format),
        (LACKS("Einsum"), 'Einsum({0}, {0}, equation="bik,bjk->jbi")'.format),
        (LACKS("Gather"), "Gather({}, 1, axis=2)".format),
        (
            LACKS("Loop"),
            lambda data: TWO_TRIPS(
                data, "b = Transpose(a, perm=[0, 2, 1]); s = Sin(b)\nt = Reshape(s, [0, 2, 4])\nreturn c, t"
            ),
        ),
    ],
    ids=["merge-axes", "einsum-as-matmul", "gather-as-slices", "unroll-loop"],
)
def test_no_data_is_moved_beside_a_quantisation(aim, limits, node, side):
    body = {
        "before": f"q = {QUANTISE('x')}; d = {DEQUANTISE('q')}; y = {node('d')}",
        "after": f"r = {node('x')}\nq = {QUANTISE('r')}; y = {DEQUANTISE('q')}",
    }[side]
    report, before, after = aim(limits, "x: float32[n, 2, 4]", body, opset=21)
    assert len(report["refusals"]) == 1
    assert_same_results_and_refusals(before, after, range(1, 3), defaults=True)


@pytest.mark.parametrize("mode", ["constant", "edge"])
@pytest.mark.parametrize("fill", ["m", "1"])
@pytest.mark.parametrize("limits", [LACKS("Pad"), "need Pad: nonnegative 1"])
def test_a_fill_must_still_have_one_element(aim, limits, fill, mode):
    body = f'y = Pad(x, {[2, 0] if "never" in limits else [-1, 0]}, v, mode="{mode}")'
    _, before, after = aim(limits, f"x: float32[4], v: float32[{fill}]", body)
    assert_same_results_and_refusals(before, after, range(4))


@pytest.mark.parametrize("limits", ["", "need Slice: forward-steps"])
@pytest.mark.parametrize("length", [10, 13])
def test_a_wide_reflection_takes_few_nodes(aim, limits, length):
    body = f'p = Pad(x, [0, {length - 1}]); y = Pad(p, [9, 9], mode="reflect")'
    report, before, after = aim(f"{LACKS('Pad')}\n{limits}", "x: float32[n]", body, "--assume=n >= 1")
    assert report["refusals"] == []
    assert len(after.graph.node) < 16
    assert_same_results_and_refusals(before, after, range(1, 4))


def test_nested_loops_are_unrolled_only_up_to_a_total(aim):
    body = "r0 = Sin(a0)"
    for depth in range(3):
        start = "x" if depth == 2 else f"a{depth + 1}"
        body = (
            f"r{depth + 1} = Loop(48, true, {start}, body=graph "
            f"(i{depth}: int64[], c{depth}: bool[], a{depth}: float32[2]) "
            f"{{\n{body}\nreturn c{depth}, r{depth}\n}})"
        )
    report, before, after = aim(LACKS("Loop"), "x: float32[2]", f"{body}\ny = Neg(r3)")
    assert len(report["refusals"]) == 1
    assert_same_results_and_refusals(before, after)


def test_tract_gets_first_states_at_a_fixed_batch(aim):
    report, before, after = aim("", "x: float32[3, 2, 3]", lstm(1, "forward"), target="tract")
    assert "zero-first-state" in report["steps"]
    assert_same_results_and_refusals(before, after)


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("need all: opsets 18 9", "mine.target:2:18: 'opsets' takes the lowest opset first"),
        *[
            (f"{clause}\n{clause}", f"mine.target:3:1: '{clause.split()[0]}' is already given on line 2")
            for clause in ["otherwise cpu", "evidence runs", "annotations plain", "describes an NPU"]
        ],
    ],
)
def test_a_profile_must_not_contradict_itself(shapewright, tmp_path, clauses, message):
    (tmp_path / "mine.target").write_text(f"shapewright target 1\n{clauses}\n")
    graph = write_graph(tmp_path, "x: float32[n]", "y = Neg(x)")
    ended = shapewright("targets", "check", graph, "--target", tmp_path / "mine.target", check=False)
    assert ended.returncode == 1
    assert message in ended.stderr
