"""Where the rules over tensors fire in a model. ONNX Runtime has to round none of the numbers here."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from tests.ops.text_graph import write_graph
from tests.rewrite.flags_test import cvc5

IMAGE = "x: float32[n, 2, m]"
CONV = "c = Conv(x, float32[2, 1, 2]{1, 2, 3, 4}, group=2)"
NORM = "BatchNormalization(c, [2.0, 4.0], [1.0, 3.0], [5.0, 6.0], [3.75, 15.75], epsilon=0.25)"


def ops(nodes):
    return [node.split("(")[0] for node in nodes]


def test_a_chain_of_norm_scale_and_bias_goes_into_one_conv(optimize):
    nodes, _ = optimize(IMAGE, f"{CONV}; a = {NORM}; b = Mul(0.5, a); y = Sub(b, float32[2, 1]{{1, 2}})")
    assert nodes == ["Conv(x, float32[2, 1, 2]{0.5, 1.0, 1.5, 2.0}, [-3.0, -3.5], group=2)"]


def test_with_exact_only_the_exact_rules_fire(optimize):
    nodes, _ = optimize(IMAGE, f"{CONV}; a = {NORM}; y = Mul(a, 1.0)", flags=["--exact"])
    assert ops(nodes) == ["Conv", "BatchNormalization"]


@pytest.mark.parametrize(
    ("ending", "stays"),
    [
        ("y = ArgMax(a, axis=1)", True),
        ("r = Relu(a); y = Cast(r, to=7)", True),
        ("g = Greater(a, 40.0); y = NonZero(g)", True),
        ("s = Shape(a); y = Expand(a, s)", False),
        ("y = Greater(a, 40.0)", False),
    ],
)
def test_nothing_is_rounded_where_an_index_is_computed_from_it(optimize, ending, stays):
    nodes, _ = optimize(IMAGE, f"{CONV}; a = {NORM}; {ending}")
    assert ("BatchNormalization" in ops(nodes)) == stays


def test_nothing_is_rounded_in_float16(optimize):
    nodes, _ = optimize("x: float16[n, 1, 2]", "c = Conv(x, float16[1, 1, 1]{3}); y = Mul(c, float16[]{2})")
    assert ops(nodes) == ["Conv", "Mul"]


def test_a_weight_that_another_node_reads_is_not_copied(optimize):
    body = "w = float32[64, 2, 2]{2}; c = Conv(x, w); a = Mul(c, 4.0)"
    body += "; b = Conv(x, w, strides=[2]); y = Concat(a, b, axis=2)"
    assert "Mul" in ops(optimize(IMAGE, body)[0])


def test_a_weight_that_would_not_be_finite_is_not_made(optimize):
    assert ops(optimize(IMAGE, f"{CONV}; y = Div(c, 0.0)")[0]) == ["Conv", "Div"]


def test_a_rule_does_not_fire_above_the_rank_of_its_proof(optimize):
    assert ops(optimize("x: float32[n, 1, 1, 1, 1]", "a = Neg(x); y = Mul(a, 1.0)")[0]) == ["Neg"]
    assert ops(optimize("x: float32[n, 1, 1, 1, 1, 1]", "a = Neg(x); y = Mul(a, 1.0)")[0]) == ["Neg", "Mul"]


@pytest.mark.parametrize(("opset", "count"), [(19, 5), (20, 1)])
def test_an_op_is_made_only_at_an_opset_that_has_it(optimize, opset, count):
    body = "d = Div(x, 1.4142135); e = Erf(d); s = Add(e, 1.0); p = Mul(x, s); y = Mul(p, 0.5)"
    assert len(optimize("x: float32[n]", body, opset=opset, compare=False)[0]) == count


def test_transposes_cancel_across_ops_that_share_a_tensor(optimize):
    body = "t = Transpose(x, perm=[0, 2, 1]); a = Sub(t, [1.0, 9.0]); r = Relu(a); p = Mul(t, r)"
    assert ops(optimize(IMAGE, f"{body}; y = Transpose(p, perm=[0, 2, 1])")[0]) == ["Sub", "Relu", "Mul"]
    assert ops(optimize(IMAGE, f"{body}; y = Concat(p, t, axis=1)")[0])[:2] == ["Transpose", "Sub"]


def test_with_exact_a_transpose_does_not_pass_an_op_that_rounds(optimize):
    body = "t = Transpose(x); e = Elu(t); y = Transpose(e)"
    assert ops(optimize(IMAGE, body)[0]) == ["Elu"]
    assert ops(optimize(IMAGE, body, flags=["--exact"])[0]) == ["Transpose", "Elu", "Transpose"]


def test_a_state_of_zeros_that_fixes_the_batch_stays(optimize):
    body = (
        "y = RNN(x, float32[1, 1, 1]{0.5}, float32[1, 1, 1]{0.5}, _, _, float32[1, 2, 1]{0}, hidden_size=1)"
    )
    assert "[1, 2, 1]" in optimize("x: float32[3, n, 1]", body)[0][0]
    assert "[1, 2, 1]" not in optimize("x: float32[3, 2, 1]", body)[0][0]


@pytest.mark.parametrize(("version", "is_external"), [(3, False), (8, True)])
def test_new_weights_take_the_place_of_the_old_in_the_file(shapewright, tmp_path, version, is_external):
    weights = {"w": np.arange(4096, dtype="f").reshape(2048, 2, 1), "c": np.full([2048, 1], 0.5, "f")}
    shapes = {"x": ["n", 2, 3], **{name: data.shape for name, data in weights.items() if version < 4}}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["a"]), helper.make_node("Mul", ["a", "c"], ["y"])],
        "scaled",
        [helper.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items()],
        [helper.make_tensor_value_info("y", 1, ["n", 2048, 3])],
        [numpy_helper.from_array(data, name) for name, data in weights.items()],
    )
    model = helper.make_model(graph, ir_version=version, opset_imports=[helper.make_opsetid("", 8)])
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=is_external, location="in.data")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    feed = {"x": np.arange(6, dtype="f").reshape(1, 2, 3)}
    wanted, got = (
        onnxruntime.InferenceSession(tmp_path / name).run(None, feed) for name in ("in.onnx", "out.onnx")
    )
    np.testing.assert_array_equal(got, wanted)
    assert (tmp_path / "out.onnx").stat().st_size < (1000 if is_external else weights["w"].nbytes + 1000)


def test_a_dump_shows_each_grade_and_why_a_rule_did_not_fire(shapewright, tmp_path):
    source = write_graph(tmp_path, IMAGE, f"{CONV}; a = {NORM}; y = Mul(a, 1.0)", 18, "y")
    steps = shapewright("dump", source, "--rewrites").stdout
    assert "norm-into-conv (proved, rounding)" in steps
    assert "drop-times-one (proved, exact)" in shapewright("dump", source, "--rewrites", "--exact").stdout
    assert "it rounds, and --exact rules" in shapewright("dump", source, "--exact", "--why-not", "y").stdout


def test_the_questions_about_elements_are_written_for_another_solver(shapewright, tmp_path):
    source = write_graph(tmp_path, IMAGE, f"{CONV}; y = {NORM}", 18, "y")
    shapewright("optimize", source, "-o", tmp_path / "out.onnx", "--emit-proofs", tmp_path / "proofs")
    scripts = [
        path for path in (tmp_path / "proofs").glob("*norm-into-conv*") if " Real)" in path.read_text()
    ]
    assert scripts
    for path in scripts:
        assert cvc5(path.read_text()) == "unsat"


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (17, "p = Pad(x, [0, 0, 1, 0, 0, 1]); y = AveragePool(p, kernel_shape=[4], strides=[2])"),
        (10, "a = Clip(x, min=2.0, max=3.0); y = Clip(a, min=0.0, max=1.0)"),
        (10, "a = Relu(x); y = Clip(a, min=-3.0, max=-1.0)"),
        (18, "q = SplitToSequence(x, 1, keepdims=0); j = ConcatFromSequence(q, axis=0); y = Neg(j)"),
        (18, "p = PRelu(x, [1.0, 2.0, 3.0]); y = Neg(p)"),
    ],
)
def test_what_the_runtime_reads_in_its_own_way_stays_right_and_valid(shapewright, tmp_path, opset, body):
    shapewright(
        "infer", write_graph(tmp_path, "x: float32[n, 1, 1]", body, opset), "-o", tmp_path / "in.onnx"
    )
    original = onnx.load(tmp_path / "in.onnx")
    del original.graph.value_info[:]
    onnx.save(original, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    results = []
    for name in ("in.onnx", "out.onnx"):
        model = onnx.load(tmp_path / name)
        model.graph.output[0].type.tensor_type.ClearField("shape")  # the rest must not contradict onnx
        onnx.shape_inference.infer_shapes(model, strict_mode=True)
        session = onnxruntime.InferenceSession(tmp_path / name, options)
        results.append(session.run(None, {"x": np.full((2, 1, 1), 12, "float32")})[0].tolist())
    assert results[0] == results[1]
