"""At any type and opset, a graph that the checker and ONNX Runtime take is rewritten into another."""

import itertools
import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.rewrite.valid_models import checked_session, results

ELEMENTS = [number for number in TensorProto.DataType.values() if number != TensorProto.UNDEFINED]
# The first opset at which a list is an operand, and not an attribute.
OPERANDS_SINCE = {"Slice": 10, "Pad": 11, "Squeeze": 13, "Unsqueeze": 13, "Split": 13}


class Part:
    """A few nodes on a tensor of shape [n, 4], which is an input or is cast from one."""

    def __init__(self, name, opset, element, through_casts, pattern):
        self.name, self.opset, self.element = name, opset, element
        self.nodes, self.constants = [], []
        outer = TensorProto.FLOAT if through_casts else element
        self.input = helper.make_tensor_value_info(name, outer, ["n", 4])
        made = pattern(self, self.op("Cast", name, to=element) if through_casts else name)
        self.outputs = [
            helper.make_tensor_value_info(
                self.op("Cast", result, to=outer) if through_casts else result, outer, [None] * rank
            )
            for result, rank in made
        ]

    def op(self, op, *inputs, **attributes):
        if self.opset >= OPERANDS_SINCE.get(op, 99):
            lists = [key for key, value in attributes.items() if isinstance(value, list)]
            inputs += tuple(self.ints(attributes.pop(key)) for key in lists)
        self.nodes.append(helper.make_node(op, inputs, [f"{self.name}_{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"{self.name}_c{len(self.constants)}"))
        return self.constants[-1].name

    def ints(self, values):
        return self.constant(np.array(values, np.int64))

    def cut(self, x, start, end, axis=1):
        return self.op("Slice", x, starts=[start], ends=[end], axes=[axis])

    def shaped(self, x, *pieces):
        """`None` stands for the shape of the input."""
        lists = [self.op("Shape", self.name) if piece is None else self.ints(piece) for piece in pieces]
        return self.op("Reshape", x, self.op("Concat", *lists, axis=0))

    def of_any_width(self, x):
        """With two unknown sizes, no constant target can stand for a shape."""
        self.input.type.tensor_type.shape.dim[1].dim_param = "m"
        return x

    def stored(self):
        return self.op("Cast", self.constant(np.ones((2, 2), np.float32)), to=self.element)


PATTERNS = {
    "unsqueeze": lambda p, x: [(p.shaped(p.of_any_width(x), [1], None), 3)],
    "flatten": lambda p, x: [(p.op("Reshape", p.shaped(x, None, [1]), p.ints([-1, 1])), 2)],
    "reshape": lambda p, x: [(p.op("Squeeze", p.op("Unsqueeze", x, axes=[0, 3]), axes=[0]), 3)],
    "same_shape": lambda p, x: [(p.shaped(x, None), 2)],
    "transposes": lambda p, x: [(p.op("Transpose", p.op("Transpose", x)), 2)],
    "twice": lambda p, x: [(p.op("Transpose", x), 2), (p.op("Transpose", x), 2)],
    "gather": lambda p, x: [(p.op("Gather", x, p.ints([1, 2]), axis=1), 2)],
    "split": lambda p, x: [(p.cut(x, 0, 1), 2), (p.cut(x, 1, 4), 2)],
    "cut_transpose": lambda p, x: [(p.cut(p.op("Transpose", x), 1, 3, 0), 2)],
    "cut_pad": lambda p, x: [(p.cut(p.op("Pad", x, pads=[0, 2, 0, 2]), 1, 7), 2)],
    "cut_concat": lambda p, x: [(p.cut(p.op("Concat", x, x, axis=1), 4, 6), 2)],
    "cut_tile": lambda p, x: [(p.cut(p.op("Tile", x, p.ints([1, 3])), 0, 8), 2)],
    "cut_expand": lambda p, x: [(p.cut(p.op("Expand", x, p.ints([3, 1, 1])), 0, 2, 0), 3)],
    "stored": lambda p, x: [(p.stored(), 2)],
    "stored_operand": lambda p, x: [
        (p.op("Concat", x, p.op("Reshape", p.stored(), p.ints([1, 4])), axis=0), 2)
    ],
}


def model_of(parts, ir_version):
    inputs = [part.input for part in parts]
    constants = [constant for part in parts for constant in part.constants]
    if ir_version < 4:
        inputs += [helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in constants]
    nodes = [node for part in parts for node in part.nodes]
    graph = helper.make_graph(nodes, "g", inputs, [y for part in parts for y in part.outputs], constants)
    return helper.make_model(
        graph, ir_version=ir_version, opset_imports=[helper.make_opsetid("", parts[0].opset)]
    )


def is_taken(model):
    try:
        checked_session(model)
        checked_session(model, optimized=True)
    except Exception:  # ONNX Runtime's errors share no narrower base class
        return False
    return True


@pytest.mark.parametrize("through_casts", [False, True], ids=["inputs", "casts"])
@pytest.mark.parametrize(
    ("opset", "ir_version"), [(7, 3), (8, 4), (9, 3), (11, 6), (13, 7), (19, 9), (21, 10), (25, 13)]
)
def test_every_written_op_exists_for_its_type(shapewright, tmp_path, opset, ir_version, through_casts):
    parts = [
        Part(f"{name}_{TensorProto.DataType.Name(element)}", opset, element, through_casts, pattern)
        for (name, pattern), element in itertools.product(PATTERNS.items(), ELEMENTS)
    ]
    parts = [part for part in parts if is_taken(model_of([part], ir_version))]
    before = model_of(parts, ir_version)
    onnx.save(before, tmp_path / "in.onnx")
    report = json.loads(
        shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--json").stdout
    )
    after = onnx.load(tmp_path / "out.onnx")
    session, with_defaults = checked_session(after), checked_session(after, optimized=True)
    assert [value.name for value in session.get_inputs()] == [part.name for part in parts]
    assert sum(report["steps"].values()) > len(parts) / 2
    if through_casts:
        feeds = {part.name: np.arange(12, dtype=np.float32).reshape(3, 4) % 2 for part in parts}
        wanted = results(checked_session(before), feeds)
        np.testing.assert_equal(results(session, feeds), wanted)
        np.testing.assert_equal(results(with_defaults, feeds), wanted)
