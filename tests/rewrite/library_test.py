"""The rule library on small graphs, each also run in ONNX Runtime before and after at every small size."""

import pytest

END = 2**63 - 1
MATRIX = "x: float32[n, 6]"


@pytest.mark.parametrize(
    ("inputs", "body", "nodes"),
    [
        (
            "x: float32[n], z: float32[m], w: float32[2]",
            f"c = Concat(x, z, w, axis=0); y = Slice(c, [-2], [{END}])",
            ["Identity(w)"],
        ),
        (MATRIX, 'p = Pad(x, [0, 2, 0, 2], mode="reflect"); y = Slice(p, [2], [-2], [1])', ["Identity(x)"]),
        (MATRIX, "p = Pad(x, [3, 0, 2, 0], 7.0); y = Slice(p, [1], [-1])", ["Pad(x, [2, 0, 1, 0], 7.0)"]),
        (
            MATRIX,
            f"a = Slice(x, [1], [{END}]); t = Transpose(a); y = Slice(t, [2], [4])",
            [f"Slice(x, [1, 2], [{END}, 4], [0, 1], [1, 1])", "Transpose(y_Slice, perm=[1, 0])"],
        ),
        ("x: float32[n, 1]", "e = Expand(x, [1, 8]); y = Slice(e, [3], [4], [1])", ["Identity(x)"]),
        (
            MATRIX,
            "a, b = Split(x, [2, 4], axis=1); y = Slice(b, [1], [3], [1])",
            ["Slice(x, [3], [5], [1], [1])"],
        ),
        (MATRIX, "y = Gather(x, [5, 3, 1], axis=1)", ["Slice(x, [5], [-6], [1], [-2])"]),
        (MATRIX, "y = Gather(x, [-2, -1], axis=1)", ["Slice(x, [4], [6], [1], [1])"]),
        (MATRIX, "y = Gather(x, [-2, -1])", ["Gather(x, [-2, -1])"]),
        (
            "x: float32[n]",
            "n = Size(x); r = Range(1, n, 2); y = Gather(x, r)",
            [f"Slice(x, [1], [{END}], [0], [2])"],
        ),
        (
            MATRIX,
            "a = Slice(x, [0], [2], [1]); b = Slice(x, [2], [3], [1]); c = Slice(x, [3], [6], [1])"
            "; y = Concat(a, b, c, axis=1)",
            ["Identity(x)"],
        ),
        (
            MATRIX,
            "c = Slice(x, [4], [9], [1]); a = Slice(x, [0], [2], [1])"
            "; b = Slice(x, [2], [-2], [1]); y = Max(a, b, c)",
            ["Split(x, [2, 2, 2], axis=1)", "Max(a, b, c)"],
        ),
        (
            MATRIX,
            "v, i = TopK(x, [5], largest=0); y = Slice(i, [0], [2], [1])",
            ["TopK(x, [2], axis=1, largest=0)"],
        ),
        (MATRIX, "k = Shape(x, start=1); y, i = TopK(x, k)", ["TopK(x, [6])"]),
        (
            MATRIX,
            "w = Shape(x, start=1); p = Concat([0], w, [0, 0], axis=0); y = Pad(x, p)",
            ["Pad(x, [0, 6, 0, 0])"],
        ),
        (MATRIX, "s = Shape(x); r = Shape(s); a = Sub(r, [1]); y = ReduceMax(x, a)", ["ReduceMax(x, [1])"]),
        (
            MATRIX,
            "a = Unsqueeze(x, [0]); b = Flatten(a, axis=2); y = Reshape(b, [0, 2, 3])",
            ["Reshape(x, [0, 2, 3])"],
        ),
        (
            MATRIX,
            "a = Unsqueeze(x, [1]); t = Transpose(a, perm=[1, 0, 2]); y = Squeeze(t, [0])",
            ["Identity(x)"],
        ),
        (
            "x: float32[n, m, 2]",
            "n = Shape(x, end=1); m = Shape(x, start=1, end=2); k = Mul(m, [2]); t = Concat(n, k, axis=0)"
            "; y = Reshape(x, t, allowzero=1)",
            ["Flatten(x, axis=1)"],
        ),
        (
            MATRIX,
            "a = Cast(x, to=1); b = Tile(a, [1, 1]); s = Shape(x); c = Expand(b, s); d = Pad(c, [0, 0, 0, 0])"
            "; e = Concat(d, axis=0); y = Neg(e)",
            ["Neg(x)"],
        ),
    ],
)
def test_a_graph_becomes(optimize, inputs, body, nodes):
    assert optimize(inputs, body)[0] == nodes


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("x: float32[n]", f"y = Slice(x, [-1], [-{END}], [0], [-1])"),
        ("x: float32[n], z: float32[m]", f"c = Concat(x, z, axis=0); y = Slice(c, [-1], [{END}])"),
        (MATRIX, 'p = Pad(x, [0, 2, 0, 2], mode="edge"); y = Slice(p, [1], [-2], [1])'),
        (MATRIX, "y = Gather(x, [-1, 0, 1], axis=1)"),
        (MATRIX, "y = Gather(x, [0, 1, 3], axis=1)"),
        (MATRIX, "v, i = TopK(x, [5], sorted=0); s = Slice(v, [0], [2], [1]); y = ReduceMin(s, [1])"),
        (MATRIX, "y = Pad(x, [0, 1, 0, -1])"),
        (MATRIX, "y = Expand(x, [1, 1, 1])"),
        (MATRIX, "a = Cast(x, to=10); y = Cast(a, to=1)"),
        # The 0 of the second target copies a size that x has elsewhere.
        ("x: float32[n, m, 6]", "a = Unsqueeze(x, [0]); y = Reshape(a, [0, 0, 0, 2, 3])"),
    ],
)
def test_a_graph_that_only_looks_simpler_stays(optimize, inputs, body):
    assert [node.split("(")[0] for node in optimize(inputs, body)[0]] == [
        statement.split(" = ")[1].split("(")[0] for statement in body.split("; ")
    ]


@pytest.mark.parametrize(
    ("opset", "node"), [(9, "Split(x, axis=1, split=[2, 4])"), (13, "Split(x, [2, 4], axis=1)")]
)
def test_a_new_node_has_the_form_of_the_opset(optimize, opset, node):
    bounds = "starts=[{}], ends=[{}], axes=[1]" if opset < 10 else "[{}], [{}], [1]"
    body = f"y = Slice(x, {bounds.format(0, 2)}); z = Slice(x, {bounds.format(2, 6)})"
    assert optimize(MATRIX, body, opset=opset, outputs="y, z")[0] == [node]


def test_a_gather_with_steps_stays_where_a_slice_has_none(optimize):
    assert optimize(MATRIX, "y = Gather(x, [0, 2], axis=1)", opset=9)[0] == ["Gather(x, [0, 2], axis=1)"]


@pytest.mark.parametrize("to", [2, 3, 5, 6, 7, 9, 10, 11, 13])
@pytest.mark.parametrize("opset", [11, 18])
def test_the_new_ops_take_every_type_that_the_old_ones_did(optimize, to, opset):
    body = f"c = Cast(x, to={to}); y = Gather(c, [0, 1], axis=1); z = Slice(c, [2], [6], [1])"
    nodes, _ = optimize(MATRIX, body, opset=opset, outputs="y, z")
    assert [node.split("(")[0] for node in nodes] == ["Cast", "Split"]


def test_rules_apply_inside_regions(optimize):
    branch = "graph {{ t{0} = Transpose(x); u{0} = Transpose(t{0}); r{0} = {1}(u{0}); return r{0} }}"
    body = (
        f"c = Cast(k, to=9)"
        f"; y = If(c, then_branch={branch.format(1, 'Neg')}, else_branch={branch.format(2, 'Abs')})"
    )
    assert optimize(MATRIX + ", k: int64[1]", body)[1]["steps"]["cancel-transposes"] == 2


def test_pads_of_the_same_form_are_computed_together(optimize):
    body = "".join(
        f"{size} = Shape(x, start={axis}, end={axis + 1}); {size}1 = Add({size}, [3])"
        f"; {size}2 = Div({size}1, [4])"
        f"; {size}3 = Mul({size}2, [4]); {size}4 = Sub({size}3, {size}); "
        for axis, size in enumerate("hw")
    )
    nodes, _ = optimize("x: float32[h, w]", body + "p = Concat([1, 1], h4, w4, axis=0); y = Pad(x, p)")
    assert len(nodes) <= 7


@pytest.mark.parametrize("inner", [END, 2**62, -END, 2**31])
@pytest.mark.parametrize("outer", [1, 2, -1, -END - 1])
def test_steps_whose_product_leaves_int64_are_no_error(optimize, inner, outer):
    def cut(step):
        return f"[1], [{END}], [0], [{step}]" if step > 0 else f"[-2], [-{END}], [0], [{step}]"

    nodes, _ = optimize("x: float32[n]", f"a = Slice(x, {cut(inner)}); y = Slice(a, {cut(outer)})")
    assert len(nodes) <= 2
