"""A small file that asks for something huge is refused, or left as it is, within a cap on memory."""

import re
import resource

import pytest

from tests.formats.tensorflow.model_files import field

MEMORY_CAP = 512 << 20


def graph(body, inputs="x: float32[n]", functions=""):
    text = f"shapewright graph 1 opset 18 opset local 1 graph ({inputs}) {{ {body} return y }} {functions}"
    return text.encode()


def chain(count, step):
    """From `v0` to `y`, by `step` from `{a}` to `{b}`."""
    return " ".join(step.format(a=f"v{i}", b=f"v{i + 1}" if i + 1 < count else "y") for i in range(count))


def branches(depth):
    opening = "y = If(c, else_branch=graph { e = Neg(x) return e }, then_branch=graph { "
    return graph(opening * depth + "y = Abs(x)" + " return y })" * depth, "x: float32[n], c: bool[]")


def nested_onnx(depth, wrap, graph_field):
    """The onnx package could not write these."""
    inner = b""
    for _ in range(depth):
        inner = wrap(inner)
    return field(1, 8) + field(7, graph_field(inner)) + field(8, field(2, 18))


def doubling_calls(depth, last):
    body = "function local.F{0}(a) {{ b = local.F{1}(a) c = local.F{1}(b) return c }}"
    return graph("y = local.F0(x)", functions=" ".join(body.format(i, i + 1) for i in range(depth)) + last)


def of_rank(rank):
    return graph("y = Transpose(x)", f"x: float32[{', '.join(['1'] * rank)}]")


REFUSED = {
    "branches": (branches(65), "more than 64 deep"),
    "branches_in_text": (branches(10_000), "more than 100 deep"),
    "branches_in_onnx": (
        nested_onnx(5000, lambda inner: field(1, field(5, field(1, "body") + field(6, inner))), bytes),
        "more than 100 deep",
    ),
    "types_in_onnx": (
        nested_onnx(
            5000, lambda inner: field(4, field(1, inner)), lambda it: field(11, field(1, "x") + field(2, it))
        ),
        "more than 100 deep",
    ),
    "recursion": (
        doubling_calls(1, "function local.F1(a) { b = local.F0(a) return b }"),
        "more than 64 deep",
    ),
    "calls_that_multiply": (
        doubling_calls(40, "function local.F40(a) { b = Neg(a) return b }"),
        "more than 4000000 nodes",
    ),
    "rank": (of_rank(65), "more than 64 axes"),
    "rank_that_doubles": (graph(chain(40, "{b} = Gather({a}, {a})"), "v0: int64[1, 1]"), "more than 64 axes"),
    "rank_from_a_constant": (graph("y = Reshape(x, int64[100000]{1})"), "more than 64 axes"),
    "fill": (graph("y = float32[1000000000]{1}"), "more than 2 GiB"),
    "sparse": (graph("y = sparse float32[10000000000]{[1.5], [1]}"), "more than 2 GiB"),
}

# The model, and the op that must still make its output.
KEPT = {
    "deepest_branches": (branches(64), "If"),
    "greatest_rank": (of_rank(64).replace(b"Transpose", b"Neg"), "Neg"),
    "rank_at_run_time": (graph("y = Reshape(x, s)", "x: float32[n], s: int64[1000000000]"), "Reshape"),
    "size_that_squares": (
        graph("v0 = Shape(x) " + chain(200, "{b}_ = Mul({a}, {a}) {b} = Add({b}_, v0)")),
        "Add",
    ),
    "long_formula": (graph("y = Neg(x)", f"x: float32[{'(' * 100_000}n{')' * 100_000}]"), "Neg"),
    "product_of_sums": (
        graph("y = Neg(x)", f"x: float32[{'*'.join(f'(a{i}+b{i})' for i in range(200))}]"),
        "Neg",
    ),
    "large_fill": (graph("y = ConstantOfShape([100000, 100000])"), "ConstantOfShape"),
    "long_range": (graph("y = Range(0, 100000000000, 1)"), "Range"),
    "constant_that_doubles": (graph("v0 = [1.0] " + chain(50, "{b} = Concat({a}, {a}, axis=0)")), "Concat"),
    "long_loop": (
        graph("y = Loop(1000000000000, true, 0, body=graph (i, c, v) { w = Add(v, 1) return c, w })"),
        "Loop",
    ),
    "sum_over_many_axes": (
        graph('w = float32[100]{1} y = Einsum(w, w, w, w, w, w, w, w, equation="a,b,c,d,e,f,g,h->")'),
        "Einsum",
    ),
    "huge_window": (
        graph("y = MaxPool(float32[1, 1, 1, 1]{1}, kernel_shape=[50000, 50000], pads=[49999, 49999, 0, 0])"),
        "MaxPool",
    ),
}


@pytest.fixture
def optimize(shapewright, pytestconfig, tmp_path):
    # The address sanitizer reserves terabytes.
    is_sanitized = b"__asan_init" in pytestconfig.getoption("--shapewright").read_bytes()

    def cap_memory():
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    def run(model, output, check):
        (tmp_path / "in").write_bytes(model)
        return shapewright("optimize", tmp_path / "in", "-o", output, check=check, preexec_fn=cap_memory)

    return run


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_past_a_limit_is_refused_by_name(optimize, tmp_path, case):
    model, words = REFUSED[case]
    result = optimize(model, tmp_path / "out.onnx", check=False)
    assert result.returncode == 1
    assert words in result.stderr


@pytest.mark.parametrize("case", KEPT)
def test_what_is_too_large_to_work_out_stays_a_node(optimize, tmp_path, case):
    model, op = KEPT[case]
    optimize(model, tmp_path / "out.swg", check=True)
    assert re.search(rf"^  y\b.* = {op}\(", (tmp_path / "out.swg").read_text(), re.MULTILINE)
