"""`lower --to tosa` on slices, held to NumPy, and what it refuses."""

import random
import re

import numpy as np
import pytest

from tests.formats.tensorflow.model_files import GraphDef
from tests.formats.tosa import tosa_tools
from tests.formats.tosa.tosa_tools import assert_results

END = 2**63 - 1
SLICES_PER_BATCH = 60


def strided(begin, end, strides, /, **masks):
    more = "".join(f", {mask}_mask={bits}" for mask, bits in masks.items())
    return f"y = shapewright.StridedSlice(x, {list(begin)}, {list(end)}, {list(strides)}{more})"


def steps(text):
    """Each op but the constants, with the shape of its result."""
    found = re.findall(r'= "tosa\.(?!const|identity)(\w+)".*-> tensor<(.*?)x?[fi]\d+>', text)
    return [f"{op} {shape}" for op, shape in found]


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


def joined(texts):
    """One function that does what all of these do, since IREE takes long to start. Each has one result."""
    arguments, lines, values, types = [], [], [], []
    for number, text in enumerate(texts):
        own = re.sub(r"%(\w+)", rf"%f{number}_\1", text[text.index("func.func") :]).splitlines()
        arguments.append(re.search(r"@model\((.*)\) ->", own[0])[1])
        lines += own[1:-2]
        value, result = own[-2].removeprefix("  return ").split(" : ")
        values.append(value)
        types.append(result)
    head = (
        f"// TOSA 1.0: profiles=pro_int\nfunc.func @model({', '.join(arguments)}) -> ({', '.join(types)}) {{"
    )
    return "\n".join([head, *lines, f"return {', '.join(values)} : {', '.join(types)}", "}"])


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
        text, arrays, [array[index] for array, (_, index) in zip(arrays, cases, strict=True)], cases
    )


def test_random_slices_of_an_unknown_extent_are_right_under_the_fact_that_is_offered(shapewright, tmp_path):
    generator = random.Random(11)
    texts, arrays, wanted, cases = [], [], [], []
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
            texts.append(result.stdout)
            arrays.append(array)
            wanted.append(array[index])
            cases.append((array.shape, index))
    assert len(texts) > SLICES_PER_BATCH
    assert_results(joined(texts), arrays, wanted, cases)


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
    tosa_tools.validate(text)


def test_a_stride_on_an_unknown_extent_needs_its_remainder(lower):
    body = strided((0, 1, 2), (7, -1, 6), (1, 2, 1), end=2, shrink_axis=4)
    assert "--assume 'n % 2 == 0'" in lower("x: int32[10, n, m]", body, check=False)
    texts = [lower("x: int32[10, n, m]", body, "--assume", f"n % 2 == {rest}") for rest in (0, 1)]
    arrays = [counting([10, 6, 3]), counting([10, 7, 5])]
    assert_results(
        joined(texts),
        arrays,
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
        ("x: int64[2]", "y = Add(x, 5000000000)", "5000000000 is past int32"),
        ("x: float32[4], i: int64[4]", 'y = ScatterElements(x, i, x, reduction="mul")', "add, max and min"),
        ("x: float32[4]", "y = NonZero(x)", "set by data"),
        ("x: float32[1, 1, n]", "y = MaxPool(x, kernel_shape=[2], strides=[2])", "--shape x=1,1,<n>"),
        ("x: float32[2, 2]", "y = Det(x)", "no lowering"),
    ],
)
def test_what_tosa_cannot_express_is_refused_at_its_node(lower, inputs, body, reason, tmp_path):
    message = lower(inputs, body + ' as "culprit"', "-o", tmp_path / "out.mlir", check=False)
    assert re.search(rf"node 'culprit' \(.*{re.escape(reason)}", message)
    assert not (tmp_path / "out.mlir").exists()


@pytest.mark.parametrize(
    "element", ["bool", "int8", "uint8", "int16", "uint16", "int64", "float16", "bfloat16"]
)
def test_a_slice_of_any_type_is_valid(lower, element):
    tosa_tools.validate(lower(f"x: {element}[3, 7]", "y = Slice(x, [6], [-9], [1], [-3])"))


def test_an_attribute_may_be_infinite(lower):
    tosa_tools.validate(lower("x: float16[2]", "y = LeakyRelu(x, alpha=inf)"))


def test_names_stay_in_comments(lower):
    tosa_tools.validate(lower(r'"a\n}b": float32[2]', r'y = Neg("a\n}b")'))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_unravel_index_is_a_chain_of_divisions(lower, dtype):
    text = lower(
        f"x: {dtype}[60], at: {dtype}[]",
        "\n".join(
            f"y{at} = shapewright.UnravelIndex({name}, [4, 5, 3])" for at, name in enumerate(("x", "at"))
        ),
    )
    assert {step.split()[0] for step in steps(text)} - {"reshape", "concat", "cast"} == {
        "intdiv",
        "mul",
        "sub",
    }
    arrays = [np.arange(60, dtype=dtype), np.array(41, dtype)]
    assert_results(text, arrays, [np.array(np.unravel_index(array, (4, 5, 3))) for array in arrays], arrays)
