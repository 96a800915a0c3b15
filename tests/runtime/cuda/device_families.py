"""Seeded cases, as in kernels_test, at the sizes and attributes that pick each form of a device kernel."""

import numpy as np


def is_rare(g):
    """For a case that is large: a family is called sixty times."""
    return g.random.integers(6) == 0


def long_rows(g):
    if not is_rare(g):
        return
    shape = [g.pick(1, 2), g.pick(600, 9001, 20000)]
    masked = g.normal(shape, 3)
    masked[:, : shape[1] // 2] = g.pick(-np.inf, 0)
    g.case(g.pick("Softmax", "LogSoftmax"), [g.feed(masked)])
    g.case(
        g.pick("ArgMax", "ArgMin"), [g.feed(g.normal(shape).round())], axis=1, select_last_index=g.pick(0, 1)
    )
    whole = g.random.integers(-9, 9, shape).astype(g.pick(np.int32, np.int64, np.float32))
    g.case("CumSum", [g.feed(whole), g.constant(1)], exclusive=g.pick(0, 1), reverse=g.pick(0, 1))
    g.case("NonZero", [g.node("Relu", [g.feed(g.normal(shape) - g.pick(0, 3, 9))])[0]])


def selections(g):
    if not is_rare(g):
        return
    length = g.pick(300, 5000, 33000, 50000)
    dtype = g.pick(np.float32, np.float32, np.float64, np.int32, np.int64)
    data = g.normal([g.pick(1, 2), length], g.pick(1, 1000))
    for values in data, data.round(), 1 + data * 1e-7:
        k = min(g.pick(1, 3, 700, 2048, 2049, 20000), length)
        g.case("TopK", [g.feed(values.astype(dtype)), g.constant([k])], 2, largest=g.pick(0, 1))


def tiles(g):
    shape = [g.pick(1, 3), g.pick(16, 33, 70), g.pick(1, 2), g.pick(17, 32, 65)]
    data = g.random.integers(100, size=shape).astype(g.pick(np.uint8, np.float16, np.float32, np.int64))
    turned = g.node("Transpose", [g.feed(data)], perm=g.pick([0, 3, 2, 1], [3, 0, 2, 1], [2, 0, 3, 1]))
    g.case("Concat", turned * 2, axis=g.pick(0, 3))


def chains(g):
    shape = g.shape(g.pick(1, 2, 5, 6))
    values = [g.operand(shape)]
    for _ in range(g.pick(2, 5, 12)):
        other = g.pick(g.pick(*values), g.operand([g.pick(dim, 1) for dim in shape]))
        op = g.pick("Add", "Sub", "Mul", "Max", "Tanh", "Where")
        operands = {"Tanh": [values[-1]], "Where": [*g.node("Less", [values[0], other]), other, values[-1]]}
        values += g.node(op, operands.get(op, [values[-1], other]))
    g.case("Neg", [g.pick(*values)])
    g.case("Neg", values[-1:])


def scatters(g):
    shape = g.shape(g.pick(2, 3))
    axis = int(g.random.integers(len(shape)))
    places = g.random.integers(-shape[axis], shape[axis], shape)
    g.case("ScatterElements", [g.operand(shape), g.feed(places), g.operand(shape)], axis=axis)
    g.case("Trilu", [g.operand(shape), *g.pick([], [g.feed(np.int64(g.pick(-2, 0, 1)))])], upper=g.pick(0, 1))


def images(g):
    image = [g.pick(1, 2), 4, g.pick(5, 8), g.pick(6, 9)]
    g.case(
        "Resize",
        [g.operand(image), "", g.constant(np.float32([1, 1, g.pick(0.6, 1, 2), g.pick(0.5, 1.5, 2)]))],
        mode=g.pick("nearest", "linear", "cubic"),
        coordinate_transformation_mode=g.pick("half_pixel", "asymmetric", "align_corners"),
    )
    window = {"kernel_shape": [3, 2], "strides": [g.pick(1, 2), 2], "pads": [1, 0, g.pick(0, 1), 1]}
    g.case(
        "AveragePool", [g.operand(image)], count_include_pad=g.pick(0, 1), ceil_mode=g.pick(0, 1), **window
    )
    g.case("Conv", [g.operand(image), g.operand([2, 4, 3, 2])], **window)
    g.case(
        "ConvTranspose",
        [g.operand(image), g.operand([4, 2, 3, 2])],
        output_padding=[0, g.pick(0, 1)],
        **window,
    )
    g.case("GroupNormalization", [g.operand(image), g.operand([4]), g.operand([4])], num_groups=g.pick(1, 2))


def boxes_aligned(g):
    g.opset = 21  # the last at which ONNX Runtime has it
    image = [g.pick(1, 2), 4, g.pick(5, 8), g.pick(6, 9)]
    corners = g.random.uniform(-2, 6, [3, 2])
    boxes = np.hstack([corners, corners + g.random.uniform(0.1, 6, [3, 2])]).astype(np.float32)
    g.case(
        "RoiAlign",
        [g.operand(image), g.feed(boxes), g.feed(g.random.integers(image[0], size=3))],
        output_height=2,
        output_width=3,
        sampling_ratio=g.pick(0, 2),
        coordinate_transformation_mode=g.pick("half_pixel", "output_half_pixel"),
    )


def suppression(g):
    batch, count = g.pick(1, 2), g.pick(1, 40, 40, 700)
    boxes = g.random.uniform(0, 9, [batch, count, 2])
    boxes = np.concatenate([boxes, boxes + g.random.uniform(0.2, 2, boxes.shape)], 2).astype(np.float32)
    scores = g.node("Neg", [g.feed(g.normal([batch, g.pick(1, 3), count]))])[0]
    limits = [
        g.pick(g.feed, g.constant)([g.pick(0, 5, 10**6)]),
        g.constant(np.float32([g.pick(0, 0.3, 0.6)])),
    ]
    floor = g.pick([], [g.constant(np.float32([0.5]))])
    g.case("NonMaxSuppression", [g.feed(boxes), scores, *limits, *floor], center_point_box=g.pick(0, 1))


def attention(g):
    batch, shared, group, length, width = g.pick(1, 2), g.pick(1, 2), g.pick(1, 3), g.pick(1, 5), g.pick(4, 8)
    is_joined, past = g.pick(0, 1), g.pick(None, 3)
    counts = {"q_num_heads": shared * group, "kv_num_heads": shared} if is_joined else {}

    def heads(count):
        return g.operand([batch, length, count * width] if is_joined else [batch, count, length, width])

    visible = g.normal([length, (past or 0) + length]) > 0
    visible[:, 0] = True
    mask = g.pick("", g.feed(visible), g.operand([g.pick(1, batch), 1, *visible.shape]))
    caches = [g.operand([batch, shared, past, width]) for _ in range(2 if past else 0)]
    operands = [heads(shared * group), heads(shared), heads(shared), mask, *caches]
    g.case("Attention", operands, 3 if past else 1, is_causal=g.pick(0, 1), **counts)
    turned = g.pick(width, width // 2)
    positions = g.pick([], [g.feed(g.random.integers(7, size=[batch, length]))])
    tables = [g.operand([7, turned // 2] if positions else [batch, length, turned // 2]) for _ in range(2)]
    g.case(
        "RotaryEmbedding",
        [heads(shared), *tables, *positions],
        interleaved=g.pick(0, 1),
        rotary_embedding_dim=turned,
        num_heads=shared,
    )


def quantization(g):
    shape, dtype = [2, 5, g.pick(3, 4)], g.pick(np.int8, np.uint8, np.int16)
    scales, attributes = g.pick(
        ([], {}), ([5], {"axis": 1}), ([2, 3, shape[2]], {"axis": 1, "block_size": 2})
    )
    form = [
        g.feed(np.abs(g.normal(scales)) + np.float32(0.01)),
        g.constant(g.random.integers(9, size=scales).astype(dtype)),
    ]
    g.case(
        "DequantizeLinear", [g.feed(g.random.integers(127, size=shape).astype(dtype)), *form], **attributes
    )
    g.case("QuantizeLinear", [g.operand(shape, 50), *form], **attributes)


FAMILIES = [
    long_rows,
    selections,
    tiles,
    chains,
    scatters,
    images,
    boxes_aligned,
    suppression,
    attention,
    quantization,
]
