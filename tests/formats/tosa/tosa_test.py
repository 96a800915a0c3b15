"""`lower --to tosa`: the functions are validated and run by MLIR, and held to NumPy and ONNX Runtime."""

import json
import random
import re

import numpy as np
import onnx
import pytest

from tests.formats.tensorflow.model_files import GraphDef
from tests.formats.tosa import mlir
from tools.fuzz.runtime import open_session

HEADER = "shapewright graph 1\nopset 18\nopset shapewright 1\n"
END = 2**63 - 1
SLICES_PER_BATCH = 60


@pytest.fixture
def lower(shapewright, tmp_path):
    """Lowers a text graph whose outputs are all the values named `y` and a number."""

    def run(inputs, body, *flags, check=True):
        outputs = ", ".join(re.findall(r"\by\d*(?= =|,.* = Split)", body))
        source = tmp_path / "graph.swg"
        source.write_text(f"{HEADER}graph ({inputs}) {{\n{body}\nreturn {outputs}\n}}")
        result = shapewright("lower", source, "--to", "tosa", *flags, check=check)
        assert result.returncode == (0 if check else 1)
        return result.stdout if check else result.stderr

    return run


def strided(begin, end, strides, /, **masks):
    more = "".join(f", {mask}_mask={bits}" for mask, bits in masks.items())
    return f"y = shapewright.StridedSlice(x, {list(begin)}, {list(end)}, {list(strides)}{more})"


def steps(text):
    """Each op but the constants, with the shape of its result."""
    return [f"{op} {shape}" for op, shape in re.findall(r"= tosa\.(\w+) .*-> tensor<(.*?)x?[fi]\d+>", text)]


def random_index(generator, shape):
    """A NumPy index that picks something of an array of `shape`."""

    def entry(extent):
        if generator.random() < 0.15:
            return generator.randrange(-extent, extent)
        start, stop = (generator.choice([None, generator.randint(-extent - 2, extent + 2)]) for _ in range(2))
        index = slice(start, stop, generator.choice([1, 1, 2, 2, 3, 4, 7, -1, -2, -3, -5]))
        return index if range(extent)[index] else entry(extent)

    index = [entry(extent) for extent in shape]
    first = generator.randint(0, len(index))
    last = generator.randint(first, len(index))
    if generator.random() < 0.4:
        index[first:last] = [] if last == len(index) else [...]
    if len(shape) < 6 and generator.random() < 0.3:
        index.insert(generator.randint(0, len(index)), None)
    return tuple(index) or (...,)


def add_slice(model, source, name, index):
    """Writes `index` as TensorFlow does."""
    ranges = [
        entry
        if isinstance(entry, slice)
        else slice(entry, entry + 1, 1)
        if isinstance(entry, int)
        else slice(0, 0, 1)
        for entry in index
    ]
    tests = {
        "begin_mask": [entry.start is None for entry in ranges],
        "end_mask": [entry.stop is None for entry in ranges],
        "ellipsis_mask": [entry is ... for entry in index],
        "new_axis_mask": [entry is None for entry in index],
        "shrink_axis_mask": [isinstance(entry, int) for entry in index],
    }
    masks = {mask: sum(bit << at for at, bit in enumerate(bits)) for mask, bits in tests.items()}
    bounds = [
        np.array([getattr(entry, part) or 0 for entry in ranges], np.int32)
        for part in ("start", "stop", "step")
    ]
    model.op("StridedSlice", name, [source, *map(model.constant, bounds)], **masks)


def counting(shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)


def assert_results(calls, wanted, notes):
    for got, value, note in zip(mlir.execute(calls), wanted, notes, strict=True):
        assert got.shape == value.shape, note
        np.testing.assert_allclose(got, value, 1e-4, 1e-5, err_msg=str(note))


@pytest.mark.parametrize("seed", range(4))
def test_random_slices_pick_what_numpy_picks(shapewright, seed, tmp_path):
    generator = random.Random(seed)
    model, arrays, cases = GraphDef(), [], []
    for number in range(SLICES_PER_BATCH):
        rank = generator.choice([1, 2, 2, 3, 3, 4, 5, 6])
        shape = [generator.randint(1, 13 if rank < 4 else 5) for _ in range(rank)]
        cases.append((shape, random_index(generator, shape)))
        arrays.append(counting(shape))
        add_slice(model, model.input(f"x{number}", np.int32, shape), f"y{number}", cases[-1][1])
    text = shapewright("lower", model.write(tmp_path), "--to", "tosa").stdout
    assert_results(
        [(text, arrays)], [array[index] for array, (_, index) in zip(arrays, cases, strict=True)], cases
    )


def test_random_slices_of_an_unknown_extent_are_right_under_the_fact_that_is_offered(shapewright, tmp_path):
    generator = random.Random(11)
    calls, wanted, cases = [], [], []
    for _ in range(SLICES_PER_BATCH):
        index = random_index(generator, [12, 5])
        model = GraphDef()
        add_slice(model, model.input("x", np.int32, [-1, 5]), "y", index)
        command = ["lower", model.write(tmp_path), "--to", "tosa", "--shape", "x=n,5"]
        result = shapewright(*command, check=False)
        if result.returncode != 0:
            assert "--shape x=<n>,5" in result.stderr, index
            offer = re.search(r"--assume '(.*)'", result.stderr)
            if not offer:
                continue
            result = shapewright(*command, "--assume", offer[1])
        facts = re.findall(r"// requires (.*?), (?:from|or else)", result.stdout)
        sizes = [n for n in range(1, 60) if all(eval(fact, {"n": n}) for fact in facts)]
        for array in (counting([n, 5]) for n in sorted({sizes[0], sizes[len(sizes) // 4]})):
            calls.append((result.stdout, [array]))
            wanted.append(array[index])
            cases.append((array.shape, index))
    assert len(calls) > SLICES_PER_BATCH
    assert_results(calls, wanted, cases)


@pytest.mark.parametrize(
    ("shape", "body", "expected"),
    [
        (
            "13, 21, 3",
            strided((4, 0, 1), (13, 21, 3), (1, 3, 1)),
            ["slice 9x21x2", "reshape 9x7x3x2", "slice 9x7x1x2", "reshape 9x7x2"],
        ),
        (
            "13, 21, 3",
            strided((4, 0, 0, 1), (5, 0, 21, 2), (1, 1, 3, 1), shrink_axis=9, new_axis=2),
            ["slice 1x21x1", "reshape 1x7x3x1", "slice 1x7x1x1", "reshape 1x7"],
        ),
        ("7", strided([0], [7], [3]), ["pad 9", "reshape 3x3", "slice 3x1", "reshape 3"]),
        ("8", strided([1], [8], [2]), ["reshape 4x2", "slice 4x1", "reshape 4"]),
        ("8", strided([3], [8], [9]), ["slice 1"]),
        ("8, 2", strided([0], [8], [1]), []),
        ("n, m", strided([0], [0], [-1], begin=1, end=1), ["reverse ?x?"]),
        ("n, m", "y = Slice(x, [0], [-2], [1])", ["reverse ?x?", "slice ?x?", "reverse ?x?"]),
        ("n, m, 4", f"y = Slice(x, [1], [{END}], [2], [2])", ["slice ?x?x1", "slice ?x?x1", "concat ?x?x2"]),
    ],
)
def test_only_the_steps_that_do_something_are_written(lower, shape, body, expected):
    text = lower(f"x: float32[{shape}]", body)
    assert steps(text) == expected
    mlir.validate(text)


def test_a_stride_on_an_unknown_extent_needs_its_remainder(lower):
    body = strided((0, 1, 2), (7, -1, 6), (1, 2, 1), end=2, shrink_axis=4)
    assert "--assume 'n % 2 == 0'" in lower("x: int32[10, n, m]", body, check=False)
    texts = [lower("x: int32[10, n, m]", body, "--assume", f"n % 2 == {rest}") for rest in (0, 1)]
    arrays = [counting([10, 6, 3]), counting([10, 7, 5])]
    assert_results(
        [(text, [array]) for text, array in zip(texts, arrays, strict=True)],
        [array[:7, 1::2, 2] for array in arrays],
        texts,
    )


def test_the_sizes_at_which_a_slice_would_be_empty_are_reported(lower, tmp_path):
    report = lower("x: float32[n]", f'y = Slice(x, [2], [{END}]) as "tail"', "-o", tmp_path / "out.mlir")
    assert "n >= 3, or else node 'tail'" in report
    assert "// requires n >= 3" in (tmp_path / "out.mlir").read_text()


@pytest.mark.parametrize(
    ("inputs", "body", "reason"),
    [
        ("x: float32[8], end: int64[1]", "y = Slice(x, [0], end)", "run-time data"),
        ("x: float32[8]", "y = Slice(x, [5], [2])", "empty"),
        ("x: float32[n]", "y = Slice(x, [0], [5])", "--shape x=<n>, or --assume 'n >= 5'"),
        (
            "x: float32[n, m]",
            f"two = Concat(x, x, axis=0); y = Slice(two, [0], [{END}], [0], [2])",
            "only one '?'",
        ),
        ("x: float32[n, m]", "y = Shape(x)", "--shape x=<n>,<m>"),
        (
            "x: float32[65536, 65536]",
            "flat = Reshape(x, [-1]); y = Slice(flat, [3000000000], [3000000002])",
            "int32",
        ),
        ("x: int64[3]", "y = shapewright.UnravelIndex(x, [65536, 65536])", "past int32"),
        ("x: float32[1, 1, 1, 1, 1, 2]", "y = Unsqueeze(x, [0])", "6 axes"),
        ("x: float32[2]", "y = Cast(x, to=11)", "no float64"),
        ("x: float32[2, 2]", "y = Det(x)", "no lowering"),
    ],
)
def test_what_tosa_cannot_express_is_refused_at_its_node(lower, inputs, body, reason, tmp_path):
    message = lower(inputs, body + ' as "culprit"', "-o", tmp_path / "out.mlir", check=False)
    assert re.search(rf"node 'culprit' \(.*{re.escape(reason)}", message)
    assert not (tmp_path / "out.mlir").exists()


@pytest.mark.parametrize("element", ["bool", "int8", "int16", "int64", "float16", "bfloat16"])
def test_a_slice_of_any_type_is_valid(lower, element):
    mlir.validate(lower(f"x: {element}[n, 7]", "y = Slice(x, [6], [-9], [1], [-3])"))


def test_an_attribute_may_be_infinite(lower):
    mlir.validate(lower("x: float16[2]", "y = LeakyRelu(x, alpha=inf)"))


def test_names_stay_in_comments(lower):
    mlir.validate(lower(r'"a\n}b": float32[2]', r'y = Neg("a\n}b")'))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_unravel_index_is_a_chain_of_divisions(lower, dtype):
    text = lower(
        f"x: {dtype}[n], at: {dtype}[]",
        "\n".join(
            f"y{at} = shapewright.UnravelIndex({name}, [4, 5, 3])" for at, name in enumerate(("x", "at"))
        ),
    )
    assert {step.split()[0] for step in steps(text)} - {"reshape", "concat", "cast"} == {
        "int_div",
        "mul",
        "sub",
    }
    arrays = [np.arange(60, dtype=dtype), np.array(41, dtype)]
    assert_results(
        [(text, arrays)], [np.array(np.unravel_index(array, (4, 5, 3))) for array in arrays], arrays
    )


AROUND_SLICES = """
    rows = Slice(x, [0], [2], [1]); positive = Exp(x); sizes = Shape(x); whole = Mul(x, 3.0)
    less = Less(x, z)
    y1 = Transpose(x, perm=[2, 0, 1]); y2 = Concat(x, rows, axis=1); y3 = Pad(x, [1, 0, 2, -1], 1.5, [0, -1])
    y4 = Tile(x, [2, 1, 2]); y5 = Expand(z, sizes); y6 = Gather(x, i, axis=2); y7 = Gather(x, -1, axis=1)
    y8 = Gather(x, [1, 0, -1]); y9 = GatherND(x, wide); y10, y11 = Split(x, [1, 3], axis=-1); y12 = Flatten(x)
    y13 = Add(x, z); y14 = Sub(z, x); y15 = Div(z, positive); y16 = Max(x, z, 0.5); y17 = Pow(positive, z)
    y18 = Sqrt(positive); y19 = Log(positive); y20 = Tanh(x); y21 = Sigmoid(x); y22 = Erf(x); y23 = Relu(x)
    y24 = LeakyRelu(x); y25 = Clip(x, -0.5, 1.0); y26 = Cast(whole, to=6); y27 = Where(less, x, z)
    y28 = Sin(x)
    y29 = Div(i, int32[2]{2, -2}); y30 = Mod(i, int32[2]{3, -3}); y31 = Neg(i); y32 = Cast(less, to=1)
    y33 = ReduceSum(x, [1]); y34 = ReduceMean(x, [0, 2], keepdims=0); y35 = ReduceMax(x); y36 = Softmax(x)
    y37 = LogSoftmax(x, axis=0); y38 = MatMul(x, w); y39 = MatMul(x, z); y40 = MatMul(w, rows2)
    wide = Cast(i, to=7); rows2 = Reshape(rows, [-1, 2, 4])
    y41 = Gemm(w, w, z, transB=1, alpha=0.5, beta=2.0)
    y42 = ConstantOfShape(sizes, value=int32[1]{7}); steps = Range(0.0, 200.0, 2.5); y43 = Add(steps, y35)
"""


@pytest.mark.parametrize("batch", ["3", "n"])
def test_the_ops_around_slices_give_what_onnx_runtime_gives(lower, shapewright, batch, tmp_path):
    text = lower(f"x: float32[{batch}, 3, 4], z: float32[4], w: float32[4, 2], i: int32[2, 2]", AROUND_SLICES)
    shapewright("infer", tmp_path / "graph.swg", "-o", tmp_path / "graph.onnx")
    generator = np.random.default_rng(3)
    arrays = {
        name: generator.normal(size=shape).astype(np.float32)
        for name, shape in {"x": (3, 3, 4), "z": 4, "w": (4, 2)}.items()
    }
    arrays["i"] = np.array([[2, -1], [-3, 1]], np.int32)
    wanted = open_session(onnx.load(tmp_path / "graph.onnx"))(arrays)
    assert_results([(text, list(arrays.values()))], wanted.values(), wanted)


def test_a_gemm_of_rank_three_transposes_its_last_axes(shapewright, tmp_path):
    (tmp_path / "graph.swg").write_text("""shapewright graph 1 opset 29
        graph (a: float32[2, 3, 3], b: float32[3, 4]) { y = Gemm(a, b, transA=1) return y }""")
    text = shapewright("lower", tmp_path / "graph.swg", "--to", "tosa").stdout
    a, b = counting([2, 3, 3]).astype(np.float32), counting([3, 4]).astype(np.float32)
    assert_results([(text, [a, b])], [a.swapaxes(1, 2) @ b], ["y"])


@pytest.mark.parametrize("suffix", [".tflite", ".pb"])
@pytest.mark.parametrize(
    "name", ["causal_attention", "column_then_gather_nd", "shape_bounds", "strided_13x21x3"]
)
def test_a_corpus_model_at_fixed_sizes_gives_its_recorded_outputs(shapewright, shared, name, suffix):
    model = (shared / "corpus/tflite" / name).with_suffix(suffix)
    about = json.loads(model.with_suffix(".json").read_text())
    run = about["runs"][0]
    flags = [f"--shape={source}={','.join(map(str, dims))}" for source, dims in run["shapes"].items()]
    text = shapewright("lower", model, "--to", "tosa", *flags).stdout
    arrays = np.load(model.parent / run["data"])
    inputs = [arrays[f"in{about['inputs'].index(source)}"] for source in re.findall(r"// input (.*): ", text)]
    assert_results(
        [(text, inputs)], [arrays[f"out{at}"] for at in range(len(about["outputs"]))], about["outputs"]
    )
