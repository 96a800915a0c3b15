"""Ifs that later nodes decide, loops that count or are short, and sequences."""

import random

import numpy as np
import onnx

from . import parsed

CONSTANTS = """<int64[1] first = {0}, int64[1] second = {1}, int64[1] last = {-1}, int64[1] third = {2},
    int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 back = {-1}, bool yes = {1}, bool no = {0},
    float unit = {1}, int64[2] rows = {-1, 2}, int64[3] thin = {0, 1, -1}>"""
# Each reads `f`, which is [b, 2] or [b, 2, n]. Some take both.
READERS = (
    "y = Gemm(f, square)",
    "y = MatMul(f, square)",
    "y = Conv(f, kernel)",
    "y = Transpose<perm = [1, 0]>(f)",
    "t = Transpose<perm = [1, 0]>(f) y = Transpose<perm = [1, 0]>(t)",
    "t = Transpose<perm = [0, 2, 1]>(f) y = Transpose<perm = [0, 2, 1]>(t)",
    "y = Softmax<axis = 2>(f)",
    "y = Reshape(f, rows)",
    "y = Concat<axis = 0>(f, square)",
    "y = GlobalAveragePool(f)",
    "y = Flatten<axis = 3>(f)",
    "u = Unsqueeze(f, first) y = Transpose<perm = [1, 0, 2]>(u)",
    "u = Unsqueeze(f, last) y = Conv(u, kernel)",
    "g = Gemm(f, square) y = Shape(g)",
    "g = Gemm(f, square) y = Neg(x)",
    "g = Conv(f, kernel) y = Shape(f)",
    """s = Shape(f) r = Size(s) flat = Equal(r, two)
       g = If(flat) <then_branch = a () => (float[] p) { p = Unsqueeze(f, last) },
                     else_branch = b () => (float[] q) { q = Unsqueeze(f, first) }>
       y = Conv(g, kernel)""",
    """s = Shape(f) r = Size(s) flat = Equal(r, two)
       g = If(flat) <then_branch = a () => (float[] p) { p = Unsqueeze(f, first) },
                     else_branch = b () => (float[] q) { q = Neg(f) }>
       y = Gemm(g, square)""",
    """g = If(single) <then_branch = a () => (float[] p) { p = Squeeze(x, last) },
                       else_branch = b () => (float[] q) { q = Neg(x) }>
       h = Add(f, g) y = Gemm(h, square)""",
    "y = Neg(f)",
)


def model_of(source: random.Random, inputs: str, body: str, outputs: str = "float[] y") -> onnx.ModelProto:
    weights = {
        "square": np.array([[1, 2], [3, 5]], np.float32),
        "kernel": np.arange(4, dtype=np.float32).reshape(2, 2, 1),
    }
    return parsed(
        f"g ({inputs}) => ({outputs}) {CONSTANTS} {{ {body} }}", source.choice((13, 16, 18)), **weights
    )


def branch_that_a_reader_decides(source: random.Random) -> onnx.ModelProto:
    reader = source.choice(READERS)
    # Some variants can never run, which is for inference to say. It does not where the reader is unused,
    # and it may where only an empty tensor gets through a Softmax.
    variants = 0 if reader.startswith(("g = Gemm", "g = Conv")) or "Softmax" in reader else 1
    test = source.choice(
        ["Equal(length, second)"] * 4 + ["Less(length, third)", "Greater(length, second)"] * variants
    )
    drop = source.choice(
        ["d = Squeeze(x, last)"] * 3
        + ["d = Gather<axis = 2>(x, zero)", "d = ReduceSum<keepdims = 0>(x, last)", "d = Reshape(x, rows)"]
    )
    keep = source.choice(["k = Identity(x)", "k = Neg(x)", *["k = Gather<axis = 2>(x, second)"] * variants])
    sides = [f"drop () => (float[] d) {{ {drop} }}", f"keep () => (float[] k) {{ {keep} }}"]
    if source.random() < 0.25 * variants:
        sides.reverse()
    choice = f"If(single) <then_branch = {sides[0]}, else_branch = {sides[1]}>"
    if source.random() < 0.2:
        other = source.choice(["Squeeze(x, last)", "ReduceSum<keepdims = 0>(x, last)", "Abs(x)"])
        choice = f"""If(many) <then_branch = inner () => (float[] e) {{ e = {choice} }},
                              else_branch = other () => (float[] o) {{ o = {other} }}>"""
    body = f"""shape = Shape(x) length = Gather(shape, last) single = {test}
        count = Gather(shape, first) many = Greater(count, third)
        {source.choice([f"f = {choice}", f"c = {choice} f = Relu(c)"])} {reader}"""
    return model_of(source, "float[b, 2, n] x", body, "int64[] y" if "y = Shape" in reader else "float[] y")


def loop_that_counts(source: random.Random) -> onnx.ModelProto:
    kind, code = source.choice([("int64", 7), ("int32", 6), ("float", 1)])
    step = source.choice([1, 1, 1, 2, 3, -1, -2])
    start, end = source.choice(["zero", "zero", "one", "back"]), source.choice(["n", "n", "m", "two"])
    if step < 0:
        start, end = end, start
    strict, loose = ("Less", "LessOrEqual") if step > 0 else ("Greater", "GreaterOrEqual")
    test = source.choice([strict, strict, loose])
    compared = source.choice([code, 1])
    most = source.choice(['""', '""', "m", "two", "nine"])
    conditions = [f"on = {test}(a, z)"] * 3 + [
        f"p = {test}(a, z) q = Less(i, m) on = And(p, q)",
        f"p = {test}(a, z) q = Less(i, one) on = Or(p, q)",
        f"p = {test}(a, z) total = ReduceSum<keepdims = 0>(next) q = Less(total, unit) on = And(p, q)",
        "j = Add(i, one) on = Less(j, n)",
    ]
    if most != '""':  # these need not end by themselves
        conditions += ["p = Equal(a, z) on = Not(p)", "on = Equal(a, z)"]
    advance = source.choice(
        ["Add(at, step)"] * 5 + ["Add(at, growing)"]  # the second looks like a step on the first trip
    )
    item = source.choice(["item = Gather(x, i)", "k = Cast<to = 7>(at) item = Gather(x, k)", "item = Neg(h)"])
    result = source.choice(
        ["y = Identity(stack)"] * 3
        + ["s = Shape(stack) y = Cast<to = 1>(s)", "y = Cast<to = 1>(count)", "y = Add(stack, x)"]
    )
    body = f"""shape = Shape(x) n = Gather(shape, zero) m = Size(w) nine = Constant<value_int = 9>()
        step = Constant<value = {kind} {{{step}}}>() from = Cast<to = {code}>({start})
        limit = Cast<to = {code}>({end}) any = {test}(from, limit) h0 = ReduceSum<keepdims = 0>(x, first)
        count, same, final, stack = Loop({most}, {source.choice(["any", "any", "yes"])}, from, limit, h0) <
          body = trip (int64 i, bool go, {kind} at, {kind} bound, float[2] h)
              => (bool on, {kind} after, {kind} kept, float[2] next, float[2] out) {{
            trips = Add(i, one) factor = Cast<to = {code}>(trips) growing = Mul(step, factor)
            after = {advance} kept = Identity(bound) {item} next = Add(h, item) out = Neg(next)
            a = Cast<to = {compared}>({source.choice(["after", "after", "at"])})
            z = Cast<to = {compared}>(bound) {source.choice(conditions)} }}>
        {result}"""
    return model_of(source, "float[n, 2] x, float[m] w", body)


def short_loop(source: random.Random) -> onnx.ModelProto:
    most = source.choice(["zero", "one", "one", "two", "two", "two", "three", "back", "n"])
    starts = source.choice(["yes", "yes", "yes", '""', "no", "long"])
    goes_on = source.choice(
        ["Identity(go)"] * 4 + ["Identity(yes)", "Less(i, one)", "Less(i, zero)", "Identity(long)", "Not(go)"]
    )
    work = source.choice(
        [
            "next = Add(h, x)",
            "next = Add(h, w)",
            "next = Identity(g)",
            "row = Gather(x, i) next = Mul(h, row)",
            "next = Concat<axis = 0>(h, x)",
            "next = MatMul(h, square)",
            "next = Reshape(h, rows)",
            "k = Cast<to = 1>(i) next = Add(h, k)",
            "next = Slice(h, second, third)",
            """early = Less(i, one) next = If(early) <then_branch = a () => (float[] p) { p = Neg(h) },
                else_branch = b () => (float[] q) { q = Add(h, g) }>""",
            """next = Loop(i, yes, h) <body = inner (int64 j, bool c, float[] v) => (bool d, float[] u) {
                d = Identity(c) u = Add(v, x) }>""",
        ]
    )
    stacks = source.random() < 0.4
    emitted = source.choice(["Identity(next)", "Neg(h)", "Cast<to = 1>(i)"])
    stated = "float" if "Cast" in emitted else source.choice(["float[?, 2]", "float[]"])
    result = source.choice(["Identity(r)", "Identity(other)", "Neg(x)", *["Identity(stack)"] * 3 * stacks])
    body = f"""shape = Shape(x) n = Gather(shape, zero) long = Greater(n, two) three = Add(one, two)
        minus = Neg(x) r, other {", stack" * stacks} = Loop({most}, {starts}, x, minus) <
          body = trip (int64 i, bool go, float[?, ?] h, float[?, ?] g)
              => (bool on, float[?, ?] next, float[?, ?] was {f", {stated} out" * stacks}) {{
            on = {goes_on} {work} was = Identity({source.choice("hg")}) {f"out = {emitted}" * stacks} }}>
        y = {result}"""
    return model_of(source, f"float[{source.choice('nn23')}, 2] x, float[m] w", body)


def sequence_of_known_members(source: random.Random) -> onnx.ModelProto:
    axis = source.choice([0, 1, -1])
    made = source.choice(
        [
            "s0 = SequenceConstruct(x, w)",
            "t = Neg(x) s0 = SequenceConstruct(x, t, x)",
            "e = SequenceEmpty() s0 = SequenceInsert(e, x)",
            f"s0 = SplitToSequence<axis = {axis}>(x)",
            f"s0 = SplitToSequence<axis = {axis}, keepdims = 0>(x)",
            f"s0 = SplitToSequence<axis = {axis}>(x, one)",
            f"s0 = SplitToSequence<axis = {axis}>(x, two)",
            f"""k = Constant<value_ints = {source.choice([[1, 2], [0, 3], [3]])}>()
                s0 = SplitToSequence<axis = {axis}, keepdims = {source.randrange(2)}>(x, k)""",
            f"""d = Shape(w) m = Gather(d, first) k = Concat<axis = 0>(second, m)
                s0 = SplitToSequence<axis = {axis}>(x, k)""",
        ]
    )
    places = ["zero", "one", "two", "back", "size"]
    changes = source.choice([0, 0, 1, 2])
    for at in range(changes):
        place = source.choice([f", {source.choice(places)}", ""])
        made += source.choice(
            [
                f" s{at + 1} = SequenceErase(s{at}{place})",
                f" s{at + 1} = SequenceInsert(s{at}, w{place})",
                f" a{at} = SequenceAt(s{at}, zero) s{at + 1} = SequenceInsert(s{at}, a{at}{place})",
            ]
        )
    final = f"s{changes}"
    read = source.choice(
        [
            f"y = SequenceAt({final}, {source.choice(places)})",
            f"p = SequenceAt({final}, zero) q = SequenceAt({final}, {source.choice(places)}) y = Sub(p, q)",
            f"y = ConcatFromSequence<axis = {source.choice([0, -1])}, new_axis = 1>({final})",
            f"y = ConcatFromSequence<axis = {source.choice([0, -1])}>({final})",
            f"l = SequenceLength({final}) c = Cast<to = 1>(l) p = SequenceAt({final}, back) y = Mul(p, c)",
        ]
    )
    rows = source.choice(["n", "n", "3"])
    inputs = f"float[{rows}, 3] x, float[{source.choice([rows, 'm'])}, 3] w"
    return model_of(source, inputs, f"sizes = Shape(w) size = Gather(sizes, zero) {made} {read}")


PATTERNS = [branch_that_a_reader_decides, loop_that_counts, short_loop, sequence_of_known_members]
