"""Recognises the runs about which the contract promises nothing, from the tensors of the main graph."""

import operator
from typing import Any

import numpy as np
import onnx

from .runtime import Array, Arrays

EXACT_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next((onnx.helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def copies_into_empty(node: onnx.NodeProto, data: Array, target: Array) -> bool:
    copied = [size for size, entry in zip(data.shape, target, strict=False) if entry == 0]
    return data.size == 0 and any(copied) and not attribute(node, "allowzero")


def joins_unlike_shapes(node: onnx.NodeProto, parts: list[Array]) -> bool:
    return len({tuple(np.delete(part.shape, attribute(node, "axis"))) for part in parts}) > 1


def pads_too_far(node: onnx.NodeProto, inputs: list[Array]) -> bool:
    """ONNX Runtime reads outside its input for a wide reflection, and for a wide wrap in front."""
    pads = np.reshape(attribute(node, "pads") or inputs[1], (2, -1))
    extents = np.array(inputs[0].shape)[inputs[3] if len(inputs) > 3 else ...]
    left = np.maximum(extents + np.minimum(pads, 0).sum(axis=0), 1)
    too_far = {b"reflect": pads >= left, b"wrap": pads[0] > left}
    return bool(np.any(too_far.get(attribute(node, "mode"), False)))


def reduces_empty_by_negative_axis(node: onnx.NodeProto, inputs: list[Array]) -> bool:
    """ONNX Runtime then keeps the axis, which without `keepdims` gives a result of the wrong rank."""
    axes = inputs[1] if len(inputs) > 1 else attribute(node, "axes", [attribute(node, "axis", 0)])
    return inputs[0].size == 0 and not attribute(node, "keepdims", 1) and any(axis < 0 for axis in axes)


def is_excused(node: onnx.NodeProto, inputs: list[Array], output: Array) -> bool:
    if node.op_type == "Reshape":
        return copies_into_empty(node, *inputs)
    if node.op_type == "Concat":
        return joins_unlike_shapes(node, inputs)
    if node.op_type == "Pad":
        return pads_too_far(node, inputs)
    if node.op_type.startswith(("Reduce", "Arg")):
        return reduces_empty_by_negative_axis(node, inputs)
    if node.op_type in EXACT_ARITHMETIC and output.dtype == np.int64:
        return bool(np.any(EXACT_ARITHMETIC[node.op_type](*(x.astype(object) for x in inputs)) != output))
    if node.op_type == "Mod":
        return not inputs[1].all()
    if node.op_type == "Cast" and inputs[0].dtype.kind == "f" and output.dtype.kind in "iu":
        return bool(np.any(np.trunc(inputs[0]) != output))
    return False


def carries_no_promise(model: onnx.ModelProto, tensors: Arrays) -> bool:
    """`tensors` has the inputs and everything that the main graph computes."""
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | tensors
    return any(
        is_excused(node, [values.get(name, np.zeros(0)) for name in node.input], values[node.output[0]])
        for node in model.graph.node
    )


def nears_float_limit(tensors: Arrays) -> bool:
    """Whether a float is so large that the limit on sizes in float32 may be what excludes the run."""
    floats = (x for x in tensors.values() if isinstance(x, np.ndarray) and x.dtype == np.float32)
    return any(np.any(np.abs(x) >= 1 << 20) for x in floats)
