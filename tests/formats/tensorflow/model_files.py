"""Writes small GraphDefs and TFLite models, without TensorFlow."""

import copy
import struct

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

GRAPHDEF_TYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int8": 6,
    "int64": 9,
    "bool": 10,
    "float16": 19,
}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value):
    if isinstance(value, float):
        return varint(number * 8 + 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number * 8) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number * 8 + 2) + varint(len(value)) + value


def shape_proto(shape):
    return field(3, 1) if shape is None else b"".join(field(2, field(1, int(size))) for size in shape)


def attribute(value):
    """Bytes are an AttrValue as they are."""
    if isinstance(value, np.dtype):
        return field(6, GRAPHDEF_TYPES[value.name])
    if isinstance(value, list):
        return field(1, b"".join(field(3, item) for item in value))
    return (
        value if isinstance(value, bytes) else field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)
    )


VERSIONS = field(4, field(1, 2129))


class GraphDef:
    """Each method gives the name of its node."""

    def __init__(self):
        self.nodes = []

    def op(self, op, name, inputs=(), **attributes):
        entries = [field(5, field(1, key) + field(2, attribute(value))) for key, value in attributes.items()]
        parts = [field(1, name), field(2, op), *(field(3, source) for source in inputs), *entries]
        self.nodes.append(field(1, b"".join(parts)))
        return name

    def input(self, name, dtype, shape):
        return self.op("Placeholder", name, dtype=np.dtype(dtype), shape=field(7, shape_proto(shape)))

    def constant(self, array, values=None):
        """`values` are fields that stand in the place of the array's bytes."""
        header = field(1, GRAPHDEF_TYPES[array.dtype.name]) + field(2, shape_proto(array.shape))
        tensor = header + (field(4, array.tobytes()) if values is None else values)
        return self.op("Const", f"constant{len(self.nodes)}", dtype=array.dtype, value=field(8, tensor))

    def write(self, folder, ending=VERSIONS):
        (folder / "model.pb").write_bytes(b"".join(self.nodes) + ending)
        return folder / "model.pb"


def options(kind, **fields):
    return getattr(schema, f"{kind}OptionsT")(**fields)


class Tflite:
    """A subgraph. Its methods give indices of tensors. Without `outputs`, those are what no op reads."""

    def __init__(self, model=None):
        self.model = model or schema.ModelT(3, [], [], buffers=[schema.BufferT()])
        self.graph = schema.SubGraphT([], [], None, [])
        self.index, self.outputs = len(self.model.subgraphs), None
        self.model.subgraphs.append(self.graph)
        self.children = []

    def subgraph(self):
        self.children.append(Tflite(self.model))
        return self.children[-1]

    def tensor(self, name, dtype, shape=None, scale=None, zero=0, axis=0, **fields):
        """`dtype` is NumPy's, or the schema's name."""
        kind = getattr(schema.TensorType, dtype if isinstance(dtype, str) else np.dtype(dtype).name.upper())
        tensor = schema.TensorT(type=kind, name=name, **fields)
        if shape is not None:
            tensor.shape, tensor.hasRank = [abs(size) for size in shape], True
            tensor.shapeSignature = list(shape) if -1 in shape else None
        if scale is not None:
            scales = np.float32(scale).reshape(-1)
            zeros = np.broadcast_to(np.int64(zero), scales.shape).copy()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=zeros, quantizedDimension=axis
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, name, dtype, shape, **more):
        self.graph.inputs.append(self.tensor(name, dtype, shape, **more))
        return self.graph.inputs[-1]

    def constant(self, array, dtype=None, shape=None, **more):
        """With `dtype` or `shape`, the array only has its bytes."""
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        buffer = len(self.model.buffers) - 1
        return self.tensor("constant", dtype or array.dtype, shape or array.shape, buffer=buffer, **more)

    def node(self, op, inputs, outputs, settings=None, **fields):
        """`op` is a builtin's name, or else a custom op's. An input may be an array."""
        number = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        custom = op if number == schema.BuiltinOperator.CUSTOM else None
        self.model.operatorCodes.append(schema.OperatorCodeT(min(number, 127), custom, 1, number))
        inputs = [self.constant(item) if hasattr(item, "dtype") else item for item in inputs]
        operator = schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, outputs, **fields)
        for union in ("builtinOptions", "builtinOptions2") if settings else ():
            if kind := getattr(getattr(schema, "B" + union[1:]), type(settings).__name__[:-1], None):
                setattr(operator, union, settings)
                setattr(operator, f"{union}Type", kind)
        self.graph.operators.append(operator)
        return outputs

    def op(self, op, name, inputs, settings=None, dtype=np.float32, **more):
        return self.node(op, inputs, [self.tensor(name, dtype, **more)], settings)[0]

    def close(self):
        operators = self.graph.operators
        read = {tensor for operator in operators for tensor in operator.inputs}
        unread = [tensor for operator in operators for tensor in operator.outputs if tensor not in read]
        self.graph.outputs = unread if self.outputs is None else self.outputs
        for child in self.children:
            child.close()

    def write(self, folder, signatures=()):
        """A signature is its key, and the tensors of its inputs and outputs by name. It gets a subgraph."""
        self.close()
        model = copy.copy(self.model)
        if signatures:
            model.subgraphs, model.signatureDefs = [], []
        for key, *sides in signatures:
            maps = [[schema.TensorMapT(name, tensor) for name, tensor in side.items()] for side in sides]
            model.signatureDefs.append(schema.SignatureDefT(*maps, key, len(model.subgraphs)))
            model.subgraphs.append(copy.copy(self.graph))
            model.subgraphs[-1].outputs = list(dict.fromkeys(sides[1].values()))
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        (folder / "model.tflite").write_bytes(builder.Output())
        return folder / "model.tflite"
