"""Small graphs whose dimensions must come out as a person would write them."""

import onnx
import pytest
from inferred import infer

GRAPHS = {
    "halving five times is one division": (
        """(float[1, 1, n] x, float[1, 1, 3] w) => (y) {
          a = Conv <strides = [2], pads = [1, 1]> (x, w)
          b = MaxPool <kernel_shape = [3], strides = [2], pads = [1, 1]> (a)
          c = Conv <strides = [2], auto_pad = "SAME_UPPER"> (b, w)
          d = AveragePool <kernel_shape = [2], strides = [2], auto_pad = "SAME_LOWER"> (c)
          y = Conv <strides = [2], pads = [1, 1]> (d, w)
        }""",
        [1, 1, "(n + 31) // 32"],
    ),
    "a transposed convolution doubles": (
        """(float[b, 1, n] x, float[1, 2, 4] w) => (y) {
          y = ConvTranspose <strides = [2], pads = [1, 1]> (x, w)
        }""",
        ["b", 2, "2 * n"],
    ),
    "a size that data made is scaled exactly": (
        """(float[n] x, int64[1] k) => (y) <float[1] up = {300}, float[1] down = {0.25}> {
          best, where = TopK(x, k)
          long = Resize(best, , up)
          y = Resize(long, , down)
        }""",
        ["75 * k_at0"],
    ),
    "a stored condition counts only within the axis": (
        """(float[n, 3] x) => (y) <bool[4] keep = {1, 0, 1, 1}> {
          y = Compress <axis = 1> (x, keep)
        }""",
        ["n", 2],
    ),
    "a cache grows by the new keys": (
        """(float[b, 2, seq, 4] x, float[b, 2, past, 4] cache) => (y) {
          result, y, values = Attention(x, x, x, , cache, cache)
        }""",
        ["b", 2, "past + seq", 4],
    ),
    "a convolution of an unknown rank has that of its weights": (
        """(float[] x, float[8, 3, 1] w) => (y) <int64[2] axes = {0, 2}> {
          features = Conv(x, w)
          y = ReduceMax(features, axes)
        }""",
        [1, 8, 1],
    ),
    "members of a sequence keep their own sizes": (
        """(float[m, 2] a, float[n, 2] b) => (y) <int64 first = {0}> {
          two = SequenceConstruct(a, b)
          three = SequenceInsert(two, b)
          four = SequenceInsert(three, a, first)
          again = SequenceErase(four, first)
          y = ConcatFromSequence <axis = 0> (again)
        }""",
        ["m + 2 * n", 2],
    ),
    "rows of a sequence stack up again": (
        """(float[n, 3] x) => (y) {
          rows = SplitToSequence <keepdims = 0> (x)
          y = ConcatFromSequence <axis = 1, new_axis = 1> (rows)
        }""",
        [3, "n"],
    ),
    "an optional gives back what it holds": (
        """(float[n, 3] x) => (y) {
          maybe = Optional(x)
          y = OptionalGetElement(maybe)
        }""",
        ["n", 3],
    ),
}

REFUSED = {
    "window of 5 does not fit an axis of 4": "(float[1, 1, 4] x, float[1, 1, 5] w) => (y) { y = Conv(x, w) }",
    "cannot multiply [n, 3] by [4, 2]": "(float[n, 3] x, float[4, 2] w) => (y) { y = MatMul(x, w) }",
    "cannot take the top 5 of 3": "(float[n, 3] x) => (y) <int64[1] k = {5}> { y, where = TopK(x, k) }",
    "2 terms for 1 inputs": '(float[n] x) => (y) { y = Einsum <equation = "i,j"> (x) }',
}


def model_of(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> graph {graph}')


@pytest.mark.parametrize(("graph", "expected"), GRAPHS.values(), ids=GRAPHS)
def test_dimensions_are_written_plainly(shapewright, tmp_path, graph, expected):
    annotated, complaint = infer(shapewright, tmp_path, model_of(graph))
    assert not complaint
    dims = annotated.graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in dims] == expected


@pytest.mark.parametrize(("cause", "graph"), REFUSED.items(), ids=REFUSED)
def test_a_node_that_never_runs_is_refused_with_its_sizes(shapewright, tmp_path, cause, graph):
    _, complaint = infer(shapewright, tmp_path, model_of(graph))
    assert cause in complaint
