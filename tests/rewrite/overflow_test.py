"""Our own arithmetic may leave int64, or its budget, where the graph's does not."""

from tests.ops.text_graph import Inferred


def test_a_bound_at_the_end_of_int64_is_printed(shapewright, tmp_path):
    body = """trips = Size(x); wide = Expand(x, [3, 1])
        y = Loop(trips, true, wide, body=graph (i: int64[], go: bool[], before: float32) {
          n = Shape(before, start=-1); m = Sub(n, [1]); after = Slice(before, n, m, [-1], [-1])
          again = Identity(go); return again, after })"""
    assert Inferred(shapewright, tmp_path, "x: float32[a]", body).dims[0] == "3"


def test_a_slice_too_involved_to_compare_with_its_axis_is_optimized(optimize):
    body = """half = Slice(w, [2], [2147483647], [0], [2]); h = Shape(half); d = Sub([1], h); p = Pow(d, [3])
        q = Sub(p, [1]); r = Abs(q); n = Shape(x); v = Sub(r, n)
        row = Unsqueeze(x, [0]); z = Slice(row, v, [3], [0], [1])
        one = Equal(v, [1]); start = Where(one, [9223372036854775807], v)
        rows = Shape(z, end=1); end = Sub(rows, [5]); y = Slice(z, start, end, [0], [-1])"""
    assert optimize("x: float32[n], w: float32[a]", body)[0][-1].startswith("Slice(")


def test_a_slice_whose_end_cannot_be_compared_with_the_greatest_stays(optimize):
    body = "end = Sub(k, [2]); y = Slice(x, [2], end, [0], k)"
    nodes, report = optimize("x: float32[n], k: int64[1]", body)
    assert nodes[-1].startswith("Slice(")
    assert "its end on axis 0 depends on element 0 of 'k'" in str(report)


def test_a_check_stays_where_the_proof_that_it_may_go_overflows(optimize):
    body = """n = Shape(w, end=1); t = Concat(n, [-1], axis=0); same = Reshape(w, t); m = Shape(x)
        some = Cast(m, to=9); start = Where(some, [-9223372036854775808], [2])
        part = Slice(same, start, [1], [1], [1]); width = Shape(part, start=1); y = ConstantOfShape(width)"""
    nodes, _ = optimize("x: float32[a], w: float32[b, 1]", body)
    assert any(node.startswith("Reshape(") for node in nodes)
