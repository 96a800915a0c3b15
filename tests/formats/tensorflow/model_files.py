"""Writes small GraphDefs and TFLite models, without TensorFlow."""

import struct

import flatbuffers
import numpy as np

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
TFLITE_TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int8": 9}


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


def flat_table(builder, fields):
    """`fields` maps slots to NumPy scalars, arrays, text, tables and lists of tables."""

    def place(value):
        if isinstance(value, dict):
            return flat_table(builder, value)
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        tables = [place(item) for item in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()

    offsets = {slot: place(value) for slot, value in fields.items() if not isinstance(value, np.generic)}
    builder.StartObject(max(fields, default=0) + 1)
    for slot, value in fields.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{value.dtype.name.capitalize()}Slot")(slot, value.item(), None)
    return builder.EndObject()


class Tflite:
    """Each method gives the index of a tensor. What no op reads is an output."""

    def __init__(self):
        self.tensors, self.buffers, self.codes, self.operators, self.inputs = [], [{}], [], [], []

    def tensor(self, name, dtype, shape=None, more=None):
        table = {1: np.int8(TFLITE_TYPES[np.dtype(dtype).name]), 3: name, **(more or {})}
        if shape is not None:
            table |= {0: np.abs(np.array(shape, np.int32)), 8: np.int8(1)}
            table |= {7: np.array(shape, np.int32)} if -1 in shape else {}
        self.tensors.append(table)
        return len(self.tensors) - 1

    def input(self, name, dtype, shape, more=None):
        self.inputs.append(self.tensor(name, dtype, shape, more))
        return self.inputs[-1]

    def constant(self, array, more=None):
        self.buffers.append({0: np.frombuffer(array.tobytes(), np.uint8)})
        return self.tensor(
            "constant", array.dtype, array.shape, {2: np.uint32(len(self.buffers) - 1), **(more or {})}
        )

    def op(self, code, name, inputs, options=None, dtype=np.float32, more=None):
        """`code` is a builtin's number or a custom op's name."""
        self.codes.append({0: np.int8(32), 1: code} if isinstance(code, str) else {3: np.int32(code)})
        output = self.tensor(name, dtype, more=more)
        edges = {1: np.array(inputs, np.int32), 2: np.array([output], np.int32)}
        self.operators.append({0: np.uint32(len(self.codes) - 1), **edges, 4: options or {}})
        return output

    def write(self, folder, signatures=()):
        """A signature is its key, and the tensors of its inputs and outputs by name. It gets a subgraph."""
        read = {tensor for operator in self.operators for tensor in operator[1]}
        outputs = [tensor for operator in self.operators for tensor in operator[2] if tensor not in read]
        graph = {
            0: self.tensors,
            1: np.array(self.inputs, np.int32),
            2: np.array(outputs, np.int32),
            3: self.operators,
        }
        graphs, tables = [], []
        for key, *sides in signatures:
            maps = [[{0: name, 1: np.uint32(tensor)} for name, tensor in side.items()] for side in sides]
            tables.append({0: maps[0], 1: maps[1], 2: key, 4: np.uint32(len(graphs))})
            graphs.append(graph | {2: np.int32(list(dict.fromkeys(sides[1].values())))})
        model = {0: np.uint32(3), 1: self.codes, 2: graphs or [graph], 4: self.buffers, 7: tables}
        builder = flatbuffers.Builder()
        builder.Finish(flat_table(builder, model), b"TFL3")
        (folder / "model.tflite").write_bytes(builder.Output())
        return folder / "model.tflite"
