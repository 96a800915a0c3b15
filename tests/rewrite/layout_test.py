"""Transposes and reshapes cancel across other ops. Each result is compared with ONNX Runtime's."""

from tests.rewrite.arithmetic_test import ops


def layer(source, result):
    """A channels-last convolution, as importers write it."""
    return (
        f"{result}_in = Transpose({source}, perm=[0, 2, 1])"
        f"; {result}_out = MaxPool({result}_in, kernel_shape=[1])"
        f"; {result} = Transpose({result}_out, perm=[0, 2, 1])"
    )


def test_a_channels_last_network_keeps_two_transposes(optimize):
    body = [
        layer("x", "a"),
        'r = Relu(a); p = Pad(r, [0, 1, 0, 0, 2, 0], mode="edge")',
        layer("p", "b"),
        "top = ReduceMax(b, [1]); scaled = Mul(b, top); joined = Concat(scaled, p, b, axis=-1)",
        layer("joined", "y"),
    ]
    nodes, _ = optimize("x: float32[n, 4, 2]", "; ".join(body))
    assert [at for at, op in enumerate(ops(nodes)) if op == "Transpose"] == [0, len(nodes) - 1]


def test_a_global_pool_takes_the_last_transpose(optimize):
    body = layer("x", "a") + "; r = Relu(a); y = ReduceMax(r, [1], keepdims=0)"
    assert ops(optimize("x: float32[n, 4, 2]", body)[0]) == ["Transpose", "MaxPool", "Relu", "ReduceMax"]


def test_with_exact_a_transpose_stays_before_a_sum(optimize):
    body = "t = Transpose(x); r = Relu(t); s = ReduceSum(r, [0]); y = Transpose(s)"
    assert ops(optimize("x: float32[n, 4]", body)[0]) == ["Relu", "ReduceSum"]
    assert ops(optimize("x: float32[n, 4]", body, flags=["--exact"])[0])[0] == "Transpose"


def test_reshapes_cancel_across_a_bias_and_a_skip(optimize):
    body = "r = Reshape(x, [0, 2, 3, 2]); a = Add(r, [1.0, 2.0]); b = Relu(a); c = Mul(b, r)"
    body += "; y = Reshape(c, [0, 6, 2])"
    assert ops(optimize("x: float32[n, 6, 2]", body)[0]) == ["Add", "Relu", "Mul"]


def test_a_reshape_stays_before_a_bias_on_an_axis_that_it_makes(optimize):
    body = "r = Reshape(x, [0, 3, 2]); a = Add(r, [1.0, 2.0]); y = Reshape(a, [0, 6])"
    assert ops(optimize("x: float32[n, 6]", body)[0]) == ["Reshape", "Add", "Reshape"]
