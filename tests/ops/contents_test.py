"""Shape arithmetic. Each body computes `v` from `n`, and `v` is then made a dimension."""

import pytest
from text_graph import Inferred

# A tensor without elements can be as long as float32 is precise, and longer.
INPUT = "x: float32[size, 0]"
START = """
n = Shape(x, end=1)
d = Sub(n, [4])
f = Cast(n, to=1)
t = Concat(n, [2], d, [5], axis=0)
m = Reshape(t, [2, 2])
"""
END = """
w = Cast(v, to=7)
u = Reshape(w, [-1])
r = Mod(u, [1009])
e = Concat(r, [0], axis=0)
y = ConstantOfShape(e)
"""
SMALL = range(13)
MILLIONS = [*SMALL, *range(2**22 - 4, 2**22 + 4), *range(2**23 - 24, 2**23 - 16)]
NEAR_LIMIT = [
    *MILLIONS,
    *range(10485754, 10485764),
    *range(12582906, 12582916),
    *range(2**24 - 16, 2**24 - 1),
]

INTEGERS = [
    "v = Div(d, [3])",
    "v = Div(d, [-3])",
    "v = Div([7], n)",
    "v = Mod(d, [-3])",
    "v = Mod(d, [3], fmod=1)",
    "p = Neg(d); q = Abs(p); s = Sign(d); v = Mul(q, s)",
    "v = Pow(d, [3])",
    "v = Pow([2, 3], [10, 0])",
    "p = Min(n, [5], [7]); v = Max(p, d)",
    "v = Clip(n, 6, 3)",
    "v = Clip(d, _, 3)",
    "p = Less(n, [3]); q = GreaterOrEqual(d, [2]); o = Or(p, q); v = Where(o, n, d)",
    "p = Equal(n, [3]); q = Cast(d, to=9); o = Xor(p, q); k = Not(o); v = And(k, q)",
    "p = Cast(d, to=2); v = Mul(p, uint8[1]{100})",
    "p = Mul(n, [50]); v = Cast(p, to=3)",
    "p = Cast(n, to=6); v = Add(p, int32[1]{2147483640})",
    'p = Cast(n, to=12); v = BitShift(p, uint32[1]{1}, direction="RIGHT")',
    "v = BitwiseXor([12, -1], [10, 3])",
    "v = Transpose(m)",
    "v = Gather(m, 1, axis=1)",
    "p = Mod(n, [4]); v = Gather([3, 1, 4, 2], p)",
    "v = GatherElements(m, int64[1, 2]{1, -2})",
    "v = GatherND(m, int64[2, 1]{1, 0}, batch_dims=1)",
    "v = ScatterND(m, int64[1, 2]{0, 1}, d)",
    'v = ScatterElements(t, [1, 1, 0, 3], t, reduction="add")',
    "v = Tile(m, [1, 2])",
    "v = Expand(n, [2])",
    "p, v = Split(t, [1, 3])",
    "v = Pad(m, [0, -1, 1, 1], 9)",
    'v = Pad(t, [2, -1], mode="reflect")',
    'v = Pad(t, [-1, 4], mode="wrap")',
    "v = Trilu(m, 1, upper=0)",
    "p = Add(n, [5]); v = Range(n, p, [2])",
    "v = ReduceProd(m, [0])",
    "v = ReduceSum(m, keepdims=0)",
    "p = ReduceMin(m, [1]); v = ReduceMax(p, keepdims=0)",
    "v = CumSum(m, 0, exclusive=1, reverse=1)",
    "v = Size(m)",
]

FLOATS = [
    "p = Mul(f, [0.5]); v = Floor(p)",
    "p = Div(f, [3.0]); v = Ceil(p)",
    "p = Div(f, [-7.0]); v = Floor(p)",
    "p = Div(f, [4.0]); v = Round(p)",
    "p = Cast(d, to=1); v = Div(p, [3.0])",
    "p = Div(f, [5.0]); q = Add(p, [1.0]); v = Ceil(q)",
    "p = Div(f, [32.0]); q = Ceil(p); v = Mul(q, [8.0])",
    "p = Div(f, [3.0]); q = Min(p, [2.5]); v = Ceil(q)",
    "p = Div(f, [3.0]); v = Greater(p, [2.0])",
    "p = Add(f, [1.0]); q = Div([100.0], p); v = Ceil(q)",
    "p = Cast(n, to=11); v = Mul(p, float64[1]{1.5})",
    "v = Mod(f, [2.5], fmod=1)",
    "v = Mul([10.0], [0.7])",
    "p = Sqrt([17.0]); q = Reciprocal(p); v = Mul(q, [1000.0])",
    "v = Pow([16.0], [0.5])",
    "v = Cast([16777217], to=1)",
]

# Exact arithmetic on the stored factors gives another integer than float32 does, at some size.
ROUNDED = [
    "v = Mul(f, [0.7])",
    "v = Mul(f, [1.5])",
    "p = Div(f, [3.0]); q = Add(p, [1.0]); v = Ceil(q)",
    "p = Div(f, [7.0]); v = Mul(p, [7.0])",
    "p = Add(f, [0.1]); v = Ceil(p)",
    "p = Cast(n, to=10); v = Min(p, float16[1]{60000})",
    "p = Add(f, [0.25]); v = Ceil(p)",
]


def infer(shapewright, tmp_path, body, sizes, assume=()):
    return Inferred(shapewright, tmp_path, INPUT, START + body + END, sizes=sizes, assume=assume)


@pytest.mark.parametrize("body", INTEGERS)
def test_integers_are_followed(shapewright, tmp_path, body):
    infer(shapewright, tmp_path, body, SMALL).assert_exact()


@pytest.mark.parametrize("body", FLOATS)
def test_floats_are_followed_where_rounding_does_not_matter(shapewright, tmp_path, body):
    infer(shapewright, tmp_path, body, NEAR_LIMIT).assert_exact()


def test_a_half_can_be_added_to_a_size_that_leaves_room_for_it(shapewright, tmp_path):
    body = "p = Add(f, [0.5]); v = Round(p)"
    infer(shapewright, tmp_path, body, MILLIONS, assume=["size < 8388600"]).assert_exact()


@pytest.mark.parametrize("body", ROUNDED)
def test_rounding_is_not_idealised(shapewright, tmp_path, body):
    assert "size" not in infer(shapewright, tmp_path, body, NEAR_LIMIT).dims[0]


@pytest.mark.parametrize("body", ROUNDED[1:3] + ROUNDED[5:])
def test_a_bound_makes_it_exact(shapewright, tmp_path, body):
    infer(shapewright, tmp_path, body, [*SMALL, 1999, 2000], assume=["size <= 2000"]).assert_exact()
