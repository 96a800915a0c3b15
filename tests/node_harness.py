"""Gives a node test inputs and outputs that any runtime can be handed.

A .npz file, like ONNX Runtime's `run`, holds only tensors of NumPy's own types. So other values are built and
taken apart by nodes that are added to the test's graph.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Two steps of a 16-bit float. The recorded results round inside sums, where the spec leaves that open.
RELATIVE_ERRORS = {"float16": 2**-9, "bfloat16": 2**-6}


def fits_npz(array):
    return array.dtype.type.__module__ == "numpy" and array.dtype.kind in "biufc"


def matches(found, wanted, dtype):
    """`dtype` is the output's type before the harness widened it."""
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return False
    if wanted.dtype.kind != "f":
        return np.array_equal(found, wanted)
    return np.allclose(found, wanted, rtol=RELATIVE_ERRORS.get(dtype.name, 1e-3), atol=1e-6, equal_nan=True)


class Harness:
    """A node test's model, with tensors that fit a .npz file for all of its inputs and outputs."""

    def __init__(self, model, inputs, outputs):
        self.graph = model.graph
        self.feeds, self.wanted, self.types = {}, {}, {}
        declared_inputs, declared_outputs = list(self.graph.input), list(self.graph.output)
        body = list(self.graph.node)
        del self.graph.input[:], self.graph.output[:], self.graph.node[:]
        for declared, value in zip(declared_inputs, inputs, strict=True):
            self.supply(declared.name, declared.type, value)
        self.graph.node.extend(body)
        for declared, value in zip(declared_outputs, outputs, strict=True):
            self.expect(declared.name, declared.type, value)

    def add(self, op, inputs, output, **attributes):
        self.graph.node.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def store(self, name, array):
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def supply(self, name, value_type, value):
        if value_type.HasField("optional_type"):
            held = value_type.optional_type.elem_type
            if value is None:
                return self.add("Optional", [], name, type=held)
            return self.add("Optional", [self.supply(f"{name}.held", held, value)], name)
        if value_type.HasField("sequence_type"):
            if not value:
                dtype = value_type.sequence_type.elem_type.tensor_type.elem_type
                return self.add("SequenceEmpty", [], name, dtype=dtype)
            members = [self.store(f"{name}.{index}", member) for index, member in enumerate(value)]
            return self.add("SequenceConstruct", members, name)
        if not fits_npz(value):
            return self.store(name, value)
        self.graph.input.append(helper.make_value_info(name, value_type))
        self.feeds[name] = value
        return name

    def expect(self, name, value_type, value):
        if value_type.HasField("optional_type"):
            self.expect_tensor(
                self.add("OptionalHasElement", [name], f"{name}.has"), np.array(value is not None)
            )
            if value is not None:
                held = self.add("OptionalGetElement", [name], f"{name}.held")
                self.expect(held, value_type.optional_type.elem_type, value)
        elif value_type.HasField("sequence_type"):
            self.expect_tensor(self.add("SequenceLength", [name], f"{name}.length"), np.array(len(value)))
            for index, member in enumerate(value):
                position = self.store(f"{name}.position{index}", np.array(index))
                self.expect_tensor(self.add("SequenceAt", [name, position], f"{name}.at{index}"), member)
        else:
            self.expect_tensor(name, value)

    def expect_tensor(self, name, array):
        dtype = array.dtype
        if not fits_npz(array) and array.dtype != object:
            name, array = (
                self.add("Cast", [name], f"{name}.wide", to=TensorProto.FLOAT),
                array.astype("float32"),
            )
        self.graph.output.append(helper.make_empty_tensor_value_info(name))
        self.wanted[name], self.types[name] = array, dtype

    def differing(self, found, wanted):
        """The names of the outputs that differ."""
        return [name for name, dtype in self.types.items() if not matches(found[name], wanted[name], dtype)]
