"""Pairs of small graphs, each as its inputs and two bodies, by what `verify` should say of them."""

X = "x: float32[n, 4]"
IMAGE = "x: float32[n, 2, m]"
CONV = "c = Conv(x, float32[2, 1, 2]{1, 2, 3, 4}, group=2)"
NORM = f"{CONV}; y = BatchNormalization(c, [2.0, 4.0], [1.0, 3.0], [5.0, 6.0], [3.75, 15.75], epsilon=0.25)"
LOOP = """y = Loop({trips}, true, x, body=graph (i: int64[], go: bool[], was: float32[?, 4]) {{
    again = Identity(go); {body}; return again, next }})"""
BRANCH = """size = Size(x); long = Greater(size, 8)
    y = If(long, then_branch=graph {{ a = Neg(x); return a }}, else_branch=graph {{ {body}; return b }})"""
APART = "a = MatMul(x, float32[4, 1]{1, 2, 3, 4}); b = MatMul(x, float32[4, 1]{5, 6, 7, 9}); y = Sub(a, b)"
JOINED = (
    "p = MatMul(x, float32[4, 2]{1, 5, 2, 6, 3, 7, 4, 9}); a, b = Split(p, [1, 1], axis=1); y = Sub(a, b)"
)
REMAINDER = "k = Reshape({}, [1]); m = Mod(k, [{}]); y = ConstantOfShape(m)"
TRIMS = (X, "k = Shape(x, end=1); end = Sub(k, [3]); y = Slice(x, [0], end)", "y = Slice(x, [0], [-3])")

SCATTER = """t = Transpose(x); e = Exp(t); u = Slice(e, [0], [3]); y = ScatterND(t, int64[3, 1]{{{}}}, u)"""
SCATTER_AS_GATHER = (
    "t = Transpose(x); e = Exp(t); both = Concat(t, e, axis=0); y = Gather(both, [5, 6, 2, 4])"
)
PLACES = "p = ArgMax(x, axis=1, keepdims=0); "
MASKS = "a = Less(x, 0.5); b = Less(x, -0.5); "
TWO_STEPS = "t = Transpose(x); halves = Slice(t, [0], [2]); "
LSTM = (
    TWO_STEPS
    + """s = Unsqueeze(halves, [2])
    all, last = LSTM(s, float32[1, 4, 1]{1, 2, 3, 4}, float32[1, 4, 1]{5, 6, 7, 8}, hidden_size=1)
    y = Squeeze(last, [0])"""
)
LSTM_STEPS = (
    TWO_STEPS
    + """rows = Reshape(halves, [-1, 1]); given = MatMul(rows, float32[1, 4]{{1, 2, 3, 4}})
    early, late = Split(given, num_outputs=2); i0, o0, f0, g0 = Split(early, axis=1, num_outputs=4)
    si0 = Sigmoid(i0); tg0 = Tanh(g0); c0 = Mul(si0, tg0)
    so0 = Sigmoid(o0); tc0 = Tanh(c0); h0 = Mul(so0, tc0)
    sums = Gemm(h0, float32[1, 4]{{5, 6, 7, 8}}, late); {gates} = Split(sums, axis=1, num_outputs=4)
    si = Sigmoid(i); tg = Tanh(g); new = Mul(si, tg); sf = Sigmoid(f); old = Mul(sf, c0); c = Add(old, new)
    so = Sigmoid(o); tc = Tanh(c); y = Mul(so, tc)"""
)

EXACT = {
    "slices in a row": (X, "a = Slice(x, [1], [9]); y = Slice(a, [2], [4])", "y = Slice(x, [3], [5])"),
    "a moved transpose": (X, "t = Transpose(x); e = Exp(t); y = Transpose(e)", "y = Exp(x)"),
    "reshapes": (X, "a = Reshape(x, [0, 2, 2]); b = Relu(a); y = Reshape(b, [0, 4])", "y = Relu(x)"),
    "halves joined": (X, "a, b = Split(x, [1, 3], axis=1); y = Concat(a, b, axis=1)", "y = Mul(x, 1.0)"),
    "a folded constant": (X, "c = Add(1.0, 2.0); y = Sub(x, c)", "y = Sub(x, 3.0)"),
    "a duplicate": (
        X,
        "a = Softmax(x); b = Softmax(x); y = Add(a, b)",
        "a = Softmax(x, axis=1); y = Add(a, a)",
    ),
    "branches": (
        X,
        BRANCH.format(body="t = Transpose(x); b = Transpose(t)"),
        BRANCH.format(body="b = Identity(x)"),
    ),
    "loop bodies": (
        X,
        "k = Size(x); " + LOOP.format(trips="k", body="same = Mul(was, 1.0); next = Tanh(same)"),
        "k = Size(x); " + LOOP.format(trips="k", body="next = Tanh(was)"),
    ),
    "an unrolled loop": (X, LOOP.format(trips=2, body="next = Tanh(was)"), "a = Tanh(x); y = Tanh(a)"),
    "a sequence": (X, "s = SplitToSequence(x, axis=1); y = SequenceAt(s, -1)", "y = Slice(x, [3], [4], [1])"),
    "a negated condition": (
        X,
        "c = Less(x, 0.0); d = Not(c); e = Exp(x); y = Where(d, x, e)",
        "c = Less(x, 0.0); e = Exp(x); y = Where(c, e, x)",
    ),
    "fewer of the top": (
        X,
        "a, b = TopK(x, [3]); y = Slice(b, [0], [2], [1])",
        "a, y = TopK(x, [2], axis=1, largest=1)",
    ),
    "a pad that only crops": (X, 'y = Pad(x, [0, -1, 0, 0], mode="reflect")', "y = Slice(x, [1], [4], [1])"),
    "a pad that wraps": (
        "x: float32[3, 2, 5]",
        'y = Pad(x, [0, 0, 1, 0, 0, 0], mode="wrap")',
        "a = Slice(x, [4], [5], [2]); y = Concat(a, x, axis=2)",
    ),
    "one of many members": (
        X,
        "s = SplitToSequence(x, keepdims=0); y = SequenceAt(s, -2)",
        "y = Gather(x, -2)",
    ),
    "no indices": (X, "r = Range(1, 1, 1); y = Gather(x, r, axis=1)", "y = Slice(x, [0], [0], [1])"),
    "a table of indices": (
        X,
        "y = Gather(x, [3, 0, 1], axis=1)",
        "a = Slice(x, [3], [4], [1]); b = Slice(x, [0], [2], [1]); y = Concat(a, b, axis=1)",
    ),
    "a scatter by a table": (X, SCATTER.format("3, 0, 1"), SCATTER_AS_GATHER),
    "rows by indices from data": (
        X,
        PLACES + "y = Gather(x, p, axis=1)",
        PLACES + "t = Transpose(x); u = Unsqueeze(p, [1]); g = GatherND(t, u); y = Transpose(g)",
    ),
    "logic as arithmetic": (
        X,
        MASKS + "d = Not(b); y = And(a, d)",
        MASKS + "i = Cast(a, to=6); j = Cast(b, to=6); k = Sub(int32[]{1}, j); d = Cast(k, to=9);"
        "l = Cast(d, to=6); p = Mul(i, l); y = Cast(p, to=9)",
    ),
    "a choice as a gather": (
        X,
        MASKS + "y = Where(a, 2.0, 3.0)",
        MASKS + "i = Cast(a, to=6); y = Gather([3.0, 2.0], i)",
    ),
    "stated defaults": (X, "y = CumSum(x, 1)", "y = CumSum(x, 1, exclusive=0, reverse=0)"),
    "places that are not negative": (
        X,
        "k = Size(x); r = Range(0, k, 1); a = Abs(r); y = Less(a, 3)",
        "k = Size(x); r = Range(0, k, 1); y = Less(r, 3)",
    ),
    "a size from data": (
        X,
        "p = NonZero(x); y = Transpose(p)",
        "a = Neg(x); b = Neg(a); p = NonZero(b); y = Transpose(p)",
    ),
}
ROUNDING = {
    "a folded norm": (IMAGE, NORM, "y = Conv(x, float32[2, 1, 2]{1, 2, 3, 4}, [-4.0, -3.0], group=2)"),
    "a scale in the weights": (
        X,
        "p = MatMul(x, float32[4, 1]{1, 2, 3, 4}); y = Div(p, 2.0)",
        "y = Gemm(x, float32[1, 4]{0.5, 1, 1.5, 2}, transB=1)",
    ),
    "a scale before the weights": (
        X,
        "h = Mul(x, 0.5); y = MatMul(h, float32[4, 1]{2, 4, 6, 8})",
        "y = MatMul(x, float32[4, 1]{1, 2, 3, 4})",
    ),
    "an Einsum": (
        IMAGE,
        'e = Exp(x); y = Einsum(x, e, equation="bik,bjk->bij")',
        "e = Exp(x); t = Transpose(e, perm=[0, 2, 1]); y = MatMul(x, t)",
    ),
    "an LSTM": (X, LSTM, LSTM_STEPS.format(gates="i, o, f, g")),
    "joined weights": (X, APART, JOINED),
    "a channel without weights": (
        IMAGE,
        "c = Conv(x, float32[2, 2, 1]{0, 0, 1, 2}); y = Mul(c, float32[2, 1]{3, 2})",
        "y = Conv(x, float32[2, 2, 1]{0, 0, 2, 4})",
    ),
    "a pad in a conv": (
        IMAGE,
        "p = Pad(x, [0, 0, 1, 0, 0, 0]); y = Conv(p, float32[1, 2, 1]{1, 2})",
        "y = Conv(x, float32[1, 2, 1]{1, 2}, pads=[1, 0])",
    ),
    "gelu": (
        X,
        "d = Div(x, 1.4142135); e = Erf(d); s = Add(e, 1.0); p = Mul(x, s); y = Mul(p, 0.5)",
        "y = Gelu(x)",
    ),
    "clamps": (X, "a = Relu(x); y = Clip(a, -1.0, 6.0)", "y = Clip(x, 0.0, 6.0)"),
    "plus zero": (X, "y = Add(x, 0.0)", "y = Identity(x)"),
}
DIFFERENT = {
    "a bound off by one": (X, "y = Slice(x, [0], [7])", "y = Slice(x, [0], [8])"),
    "swapped operands": (X, "e = Exp(x); y = Sub(x, e)", "e = Exp(x); y = Sub(e, x)"),
    "another order": (
        "x: float32[n, n, n]",
        "y = Transpose(x, perm=[1, 2, 0])",
        "y = Transpose(x, perm=[2, 0, 1])",
    ),
    "one weight": (IMAGE, NORM, "y = Conv(x, float32[2, 1, 2]{1, 2, 3, 4.01}, [-4.0, -3.0], group=2)"),
    "one bias": (IMAGE, NORM, "y = Conv(x, float32[2, 1, 2]{1, 2, 3, 4}, [-4.0, -3.01], group=2)"),
    "weights joined in another order": (X, APART, JOINED.replace("a, b =", "b, a =")),
    "weights where there were none": (
        IMAGE,
        "y = Conv(x, float32[2, 2, 1]{0, 0, 1, 2})",
        "y = Conv(x, float32[2, 2, 1]{0, 1, 1, 2})",
    ),
    "a scale of one column before the weights": (
        X,
        "h = Mul(x, 0.5); y = MatMul(h, float32[4, 2]{2, 2, 4, 4, 6, 6, 8, 8})",
        "y = MatMul(x, float32[4, 2]{1, 2, 2, 4, 3, 6, 4, 8})",
    ),
    "the value of a small input": ("x: int64[1]", REMAINDER.format("x", 11), REMAINDER.format("x", 12)),
    "the other end of the order": (X, "a, y = TopK(x, [2])", "a, y = TopK(x, [2], largest=0)"),
    "another mode of a pad": (
        X,
        'y = Pad(x, [0, 1, 0, 0], mode="wrap")',
        'y = Pad(x, [0, 1, 0, 0], mode="edge")',
    ),
    "one entry of a table": (X, SCATTER.format("3, 0, 2"), SCATTER_AS_GATHER),
    "a choice the other way": (
        X,
        MASKS + "y = Where(a, 2.0, 3.0)",
        MASKS + "i = Cast(a, to=6); y = Gather([2.0, 3.0], i)",
    ),
    "an Einsum the other way": (
        IMAGE,
        'e = Exp(x); y = Einsum(x, e, equation="bik,bjk->bji")',
        "e = Exp(x); t = Transpose(e, perm=[0, 2, 1]); y = MatMul(x, t)",
    ),
    "gates in PyTorch's order": (X, LSTM, LSTM_STEPS.format(gates="i, f, g, o")),
    "the last digit of a scale": (X, "y = Resize(x, _, [1.0, 2.0])", "y = Resize(x, _, [1.0, 1.99999])"),
    "a reciprocal under a floor": (
        X,
        "a = Div(x, 41.0); y = Floor(a)",
        "a = Mul(x, 0.024390243); y = Floor(a)",
    ),
    "the last digit of a threshold": (X, "y = Less(x, 1000.0)", "y = Less(x, 1000.001)"),
    "a bias lost beside a mask": (
        X,
        "b = Tanh([1.0, 2.0, 3.0, 4.0]); m = Add(b, [0.0, 0.0, 0.0, -1e9]); y = Add(x, m)",
        "y = Add(x, [0.0, 0.0, 0.0, -1e9])",
    ),
    "what is left of large terms": (
        X,
        "a = Add(x, 1e6); b = Add(a, 1.0); y = Sub(b, 1e6)",
        "y = Identity(x)",
    ),
    "negative integers": ("x: int32[n, 40]", "y = Abs(x)", "y = Identity(x)"),
    "a far clamp": (X, "y = Clip(x, -100.0, 100.0)", "y = Identity(x)"),
    "ties": (X, "y = Greater(x, 0.3)", "y = GreaterOrEqual(x, 0.3)"),
    "a large size": (X, "y = Identity(x)", "y = Slice(x, [0], [100000])"),
    "places that are negative": (
        X,
        "k = Size(x); r = Range(-9, k, 1); a = Abs(r); y = Less(a, 3)",
        "k = Size(x); r = Range(-9, k, 1); y = Less(r, 3)",
    ),
    "a scale that picks other places": (
        "x: float32[1, 10]",
        "y = Resize(x, _, [1.0, 0.7])",
        "y = Resize(x, _, [1.0, 0.79])",
    ),
    "a new reshape whose computed 0 copies a size": (
        X,
        "y = Unsqueeze(x, [0])",
        "k = Shape(x); t = Concat([1], k, axis=0); y = Reshape(x, t)",
    ),
    "an attribute": (X, "y = LeakyRelu(x, alpha=0.1)", "y = LeakyRelu(x, alpha=0.2)"),
    "a dropped clamp": (X, "y = Clip(x, -6.0, 6.0)", "y = Identity(x)"),
    "one size only": (
        X,
        "y = Neg(x)",
        "k = Shape(x, end=1); bad = Equal(k, 113); f = Cast(bad, to=1); a = Neg(x); y = Add(a, f)",
    ),
    "a new demand": (X, "y = Neg(x)", "a = Reshape(x, [-1, 8]); b = Neg(a); y = Reshape(b, [-1, 4])"),
    "an unused node that may fail": (X, "y = Neg(x)", "a = Gather(x, 2); y = Neg(x)"),
    "one branch": (X, BRANCH.format(body="b = Abs(x)"), BRANCH.format(body="b = Relu(x)")),
    "one trip more": (X, LOOP.format(trips=3, body="next = Tanh(was)"), "a = Tanh(x); y = Tanh(a)"),
}
