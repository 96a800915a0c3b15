"""Gathers and scatters by computed indices. Each result is compared with ONNX Runtime's at several sizes."""

import pytest

from tests.rewrite.arithmetic_test import ops

ROWS = "s = Shape(x); count = Gather(s, 0); all = Range(0, count, 1)"
MASK = (
    "s = Shape({sized}); b = Gather(s, 0); k = Gather(s, 1); rows = Range(0, b, 1); columns = Range(0, k, 1)"
    "; whole = Shape(mask); width = Gather(whole, 1); tall = Unsqueeze(rows, [1, 2])"
    "; firsts = Mul(tall, width); places = Add(firsts, columns)"
    "; flat = Reshape(mask, [-1]); y = Gather(flat, places)"
)


def assigned(bounds):
    """x[bounds] = -x[bounds], by Slice's operands."""
    return (
        f"{ROWS}; rows = Slice(all, {bounds}); places = Unsqueeze(rows, [1]); old = Slice(x, {bounds})"
        "; new = Neg(old); y = ScatterND(x, places, new)"
    )


@pytest.mark.parametrize("bounds", ["[0], [2]", "[1], [-1]", "[-2], [9223372036854775807]", "[1], [3]"])
@pytest.mark.parametrize("opset", [13, 18])
def test_slice_assignment_on_an_axis_of_any_length_is_a_concat(optimize, bounds, opset):
    nodes, _ = optimize("x: float32[n, 3]", assigned(bounds), opset=opset)
    assert "Concat" in ops(nodes)
    assert not {"ScatterND", "Range"} & set(ops(nodes))


@pytest.mark.parametrize("bounds", ["[0], [9], [0], [2]", "[-1], [-9], [0], [-1]"])
def test_a_scatter_that_skips_or_goes_back_stays(optimize, bounds):
    assert "ScatterND" in ops(optimize("x: float32[n, 3]", assigned(bounds))[0])


def test_a_scatter_that_may_leave_its_axis_stays(optimize):
    body = f"{ROWS}; places = Unsqueeze(all, [1]); y = ScatterND(z, places, x)"
    assert "ScatterND" in ops(optimize("x: float32[n, 3], z: float32[m, 3]", body)[0])
    assert "ScatterND" not in ops(optimize("x: float32[n, 3], z: float32[m, 3]", body, assume=["n <= m"])[0])


def test_a_mask_read_at_each_of_its_places_is_an_unsqueeze(optimize):
    assert optimize("mask: float32[b, k]", MASK.format(sized="mask"))[0] == ["Unsqueeze(mask, [1])"]


def test_a_mask_read_by_the_sizes_of_another_input_is_gathered(optimize):
    nodes, _ = optimize("mask: float32[b, k], ids: float32[c, m]", MASK.format(sized="ids"))
    assert ops(nodes)[-1] == "Gather"


def test_indices_that_wrap_in_a_narrow_type_are_not_followed(optimize):
    body = f"{ROWS}; small = Cast(all, to=3); wide = Cast(small, to=7)"
    body += "; places = Unsqueeze(wide, [1]); y = GatherND(x, places)"
    assert "GatherND" in ops(optimize("x: float32[n, 3]", body)[0])
