"""Small functions, frozen and converted by TensorFlow itself, with its results as the oracle.

This needs TensorFlow, so only `make test-tensorflow` runs it.
"""

import itertools

import numpy as np
import onnx
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.tools.optimize_for_inference_lib import optimize_for_inference

from tests.formats.tensorflow.three_ways import assert_fails, assert_gives, assert_same, run
from tools.fuzz.runtime import open_session

layers = tf.keras.layers
PADDINGS = ("SAME", "VALID")
# An input is its declared shape, the shapes to try, and perhaps its type and range.
IMAGE = (
    [None, None, None, 4],
    [(1, 12, 12, 4), (2, 9, 13, 4), (1, 10, 11, 4), (1, 11, 14, 4), (1, 13, 15, 4)],
)
FIXED_IMAGE = ([2, 9, 12, 4], [(2, 9, 12, 4)])
EVEN_IMAGE = ([None, None, None, 4], [(1, 8, 8, 4), (2, 4, 12, 4)])
CUBE = ([None, None, 6], [(2, 3, 6), (3, 5, 6)])
MATRIX = ([None, 6], [(3, 6), (5, 6)])
INTEGERS = ([None, 6], [(3, 6), (5, 6)], np.int32, -20, 20)
INDICES = ([None, 2], [(2, 2), (3, 2)], np.int32, 0, 2)


def weights(*shape):
    return tf.constant(np.random.default_rng(shape).normal(0, 0.5, shape).astype(np.float32))


def convolutions(x):
    settings = itertools.product(
        PADDINGS, [((3, 3), 1), ((3, 2), (2, 3)), ((1, 1), 4), ((4, 3), (2, 6)), ((2, 5), 5)]
    )
    return [
        *(
            tf.nn.conv2d(x, weights(*kernel, 4, 3), strides, padding)
            for padding, (kernel, strides) in settings
        ),
        tf.nn.relu6(tf.nn.conv2d(x, weights(3, 3, 4, 5), 1, "SAME", dilations=(2, 3)) * 4 + weights(5)),
        tf.nn.conv2d(x, weights(3, 3, 4, 2), 2, [[0, 0], [1, 2], [0, 3], [0, 0]]),
        *(tf.nn.depthwise_conv2d(x, weights(3, 2, 4, 2), [1, 2, 2, 1], padding) for padding in PADDINGS),
    ]


def transposed_convolutions(x):
    def spread(kernel, stride, padding, less):
        shape = tf.shape(x)
        sizes = [shape[axis] * stride + (kernel - 1) * (padding == "VALID") - less for axis in (1, 2)]
        return tf.nn.conv2d_transpose(
            x, weights(kernel, kernel, 3, 4), [shape[0], *sizes, 3], stride, padding
        )

    back = tf.nn.conv2d(x, weights(3, 3, 4, 2), 2, "SAME")
    return [
        *(spread(*case) for case in itertools.product((1, 2, 5), (2, 3), PADDINGS, (0, 1))),
        tf.nn.relu(tf.nn.conv2d_transpose(back, weights(3, 3, 4, 2), tf.shape(x), 2, "SAME") + weights(4)),
    ]


def pools(x):
    windows = [(2, 2), (3, 2), (3, 1), ((2, 3), (4, 3)), (1, 3)]
    settings = itertools.product((tf.nn.max_pool2d, tf.nn.avg_pool2d), windows, PADDINGS)
    return [
        *(pool(x, *window, padding) for pool, window, padding in settings),
        tf.nn.max_pool2d(x, 3, 5, "SAME"),
    ]


def resizes(x):
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    ops = (tf.raw_ops.ResizeBilinear, tf.raw_ops.ResizeNearestNeighbor)
    settings = itertools.product(ops, ([7, 18], tf.shape(x)[1:3] * 2), modes)
    return [op(images=x, size=size, **mode) for op, size, mode in settings]


def unary_math(x):
    positive = tf.abs(x) + 0.5
    plain = [
        tf.negative,
        tf.square,
        tf.sign,
        tf.floor,
        tf.math.ceil,
        tf.round,
        tf.exp,
        tf.sin,
        tf.cos,
        tf.tanh,
    ]
    activations = [tf.sigmoid, tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.selu, tf.nn.softplus]
    return [
        *(op(x * 3) for op in [*plain, *activations, tf.nn.silu, tf.nn.softmax, tf.nn.log_softmax]),
        *(op(positive) for op in (tf.sqrt, tf.math.rsqrt, tf.math.log, tf.math.log1p, tf.math.reciprocal)),
        tf.nn.gelu(x, approximate=True),
        tf.nn.leaky_relu(x, 0.1),
        x * tf.nn.relu6(x + 3) * (1 / 6),
        tf.clip_by_value(x, -1, 1),
        tf.clip_by_value(x, 0, 1),
        tf.math.l2_normalize(x, -1),
        tf.nn.relu(x) - weights(6) * tf.nn.relu(-x),
    ]


def binary_math(x, i):
    y, j = x[::-1] + 0.1, tf.constant([3, -3, 7, -7, 1, -1])
    arithmetic = [
        tf.add,
        tf.subtract,
        tf.multiply,
        tf.maximum,
        tf.minimum,
        tf.math.floordiv,
        tf.math.floormod,
    ]
    comparisons = [tf.equal, tf.not_equal, tf.less, tf.less_equal, tf.greater, tf.greater_equal]
    return [
        *(op(*pair) for op in arithmetic + comparisons for pair in ((x, y), (i, j))),
        *(tf.cast(source, dtype) for source in (x * 5, i) for dtype in (tf.int64, tf.bool)),
        tf.cast(i, tf.float32) / y,
        tf.pow(tf.abs(x), y),
        tf.math.squared_difference(x, y),
        tf.add_n([x, y, x]),
        tf.where((x > 0) & ~(y > 1) | (i > 9), x, y),
        tf.where(x > 0, y > 0, i > 0),
        tf.compat.v1.where(x[:, 0] > 0, x, y),
        tf.where(i > 0),
    ]


def reductions(x):
    ops = (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod)
    return [
        *(op(x, axes, keep) for op in ops for axes, keep in ((None, False), (-1, True), ([0, 2], False))),
        *(op(x > 1, 1) for op in (tf.reduce_any, tf.reduce_all)),
        tf.argmax(x, 1),
        tf.argmin(x, -1, tf.int32),
        tf.cumsum(x, 1, exclusive=True, reverse=True),
        *tf.math.top_k(x, 3),
    ]


def products(x):
    return [
        tf.nn.relu(tf.matmul(x[0], weights(6, 5)) + weights(5)),
        tf.matmul(x[0], x[1], transpose_a=True),
        tf.matmul(x, x, adjoint_b=True),
        tf.matmul(x, weights(6, 2)),
        tf.tensordot(x, weights(6, 3), 1),
        tf.einsum("bij,bkj->bik", x, x + 1),
    ]


def movements(x):
    shape = tf.shape(x)
    return [
        *tf.split(x, 3, -1),
        *tf.split(x, [1, -1, 1], 1),
        *tf.unstack(x, axis=2)[::5],
        tf.stack([x, -x], -2),
        tf.concat([x, x[:, 1:]], 1),
        tf.reshape(x, [-1, shape[1] * 2]),
        tf.squeeze(tf.expand_dims(x, 1)[:1], [0, 1]),
        tf.transpose(x, [2, 0, 1]),
        tf.reverse(x, [0, -1]),
        tf.tile(x, [2, shape[0], 1]),
        tf.broadcast_to(x[:, :1], [2, shape[0], 4, 6]),
        *(tf.pad(x, [[0, 0], [2, 1], [1, 3]], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")),
        tf.pad(x, [[0, 0], [0, -shape[1] % 4], [0, 0]], constant_values=2.5),
        tf.slice(x, [0, shape[1] // 2, 1], [-1, -1, 3]),
        x[:, shape[1] - 2 :: -2, -1],
    ]


def sizes(x):
    shape = tf.shape(x)
    return [
        shape * 2,
        tf.shape(x, tf.int64),
        tf.size(x) + tf.rank(x),
        tf.range(1, shape[1] * 2, 2),
        tf.range(0.0, tf.cast(shape[0], tf.float32), 0.5),
        tf.fill(shape[:2], 1.5),
        tf.zeros_like(x),
        tf.ones_like(x, tf.int32),
        tf.broadcast_dynamic_shape(shape, [1, 1]),
        x[:, : tf.cast(tf.cast(shape[1], tf.float32) * 0.5, tf.int32)],
    ]


def gathers(x, i):
    return [
        *(tf.gather(x, i, axis=axis) for axis in (0, 1, -1)),
        *(tf.gather(x, i, axis=axis, batch_dims=1) for axis in (1, 2)),
        tf.gather_nd(x, i),
        tf.scatter_nd(i, x[:, 0, 0], [2, 2]),
        *(tf.one_hot(i * 3 - 1, 4, 2.0, -1.0, axis) for axis in (-1, 0, 1)),
    ]


def blocks(x):
    return [
        tf.nn.space_to_depth(x, 2),
        tf.nn.depth_to_space(x, 2),
        tf.space_to_batch(x, [2, 4], [[1, 1], [0, 4]]),
        tf.batch_to_space(tf.concat([x, -x], 0), [1, 2], [[1, 0], [2, 1]]),
        tf.nn.atrous_conv2d(x, weights(3, 3, 4, 2), 3, "SAME"),
        tf.nn.local_response_normalization(x, 1, 1.5, 0.3, 0.7),
    ]


def only_in_graphdef(x):
    statistics = [weights(4), weights(4) + 1, weights(4) * 2, weights(4) ** 2]
    small = tf.tanh(x) * 0.9
    return [
        *(tf.compat.v1.nn.fused_batch_norm(x, *statistics, is_training=mode)[0] for mode in (False, True)),
        *(op(small) for op in (tf.tan, tf.asin, tf.acos, tf.atan, tf.sinh, tf.cosh, tf.asinh, tf.atanh)),
        *(op(x) for op in (tf.math.erf, tf.math.erfc, tf.math.expm1, tf.math.rint, tf.stop_gradient)),
        *(op(tf.math.log(tf.round(x))) for op in (tf.math.is_nan, tf.math.is_inf, tf.math.is_finite)),
        tf.nn.softsign(x),
        x[..., None, tf.shape(x)[1] - 2 :: -2, -1],
        tf.math.divide_no_nan(x, tf.round(x)),
        tf.linalg.band_part(x, 1, 2),
        tf.linalg.band_part(x, -1, 0),
        tf.tensor_scatter_nd_update(x, [[0, 1]], x[:1, 0]),
        tf.tensor_scatter_nd_add(x, [[0, 1], [0, 1]], x[0, :2]),
        tf.unravel_index([0, 7], tf.shape(x)),
        *(pool(x[:, None], 2, 2, "SAME") for pool in (tf.nn.max_pool3d, tf.nn.avg_pool3d)),
        tf.nn.bias_add(x[:, :4], weights(4), "NCHW"),
    ]


def with_layers(make, use):
    """The weights are made once, outside the traced function."""
    made = make()
    return lambda *inputs: [use(made, *inputs)]


def chain(*kinds):
    return with_layers(
        lambda: tf.keras.Sequential([kind(*arguments) for kind, *arguments in kinds]),
        lambda model, x: model(x),
    )


def mobile_block():
    return chain(
        (layers.Conv2D, 32, 3, 2, "same"), (layers.BatchNormalization,), (layers.ReLU, 6),
        (layers.DepthwiseConv2D, 3, 1, "same"), (layers.ZeroPadding2D, 1), (layers.SeparableConv2D, 48, 3),
        (layers.UpSampling2D,), (layers.Conv2DTranspose, 16, 3, 2, "same"), (layers.Cropping2D, 1),
        (layers.GlobalAveragePooling2D,), (layers.Dense, 80, "tanh"), (layers.Dense, 5, "softmax"),
    )  # fmt: skip


def attention_block():
    def use(parts, tokens):
        embedding, attention, normalization = parts
        x = embedding(tokens)
        return normalization(x + attention(x, x, use_causal_mask=True))

    return with_layers(
        lambda: (layers.Embedding(200, 8), layers.MultiHeadAttention(2, 4), layers.LayerNormalization()), use
    )


CASES = {
    **{
        f.__name__: (f, IMAGE)
        for f in (convolutions, transposed_convolutions, pools, resizes, only_in_graphdef)
    },
    **{
        f"fixed_{f.__name__}": (f, FIXED_IMAGE)
        for f in (convolutions, transposed_convolutions, pools, resizes)
    },
    **{f.__name__: (f, CUBE) for f in (unary_math, reductions, products, movements, sizes)},
    "binary_math": (binary_math, MATRIX, INTEGERS),
    "gathers": (gathers, CUBE, INDICES),
    "blocks": (blocks, EVEN_IMAGE),
    "volumes": (
        lambda x: [tf.nn.conv3d(tf.stack([x, -x], 1), weights(2, 3, 4, 4, 2), [1, 1, 2, 3, 1], "SAME")],
        IMAGE,
    ),
    "groups": (chain((layers.Conv1D, 6, 3, 1, "causal"), (layers.MaxPooling1D,), (layers.Flatten,)), CUBE),
    "mobile": (mobile_block(), IMAGE),
    "attention": (attention_block(), INDICES),
}


def traced(name):
    """The function, and its inputs and outputs in each run."""
    function, *inputs = CASES[name]
    inputs = [(*entry, np.float32, -2, 2)[:5] for entry in inputs]
    random = np.random.default_rng(7)
    feeds = [
        [random.uniform(low, high, shapes[run]).astype(dtype) for _, shapes, dtype, low, high in inputs]
        for run in range(len(inputs[0][1]))
    ]
    runs = [(feed, [result.numpy() for result in function(*map(tf.constant, feed))]) for feed in feeds]
    specs = [tf.TensorSpec(entry[0], entry[2], f"x{number}") for number, entry in enumerate(inputs)]
    return convert_variables_to_constants_v2(
        tf.function(function, autograph=False).get_concrete_function(*specs)
    ), runs


def named(runs, inputs, outputs):
    return [
        (dict(zip(inputs, feed, strict=True)), dict(zip(outputs, results, strict=True)))
        for feed, results in runs
    ]


def write_tflite(function, folder, **settings):
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations = settings.get("optimizations", [])
    converter.target_spec.supported_types = settings.get("types", [])
    converter.representative_dataset = settings.get("samples")
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite"


def node_names(tensors):
    return [tensor.op.name for tensor in tensors]


@pytest.mark.parametrize("name", CASES)
def test_a_graphdef_gives_tensorflows_results(shapewright, name, tmp_path):
    function, runs = traced(name)
    graph = function.graph.as_graph_def()
    inputs, outputs = node_names(function.inputs), node_names(function.outputs)
    (tmp_path / "model.pb").write_bytes(graph.SerializeToString())
    order = [node.name for node in graph.node if node.name in outputs]
    runs = [(feed, {key: results[key] for key in order}) for feed, results in named(runs, inputs, outputs)]
    assert_gives(shapewright, tmp_path / "model.pb", runs, tmp_path)


@pytest.mark.parametrize("name", [name for name in CASES if name != "only_in_graphdef"])
def test_a_tflite_model_gives_tensorflows_results(shapewright, name, tmp_path):
    function, runs = traced(name)
    runs = named(runs, node_names(function.inputs), node_names(function.outputs))
    assert_gives(shapewright, write_tflite(function, tmp_path), runs, tmp_path)


@pytest.mark.parametrize("name", ["mobile", "attention"])
@pytest.mark.parametrize(("types", "tolerance"), [([tf.float16], 1e-5), ([], 1e-2)], ids=["float16", "int8"])
def test_narrow_weights_give_the_interpreters_results(shapewright, name, types, tolerance, tmp_path):
    """With int8 weights the interpreter also rounds the activations, which we do not."""
    function, runs = traced(name)
    model = write_tflite(function, tmp_path, optimizations=[tf.lite.Optimize.DEFAULT], types=types)
    interpreter = tf.lite.Interpreter(str(model))
    assert {np.float16 if types else np.int8} <= {
        tensor["dtype"] for tensor in interpreter.get_tensor_details()
    }
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    pairs = []
    for (feed,), _ in runs:
        interpreter.resize_tensor_input(source["index"], feed.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(source["index"], feed)
        interpreter.invoke()
        pairs.append(({source["name"]: feed}, {result["name"]: interpreter.get_tensor(result["index"])}))
    assert_gives(shapewright, model, pairs, tmp_path, tolerance=tolerance)


def test_a_quantised_model_gives_the_interpreters_results(shapewright, tmp_path):
    function, runs = traced("mobile")
    feed = runs[0][0][0]
    model = write_tflite(
        function, tmp_path, optimizations=[tf.lite.Optimize.DEFAULT], samples=lambda: [[feed]]
    )
    interpreter = tf.lite.Interpreter(str(model))
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(source["index"], feed.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(source["index"], feed)
    interpreter.invoke()
    pairs = [({source["name"]: feed}, {result["name"]: interpreter.get_tensor(result["index"])})]
    written = assert_gives(shapewright, model, pairs, tmp_path, tolerance=1e-2)
    assert "QuantizeLinear" in [node.op_type for node in written.graph.node]


def floats(*shape):
    return np.random.default_rng(shape).uniform(1, 2, shape).astype(np.float32)


def after(check, result):
    with tf.control_dependencies([check]):
        return tf.identity(result, "after")


def two_asserts(x):
    tf.debugging.assert_positive(x)
    tf.debugging.Assert(tf.reduce_all(x < 2), [x, "too large"])
    tf.print(x)
    return x * 2


def spread(x, sizes, padding):
    return tf.nn.conv2d_transpose(x, weights(3, 3, 1, 1), tf.concat([[1], sizes, [1]], 0), 2, padding)


raw, ints, NAN, INF = tf.raw_ops, np.int32, np.nan, np.inf
ROWS = floats(3, 2)
SIGNS = [[ROWS], [-ROWS], [ROWS * 2], [floats(0, 2)]]
NUMBERS = [[np.float32(x)] for x in ([1, 2], [1, NAN], [-INF, 2], [])]
PICKS = [[ROWS, ints(i)] for i in ([[0, 1]], [[0, -1]], [[-3, 0]], [[3, 0]])]
LIKE = [[ROWS, ROWS], [ROWS, floats(1, 2)], [floats(3, 1), ROWS]]
# A function, and arguments on some of which it fails. Its sizes are open unless its name starts with "fixed".
CHECKED = {
    "asserts": (two_asserts, SIGNS),
    "assert_of_size": (lambda x: after(tf.debugging.assert_equal(tf.shape(x)[0], 3), tf.size(x)), SIGNS),
    "assert_before_constant": (lambda x: after(raw.Assert(condition=x[0, 0] > 0, data=[x]), 1.0), SIGNS[:2]),
    "check_numerics": (lambda x: tf.debugging.check_numerics(x, "x") + 1, NUMBERS),
    "awaited_check_numerics": (lambda x: after(tf.debugging.check_numerics(x, "x"), tf.shape(x)), NUMBERS),
    "ensure_shape_of_input": (lambda x: tf.ensure_shape(x, [3, None]) + 1, SIGNS),
    "ensure_shape": (
        lambda x: tf.ensure_shape(x[1:], [2, None]) + 1,
        [[ROWS], [floats(2, 2)], [floats(4, 2)]],
    ),
    "ensure_shape_of_data": (lambda x: tf.ensure_shape(tf.where(x > 0), [6, 2]), SIGNS),
    "ensure_rank": (
        lambda x: tf.ensure_shape(tf.squeeze(x), [None]),
        [[floats(3, 1)], [ROWS], [floats(1, 1)]],
    ),
    "awaited_ensure_shape": (lambda x: after(tf.ensure_shape(tf.where(x > 0), [6, 2]), x), SIGNS),
    "gather": (lambda x, i: tf.gather(x, i), PICKS),
    "fixed_gather": (lambda x, i: tf.gather(x, i), PICKS),
    "gather_of_int64": (lambda x, i: tf.gather(x, tf.cast(i, tf.int64)), PICKS),
    "gather_by_size": (lambda x: tf.gather(x, tf.shape(x)[0] - 2), [[ROWS], [floats(1, 2)]]),
    "gather_nd": (lambda x, i: tf.gather_nd(x, tf.reshape(i, [-1, 2])), PICKS),
    "fixed_gather_nd": (lambda x, i: tf.gather_nd(x, i), PICKS),
    "first_gather": (lambda x, i: raw.Gather(params=x, indices=i), PICKS),
    "batched_gather": (lambda x, i: tf.gather(x[:1], i, batch_dims=1), [*PICKS, [ROWS, ints([[0], [1]])]]),
    "scatter_nd": (lambda x, i: tf.scatter_nd(tf.reshape(i, [-1, 2]), x[0, :1], [3, 2]), PICKS),
    "fixed_scatter_into": (lambda x, i: tf.tensor_scatter_nd_update(x, i, [5.0]), PICKS),
    "index": (lambda x, i: x[i], [[ROWS, ints(n)] for n in range(-6, 5)]),
    "slice_by_data": (
        lambda x, i: tf.slice(x, [i[0], 0], [i[1], -1]),
        [
            [ROWS, ints(pair)]
            for pair in ([1, 2], [1, -1], [3, 0], [-2, 1], [-1, -1], [2, 2], [0, -2], [4, -1])
        ],
    ),
    "slice_of_size": (lambda x: tf.slice(x, [1, 0], [2, -1]), [[ROWS], [floats(2, 2)]]),
    "slice_from_size": (lambda x: tf.slice(x, [tf.shape(x)[0] - 3, 0], [-1, -1]), [[ROWS], [floats(2, 2)]]),
    "unravel": (lambda x, i: tf.unravel_index(i, tf.shape(x)), [[ROWS, ints([0, n])] for n in (5, 6, -1)]),
    "pad": (lambda x, i: tf.pad(x, tf.concat([i, i], 0)), PICKS),
    "symmetric_pad": (lambda x: tf.pad(x, [[3, 0], [0, 0]], "SYMMETRIC"), [[ROWS], [floats(2, 2)]]),
    "crops": (lambda x, i: tf.batch_to_space(x[:2, :, None], [2], i), [*PICKS, [ROWS, ints([[3, 3]])]]),
    "broadcast_to": (lambda x, y: tf.broadcast_to(x, tf.shape(y)), LIKE),
    "broadcast_args": (
        lambda x, y: tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(y)),
        [*LIKE, [ROWS, ROWS.T]],
    ),
    "add_n": (lambda x, y: tf.add_n([x, y]), LIKE),
    "select": (lambda x, y: raw.Select(condition=x > 1.5, x=x, y=y), LIKE),
    "select_rows": (lambda x, y: raw.Select(condition=y[:, 0] > 1.5, x=x, y=-x), LIKE),
    "clip": (lambda x, y: raw.ClipByValue(t=x, clip_value_min=y - 1, clip_value_max=y), LIKE),
    "bias": (lambda x, y: tf.nn.bias_add(y, x[0]), LIKE),
    "einsum": (lambda x, y: raw.Einsum(inputs=[x, y], equation="...j,...j->..."), LIKE),
    "first_batch_matmul": (lambda x, y: raw.BatchMatMul(x=x[:, :1, None], y=y[:, :1, None]), LIKE),
    "band": (lambda x: tf.linalg.band_part(x, 3, 0), [[ROWS], [floats(2, 2)]]),
    "range": (lambda i: tf.range(2, i), [[ints(n)] for n in (4, 2, 1)]),
    "range_by_step": (lambda i: tf.range(0.0, 4.0, i), [[np.float32(n)] for n in (2, -1)]),
    "one_hot": (lambda i: tf.one_hot([1], i), [[ints(2)], [ints(-1)]]),
    "power": (lambda i: tf.pow(2, i), [[ints([3])], [ints([-1])]]),
    "pool": (lambda x: tf.nn.max_pool2d(x, 3, 2, "VALID"), [[floats(1, n, 4, 1)] for n in (3, 2)]),
    **{
        f"spread_{padding}": (
            lambda x, i, padding=padding: spread(x, tf.stack([i, i]), padding),
            [[floats(1, 2, 2, 1), ints(n)] for n in range(2, 8)],
        )
        for padding in PADDINGS
    },
}
IN_TFLITE = ["gather", "fixed_gather", "gather_of_int64", "gather_nd", "fixed_gather_nd", "range_by_step"]


def frozen(function, arguments, is_fixed=False, **options):
    specs = [
        tf.TensorSpec(array.shape if is_fixed else [None] * array.ndim, array.dtype, f"x{number}")
        for number, array in enumerate(arguments)
    ]
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    return convert_variables_to_constants_v2(concrete, **options)


def write_graphdef(graph, folder):
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    return folder / "model.pb"


def assert_like(shapewright, model, oracle, trials, folder):
    """Gives the oracle's one result where it has one, and fails where it does."""
    runs, failures = [], []
    for arguments in trials:
        feed = {f"x{number}": np.asarray(array) for number, array in enumerate(arguments)}
        try:
            runs.append((feed, {"Identity": np.asarray(oracle(feed))}))
        except (tf.errors.OpError, RuntimeError):
            failures.append(feed)
    assert_gives(shapewright, model, runs, folder)
    assert_fails(shapewright, model, failures, folder)


def graphdef_oracle(graph):
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
    # Grappler drops some ops that would fail.
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    session = tf.compat.v1.Session(graph=imported, config=config)
    return lambda feed: session.run("Identity:0", {f"{name}:0": array for name, array in feed.items()})


@pytest.mark.parametrize("name", CHECKED)
def test_a_graphdef_fails_where_tensorflow_does(shapewright, name, tmp_path):
    function, trials = CHECKED[name]
    graph = frozen(function, trials[0], name.startswith("fixed")).graph.as_graph_def()
    assert_like(shapewright, write_graphdef(graph, tmp_path), graphdef_oracle(graph), trials, tmp_path)


def test_an_assert_is_kept_if_its_guard_is_an_if(shapewright, tmp_path):
    graph = frozen(two_asserts, [ROWS], lower_control_flow=False).graph.as_graph_def()
    assert "If" in {node.op for node in graph.node}
    assert_like(shapewright, write_graphdef(graph, tmp_path), graphdef_oracle(graph), SIGNS, tmp_path)


def test_an_assert_of_tensorflow_1_is_kept(shapewright, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.compat.v1.disable_control_flow_v2()
        try:
            x = tf.compat.v1.placeholder(tf.float32, [None, 2], "x0")
            check = tf.debugging.Assert(tf.reduce_all(x > 0), [x])
        finally:
            tf.compat.v1.enable_control_flow_v2()
        tf.identity(after(check, x))
    graph = graph.as_graph_def()
    assert "Merge" in {node.op for node in graph.node}
    assert_like(shapewright, write_graphdef(graph, tmp_path), graphdef_oracle(graph), SIGNS, tmp_path)


@pytest.mark.parametrize("lowered", [False, True])
def test_an_assert_in_another_branch_is_refused(shapewright, lowered, tmp_path):
    def function(x):
        tf.cond(x[0, 0] > 0, lambda: after(raw.Assert(condition=x[0, 1] > 0, data=[x]), 1), lambda: 0)
        return -x

    graph = frozen(function, [ROWS], lower_control_flow=lowered).graph.as_graph_def()
    message = shapewright("infer", write_graphdef(graph, tmp_path), check=False).stderr
    assert ("Assert (in a branch)" if lowered else "If, at node") in message


@pytest.mark.parametrize("name", IN_TFLITE)
def test_a_tflite_model_fails_where_the_interpreter_does(shapewright, name, tmp_path):
    function, trials = CHECKED[name]
    model = write_tflite(frozen(function, trials[0], name.startswith("fixed")), tmp_path)

    def interpret(feed):
        interpreter = tf.lite.Interpreter(str(model))
        places = {details["name"]: details["index"] for details in interpreter.get_input_details()}
        for key, array in feed.items():
            interpreter.resize_tensor_input(places[key], array.shape)
        interpreter.allocate_tensors()
        for key, array in feed.items():
            interpreter.set_tensor(places[key], array)
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    assert_like(shapewright, model, interpret, trials, tmp_path)


def test_values_at_the_edges_are_tensorflows(shapewright, tmp_path):
    def function(x):
        ops = (tf.reduce_max, tf.reduce_min, tf.reduce_mean)
        return [tf.math.log1p(x), tf.math.expm1(x), *(op(x) for op in ops), tf.reduce_all(x > 0)]

    trials = [*NUMBERS, [np.float32([1e-10, -1e-7, 3e-5, 0, -1, 50])], [np.float32([INF, 1e30])]]
    graph = frozen(function, trials[0])
    model = write_graphdef(graph.graph.as_graph_def(), tmp_path)
    runs = [(feed, [result.numpy() for result in function(tf.constant(*feed))]) for feed in trials]
    runs = named(runs, ["x0"], node_names(graph.outputs))
    order = [node.name for node in graph.graph.as_graph_def().node if node.name in runs[0][1]]
    runs = [(feed, {key: results[key] for key in order}) for feed, results in runs]
    assert_gives(shapewright, model, runs, tmp_path)
    small, wanted = runs[len(NUMBERS)]
    for got in (
        open_session(onnx.load(tmp_path / "optimize.onnx"))(small),
        run(shapewright, model, small, tmp_path),
    ):
        for name in ("Identity", "Identity_1"):
            np.testing.assert_allclose(got[name], wanted[name], rtol=1e-5, atol=0)


def test_a_graph_without_versions_opens_once_it_is_cured_as_the_message_says(shapewright, tmp_path):
    whole = frozen(tf.negative, [ROWS]).graph.as_graph_def()
    graph_def = optimize_for_inference(whole, ["x0"], ["Neg"], tf.float32.as_datatype_enum)
    message = shapewright("infer", write_graphdef(graph_def, tmp_path), check=False).stderr
    assert "graph_def.versions.producer = tf.version.GRAPH_DEF_VERSION" in message
    graph_def.versions.producer = tf.version.GRAPH_DEF_VERSION
    runs = [({"x0": ROWS}, {"Neg": -ROWS})]
    assert_gives(shapewright, write_graphdef(graph_def, tmp_path), runs, tmp_path, ["--shape", "x0=n,2"])


def test_each_signature_gives_what_its_runner_does(shapewright, tmp_path):
    module, spec = tf.Module(), tf.TensorSpec([None, 2])
    module.encode = tf.function(lambda a, b: {"sum": a + b, "less": a - b, "same": a}, [spec, spec])
    module.decode = tf.function(lambda code: {"first": code * 3, "second": code * 3}, [spec])
    tf.saved_model.save(module, tmp_path / "saved", {"encode": module.encode, "decode": module.decode})
    model = tmp_path / "model.tflite"
    model.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert())
    assert "'decode'" in shapewright("infer", model, check=False).stderr
    for key, feed in {"encode": {"a": ROWS, "b": ROWS**2}, "decode": {"code": ROWS}}.items():
        wanted = tf.lite.Interpreter(str(model)).get_signature_runner(key)(**feed)
        got = run(shapewright, model, feed, tmp_path, ["--signature", key])
        assert set(got) == set(wanted)
        assert_same(got, wanted, key)
