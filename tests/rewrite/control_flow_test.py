"""Ifs, Loops and sequences: what is left of them, with results and refusals held to ONNX Runtime's."""

import itertools
import json
from collections import Counter

import numpy as np
import onnx
import pytest

from tools.fuzz.judge import annotated_dims, evaluate
from tools.fuzz.patterns import parsed
from tools.fuzz.patterns.control import CONSTANTS
from tools.fuzz.runtime import run_each

WEIGHTS = {"square": np.array([[1, 2], [3, 5]], "f"), "kernel": np.arange(4, dtype="f").reshape(2, 2, 1)}


def ops_in(graph):
    own = Counter(node.op_type for node in graph.node if node.op_type != "Constant")
    return sum((ops_in(a.g) for node in graph.node for a in node.attribute), own)


def feeds_of(model, sizes):
    shapes = {value.name: value.type.tensor_type.shape.dim for value in model.graph.input}
    names = sorted({dim.dim_param for dims in shapes.values() for dim in dims} - {""})
    numbers = np.random.default_rng(0)
    for values in itertools.product(sizes, repeat=len(names)):
        given = dict(zip(names, values, strict=True))
        yield (
            given,
            {
                name: numbers.normal(size=[given.get(d.dim_param, d.dim_value) for d in dims]).astype("f")
                for name, dims in shapes.items()
            },
        )


class Optimized:
    """Asserts that the result gives what the original gives, and no values where that fails."""

    def __init__(self, shapewright, folder, inputs, body, *flags, opset=18, sizes=range(5)):
        model = parsed(f"g ({inputs}) => (float[] y) {CONSTANTS} {{ {body} }}", opset, **WEIGHTS)
        onnx.save(model, folder / "in.onnx")
        self.command = ("optimize", folder / "in.onnx", "-o", folder / "out.onnx", *flags)
        self.report = json.loads(shapewright(*self.command, "--json").stdout)
        result = onnx.load(folder / "out.onnx")
        self.ops, self.dims = ops_in(result.graph), annotated_dims(result).get("y")
        bindings, feeds = zip(*feeds_of(model, sizes), strict=True)
        self.shapes, self.refusals = [], []
        for defaults in (False, True):
            outcomes = zip(run_each(model, feeds, defaults), run_each(result, feeds, defaults), strict=True)
            for binding, (wanted, got) in zip(bindings, outcomes, strict=True):
                if isinstance(wanted, str):
                    assert isinstance(got, str) or not got["y"].size, binding
                    self.refusals.append(binding)
                elif binding not in self.refusals:  # the defaults may drop a Transpose, and so its check
                    np.testing.assert_allclose(got["y"], wanted["y"], rtol=1e-5, atol=1e-6, strict=True)
                    self.shapes.append((binding, wanted["y"].shape))
        assert self.shapes

    def knows_the_shape(self):
        return self.dims is not None and all(
            tuple(evaluate(dim, binding) for dim in self.dims) == shape for binding, shape in self.shapes
        )


@pytest.fixture
def optimized(shapewright, tmp_path):
    return lambda *arguments, **options: Optimized(shapewright, tmp_path, *arguments, **options)


SQUEEZED = """shape = Shape(x) length = Gather(shape, last) single = Equal(length, second)
    f = If(single) <then_branch = drop () => (float[] d) { d = Squeeze(x, last) },
                    else_branch = keep () => (float[] k) { k = Identity(x) }>"""
BY_RANK = """s = Shape(f) r = Size(s) flat = Equal(r, two)
    g = If(flat) <then_branch = a () => (float[] p) { p = Unsqueeze(f, last) },
                  else_branch = b () => (float[] q) { q = Unsqueeze(f, first) }>"""


@pytest.mark.parametrize(
    "reader",
    [
        "y = Gemm(f, square)",
        "r = Relu(f) u = Unsqueeze(r, first) y = Transpose<perm = [1, 0, 2]>(u)",
        "t = Transpose<perm = [1, 0]>(f) r = Relu(t) y = Transpose<perm = [1, 0]>(r)",
        f"{BY_RANK} y = Conv(g, kernel)",
    ],
)
def test_an_if_goes_where_a_later_node_refuses_the_other_rank(optimized, reader):
    result = optimized("float[b, 2, n] x", f"{SQUEEZED} {reader}")
    assert result.refusals and result.knows_the_shape()
    assert not result.ops.keys() & {"If", "Shape"}


@pytest.mark.parametrize(
    "reader",
    ["y = Conv(f, kernel)", "t = Transpose<perm = [0, 2, 1]>(f) y = Transpose<perm = [0, 2, 1]>(t)"],
)
def test_an_if_stays_where_its_branch_cannot_stand_in_for_the_later_check(optimized, reader):
    result = optimized("float[b, 2, n] x", f"{SQUEEZED} {reader}")
    assert result.refusals and result.knows_the_shape() and result.ops["If"] == 1


@pytest.mark.parametrize("reader", ["y = MatMul(f, square)", "y = Softmax<axis = 2>(f)", "y = Neg(f)"])
def test_an_if_is_open_where_onnx_runtime_takes_both_ranks(optimized, reader):
    result = optimized("float[b, 2, n] x", f"{SQUEEZED} {reader}")
    assert {len(shape) for _, shape in result.shapes} == {2, 3}
    assert result.dims is None


def test_an_if_stays_where_a_concat_passes_over_an_empty_operand_of_the_other_rank(optimized):
    result = optimized("float[b, 2, n] x", f"{SQUEEZED} y = Concat<axis = 0>(square, f)", sizes=[1, 2])
    assert result.ops["If"] == 1


@pytest.mark.parametrize("body", [f"{SQUEEZED} y = Neg(f)", "c = ReduceSum(x, first) y = Squeeze(c)"])
def test_a_condition_that_leaves_a_rank_open_is_offered(optimized, shapewright, body):
    result = optimized("float[b, 2, n] x", body)
    offers = {offer["assume"]: offer["ranks"] for offer in result.report["offers"]}
    assert offers == {"n == 1": 1, "n != 1": 1}
    assert "with --assume 'n == 1', 1 open rank is decided" in shapewright(*result.command).stdout
    for assumption, sizes in (("n == 1", [1]), ("n != 1", [2, 3])):
        assert optimized("float[b, 2, n] x", body, "--assume", assumption, sizes=sizes).knows_the_shape()


RANK_CHECKS = [
    "AveragePool<kernel_shape = [1]>(f)",
    "BatchNormalization(f, pair, pair, pair, pair)",
    "Conv(f, kernel)",
    "ConvTranspose(f, kernel)",
    "DepthToSpace<blocksize = 1>(f)",
    'Einsum<equation = "ab->ba">(f)',
    "Flatten<axis = 3>(f)",
    "GRU<hidden_size = 2>(f, gates3, gates3)",
    "Gather<axis = 2>(f, first)",
    "Gemm(f, square)",
    "Gemm(square, f)",
    "GlobalAveragePool(f)",
    "GlobalMaxPool(f)",
    "InstanceNormalization(f, pair, pair)",
    "LSTM<hidden_size = 2>(f, gates4, gates4)",
    "LSTM<hidden_size = 2>(steps, gates4, gates4, , , f)",
    "LayerNormalization<axis = 2>(f, unit)",
    "MaxPool<kernel_shape = [1]>(f)",
    "Pad(f, pads)",
    "RNN<hidden_size = 2>(f, gates1, gates1)",
    "ReduceMean(f, third)",
    "ReduceSum(f, third)",
    "Resize(f, , pair)",
    "Slice(f, first, second, third)",
    "Split<axis = 2, num_outputs = 1>(f)",
    "Tile(f, repeats)",
    "Transpose<perm = [1, 0]>(f)",
    "Unsqueeze(f, fourth)",
]


@pytest.mark.parametrize("reader", RANK_CHECKS)
def test_a_rank_is_ruled_out_only_if_onnx_runtime_refuses_it_even_for_empty_tensors(
    shapewright, tmp_path, reader
):
    """The length of `w` picks between two neighbouring ranks."""
    weights = WEIGHTS | {f"gates{count}": np.ones([1, 2 * count, 2], "f") for count in (1, 3, 4)}
    weights |= {"pair": np.ones(2, "f"), "steps": np.ones([1, 2, 2], "f"), "fourth": np.array([3])}
    weights |= {"pads": np.zeros(4, np.int64), "repeats": np.ones(2, np.int64)}
    learned = 0
    for dims in ("a", "a, b", "a, b, c"):
        graph = f"""g (float[{dims}] x, float[m] w) => (float[] y) {CONSTANTS} {{
            size = Size(w) single = Equal(size, one)
            f = If(single) <then_branch = p () => (float[] d) {{ d = Unsqueeze(x, first) }},
                            else_branch = q () => (float[] k) {{ k = Neg(x) }}>
            y = {reader} }}"""
        model = parsed(graph, **weights)
        onnx.save(model, tmp_path / "in.onnx")
        report = json.loads(shapewright("infer", tmp_path / "in.onnx", "--json").stdout)
        facts = [fact["fact"] for fact in report["requires"] if fact["fact"] in ("m == 1", "m != 1")]
        learned += len(facts)
        ruled_out = [
            feed
            for sizes, feed in feeds_of(model, range(3))
            if sizes["m"] and not all(evaluate(fact, sizes) for fact in facts)
        ]
        assert all(isinstance(outcome, str) for outcome in run_each(model, ruled_out))
    assert learned


def counting(kind="int64", start="zero", limit="n", step=1, test="Less", most='""', condition=None):
    code = {"int64": 7, "int32": 6, "float": 1}[kind]
    return f"""shape = Shape(x) n = Gather(shape, zero) m = Size(w)
        step = Constant<value = {kind} {{{step}}}>() from = Cast<to = {code}>({start})
        limit = Cast<to = {code}>({limit}) any = {test}(from, limit)
        count, y = Loop({most}, any, from) <body = trip (int64 i, bool go, {kind} at)
            => (bool on, {kind} after, float out) {{
          after = Add(at, step) out = Cast<to = 1>(at) {condition or f"on = {test}(after, limit)"} }}>"""


@pytest.mark.parametrize(
    "body",
    [
        counting(),
        counting("int32"),
        counting("float"),
        counting(step=3, start="one", test="LessOrEqual"),
        counting(step=-2, start="n", limit="zero", test="Greater"),
        counting(most="m"),
        counting(condition="same = Equal(after, limit) on = Not(same)"),
        counting(condition="p = Less(after, limit) q = Less(i, m) on = And(p, q)"),
        counting("int32", condition="a = Cast<to = 1>(after) z = Cast<to = 1>(limit) on = Less(a, z)"),
    ],
)
def test_the_trips_of_a_loop_that_counts_are_known(optimized, body):
    flags = ("--assume", "n < 100000")
    assert optimized("float[n] x, float[m] w", body, *flags, sizes=range(8)).knows_the_shape()


@pytest.mark.parametrize(
    "body",
    [
        counting("int32", step=2),  # it wraps at the greatest n
        counting(condition="p = Less(after, limit) v = Gather(x, at) q = Less(v, unit) on = And(p, q)"),
        counting().replace("after = Add(at, step)", "half = Add(at, step) after = Add(half, at)"),
    ],
)
def test_no_count_is_given_that_is_not_proved(optimized, body):
    result = optimized("float[n] x, float[m] w", body, sizes=range(8))
    assert [evaluate(dim, {"n": 4, "m": 4}) for dim in result.dims] == [None]


def loop(most, starts="yes", on="Identity(go)", work="next = Add(h, x)", result="Identity(r)", out=""):
    return f"""three = Add(one, two) r {", stack" * bool(out)} = Loop({most}, {starts}, x) <
        body = trip (int64 i, bool go, float[?, 2] h)
          => (bool on, float[?, 2] next {", float[?, 2] out" * bool(out)})
          {{ on = {on} {work} {out} }}>
        y = {result}"""


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (loop("two"), {"Add": 2}),
        (loop("two", starts='""'), {"Add": 2}),
        (loop("zero"), {"Identity": 1}),
        (loop("back"), {"Identity": 1}),
        (loop("two", starts="no"), {"Identity": 1}),
        (loop('""', on="Less(i, one)"), {"Add": 2}),
        (loop("three", on="Not(go)"), {"Add": 1}),
        (loop("one", out="out = Neg(next)", result="Identity(stack)"), {"Add": 1, "Neg": 1, "Unsqueeze": 1}),
        (
            loop(
                "two",
                work="next = Neg(h) k = Cast<to = 1>(i)",
                out="out = Add(square, k)",
                result="Identity(stack)",
            ),
            {},
        ),
        (loop("two", work="j = Add(i, one) row = Gather(x, j) next = Mul(h, row)"), {"Gather": 2, "Mul": 2}),
    ],
)
def test_a_short_loop_is_written_out(optimized, body, left):
    assert optimized("float[n, 2] x", body).ops == left


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        (loop("three"), ()),
        (loop("two"), ("--disable", "unroll-loop")),
        (loop("two"), ("--keep", "next")),
        (loop("two", starts='""', on="Not(go)"), ()),
        (loop("zero", out="out = Neg(h)", result="Identity(stack)"), ()),
        (loop("two", work="noise = RandomUniformLike<seed = 1.0>(x) next = Add(h, noise)"), ()),
        (loop("two", work="next = Concat<axis = 0>(h, x)", out="out = Neg(h)", result="Neg(x)"), ()),
    ],
    ids=["more nodes", "disabled", "kept", "disputed", "empty stack", "random", "uneven stack"],
)
def test_a_loop_stays(optimized, body, flags):
    assert optimized("float[n, 2] x", body, *flags).ops["Loop"] == 1


def test_a_loop_whose_body_can_never_run_still_refuses_to_make_a_trip(optimized):
    body = """shape = Shape(x) n = Gather(shape, zero)
        r = Loop(n, yes, n) <body = trip (int64 i, bool go, int64 at) => (bool on, int64 after) {
          on = Identity(go) row = Gather(x, at) size = Size(row) after = Add(at, size) }>
        y = Cast<to = 1>(r)"""
    assert optimized("float[n, 2] x", body).refusals


def test_a_loop_whose_second_trip_can_never_run_is_not_written_out(shapewright, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
      g (float[1] x) => (float[1] y) <int64 three = {3}, bool yes = {1}, int64[1] one = {1}> {
        r, count = Loop(three, yes, x, one) <body = trip (int64 i, bool go, float[] h, int64[1] k)
            => (bool on, float[] next, int64[1] more) {
          on = Identity(go) tiled = Tile(h, one) next = Flatten<axis = -1>(tiled) more = Add(k, one) }>
        real = Cast<to = 1>(count) root = Sqrt(real) y = Round(root) }""")
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)


def test_every_prefix_of_the_steps_that_unroll_a_loop_is_right(optimized):
    body = loop("two", work="row = Gather(x, i) next = Mul(h, row) ")
    total = sum(optimized("float[n, 2] x", body).report["steps"].values())
    for count in range(total + 1):
        report = optimized("float[n, 2] x", body, "--stop-after", str(count)).report
        assert sum(report["steps"].values()) == count


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(
    "body",
    [
        "s = SplitToSequence<axis = -1, keepdims = 0>(x) a = SequenceAt(s, zero) b = SequenceAt(s, back)"
        " t = SequenceConstruct(b, a) y = ConcatFromSequence<axis = -1, new_axis = 1>(t)",
        "s = SplitToSequence<keepdims = 0>(x) y = SequenceAt(s, two)",
        "s = SplitToSequence<axis = 1>(x, two) a = SequenceAt(s, zero) b = SequenceAt(s, one) y = Sub(a, b)",
        "k = Constant<value = int64[2] {1, 2}>() s = SplitToSequence(x, k) y = SequenceAt(s, one)",
        "e = SequenceEmpty() s = SequenceInsert(e, x) t = SequenceInsert(s, w, zero) u = SequenceInsert(t, x)"
        " v = SequenceErase(u, one) y = ConcatFromSequence<axis = 0>(v)",
        "s = SequenceConstruct(x, w) y = ConcatFromSequence<axis = 1, new_axis = 1>(s)",
    ],
)
def test_a_sequence_of_known_members_goes(optimized, body, opset):
    result = optimized("float[n, 3] x, float[m, 3] w", body, opset=opset, sizes=range(1, 5))
    assert result.knows_the_shape() and not any("Sequence" in op for op in result.ops)


@pytest.mark.parametrize(
    "body",
    [
        "s = SplitToSequence(x) y = SequenceAt(s, one)",
        "d = Shape(w) m = Gather(d, zero) s = SequenceConstruct(x, w) y = SequenceAt(s, m)",
    ],
)
def test_a_sequence_stays_where_its_length_or_a_position_varies(optimized, body):
    assert optimized("float[n, 3] x, float[m, 3] w", body).ops["SequenceAt"] == 1


def test_a_branch_that_fixed_sizes_break_does_not_keep_the_model_from_loading(shapewright, tmp_path):
    body = f"""total = ReduceSum<keepdims = 0>(x) zeros = Sub(total, total) high = Greater(total, zeros)
        wanted = Cast<to = 9>(high)
        y = If(wanted) <then_branch = on () => (float[] a) {{ same = Identity(x) a = Neg(same) }},
                        else_branch = off () => (float[] e) {{ {SQUEEZED} e = Gemm(f, square) }}>"""
    model = parsed(f"g (float[b, 2, n] x) => (float[] y) {CONSTANTS} {{ {body} }}", 18, **WEIGHTS)
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--shape", "x=1,2,3")
    shapewright("optimize", tmp_path / "out.onnx", "-o", tmp_path / "again.onnx")
    result = onnx.load(tmp_path / "out.onnx")
    assert ops_in(result.graph) == ops_in(onnx.load(tmp_path / "again.onnx").graph)
    assert not ops_in(result.graph).keys() & {"Gemm", "Identity"}
    feeds = [{"x": np.full([1, 2, 3], sign, "f")} for sign in (1, -1)]
    for defaults in (False, True):
        for wanted, got in zip(
            run_each(model, feeds, defaults), run_each(result, feeds, defaults), strict=True
        ):
            assert isinstance(got, str) if isinstance(wanted, str) else (got["y"] == wanted["y"]).all()
    assert [isinstance(outcome, str) for outcome in run_each(model, feeds)] == [False, True]


@pytest.mark.parametrize(
    ("opset", "kind", "hold", "take"),
    [
        (9, "float[]", "Identity", "Neg(z)"),
        (18, "seq(float[])", "SequenceConstruct", "ConcatFromSequence<axis = 0>(z)"),
        (18, "optional(float[])", "Optional", "OptionalGetElement(z)"),
    ],
)
def test_a_branch_that_cannot_run_fits_any_result(shapewright, tmp_path, opset, kind, hold, take):
    body = f"""z = If(c) <then_branch = on () => ({kind} a) {{ n = Neg(x) a = {hold}(n) }},
                          else_branch = off () => ({kind} e) {{ m = MatMul(x, square) e = {hold}(m) }}>
        y = {take}"""
    model = parsed(f"g (float[b, n] x, bool c) => (float[] y) {{ {body} }}", opset, square=WEIGHTS["square"])
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--shape", "x=2,3")
    feeds = [{"x": np.ones([2, 3], "f"), "c": np.array(c)} for c in (True, False)]
    [wanted, _], [got, failure] = (
        run_each(model, feeds),
        run_each(onnx.load(tmp_path / "out.onnx"), feeds, True),
    )
    assert (got["y"] == wanted["y"]).all() and isinstance(failure, str)
