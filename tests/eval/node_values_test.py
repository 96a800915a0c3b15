"""The onnx package's node tests, through `shapewright run`.

A .npz file holds only tensors of NumPy's own types, so other values are built and taken apart by nodes that
are added to the test's graph.
"""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from tests.node_cases import node_cases

PASSING = 1601  # docs/kernels.md gives this count
# ONNX Runtime departs from the recorded result here, and the executor follows ONNX Runtime.
JUDGED_BY_ONNX_RUNTIME = {
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
}


def fits_npz(array):
    return array.dtype.isbuiltin == 1 and array.dtype.kind in "biufc"


class Harness:
    """A node test's model, with tensors that fit a .npz file for all of its inputs and outputs."""

    def __init__(self, model, inputs, outputs):
        self.graph = model.graph
        self.feeds, self.wanted = {}, {}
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
        if not fits_npz(array) and array.dtype != object:
            name, array = (
                self.add("Cast", [name], f"{name}.wide", to=TensorProto.FLOAT),
                array.astype("float32"),
            )
        self.graph.output.append(helper.make_empty_tensor_value_info(name))
        self.wanted[name] = array


def matches(found, wanted):
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return False
    if wanted.dtype.kind != "f":
        return np.array_equal(found, wanted)
    return np.allclose(found, wanted, rtol=1e-3, atol=1e-6, equal_nan=True)


def judge(case, shapewright, scratch):
    """Returns `passed`, `no kernel`, or what went wrong."""
    model, inputs, outputs = case.model(), case.inputs, case.outputs
    if case.name in JUDGED_BY_ONNX_RUNTIME:
        feeds = {value.name: array for value, array in zip(model.graph.input, inputs, strict=True)}
        outputs = onnxruntime.InferenceSession(case.serialized).run(None, feeds)
    harness = Harness(model, inputs, outputs)
    onnx.save(model, scratch / "model.onnx")
    np.savez(scratch / "in.npz", **harness.feeds)
    arguments = ("model.onnx", "--inputs", "in.npz", "--outputs", "out.npz", "--threads", 1)
    result = shapewright("run", *arguments, cwd=scratch, check=False)
    if result.returncode != 0:
        lacks_kernel = result.returncode == 1 and "no kernel" in result.stderr
        return "no kernel" if lacks_kernel else f"status {result.returncode}: {result.stderr}"
    with np.load(scratch / "out.npz") as found:
        wrong = [name for name, wanted in harness.wanted.items() if not matches(found[name], wanted)]
    return f"wrong {wrong}" if wrong else "passed"


def test_every_node_test_with_kernels_passes(shapewright, tmp_path):
    verdicts = {case.name: judge(case, shapewright, tmp_path) for case in node_cases()}
    failures = [
        f"{name}: {verdict}" for name, verdict in verdicts.items() if verdict not in ("passed", "no kernel")
    ]
    assert not failures, "\n".join(failures)
    assert list(verdicts.values()).count("passed") == PASSING
