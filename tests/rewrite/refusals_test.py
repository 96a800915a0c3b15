"""Where ONNX Runtime refuses the original for its sizes, the result gives no values, after two runs too."""

import itertools
import json

import numpy as np
import onnxruntime as ort
import pytest

from tests.ops.text_graph import write_graph

BRANCH = """n = Size(z); long = Greater(n, 2)
y = If(long, then_branch=graph { rows = Reshape(x, [-1, 2]); flat = Reshape(rows, [-1]); return flat },
       else_branch=graph { same = Neg(x); return same })"""
GRAPHS = {
    "gather past the end": "y = Gather(x, [2, 3, 4])",
    "gather from the end": "y = Gather(x, [-3, -2])",
    "reshape and back": "rows = Reshape(x, [-1, 3]); y = Reshape(rows, [-1])",
    "split and slice": "a, b = Split(x, [1, 3]); y = Slice(b, [0], [2])",
    "only the shape is read": "sum = Add(x, z); four = Add(sum, [1.0, 2.0, 3.0, 4.0]); y = Shape(four)",
    "nothing is read": "sum = Add(x, z); y = Neg(x)",
    "an idle expand": "n = Shape(z); wide = Expand([1.0, 2.0, 3.0], n); y = Mul(wide, 2.0)",
    "the check reads what it taught": """n = Shape(x); start = Sub([3], n)
        part = Slice([1.0, 2.0, 3.0], start, [3]); y = Reshape(part, n, allowzero=1)""",
    "a decided branch": """rows = Reshape(x, [-1, 2]); n = Size(x); odd = Mod(n, 2)
        is_odd = Equal(odd, 1)
        y = If(is_odd, then_branch=graph { a = Neg(x); return a },
               else_branch=graph { b = Abs(x); return b })
        return y, rows""",
    "indices that are not followed": """ones = Mul(z, 0.0); steps = Add(ones, 1.0); sums = CumSum(steps, 0)
        at = Cast(sums, to=7); rows = Gather([1.0, 2.0, 3.0, 4.0], at); y = Shape(rows)""",
    "a list of any length": "zeros = Cast(z, to=7); ones = Max(zeros, 1); tiled = Tile(x, ones); y = Neg(x)",
    "a later check that is weaker on its own": """n = Shape(x); t = Concat([1], n, axis=0); y = Reshape(x, t)
        u = Concat(n, [-1], axis=0); rows = Reshape(z, u)
        return y, rows""",
    "an unused check beside a loop that is unrolled": """r = Unsqueeze(x, [0, 1]); t = Transpose(r)
        p = Concat([0], [0], axis=0); wide = Pad(t, p, _, [-2], mode="wrap"); none = float32[0, 0]{}
        last, y = Loop(3, true, none, [5],
          body=graph (i: int64[], go: bool[], old: float32[?, 0], was: int64[1]) {
          big = Greater(none, 2.0); at = NonZero(big); new = Cast(at, to=1); less = Sub(was, [1])
          again = Identity(go); return again, new, less })""",
    "a check on a slice whose step is folded late": """wide = Cast([9223372036854775807], to=6)
        part = Slice(x, int32[1]{-1}, int32[1]{0}, int32[1]{0}, wide); best, places = TopK(part, [2])
        y = Shape(best)""",
    "an axis that is a size": "n = Shape(z); wide = Unsqueeze([0], n); y = Cast(wide, to=1)",
    "a size that a loop computes": """k = Loop(3, true, [5],
        body=graph (i: int64[], go: bool[], was: int64[1]) {
          less = Sub(was, [1]); again = Identity(go); return again, less })
        wide = Unsqueeze(x, [0]); t = Concat([0], k, axis=0); y = Reshape(wide, t)""",
    "an expand that is idle where it succeeds": """n = Shape(x)
        part = Slice([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [6], n, [0], [-1]); more = Pad(part, [0, 1], mode="edge")
        same = Expand(more, [2]); y = Shape(same)""",
    "a branch that only a hard fact rules out": """n = Size(x); m = Size(z); steps = Range(m, 6, n)
        row = Cast(steps, to=1); wide = Max(z, row); k = Shape(wide); one = Equal(n, 1)
        y = If(one, else_branch=graph { same = Neg(wide); return same }, then_branch=graph {
          twice = Concat(x, x, axis=0); pads = Concat([0], k, axis=0)
          more = Pad(twice, pads, mode="reflect"); return more })""",
    "two reshapes to a constant shape": """n = Shape(x); flat = Reshape(float32[2, 2]{1, 2, 3, 4}, n)
        sum = Add(flat, z); all = Reshape(sum, n); y = Reshape(all, [0, -1])""",
    "a concat that an empty operand would pass": """x1 = Pad(x, [0, 1]); n = Shape(x1); start = Sub(n, [2])
        one = Slice(x1, start, n, [0], [3])
        sum = Add(x1, one); row = Unsqueeze(sum, [0]); y = Concat(float32[1, 4]{1, 2, 3, 4}, row, axis=0)""",
    "a computed 0 that would copy another size": """wide = Unsqueeze(x, [1]); row = Unsqueeze(z, [0])
        grid = Add(wide, row); rows = Concat(grid, grid, axis=1); more = Unsqueeze(rows, [0]); n = Shape(x)
        t = Concat([-1], n, [3], axis=0); parts = Reshape(more, t); y = Shape(parts)""",
    "a branch of another rank": """n = Size(x); one = Equal(n, 1)
        some = If(one, then_branch=graph { a = Unsqueeze(z, [0]); return a },
                  else_branch=graph { b = Neg(z); return b })
        turned = Transpose(some, perm=[0]); y = ReduceSum(turned, [0])""",
    "a concat that is no check against emptiness": """row = Unsqueeze(z, [0]); column = Unsqueeze(x, [1])
        z1 = Pad(row, [0, 0, 0, 1]); grid = Add(column, z1); n = Shape(x); t = Concat(n, [-1], axis=0)
        same = Reshape(grid, t); one = Slice(same, [0], [1]); y = Concat(one, grid, axis=1)""",
    "a gather that a concat cannot stand in for": """column = Unsqueeze(x, [1]); last = Gather(column, [-1])
        y = Concat(float32[1, 1]{2}, last, axis=1)""",
    "a reshape before a concat that demands more": """column = Unsqueeze(x, [1])
        same = Reshape(column, [0, -1]); y = Concat(float32[1, 1]{2}, same, axis=1)""",
    "in a branch": BRANCH,
    "a slice of a join": """x1 = Pad(x, [0, 1]); z1 = Pad(z, [0, 1]); a = Unsqueeze(x1, [0])
        b = Unsqueeze(z1, [0]); both = Concat(a, b, axis=0); y = Slice(both, [0], [1])""",
}


def answers(path, defaults):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    if not defaults:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options)
    for sizes in itertools.product(range(7), repeat=2):
        try:
            yield session.run(
                None, {name: np.arange(n, dtype="f") for name, n in zip("xz", sizes, strict=True)}
            )
        except Exception:  # its errors share no narrower class
            yield None


def source_of(folder, body):
    body, _, outputs = body.partition("return y, ")
    return write_graph(folder, "x: float32[n], z: float32[m]", body, 18, f"y, {outputs}" if outputs else "y")


@pytest.mark.parametrize(
    "flags", [[], ["--keep-checks"], ["--stop-after", 1]], ids=["default", "keep", "one step"]
)
@pytest.mark.parametrize("body", GRAPHS.values(), ids=GRAPHS)
def test_the_result_refuses_what_the_original_does(shapewright, tmp_path, body, flags):
    before, once, twice = (tmp_path / f"{name}.onnx" for name in ("before", "once", "twice"))
    shapewright("infer", source_of(tmp_path, body), "-o", before)
    shapewright("optimize", source_of(tmp_path, body), "-o", once, *flags)
    shapewright("optimize", once, "-o", twice)
    plain = list(answers(before, False))
    assert {result is None for result in plain} == {False, True}
    for after, defaults in itertools.product((once, twice), (False, True)):
        for runs, wanted, got in zip(plain, answers(before, defaults), answers(after, defaults), strict=True):
            if wanted is None:
                assert not any(array.size for array in got or [])
            elif runs:  # its optimisations may drop a node that fails
                assert [array.tolist() for array in got] == [array.tolist() for array in wanted]


@pytest.mark.parametrize("other", ["y = Reshape(x, [4])", "also = Reshape(x, [4]); y = Neg(x)"])
def test_an_unused_node_stays_that_refuses_all_that_the_others_take(shapewright, tmp_path, other):
    source = source_of(tmp_path, f"unused = Reshape(x, [3]); {other}")
    for command in ("infer", "optimize"):
        shapewright(command, source, "-o", tmp_path / "out.onnx")
        assert not any(answers(tmp_path / "out.onnx", False)), command


def test_a_computed_zero_in_a_new_target_stands_in_for_no_check(shapewright, tmp_path):
    """A target taken from the shape of `y` would have a 0 where the Gather fails, and that copies a size."""
    body = """y = Gather(x, [-1], axis=1); first = Shape(x, end=1); last = Shape(x, start=2)
        t = Concat([-1], first, [1], last, axis=0); wide = Reshape(x, t); other = Neg(z)"""
    source = write_graph(tmp_path, "x: float32[a, b, c], z: float32[1]", body, 18, "y, wide, other")
    for command in ("infer", "optimize"):
        shapewright(command, source, "-o", tmp_path / "out.onnx")
        session = ort.InferenceSession(tmp_path / "out.onnx")
        with pytest.raises(Exception, match="Gather"):
            session.run(None, {"x": np.zeros((4, 0, 5), "f"), "z": np.ones(1, "f")})


def test_a_kept_check_is_reported_and_an_assumption_lets_it_go(shapewright, tmp_path):
    run = ("optimize", source_of(tmp_path, GRAPHS["reshape and back"]), "-o", tmp_path / "out.onnx", "--json")
    report = json.loads(shapewright(*run).stdout)
    assert report["kept_checks"] == [{"node": "node for 'rows' (Reshape)", "fact": "n % 3 == 0"}]
    assert report["offers"] == [{"assume": "n % 3 == 0", "slices": 0, "reshapes": 0, "checks": 1, "ranks": 0}]
    report = json.loads(shapewright(*run, "--assume", "n % 3 == 0").stdout)
    assert report["kept_checks"] == []
    assert report["after"]["nodes"] == 1  # the Identity that names the output


def test_a_check_goes_where_another_node_makes_the_same_demand(shapewright, tmp_path):
    body = (
        "rows = Reshape(x, [-1, 3]); flat = Reshape(rows, [-1]); less = Neg(flat); y = Reshape(less, [-1, 3])"
    )
    report = json.loads(
        shapewright("optimize", source_of(tmp_path, body), "-o", tmp_path / "o.onnx", "--json").stdout
    )
    assert (report["after"]["nodes"], report["kept_checks"]) == (2, [])


def test_a_deep_decoder_is_optimized_though_each_layer_relates_its_own_axes(shapewright, tmp_path):
    """Its cache has axes of its own in each layer, which meet the others in products and broadcasts."""
    layers = range(24)
    inputs = "x: float32[b, s, 4], place: float32[b, s, 4], mask: float32[b, 1, t]"
    inputs += "".join(f", past{k}: float32[b, p, 4]" for k in layers)
    body = "h0 = Identity(x)\n"
    for k in layers:
        body += f"""lead{k} = Shape(h{k}, end=2); q{k} = Mul(h{k}, place)
            all{k} = Concat(past{k}, q{k}, axis=1); keys{k} = Transpose(all{k}, perm=[0, 2, 1])
            length{k} = Shape(all{k}, start=1, end=2); cut{k} = Slice(mask, [0], length{k}, [2])
            scores{k} = MatMul(q{k}, keys{k}); masked{k} = Add(scores{k}, cut{k})
            mixed{k} = MatMul(masked{k}, all{k}); target{k} = Concat(lead{k}, [-1], axis=0)
            flat{k} = Reshape(mixed{k}, target{k}); width{k} = Shape(q{k}, start=2)
            whole{k} = Slice(q{k}, [0], width{k}, [2]); next{k} = MatMul(flat{k}, float32[4, 4]{{0.1}})
            h{k + 1} = Add(next{k}, whole{k})\n"""
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    text = write_graph(tmp_path, inputs, body, 18, f"h{len(layers)}")
    text.write_text(text.read_text().replace("opset 18", 'opset 18\nmetadata shapewright.names "hints"'))
    shapewright("infer", text, "-o", source)
    report = json.loads(shapewright("optimize", text, "-o", result, "--json").stdout)
    assert report["after"]["slices"] <= len(layers) + 1
    shapes = {"x": (2, 3, 4), "place": (1, 3, 4), "mask": (2, 1, 5)} | {f"past{k}": (2, 2, 4) for k in layers}
    feed = {name: np.full(shape, 0.1, "f") for name, shape in shapes.items()}
    np.testing.assert_allclose(
        *(ort.InferenceSession(path).run(None, feed) for path in (source, result)), 1e-4
    )
    with pytest.raises(Exception, match="Add"):
        ort.InferenceSession(result).run(None, feed | {"past17": np.zeros((2, 3, 4), "f")})
