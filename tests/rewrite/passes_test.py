"""The native passes, and what they must leave alone."""

import numpy as np
import onnx
import pytest

VECTOR = "x: float32[n]"
SCALE = "float32[]{0.5}, int8[]{0}"


def ops(nodes):
    return [node.split("(")[0] for node in nodes]


def test_constants_are_folded_and_keep_their_names(optimize):
    body = "t = Transpose(float32[2, 1]{1, 2}); w = Mul(t, 3.0); u = Unsqueeze(x, [1]); y = Mul(u, w)"
    assert optimize(VECTOR, body)[0][-1] in ("Mul(u, w)", "Mul(u, float32[1, 2]{3.0, 6.0})")


@pytest.mark.parametrize(
    ("size", "nodes"), [(1000, ["float32[1000]{0.0}", "Concat"]), (100_000, ["ConstantOfShape", "Concat"])]
)
def test_a_fold_may_grow_the_model_only_so_far(optimize, size, nodes):
    assert ops(optimize(VECTOR, f"z = ConstantOfShape([{size}]); y = Concat(x, z, axis=0)")[0]) == nodes


def test_what_a_fold_reveals_is_used(optimize):
    body = "r = Range(0, 100, 1); m = Mod(r, 7); i = NonZero(m); k = Shape(i, start=1); y = Slice(x, [1], k)"
    assert optimize(VECTOR, body)[0] == [f"Slice(x, [1], [{np.count_nonzero(np.arange(100) % 7)}], [0], [1])"]


@pytest.mark.parametrize(("value", "stays"), [(8.0, True), (9.0, False)])
def test_a_rounded_result_is_cut_to_an_integer_only_if_every_rounding_agrees(optimize, value, stays):
    body = (
        f"a = Log(float32[1]{{{value}}}); b = Log(float32[1]{{2}}); c = Div(a, b)"
        f"; k = Cast(c, to=7); y = Slice(x, [0], k)"
    )
    assert ("Log" in ops(optimize(VECTOR, body)[0])) == stays


def test_a_rounded_result_that_scales_a_size_stays(optimize):
    body = """e = Exp(float32[1]{0.6931472}); n = Shape(x); f = Cast(n, to=1); m = Mul(f, e)
        k = Cast(m, to=7)
        y = ConstantOfShape(k)"""
    assert "Exp" in ops(optimize(VECTOR, body)[0])


def test_equal_nodes_are_computed_once(optimize):
    body = "a = Add(x, 1.0); b = Add(x, 1.0); c = Abs(a); d = Abs(b); y = Mul(c, d)"
    assert optimize(VECTOR, body)[0] == ["Add(x, 1.0)", "Abs(a)", "Mul(c, c)"]


def test_two_long_equal_chains_become_one(optimize):
    links = [f"{c}{i + 1} = Sin({c}{i})" for c in "ab" for i in range(40)]
    nodes, _ = optimize(VECTOR, "; ".join(["a0 = Neg(x)", "b0 = Neg(x)", *links, "y = Add(a40, b40)"]))
    assert ops(nodes) == ["Neg", *["Sin"] * 40, "Add"]


def test_a_rule_that_failed_at_one_node_still_fires_at_its_near_twin(optimize):
    body = """a = Transpose(x, perm=[1, 0]); b = Softmax(a); c = Transpose(b, perm=[0, 1]); d = Abs(c)
        e = Slice(d, [1], [9]); f = Sin(e); g = Slice(d, [0], [9]); y = Concat(f, g, axis=0)"""
    assert ops(optimize("x: float32[4, 4]", body)[0]) == [
        "Transpose",
        "Softmax",
        "Abs",
        "Slice",
        "Sin",
        "Concat",
    ]


def test_merged_nodes_share_their_data_dependent_sizes(optimize):
    body = "a = NonZero(x); b = NonZero(x); s = Shape(b); c = Expand(a, s); y = Add(b, c)"
    assert optimize(VECTOR, body)[0] == ["NonZero(x)", "Add(a, a)"]


@pytest.mark.parametrize(
    "twins",
    [
        "a = LeakyRelu(x, alpha=0.0); b = LeakyRelu(x, alpha=-0.0)",
        "a = Mul(x, float32[1]{0.0}); b = Mul(x, float32[1]{-0.0})",
        "a = RandomUniformLike(x); b = RandomUniformLike(x)",
        "a = RandomNormalLike(float32[1]{0}); b = RandomNormalLike(float32[1]{0})",
        "a = Bernoulli(x); b = Bernoulli(x)",
        "a = Dropout(x, 0.5, bool[]{1}); b = Dropout(x, 0.5, bool[]{1})",
        f"a = QuantizeLinear(x, {SCALE}); b = QuantizeLinear(x, {SCALE})",
        f"a = QuantizeLinear(float32[1]{{3}}, {SCALE}); b = QuantizeLinear(float32[1]{{3}}, {SCALE})",
        f"a = DequantizeLinear(int8[1]{{3}}, {SCALE}); b = DequantizeLinear(int8[1]{{3}}, {SCALE})",
    ],
)
def test_what_is_random_or_quantised_or_not_quite_equal_is_neither_folded_nor_merged(optimize, twins):
    op = twins.split(" = ")[1].split("(")[0]
    nodes, _ = optimize(VECTOR, twins + "; y = Concat(a, b, axis=0)", compare=False)
    assert ops(nodes) == [op, op, "Concat"]


def test_a_slice_does_not_move_across_quantisation(optimize):
    body = (
        f"t = Transpose(x); q = QuantizeLinear(t, {SCALE})"
        f"; d = DequantizeLinear(q, {SCALE}); y = Slice(d, [1], [2])"
    )
    assert ops(optimize("x: float32[n, 3]", body)[0]) == [
        "Transpose",
        "QuantizeLinear",
        "DequantizeLinear",
        "Slice",
    ]


def test_nodes_in_sibling_branches_are_not_merged(optimize):
    body = """c = Cast(k, to=9); y = If(c, then_branch=graph { a = Neg(x); b = Abs(a); return b },
        else_branch=graph { d = Neg(x); e = Relu(d); return e })"""
    assert optimize(VECTOR + ", k: int64[1]", body)[1]["after"]["nodes"] == 6


def test_equal_weights_are_stored_once(optimize, tmp_path):
    weight = "float32[100, 1]{" + ", ".join(map(str, range(100))) + "}"
    optimize(VECTOR, f"v = {weight}; w = {weight}; a = Mul(x, v); y = Add(a, w)")
    assert [tensor.name for tensor in onnx.load(tmp_path / "result.onnx").graph.initializer] == ["v"]


def test_an_output_takes_the_place_of_the_tensor_that_it_copies(optimize):
    body = "a = Neg(x); y = Identity(a); z = Identity(a); w = Identity(x)"
    assert optimize(VECTOR, body, outputs="y, z, w")[0] == ["Neg(x)", "Identity(y)", "Identity(x)"]


@pytest.mark.parametrize("op", ["Div", "Mod"])
@pytest.mark.parametrize("order", ["a = Min(n, [1]); b = Min(n, [7])", "b = Min(n, [7]); a = Min(n, [1])"])
def test_a_rebuilt_division_takes_one_node_whichever_term_came_first(optimize, order, op):
    body = f"""n = Shape(x); {order}; d = Sub(b, a); e = Add(d, [5]); f = Sub(e, [5])
        q = {op}(f, [3]); y = ConstantOfShape(q)"""
    nodes, _ = optimize(VECTOR, body, suffix=".swg")
    assert sorted(ops(nodes)) == sorted(["Shape", "Min", "Min", "Sub", op, "ConstantOfShape"])
