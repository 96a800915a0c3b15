"""Folding is judged by what it does to the file. Expected values are ONNX Runtime's on the original."""

import json
import resource
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from tools.fuzz.patterns import parsed
from tools.fuzz.runtime import open_session, run_each

KIB = 1024


def weight(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def adding(nodes, names, element="float", **weights):
    """A model that adds its input to each of the named constants."""
    sums = "  ".join(f"y_{name} = Add(x, {name})" for name in names)
    outputs = ", ".join(f"{element}[?, ?, ?] y_{name}" for name in names)
    return parsed(f"g ({element}[n, 1, 1] x) => ({outputs}) {{ {nodes}  {sums} }}", **weights)


def paddings(*growths):
    """One constant for each number, whose fold adds that many bytes."""
    nodes = "  ".join(f"t{at} = Pad(w{at}, p{at})" for at in range(len(growths)))
    weights = {f"w{at}": weight(1, 100, seed=at) for at in range(len(growths))}
    pads = {f"p{at}": ints(0, 0, 0, (growth + 32) // 4) for at, growth in enumerate(growths)}
    return adding(nodes, [f"t{at}" for at in range(len(growths))], **weights, **pads)


@dataclass
class Folded:
    source: Path
    path: Path
    ops: list[str]  # but for the nodes that read the input
    steps: dict[str, int]

    @property
    def growth(self):
        return self.path.stat().st_size - self.source.stat().st_size


@pytest.fixture
def fold(shapewright, tmp_path):
    def run(model, *flags, external=False, tolerance=0, **options):
        source, path = tmp_path / "in.onnx", tmp_path / "out.onnx"
        element = onnx.helper.tensor_dtype_to_np_dtype(model.graph.input[0].type.tensor_type.elem_type)
        feed = {"x": np.full((1, 1, 1), 0, element)}
        wanted = None if tolerance is None else open_session(model)(feed)
        onnx.save(model, source, save_as_external_data=external, location="in.data")
        report = json.loads(shapewright("optimize", source, "-o", path, "--json", *flags, **options).stdout)
        result = onnx.load(path)
        for name, got in open_session(result)(feed).items() if wanted else ():
            np.testing.assert_allclose(got, wanted[name], rtol=tolerance, atol=tolerance)
        ops = [node.op_type for node in result.graph.node if "x" not in node.input]
        return Folded(source, path, ops, report["steps"])

    return run


@pytest.fixture
def why_not(shapewright):
    return lambda folded, node, *flags: shapewright("dump", folded.source, "--why-not", node, *flags).stdout


def with_memory(mebibytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20,) * 2)}


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("perm", [[0, 2, 1], [2, 1, 0], [1, 2, 0]])
def test_a_large_weight_is_transposed(fold, dtype, perm):
    element = {np.int8: "int8", np.float16: "float16", np.float32: "float", np.float64: "double"}[dtype]
    data = (weight(5, 131, 203) * 20).astype(dtype)
    assert (
        fold(adding(f"t = Transpose<perm = {perm}>(w)", ["t"], element, w=data), "--max-growth", 0).ops == []
    )


def test_the_result_of_an_external_weight_is_external(fold):
    folded = fold(adding("t = Transpose(w)  u = Mul(t, t)", ["u"], w=weight(300, 200)), external=True)
    assert folded.ops == []
    assert folded.path.stat().st_size < KIB
    assert Path(f"{folded.path}.data").stat().st_size == 300 * 200 * 4


def test_a_list_of_int64_from_an_external_weight_is_where_the_runtime_can_read_sizes(fold):
    folded = fold(adding("s = Neg(w)", ["s"], "int64", w=np.arange(300)), external=True)
    stored = onnx.load(folded.path, load_external_data=False).graph.initializer
    assert {one.name: one.data_location for one in stored} == {"s": onnx.TensorProto.DEFAULT}


@pytest.mark.parametrize(
    ("nodes", "read", "left"),
    [
        ("t = Transpose(w)", ["t", "w"], ["Transpose"]),
        ("t = Transpose(twin)", ["t", "w"], ["Transpose"]),
        ("t = Transpose(w)  u = Transpose(twin)", ["t", "u"], ["Identity"]),
        ("t = Tile(w, many)  u = Neg(t)  v = Gather(u, rows)", ["v"], []),
        ("t = Slice(w, zero, middle)  u = Slice(w, middle, end)", ["t", "u"], []),
        ("t = Transpose(w)  u = Tile(t, many)", ["u"], ["Tile"]),
        ("t = Neg(w)  u = Pad(t, pads)", ["t", "u"], ["Pad"]),
        ("t = Tile(w, many)  u = ReduceMax(t)", ["t", "u"], ["Tile"]),
    ],
)
def test_a_group_is_judged_by_the_bytes_that_it_leaves_and_frees(fold, nodes, read, left):
    lists = {
        "many": ints(3, 1),
        "zero": ints(0),
        "middle": ints(150),
        "end": ints(300),
        "pads": ints(0, 0, 0, 1),
    }
    model = adding(nodes, read, w=weight(300, 200), twin=weight(300, 200), rows=np.arange(0, 900, 4), **lists)
    folded = fold(model)
    assert folded.ops == left
    assert folded.path.stat().st_size < 300 * 200 * 4 + 4 * KIB


@pytest.mark.parametrize(
    ("growths", "left"),
    [
        ([20 * KIB] * 3, 0),
        ([20 * KIB] * 4, 4),
        ([20 * KIB] * 4 + [KIB, 3 * KIB], 4),
        ([30 * KIB, 60 * KIB], 2),
        ([KIB, 65 * KIB], 1),
    ],
)
def test_the_default_budget_is_not_spent_again_by_a_second_run(fold, shapewright, tmp_path, growths, left):
    folded = fold(paddings(*growths))
    assert folded.ops == ["Pad"] * left
    assert folded.growth < 64 * KIB
    shapewright("optimize", folded.path, "-o", tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == folded.path.read_bytes()


def test_the_default_budget_is_a_share_of_a_large_model(fold):
    for rows, left in ((1000, []), (400, ["Transpose"])):
        model = adding("t = Transpose(w)", ["t", "w", "big"], w=weight(160, 160), big=weight(rows, 1000))
        assert fold(model).ops == left


def test_the_bytes_of_removed_nodes_add_to_the_default_budget(fold):
    model = paddings(40 * KIB, 40 * KIB)
    model.graph.node.add(op_type="Neg", input=["w0"], output=["unused"], name="n" * 20 * KIB)
    folded = fold(model)
    assert folded.ops == []
    assert folded.growth < 64 * KIB


@pytest.mark.parametrize(("limit", "left"), [(0, 3), (10_000, 2), (29_999, 2), (30_000, 1), (230_000, 0)])
def test_a_given_budget_goes_to_the_cheapest_folds(fold, limit, left):
    assert fold(paddings(200_000, 10_000, 20_000), "--max-growth", limit).ops == ["Pad"] * left


def test_small_tensors_fold_without_a_budget(fold):
    assert fold(adding("t = Tile(w, r)", ["t"], w=weight(1, 1), r=ints(8, 8)), "--max-growth", 0).ops == []


def test_why_not_names_the_budget_that_is_enough(fold, why_not):
    folded = fold(paddings(40_000, 50_000))
    wanted = "grow the file by 40000 bytes, and all such folds by 90000; the limit is 65536 (--max-growth)"
    assert wanted in why_not(folded, "t0")
    assert "is gone" in why_not(folded, "t0", "--max-growth", 90_000)


@pytest.mark.parametrize(
    ("last", "reason"),
    [("Identity(z)", "the file may grow by 65536 (--max-growth)"), ("ReduceMax(z)", "hold more than 64 MiB")],
)
def test_a_huge_constant_is_never_made(fold, why_not, last, reason):
    model = adding(f"z = ConstantOfShape(s)  t = {last}", ["t"], s=ints(1 << 20, 1 << 14))
    folded = fold(model, tolerance=None, **with_memory(200))
    assert folded.ops[0] == "ConstantOfShape"
    assert reason in why_not(folded, "z")


def test_work_on_constants_that_are_not_in_the_file_has_an_end(fold, why_not):
    nodes = "t0 = ConstantOfShape(s)  " + "  ".join(f"t{at + 1} = Add(t{at}, w)" for at in range(2000))
    model = adding(f"{nodes}  u = ReduceMax(t2000)", ["u"], s=ints(1024, 1024), w=weight(1))
    folded = fold(model, tolerance=None)
    assert folded.ops.count("Add") == 2000
    assert "its input 't1999' is not folded" in why_not(folded, "t2000")


def test_a_long_chain_holds_only_its_last_links(fold):
    nodes = "  ".join(f"t{at + 1} = Add(t{at}, one)" for at in range(150))
    folded = fold(adding(nodes, ["t150"], t0=weight(1024, 512), one=weight(1)), **with_memory(150))
    assert folded.ops == []
    assert folded.steps["fold-constants"] == 1


def test_a_size_that_only_running_tells_counts_too(fold):
    nodes = "i = NonZero(w)  f = Cast<to = 1>(i)"
    assert fold(adding(nodes, ["f"], w=np.ones((200, 200), bool))).ops == ["NonZero", "Cast"]
    assert fold(adding(nodes, ["f"], w=np.eye(200, dtype=bool))).ops == []


def test_a_large_weight_is_normalised_unless_bits_must_stay(fold, why_not):
    model = adding(
        "t = Transpose(w)  n = ReduceL2(t, a)  u = Div(t, n)", ["u"], w=weight(300, 200), a=ints(1)
    )
    assert fold(model, tolerance=1e-6).ops == []
    folded = fold(model, "--exact")
    assert folded.ops == ["ReduceL2", "Div"]
    assert "--exact" in why_not(folded, "n", "--exact")


def test_a_rounded_weight_stays_if_a_constant_node_that_stays_cuts_it(fold):
    nodes = "l = Log(w)  t = Tile(l, r)  f = Floor(t)"
    model = adding(nodes, ["f"], w=np.exp(np.arange(80, dtype=np.float32))[None], r=ints(1000, 1))
    assert "Log" in fold(model).ops


def test_a_mask_that_is_scattered_and_then_compared_is_folded(fold):
    nodes = "s = ScatterND(w, i, u)  e = Equal(s, w)  t = Cast<to = 1>(e)"
    model = adding(nodes, ["t"], w=weight(200, 200), i=ints([3], [-1]), u=weight(2, 200, seed=1))
    assert fold(model).ops == []


@pytest.mark.parametrize(
    ("node", "value", "is_exact"),
    [
        ("Add(w, one)", 0.25, True),
        ("Add(w, one)", 2048, False),
        ("Mul(w, w)", 3, True),
        ("Mul(w, w)", 300, False),
        ("Div(one, w)", 8, True),
        ("Div(one, w)", 3, False),
        ("Sqrt(w)", 2, False),
        ("Neg(w)", 0.1, True),
        ("Exp(w)", 0.5, False),
    ],
)
def test_half_arithmetic_is_folded_if_no_element_rounds(fold, node, value, is_exact):
    data = np.ones((300, 200), np.float16)
    data[-1, -1] = value
    model = adding(f"t = {node}", ["t"], "float16", w=data, one=np.ones((), np.float16))
    assert (fold(model).ops == []) == is_exact


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_casts_of_16_bit_weights_agree_with_numpy_on_every_code_and_tie(shapewright, tmp_path, half):
    codes = np.arange(1 << 16, dtype=np.uint16).view(half)
    with np.errstate(all="ignore"):
        exact = codes.astype(np.float32)
        ties = np.append(exact[:-1] / 2 + exact[1:] / 2, np.float32([65520, 3.4e38, 1e-45]))
        near = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        wanted = {"wide": exact, "narrow": near.astype(half)}
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(half))
    nodes = f"wide = Cast<to = 1>(codes)  narrow = Cast<to = {to}>(near)"
    model = parsed(
        f"g () => (float[?] wide, {half.__name__}[?] narrow) {{ {nodes} }}", codes=codes, near=near
    )
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--max-growth", 1 << 20)
    results = onnx.load(tmp_path / "out.onnx").graph.node
    assert [node.op_type for node in results] == ["Constant"] * 2
    for node in results:
        got, expected = onnx.numpy_helper.to_array(node.attribute[0].t), wanted[node.output[0]]
        with np.errstate(invalid="ignore"):
            is_nan = np.isnan(expected)
            np.testing.assert_array_equal(np.isnan(got), is_nan)
        assert got[~is_nan].tobytes() == expected[~is_nan].tobytes()


@pytest.mark.parametrize("external", [False, True])
def test_weights_are_merged_only_if_their_last_bytes_agree_too(fold, external):
    weights = {f"w{at}": np.zeros((100, 200), np.float32) for at in range(6)}
    for at, data in enumerate(weights.values()):
        data[-1, -1] = 1 + at % 3
    folded = fold(adding("", list(weights), **weights), external=external)
    assert [one.name for one in onnx.load(folded.path).graph.initializer] == ["w0", "w1", "w2"]


def resizing(new_sizes, outputs="float[?, ?, ?, ?] y", more=""):
    nodes = f"""s = Shape<start = 2>(x)  n = {new_sizes}  a = Cast<to = 1>(n)  b = Cast<to = 1>(s)
        r = Div(a, b)  scales = Concat<axis = 0>(ones, r)  y = Resize(x, "", scales)  {more}"""
    graph = f"g (float[1, 2, h, w] x) => ({outputs}) {{ {nodes} }}"
    return parsed(graph, ones=np.ones(2, np.float32), factors=ints(2, 3))


@pytest.mark.parametrize(
    ("model", "is_constant"),
    [
        (resizing("Mul(s, factors)"), True),
        (resizing("Add(s, factors)"), False),
        (resizing("Mul(s, factors)", "float[?, ?, ?, ?] y, int64[2] z", "z = Neg(s)"), False),
    ],
)
def test_scales_in_a_fixed_ratio_are_constant_unless_only_they_refuse_a_size_of_0(
    shapewright, tmp_path, model, is_constant
):
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    result = onnx.load(tmp_path / "out.onnx")
    assert ("Div" not in [node.op_type for node in result.graph.node]) == is_constant
    feeds = [{"x": weight(1, 2, h, w)} for h in (0, 1, 7) for w in (0, 5)]
    for wanted, got in zip(run_each(model, feeds), run_each(result, feeds), strict=True):
        if isinstance(wanted, str):
            assert isinstance(got, str) or not any(array.size for array in got.values())
        else:
            np.testing.assert_equal(got, wanted)
