"""Where TensorFlow fails, so do we. against_tensorflow.py confirms each kind with TensorFlow itself."""

import numpy as np
import onnx
import pytest

from tests.formats.tensorflow.model_files import GraphDef, Tflite, field, shape_proto
from tests.formats.tensorflow.three_ways import assert_fails, assert_gives
from tools.fuzz.judge import annotated_dims

ROWS = np.float32([[1, 2], [3, 4], [5, 6]])


def all_positive(model, x):
    signs = model.op("Greater", "signs", [x, model.constant(np.float32(0))])
    return model.op("All", "all", [signs, model.constant(np.int32([0, 1]))])


def guarded_assert(model, predicate, condition):
    """As freezing leaves a conditional with an `Assert` in its false branch."""
    switch = model.op("Switch", "switch", [predicate, predicate])
    sides = [model.op("Identity", f"pivot{side}", [f"{switch}:{side}"]) for side in (0, 1)]
    check = model.op("Assert", "assert", [model.op("Switch", "inside", [condition, predicate])])
    return model.op("Merge", "merge", [*sides, f"^{check}"])


def ensure_shape(model, name, source, shape):
    return model.op("EnsureShape", name, [source], shape=field(7, shape_proto(shape)))


def refusal(shapewright, model, folder):
    result = shapewright("infer", model.write(folder), check=False)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("is_guarded", [False, True])
def test_an_assert_is_reached_through_control_edges(shapewright, is_guarded, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, [-1, 2])
    holds = all_positive(model, x)
    check = guarded_assert(model, holds, holds) if is_guarded else model.op("Assert", "assert", [holds, x])
    model.op("Neg", "y", [x, "^" + model.op("NoOp", "wait", [f"^{check}"])])
    path = model.write(tmp_path)
    written = assert_gives(shapewright, path, [({"x": x}, {"y": -x}) for x in (ROWS, ROWS[:0])], tmp_path)
    assert annotated_dims(written)["y"] == ["x_dim0", "2"]
    assert_fails(shapewright, path, [{"x": ROWS - 1}], tmp_path)
    np.savez(tmp_path / "bad.npz", x=-ROWS)
    message = shapewright("run", path, "--inputs", tmp_path / "bad.npz", check=False).stderr
    assert "assert/needs_a_true_condition" in message


def test_an_assert_that_nothing_waits_for_does_not_run(shapewright, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, [-1, 2])
    model.op("Assert", "assert", [all_positive(model, x)])
    model.op("Neg", "y", [x])
    assert_gives(shapewright, model.write(tmp_path), [({"x": -ROWS}, {"y": ROWS})], tmp_path)


def test_an_assert_that_is_proved_costs_nothing(shapewright, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, [-1, 2])
    holds = model.op("GreaterEqual", "holds", [model.op("Size", "size", [x]), model.constant(np.int32(0))])
    model.op("Neg", "y", [x, "^" + model.op("Assert", "assert", [holds])])
    written = assert_gives(shapewright, model.write(tmp_path), [({"x": ROWS}, {"y": -ROWS})], tmp_path)
    assert [node.op_type for node in written.graph.node] == ["Neg"]


def test_an_effect_that_cannot_be_kept_is_refused(shapewright, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, [-1, 2])
    merge = guarded_assert(model, model.input("is_off", np.bool_, []), all_positive(model, x))
    model.op("Neg", "y", [x, f"^{merge}", "^" + model.op("PyFunc", "callback", [x])])
    message = refusal(shapewright, model, tmp_path)
    assert "Assert (in a branch), at node 'assert'" in message
    assert "PyFunc, at node 'callback'" in message

    lite = Tflite()
    x = lite.input("x", np.bool_, [])
    lite.node("FlexAssert", [x], [])
    lite.op("NEG", "y", [lite.input("z", np.float32, [2])])
    assert "custom op 'FlexAssert'" in refusal(shapewright, lite, tmp_path)


@pytest.mark.parametrize("edge", ["", "^"])
def test_check_numerics_refuses_nan_and_infinity(shapewright, edge, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, [-1, 2])
    check = model.op("CheckNumerics", "check", [x])
    model.op("Neg", "y", [x, f"^{check}"] if edge else [check])
    assert_gives(shapewright, model.write(tmp_path), [({"x": ROWS}, {"y": -ROWS})], tmp_path)
    feeds = [{"x": np.float32([[1, bad]])} for bad in (np.nan, np.inf, -np.inf)]
    assert_fails(shapewright, model.write(tmp_path), feeds, tmp_path)


@pytest.mark.parametrize("declared", [None, [-1, -1]])
def test_ensure_shape_narrows_an_input(shapewright, declared, tmp_path):
    model = GraphDef()
    model.op("Neg", "y", [ensure_shape(model, "sure", model.input("x", np.float32, declared), [-1, 2])])
    written = assert_gives(shapewright, model.write(tmp_path), [({"x": ROWS}, {"y": -ROWS})], tmp_path)
    assert annotated_dims(written)["y"] == ["x_dim0", "2"]
    assert [node.op_type for node in written.graph.node] == ["Neg"]
    assert_fails(shapewright, model.write(tmp_path), [{"x": ROWS.T}, {"x": ROWS[0]}], tmp_path)


@pytest.mark.parametrize("edge", ["", "^"])
def test_ensure_shape_holds_a_size_that_comes_from_data(shapewright, edge, tmp_path):
    model = GraphDef()
    places = model.op("Where", "places", [model.input("x", np.bool_, [-1])])
    check = ensure_shape(model, "sure", places, [2, 1])
    model.op("Neg", "y", [places, f"^{check}"] if edge else [check])
    runs = [({"x": np.bool_([0, 1, 1])}, {"y": np.int64([[-1], [-2]])})]
    written = assert_gives(shapewright, model.write(tmp_path), runs, tmp_path)
    assert edge or annotated_dims(written)["y"] == ["2", "1"]
    assert_fails(shapewright, model.write(tmp_path), [{"x": np.bool_([1] * n)} for n in (1, 3)], tmp_path)


def test_ensure_shape_holds_where_only_the_shape_is_read(shapewright, tmp_path):
    model = GraphDef()
    negated = model.op("Neg", "negated", [model.input("x", np.float32, [-1, -1])])
    model.op("Shape", "y", [ensure_shape(model, "sure", negated, [3, 2])])
    assert_gives(shapewright, model.write(tmp_path), [({"x": ROWS}, {"y": np.int32([3, 2])})], tmp_path)
    assert_fails(shapewright, model.write(tmp_path), [{"x": ROWS.T}], tmp_path)


def test_a_shape_that_never_holds_is_refused(shapewright, tmp_path):
    for shape, reason in (([4, 2], "demands 4 on axis 0 of float32[3, 2]"), ([3], "demands rank 1")):
        model = GraphDef()
        ensure_shape(model, "y", model.input("x", np.float32, [3, 2]), shape)
        assert reason in refusal(shapewright, model, tmp_path)


@pytest.mark.parametrize("rows", [1, -1])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("op", ["Gather", "GatherNd", "GATHER", "GATHER_ND"])
def test_a_negative_index_does_not_wrap(shapewright, op, dtype, rows, tmp_path):
    model = Tflite() if op.isupper() else GraphDef()
    model.op(op, "y", [model.input("x", np.float32, [-1, 2]), model.input("i", dtype, [rows, 1])])
    picked = ROWS[[2]] if op in ("GatherNd", "GATHER_ND") else ROWS[None, [2]]
    assert_gives(
        shapewright, model.write(tmp_path), [({"x": ROWS, "i": dtype([[2]])}, {"y": picked})], tmp_path
    )
    assert_fails(shapewright, model.write(tmp_path), [{"x": ROWS, "i": dtype([[-1]])}], tmp_path)


def test_a_check_of_one_run_time_number_outlasts_optimize(shapewright, tmp_path):
    model = GraphDef()
    start, step = (model.constant(np.array(number, np.int32)) for number in (2, 1))
    model.op("Range", "y", [start, model.input("limit", np.int32, []), step])
    runs = [({"limit": np.array(4, np.int32)}, {"y": np.int32([2, 3])})]
    assert_gives(shapewright, model.write(tmp_path), runs, tmp_path)
    assert_fails(shapewright, model.write(tmp_path), [{"limit": np.array(1, np.int32)}], tmp_path)


def test_the_check_of_an_index_outlasts_a_later_choice_of_its_shape(shapewright, tmp_path):
    model = GraphDef()
    model.op("Gather", "y", [model.input("x", np.float32, [-1, 2]), model.input("i", np.int32, [-1])])
    shapewright("optimize", model.write(tmp_path), "-o", tmp_path / "open.onnx")
    feeds = [{"x": ROWS, "i": np.int32([0, -1])}]
    assert_fails(shapewright, tmp_path / "open.onnx", feeds, tmp_path, ["--shape", "i=2"])


def test_an_index_that_cannot_be_negative_is_not_checked(shapewright, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, [-1, 2])
    best = model.op("ArgMax", "best", [x, model.constant(np.int32(1))], output_type=np.dtype(np.int32))
    model.op("Gather", "y", [x, best])
    model.op("Gather", "z", [x, model.input("bytes", np.uint8, [-1])])
    shapewright("optimize", model.write(tmp_path), "-o", tmp_path / "out.onnx")
    assert {node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node} == {
        "ArgMax",
        "Cast",
        "Gather",
    }


@pytest.mark.parametrize(
    ("op", "attributes", "reason"),
    [
        ("GatherNd", {}, "its index -1 is negative"),
        ("GatherNd", {"bad_indices_policy": "IGNORE"}, "bad_indices_policy"),
        ("Cast", {"DstT": np.dtype(np.float16), "Truncate": True}, "truncates"),
        ("BatchMatMulV3", {"Tout": np.dtype(np.float64)}, "mixed types"),
    ],
)
def test_what_onnx_would_read_otherwise_is_refused(shapewright, op, attributes, reason, tmp_path):
    model = GraphDef()
    model.op(op, "y", [model.input("x", np.float32, [3, 2]), model.constant(np.int32([[-1]]))], **attributes)
    assert reason in refusal(shapewright, model, tmp_path)


def test_reductions_keep_nan_and_know_the_empty_case(shapewright, tmp_path):
    model = GraphDef()
    x = model.input("x", np.float32, [-1, 2])
    for op in ("Max", "Mean"):
        model.op(op, op, [x, model.constant(np.int32(0))])
    runs = [
        (
            {"x": np.float32([[1, 1], [np.nan, 3], [2, 2]])},
            {"Max": np.float32([np.nan, 3]), "Mean": np.float32([np.nan, 2])},
        ),
        ({"x": ROWS[:0]}, {"Max": np.float32([-np.inf] * 2), "Mean": np.float32([np.nan] * 2)}),
    ]
    assert_gives(shapewright, model.write(tmp_path), runs, tmp_path)
