"""Seeded single nodes, leaning to the edges: empty tensors, NaN, the ends of each integer type."""

import random
from dataclasses import dataclass, field

import numpy as np
from onnx import helper, numpy_helper

FLOATS = ["float32", "float32", "float64", "float16"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
NUMBERS = FLOATS + SIGNED + UNSIGNED
TYPES = [*NUMBERS, "bool"]


MAKERS = {}


@dataclass
class Sample:
    inputs: list  # None for one that is left out
    attributes: dict = field(default_factory=dict)
    outputs: int = 1

    def node(self, op, prefix=""):
        inputs = ["" if data is None else f"{prefix}in{index}" for index, data in enumerate(self.inputs)]
        while not inputs[-1]:
            inputs.pop()
        outputs = [f"{prefix}out{index}" for index in range(self.outputs)]
        return helper.make_node(op, inputs, outputs, **self.attributes)

    def feeds(self, prefix=""):
        return {f"{prefix}in{index}": data for index, data in enumerate(self.inputs) if data is not None}


def model_of(nodes, feeds, opset, stored=False):
    """With `stored`, the inputs are initializers."""
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(data.dtype), data.shape)
        for name, data in feeds.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for node in nodes for name in node.output]
    initializers = [numpy_helper.from_array(data, name) for name, data in feeds.items() if stored]
    graph = helper.make_graph(nodes, "samples", [] if stored else inputs, outputs, initializers)
    return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", opset)])


class Draw(random.Random):
    def flag(self):
        return self.randint(0, 1)

    def maybe(self, value):
        return value if self.flag() else None

    def sizes(self, count, low=1, high=3):
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, least=0, most=4):
        return [self.choice([1, 2, 3, 5] * 4 + [0]) for _ in range(self.randint(least, most))]

    def axis(self, shape):
        return self.randrange(-len(shape), len(shape))

    def broadcastable(self, shape):
        return [self.choice([1, size, size]) for size in shape[self.randint(0, len(shape)) :]]

    def fill(self, shape, dtype, element):
        return np.array([element() for _ in range(int(np.prod(shape)))], dtype).reshape(shape)

    def between(self, shape, low, high, dtype="int64"):
        return self.fill(shape, dtype, lambda: self.randint(low, max(low, high)))

    def reals(self, shape, low=-1, high=1, dtype="float32"):
        return self.fill(shape, dtype, lambda: self.uniform(low, high))

    def small(self, shape, dtype):
        """Whole numbers and halves, with many ties."""
        data = self.between(shape, 0 if dtype in UNSIGNED else -4, 4)
        return np.asarray(data / 2 if dtype in FLOATS else data).astype(dtype)

    def wild(self, shape, dtype):
        if dtype == "bool":
            return self.between(shape, 0, 1, dtype)
        if dtype in FLOATS:
            edges = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -1.5, 2.5, 1, -1, 40, -40]
            return self.fill(shape, dtype, lambda: self.choice(edges) if self.flag() else self.gauss(0, 2))
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        edges = [low, low + 1, high, high - 1, 0, 1, 2, 7, max(low, -1), max(low, -7)]
        return self.fill(shape, dtype, lambda: self.choice(edges))


def samples(op, opset, count):
    draw = Draw(f"{op} {opset}")
    draw.opset = opset
    return [MAKERS[op](draw, op) for _ in range(count)]


def makes(ops):
    def register(maker):
        MAKERS.update(dict.fromkeys(ops.split(), maker))
        return maker

    return register


@makes("""Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
          IsInf IsNaN LeakyRelu Log Mish Reciprocal Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt
          Tan Tanh ThresholdedRelu""")
def curve(draw, op):
    data = draw.wild(draw.shape(), draw.choice(FLOATS))
    if op == "Sign" and data.dtype == np.float16:  # ONNX Runtime turns NaN into a number there
        data[np.isnan(data)] = 0
    return Sample([data])


@makes("Abs Neg Relu BitwiseNot NonZero")
def unary(draw, op):
    return Sample([draw.wild(draw.shape(), draw.choice(TYPES))])


@makes("""Add Sub Mul Div Mod Max Min Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual BitwiseAnd
          BitwiseOr BitwiseXor And Or Xor Where""")
def broadcasting(draw, op):
    shape, dtype = draw.shape(), "bool" if op in ("And", "Or", "Xor") else draw.choice(TYPES)
    count = draw.randint(1, 3) if op in ("Max", "Min", "Sum", "Mean") else 2
    inputs = [draw.wild(draw.broadcastable(shape), dtype) for _ in range(count)]
    if op in ("Div", "Mod") and dtype in SIGNED + UNSIGNED:  # these divisors would kill ONNX Runtime
        inputs[1][np.isin(inputs[1], [0, -1])] = 3
    if op == "Where":
        inputs.insert(0, draw.wild(draw.broadcastable(shape), "bool"))
    return Sample(inputs, {"fmod": int(dtype in FLOATS or draw.flag())} if op == "Mod" else {})


@makes("Pow")
def power(draw, op):
    shape, base = draw.shape(), draw.choice([*FLOATS, "int32", "int64"])
    exponent = draw.small(draw.broadcastable(shape), draw.choice([base, "int64"]))
    return Sample([draw.wild(shape, base) if base in FLOATS else draw.between(shape, 1, 9, base), exponent])


@makes("Clip")
def clip(draw, op):
    dtype = draw.choice(NUMBERS)
    return Sample([draw.wild(draw.shape(), dtype), *(draw.maybe(draw.small([], dtype)) for _ in range(2))])


@makes("Cast")
def cast(draw, op):
    source, target = draw.choice(TYPES), draw.choice(TYPES)
    data = draw.wild(draw.shape(), source)
    if source in FLOATS and target in SIGNED + UNSIGNED:  # out of range, C++ defines no result
        data = np.asarray(np.nan_to_num(abs(data) if target in UNSIGNED else data, posinf=9, neginf=-9))
    return Sample([data], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(target))})


@makes("""ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum
          ReduceLogSumExp""")
def reduction(draw, op):
    shape = draw.shape(1, 3)
    data = draw.small(shape, draw.choice(FLOATS if "Log" in op or "Prod" in op else TYPES))
    axes = np.array(draw.sample(range(len(shape)), draw.randint(0, len(shape))), "int64")
    axes -= len(shape) * draw.flag()
    if draw.opset < (13 if op == "ReduceSum" else 18):
        return Sample([data], {"keepdims": draw.flag(), "axes": axes.tolist() or None})
    return Sample([data, axes], {"keepdims": draw.flag(), "noop_with_empty_axes": draw.flag()})


@makes("ArgMax ArgMin")
def arg_reduction(draw, op):
    shape = draw.sizes(draw.randint(1, 3))
    attributes = {"axis": draw.axis(shape), "keepdims": draw.flag(), "select_last_index": draw.flag()}
    return Sample([draw.small(shape, draw.choice(NUMBERS))], attributes)


@makes("CumSum")
def running_sum(draw, op):
    shape = draw.shape(1)
    inputs = [draw.small(shape, draw.choice(NUMBERS)), np.array(draw.axis(shape))]
    return Sample(inputs, {"exclusive": draw.flag(), "reverse": draw.flag()})


@makes("Softmax LogSoftmax Hardmax LpNormalization")
def along_axis(draw, op):
    shape = draw.sizes(3) if op == "LpNormalization" else draw.shape(1)  # an empty one kills ONNX Runtime
    return Sample([draw.small(shape, draw.choice(FLOATS))], {"axis": draw.axis(shape)})


@makes("LayerNormalization RMSNormalization")
def layer_normalization(draw, op):
    shape = draw.sizes(draw.randint(1, 4), 2, 4)
    axis, centered = draw.axis(shape), op == "LayerNormalization"
    inputs = [draw.reals(shape), draw.reals(shape[axis:])] + [draw.maybe(draw.reals(shape[axis:]))] * centered
    return Sample(inputs, {"axis": axis, "epsilon": 0.01}, draw.choice([1, 3]) if centered else 1)


@makes("Unique Compress")
def selection(draw, op):
    shape = draw.sizes(draw.randint(1, 3), 1, 4)
    data, axis = draw.small(shape, draw.choice(TYPES)), draw.maybe(draw.axis(shape))
    if op == "Unique":
        return Sample([data], {"axis": axis, "sorted": draw.flag()}, 4)
    return Sample([data, draw.wild([draw.randint(0, 5)], "bool")], {"axis": axis})


@makes("Gather GatherElements ScatterElements")
def indexing(draw, op):
    shape, dtype = draw.shape(1), draw.choice(TYPES)
    axis = draw.axis(shape)
    index_shape = draw.shape(0, 2) if op == "Gather" else [draw.randint(min(size, 1), size) for size in shape]
    indices = draw.between(index_shape, -shape[axis], shape[axis] - 1, draw.choice(["int32", "int64"]))
    if op != "ScatterElements":
        return Sample([draw.wild(shape, dtype), indices], {"axis": axis})
    attributes = {"axis": axis, "reduction": draw.choice(["none", "add", "mul", "max", "min"])}
    return Sample([draw.small(shape, dtype), indices, draw.small(index_shape, dtype)], attributes)


@makes("Pad")
def pad(draw, op):
    mode, dtype = draw.choice(["constant", "edge", "reflect", "wrap"]), draw.choice(TYPES)
    shape = draw.shape(1) if mode == "constant" else draw.sizes(draw.randint(1, 3), 3, 4)
    pads = draw.between([2 * len(shape)], -1 if mode == "constant" else 0, 2)
    return Sample([draw.wild(shape, dtype), pads, draw.maybe(draw.small([], dtype))], {"mode": mode})


@makes("Tile Trilu Expand Transpose Concat")
def movement(draw, op):
    shape, dtype = draw.shape(2), draw.choice(TYPES)
    data = draw.wild(draw.broadcastable(shape) if op == "Expand" else shape, dtype)
    return {
        "Tile": Sample([data, draw.between([len(shape)], 0, 3)]),
        "Trilu": Sample([data, draw.maybe(draw.between([], -6, 6))], {"upper": draw.flag()}),
        "Expand": Sample([data, np.array(shape)]),
        "Transpose": Sample([data], {"perm": draw.sample(range(len(shape)), len(shape))}),
        "Concat": Sample([data, draw.wild(shape, dtype)], {"axis": draw.axis(shape)}),
    }[op]


@makes("Range")
def arithmetic_range(draw, op):
    dtype = draw.choice(["float32", "float64", "int16", "int32", "int64"])
    return Sample([draw.reals([], -9, 9).astype(dtype) for _ in range(2)] + [draw.small([], dtype)])


@makes("MatMul")
def matmul(draw, op):
    dtype, batch = draw.choice([*FLOATS, "int32", "int64", "uint32"]), draw.sizes(2)
    rows, depth, columns = draw.shape(3, 3)
    left = draw.choice([[depth], [*draw.broadcastable(batch), rows, depth]])
    right = draw.choice([[depth], [*draw.broadcastable(batch), depth, columns]])
    return Sample([draw.small(left, dtype), draw.small(right, dtype)])


@makes("Gemm")
def gemm(draw, op):
    (rows, depth, columns), dtype = draw.sizes(3), draw.choice(FLOATS)
    attributes = {"transA": draw.flag(), "transB": draw.flag(), "alpha": 0.5, "beta": draw.choice([0.0, 2.0])}
    left = [depth, rows] if attributes["transA"] else [rows, depth]
    right = [columns, depth] if attributes["transB"] else [depth, columns]
    bias = draw.maybe(draw.small(draw.broadcastable([rows, columns]), dtype))
    return Sample([draw.small(left, dtype), draw.small(right, dtype), bias], attributes)


@makes("Einsum")
def einsum(draw, op):
    sizes, dtype = dict(zip("ijkl", draw.sizes(4), strict=True)), draw.choice(["float32", "int64"])
    terms = ["".join(draw.choices("ijkl", k=draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
    letters = sorted(set("".join(terms)))
    result = "".join(draw.sample(letters, draw.randint(0, len(letters))))
    inputs = [draw.small([sizes[letter] for letter in term], dtype) for term in terms]
    return Sample(inputs, {"equation": ",".join(terms) + draw.choice(["", "->" + result])})


def window_attributes(draw, rank):
    kernel = draw.sizes(rank)
    attributes = {"kernel_shape": kernel, "strides": draw.sizes(rank)}
    if draw.random() < 0.3:
        return {**attributes, "auto_pad": draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [draw.randrange(size) for size in kernel * 2]
    return {**attributes, "pads": pads, "dilations": draw.maybe(draw.sizes(rank, 1, 2))}


@makes("Conv ConvTranspose ConvInteger")
def convolution(draw, op):
    rank, (batch, groups, channels, filters) = draw.randint(1, 3), draw.sizes(4, 1, 2)
    attributes = {**window_attributes(draw, rank), "group": groups}
    image = [batch, groups * channels, *draw.sizes(rank, 3, 6)]
    leading = [groups * channels, filters] if op == "ConvTranspose" else [groups * filters, channels]
    weights = leading + attributes["kernel_shape"]
    if op == "ConvInteger":
        return Sample([draw.wild(shape, "uint8") for shape in (image, weights, [], [])], attributes)
    return Sample(
        [draw.reals(image), draw.reals(weights), draw.maybe(draw.reals([groups * filters]))], attributes
    )


@makes("MaxPool AveragePool LpPool")
def pool(draw, op):
    rank = draw.randint(1, 3)
    own = {"MaxPool": {"storage_order": draw.flag()}, "AveragePool": {"count_include_pad": draw.flag()}}
    attributes = {**window_attributes(draw, rank), "ceil_mode": draw.flag(), **own.get(op, {})}
    data = draw.small(draw.sizes(2, 1, 2) + draw.sizes(rank, 5, 7), "float32")
    return Sample([data], attributes, draw.randint(1, 2) if op == "MaxPool" else 1)


@makes("Resize")
def resize(draw, op):
    transforms = (
        "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize"
    )
    attributes = {
        "mode": draw.choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": draw.choice(transforms.split()),
        "nearest_mode": draw.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "extrapolation_value": 7.0,
    }
    roi = np.array([0, 0, 0.1, -0.2, 1, 1, 0.8, 1.3], "float32")
    data = draw.reals([1, 2, *draw.sizes(2, 2, 9)])
    if draw.flag():
        return Sample([data, roi, None, np.array([1, 2, *draw.sizes(2, 1, 12)])], attributes)
    scales = [1, 1, *draw.choices([0.5, 0.6, 1, 1.5, 1.7, 2, 3], k=2)]
    return Sample([data, roi, np.array(scales, "float32")], attributes)


@makes("GridSample")
def grid_sample(draw, op):
    rank = draw.randint(2, 3)
    attributes = {
        "mode": draw.choice(["linear", "nearest", "cubic"]),
        "padding_mode": draw.choice(["zeros", "border", "reflection"]),
        "align_corners": draw.flag(),
    }
    inputs = [draw.reals([2, 2, *draw.sizes(rank, 2, 5)]), draw.reals([2, *draw.sizes(rank), rank], -3, 3)]
    return Sample(inputs, attributes)


@makes("RoiAlign")
def roi_align(draw, op):
    attributes = {
        "mode": draw.choice(["avg", "max"]),
        "coordinate_transformation_mode": draw.choice(["half_pixel", "output_half_pixel"]),
        "output_height": draw.randint(1, 3),
        "output_width": draw.randint(1, 3),
        "sampling_ratio": draw.randint(0, 2),
        "spatial_scale": draw.choice([0.5, 1.0]),
    }
    count = draw.randint(0, 3)
    boxes = np.sort(draw.reals([count, 2, 2], -3, 12), axis=1).reshape(count, 4)
    return Sample([draw.reals([2, 2, 5, 7]), boxes, draw.between([count], 0, 1)], attributes)


@makes("NonMaxSuppression")
def suppression(draw, op):
    batch, classes, count = *draw.sizes(2), draw.randint(0, 9)
    inputs = [
        draw.between([batch, count, 4], 0, 4, "float32"),
        draw.small([batch, classes, count], "float32"),
    ]
    inputs += [draw.between([1], 0, 6), np.array([draw.choice([0, 0.25, 0.5])], "float32")]
    return Sample([*inputs, draw.maybe(draw.small([1], "float32"))], {"center_point_box": draw.flag()})


@makes("RNN GRU LSTM")
def recurrence(draw, op):
    direction = draw.choice(["forward", "reverse", "bidirectional"])
    ways, (steps, batch, width, size) = 1 + (direction == "bidirectional"), draw.sizes(4)
    rows = size * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    inputs = [draw.reals(shape) for shape in ([steps, batch, width], [ways, rows, width], [ways, rows, size])]
    shortest = int(op == "RNN")  # ONNX Runtime gives an empty sequence there the state of another
    optional = [
        draw.reals([ways, 2 * rows]),
        draw.between([batch], shortest, steps, "int32"),
        draw.reals([ways, batch, size]),
    ]
    attributes = {"direction": direction, "hidden_size": size, "clip": draw.maybe(0.5)}
    if op == "GRU":
        attributes["linear_before_reset"] = draw.flag()
    if op == "LSTM":
        optional += [draw.reals([ways, batch, size]), draw.reals([ways, 3 * size])]
        attributes["input_forget"] = draw.flag()
    return Sample(inputs + [draw.maybe(data) for data in optional], attributes, 3 if op == "LSTM" else 2)


@makes("Attention")
def attention(draw, op):
    batch, heads, sharing, queries, keys, past, width = draw.sizes(7)
    inputs = [draw.reals([batch, heads * sharing, queries, width])]
    inputs += [draw.reals([batch, heads, keys, width]) for _ in range(2)]
    mask = [*draw.broadcastable([batch, heads * sharing]), queries, past + keys]
    inputs.append(draw.choice([None, draw.reals(mask), draw.wild(mask, "bool")]))
    inputs += [draw.reals([batch, heads, past, width]) for _ in range(2)]
    causal = int(draw.flag() and (queries > 1 or keys == 1))  # ONNX Runtime lets one query see all new keys
    return Sample(inputs, {"is_causal": causal, "scale": draw.maybe(0.3)}, 3)
