"""Declared facts, facts that success teaches, and where each holds."""

import json

import onnx
import pytest

from tests.ops.text_graph import Inferred, write_graph

TABLE = "table = float32[4]{1}; length = Shape(x); rows = Slice(table, [0], length)\n"


@pytest.fixture
def infer(shapewright, tmp_path):
    def run(inputs, body, *flags, check=True):
        path = write_graph(tmp_path, inputs, body)
        result = shapewright("infer", path, "--json", "-o", tmp_path / "out.onnx", *flags, check=check)
        if not check:
            assert result.returncode == 1
            assert not (tmp_path / "out.onnx").exists()
            return result.stderr
        report = json.loads(result.stdout)
        report["shape"] = {tensor["name"]: tensor["shape"] for tensor in report["tensors"]}
        report["facts"] = [entry["fact"] for entry in report["requires"]]
        return report

    return run


def test_a_later_success_settles_an_earlier_size(infer, tmp_path):
    report = infer("x: float32[seq]", TABLE + "y = Add(x, rows) as place")
    assert report["shape"]["rows"] == ["seq"]
    assert report["requires"] == [{"fact": "seq <= 4", "from": "node 'place' (Add)"}]
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "out.onnx").metadata_props}
    assert metadata["shapewright.requires"] == "seq <= 4"


def test_a_table_read_at_a_range_limits_the_range(shapewright, tmp_path):
    body = """table = float32[5, 2]{1}; p = Shape(cache); s = Shape(x); n = Squeeze(s); r = Range(0, n, 1)
        shifted = Add(r, p); positions = Unsqueeze(shifted, [0]); y = Gather(table, positions)"""
    assert not Inferred(
        shapewright, tmp_path, "x: float32[seq], cache: float32[past]", body
    ).unforeseen_failures


def test_a_dead_node_teaches_nothing(infer):
    report = infer("x: float32[seq]", TABLE + "unused = Add(x, rows); y = Neg(rows)")
    assert (report["shape"]["y"], report["facts"]) == (["min(seq, 4)"], [])


def test_what_a_branch_teaches_stays_in_it(infer):
    branches = "then_branch=graph { a = Add(x, rows); return a }, else_branch=graph { b = Neg(x); return b }"
    report = infer("x: float32[seq], flag: bool[]", TABLE + f"y = If(flag, {branches})")
    assert (report["shape"]["rows"], report["shape"]["y"], report["facts"]) == (["min(seq, 4)"], ["seq"], [])
    assert [entry["fact"] for entry in report["other_facts"]] == ["seq <= 4"]


@pytest.mark.parametrize("others", [1, 300])
def test_a_branch_knows_the_facts_around_it_however_many_symbols_there_are(infer, others):
    inputs = "x: float32[n], z: float32[m], flag: bool[]" + "".join(
        f", o{i}: float32[k{i}]" for i in range(others)
    )
    arms = "then_branch=graph { a = Slice(x, [0], [9]); return a }, else_branch=graph { return x }"
    report = infer(inputs, f"y = If(flag, {arms})", "--assume", "n < m", "--assume", "m <= 10")
    assert report["shape"]["y"] == ["n"]


def test_a_branch_that_cannot_run_decides_its_condition(shapewright, tmp_path):
    body = """length = Shape(x); long = Greater(length, [3])
        y = If(long, then_branch=graph { a = Reshape(x, [2]); return a },
                     else_branch=graph { b = Concat(x, x, axis=0); return b })"""
    inferred = Inferred(shapewright, tmp_path, "x: float32[n]", body)
    assert inferred.dims == ["2 * n"]
    assert not inferred.unforeseen_failures


def test_a_late_fact_gives_an_early_node_its_rank(infer):
    body = "loose = Squeeze(x); six = Reshape(x, [6]); total = ReduceSum(six); y = Add(loose, total)"
    report = infer("x: float32[n, 3]", body)
    assert (report["shape"]["y"], report["facts"]) == ([2, 3], ["n == 2"])


def test_a_loop_keeps_only_the_sizes_that_a_trip_preserves(shapewright, tmp_path):
    # The two are swapped on each trip, so their rows agree on the first trip's types only if n == m.
    body = """length = Shape(clock); trips = Squeeze(length)
        y, z = Loop(trips, true, x, w, body=graph (i: int64[], go: bool[], a: float32, b: float32) {
          again = Identity(go); c = Neg(b); d = Neg(a); return again, c, d })"""
    inputs = "x: float32[n, 2], w: float32[m, 2], clock: float32[t]"
    inferred = Inferred(shapewright, tmp_path, inputs, body, sizes=range(4))
    assert inferred.dims == ["y_size", "2"]


@pytest.mark.parametrize(
    ("flags", "inputs", "facts"),
    [
        (["--shape", "x=2,seq"], [[2, "seq"], [2, "past + seq"], ["past"]], []),
        (["--shape", " x = [b, 1] "], [["b", 1], ["b", "past + 1"], ["past"]], []),
        (["--shape", "x=?,past"], [["batch", "past"], ["batch", "past + seq"], ["past"]], ["past == seq"]),
        (["--assume", "past == 3"], [["batch", "seq"], ["batch", "seq + 3"], [3]], []),
        (["--assume", "1 <= seq < 9"], None, ["seq >= 1", "seq <= 8"]),
        (["--assume", "seq % 32 == 0"], None, ["seq % 32 == 0"]),
    ],
)
def test_flags_rewrite_the_input_types_or_become_requirements(infer, flags, inputs, facts):
    declared = "x: float32[batch, seq], mask: float32[batch, past + seq], cache: float32[past]"
    report = infer(declared, "y = Neg(x)", *flags)
    assert report["facts"] == facts
    if inputs:
        assert [report["shape"][name] for name in ("x", "mask", "cache")] == inputs


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--assume", "sequence > 1"], ["'sequence'", "batch, seq"]),
        (["--assume", "seq = 1"], ["column 5", "'=='"]),
        (["--assume", "seq + 1"], ["not a condition"]),
        (["--assume", "seq < 0"], ["'seq < 0' cannot hold"]),
        (["--assume", "seq > 8", "--assume", "batch > 1", "--assume", "seq < 4"], ["'seq > 8'", "'seq < 4'"]),
        (["--shape", "ids=1,2,3"], ["'ids'", "known ones are x"]),
        (["--shape", "x=1,2"], ["has 3 axes, not 2"]),
        (["--shape", "x=1,2,5"], ["fixes that size at 4, not 5"]),
        (["--shape", "x=1,2 +,4"], ["'2 +'"]),
    ],
)
def test_a_wrong_fact_is_refused(infer, flags, words):
    message = infer("x: float32[batch, seq, 4]", "y = Neg(x)", *flags, check=False)
    assert all(word in message for word in words), message
    assert "'batch > 1'" not in message


def test_a_graph_that_can_never_run_names_the_node_and_the_facts(infer):
    body = TABLE + "y = Add(x, rows) as place"
    message = infer("x: float32[seq]", body, "--assume", "seq >= 10", check=False)
    assert all(word in message for word in ("node 'place' (Add)", "[seq]", "[4]", "'seq >= 10'")), message


def test_what_only_a_branch_returns_is_no_output_of_the_model(infer):
    body = "a = Neg(x); y = If(c, then_branch=graph { return x }, else_branch=graph { return a })"
    tensors = infer("x: float32[n], c: bool[]", body)["tensors"]
    assert [tensor["name"] for tensor in tensors if tensor["output"]] == ["y"]


def test_a_default_is_a_constant_only_if_frozen(infer):
    arguments = ("x: float32[8], end: int64[1] = [3]", "y = Slice(x, [0], end)")
    assert infer(*arguments)["shape"]["y"] != [3]
    assert infer(*arguments, "--freeze-initializers")["shape"]["y"] == [3]


def test_an_unknown_op_is_blamed_for_what_it_stops(infer):
    report = infer(
        "x: float32[n]", "a = Mystery(x) as first; b: float32[n, 2] = Mystery(x); c = Neg(b); y = Add(a, c)"
    )
    assert report["shape"]["c"] == ["n", 2]
    assert report["stops"][0]["node"] == "node 'first' (Mystery)"
    assert [stop["unranked"] for stop in report["stops"]] == [["a", "y"], []]


def test_a_size_lost_to_rounding_is_not_called_data(infer):
    body = "s = Shape(x); f = Cast(s, to=1); g = Mul(f, [0.7]); t = Cast(g, to=7); y = ConstantOfShape(t)"
    assert [size["kind"] for size in infer("x: float32[n]", body)["fresh_sizes"]] == ["rounding"]
