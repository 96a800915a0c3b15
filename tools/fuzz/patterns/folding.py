"""What may fold: groups of constant nodes, 16-bit arithmetic, and scales that are ratios of sizes."""

import random

import numpy as np
import onnx

from . import parsed, random_array

# Each makes a matrix of matrices. Most keep the bytes; some grow them, by a little or past the budget.
STEPS = (
    "Transpose({a})",
    "Neg({a})",
    "Mul({a}, {a})",
    "Add({a}, half)",
    "Tanh({a})",
    "Floor({a})",
    "Identity({a})",
    "Softmax({a})",
    "Slice({a}, one, end, one)",
    "Slice({a}, zero, end, one, two)",
    "Gather({a}, picks)",
    "ScatterND({a}, corner, patch)",
    "ReduceMax({a}, zero)",
    "Concat<axis = 0>({a}, {a})",
    "Tile({a}, twice)",
    "Tile({a}, often)",
    "Pad({a}, pads)",
)
LISTS = {
    "zero": [0],
    "one": [1],
    "two": [2],
    "end": [1000],
    "picks": [0, -1, 0],
    "corner": [[0, -1]],
    "twice": [2, 1],
    "often": [1, 40],
    "pads": [1, 0, 0, 2],
}


def constant_groups(source: random.Random) -> onnx.ModelProto:
    shape = [source.choice((3, 9, 40, 70)), source.choice((8, 30, 65))]
    first = random_array(source, shape, onnx.TensorProto.FLOAT)
    second = first.copy()
    second[-1, -1] += source.choice((0, 1))
    names = ["first", "second"]
    nodes: list[str] = []
    for index in range(source.randint(2, 8)):
        step = source.choice([one for one in STEPS if "often" not in one or "often" not in "".join(nodes)])
        nodes.append(f"t{index} = {step.format(a=source.choice([*names, *names[-1:] * 3]))}")
        names.append(f"t{index}")
    read = sorted({names[-1], *source.sample(names, source.randint(0, 3))})
    nodes += [f"y_{name} = Mul(x, {name})" for name in read]
    outputs = ", ".join(f"float[?, ?, ?] y_{name}" for name in read)
    return parsed(
        f"g (float[n, 1, 1] x) => ({outputs}) {{ {'  '.join(nodes)} }}",
        18,
        first=first,
        second=second,
        half=np.array(0.5, np.float32),
        patch=np.array([7], np.float32),
        **{name: np.array(values, np.int64) for name, values in LISTS.items()},
    )


def half_arithmetic(source: random.Random) -> onnx.ModelProto:
    """The comparison shows a result that was rounded where the runtime keeps it in float32."""
    pool = source.choice(((0.0, 0.5, -2.0, 4.0), (1.0, 3.0, 2048.0, 0.1), (60000.0, -0.0, 2.0, 6e-8)))
    count = source.choice((2, 80))
    a, b, c = (np.array(source.choices(pool, k=count), np.float16) for _ in range(3))
    first = source.choice(
        ("Add(a, b)", "Sub(a, b)", "Mul(a, b)", "Div(a, b)", "Max(a, b)", "Neg(a)", "Sqrt(a)")
    )
    second = source.choice(("Sub(t, a)", "Mul(t, c)", "Abs(t)", "Relu(t)"))
    nodes = f"t = {first}  u = {second}  g = Greater(u, c)  y = And(x, g)"
    return parsed(f"g (bool[n, 1] x) => (bool[?, ?] y) {{ {nodes} }}", a=a, b=b, c=c)


def computed_scales(source: random.Random) -> onnx.ModelProto:
    """A second output, or a mean, may give values where the scales alone refuse a size of 0."""
    opset = source.choice((9, 10, 11, 13, 18))
    new = source.choice(("Mul(s, p)", "Mul(s, p)", "Add(s, p)", "Div(s, p)", "Gather(s, swap)"))
    old = source.choice(("Identity(s)", "Identity(s)", "Mul(s, q)"))
    mode = source.choice(("nearest", "linear"))
    resize = f'{"Upsample" if opset < 10 else "Resize"}<mode = "{mode}">(x, {"none, " * (opset > 10)}scales)'
    last = source.choice(("Relu(u)", "Relu(u)", "ReduceSum(u)"))
    nodes = f"""all = Shape(x)  s = Gather(all, inner)  new = {new}  old = {old}  a = Cast<to = 1>(new)
        b = Cast<to = 1>(old)  r = Div(a, b)  scales = Concat<axis = 0>(ones, r)  u = {resize}  y = {last}"""
    outputs = "float[?, ?, ?, ?] y" + source.choice(("", "", ", float[2] r", ", int64[2] new"))
    p, q = (np.array(source.choices((1, 2, 3, 4), k=2), np.int64) for _ in range(2))
    return parsed(
        f"g (float[n, 2, h, w] x) => ({outputs}) {{ {nodes} }}",
        opset,
        p=p,
        q=q,
        inner=np.array([2, 3], np.int64),
        swap=np.array([1, 0], np.int64),
        ones=np.ones(2, np.float32),
        none=np.ones(0, np.float32),
    )


PATTERNS = [constant_groups, half_arithmetic, computed_scales]
