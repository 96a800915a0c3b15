"""Recognises the runs about which the contract promises nothing, from the tensors of the main graph."""

import json
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from .runtime import Array, Arrays

EXACT_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
OMITTED = np.zeros(0)

Excuse = Callable[[list[Array], Array], bool]  # from the inputs of a node and its first output


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next((onnx.helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def copies_into_empty(node: onnx.NodeProto, data: Array, target: Array) -> bool:
    copied = [size for size, entry in zip(data.shape, target, strict=False) if entry == 0]
    return data.size == 0 and any(copied) and not attribute(node, "allowzero")


def joins_unlike_shapes(node: onnx.NodeProto, parts: list[Array]) -> bool:
    if len({part.shape for part in parts}) == 1:
        return False
    if len({part.ndim for part in parts}) > 1:
        return True
    return len({tuple(np.delete(part.shape, attribute(node, "axis"))) for part in parts}) > 1


def pads_too_far(node: onnx.NodeProto, inputs: list[Array]) -> bool:
    """ONNX Runtime reads outside its input for a wide reflection, and for a wide wrap in front."""
    pads = np.reshape(attribute(node, "pads") or inputs[1], (2, -1))
    extents = np.array(inputs[0].shape)[inputs[3] if len(inputs) > 3 else ...]
    left = np.maximum(extents + np.minimum(pads, 0).sum(axis=0), 1)
    too_far = {b"reflect": pads >= left, b"wrap": pads[0] > left}
    return bool(np.any(too_far.get(attribute(node, "mode"), False)))


def reduces_empty_by_odd_axis(node: onnx.NodeProto, inputs: list[Array]) -> bool:
    """ONNX Runtime keeps a negative axis, even without `keepdims`, and takes one past the rank."""
    axes = inputs[1] if len(inputs) > 1 else attribute(node, "axes", [attribute(node, "axis", 0)])
    drops = not attribute(node, "keepdims", 1)
    return inputs[0].size == 0 and any(0 < inputs[0].ndim <= axis or (drops and axis < 0) for axis in axes)


def overflows(node: onnx.NodeProto, inputs: list[Array], output: Array) -> bool:
    if output.dtype != np.int64:
        return False
    return bool(np.any(EXACT_ARITHMETIC[node.op_type](*(x.astype(object) for x in inputs)) != output))


def casts_out_of_range(source: Array, output: Array) -> bool:
    return source.dtype.kind == "f" and output.dtype.kind in "iu" and bool((np.trunc(source) != output).any())


def needs_first_cast(inputs: list[Array], output: Array) -> bool:
    """Of two casts in a row, ONNX Runtime may skip the first, though it cuts a value to 0."""
    return output.dtype == bool and bool((inputs[0].astype(bool) != output).any())


def cast_pairs(graph: onnx.GraphProto) -> list[tuple[str, str]]:
    """The input and the output of two casts in a row, where nothing but casts reads the first."""
    casts = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "Cast"}
    held = {name for n in graph.node if n.op_type != "Cast" for name in n.input}
    held |= {value.name for value in graph.output}
    return [(casts[middle], last) for last, middle in casts.items() if middle in casts and middle not in held]


def excuse_for(node: onnx.NodeProto) -> Excuse | None:
    if node.op_type == "Reshape":
        return lambda inputs, _: copies_into_empty(node, *inputs)
    if node.op_type == "Concat":
        return lambda inputs, _: joins_unlike_shapes(node, inputs)
    if node.op_type == "Pad":
        return lambda inputs, _: pads_too_far(node, inputs)
    if node.op_type.startswith(("Reduce", "Arg")):
        return lambda inputs, _: reduces_empty_by_odd_axis(node, inputs)
    if node.op_type in EXACT_ARITHMETIC:
        return lambda inputs, output: overflows(node, inputs, output)
    if node.op_type == "Mod":
        return lambda inputs, _: not inputs[1].all()
    if node.op_type == "Cast":
        return lambda inputs, output: casts_out_of_range(inputs[0], output)
    return None


def promised_runs(model: onnx.ModelProto, runs: list[Arrays]) -> list[Arrays]:
    """Each run has the inputs and everything that the main graph computes."""
    suspects = [(e, list(n.input), n.output[0]) for n in model.graph.node if (e := excuse_for(n))]
    suspects += [(needs_first_cast, [source], last) for source, last in cast_pairs(model.graph)]
    read = {name for _, inputs, _ in suspects for name in inputs}
    constants = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer if t.name in read}

    def is_excused(values: Arrays) -> bool:
        return any(
            excuse([values.get(name, OMITTED) for name in inputs], values[output])
            for excuse, inputs, output in suspects
        )

    return [run for run in runs if not is_excused(constants | run)]


def stacks_nothing(model: onnx.ModelProto, tensors: Arrays) -> bool:
    """ONNX Runtime shapes the stack of a Loop with no trips by its own inference, which `run` lacks."""
    loops = (node for node in model.graph.node if node.op_type == "Loop")
    return any(len(tensors[name]) == 0 for loop in loops for name in loop.output[len(loop.input) - 2 :])


def stacks_unlike_shapes(error: str) -> bool:
    """ONNX Runtime takes per-trip outputs that agree only in their number of elements. `run` refuses them."""
    change = re.search(r"a scan output changes from \w+(\[.*?\]) to \w+(\[.*?\])", error)
    return change is not None and len({math.prod(json.loads(shape)) for shape in change.groups()}) == 1


def disputed_slices(graph: onnx.GraphProto, outer: Arrays) -> bool:
    """Whether a Slice steps down to an end that ONNX Runtime's kernel and its inference read differently."""
    known = outer | {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            known[node.output[0]] = onnx.numpy_helper.to_array(attribute(node, "value"))
        if node.op_type == "Slice" and len(node.input) == 5 and known.keys() >= set(node.input[2::2]):
            ends, steps = (known[name] for name in node.input[2::2])
            if np.any(np.isin(ends, (2**31 - 1, 2**63 - 1)) & (steps < 0)):
                return True
        if any(disputed_slices(a.g, known) for a in node.attribute if a.HasField("g")):
            return True
    return False


def keeps_empty_axis(model: onnx.ModelProto, run: Arrays) -> bool:
    """Whether a reduction left a size of 0 where ONNX Runtime's inference has 1."""
    known = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | run
    for node in model.graph.node:
        if node.op_type.startswith("Reduce") and attribute(node, "keepdims", 1):
            axes = known[node.input[1]] if len(node.input) > 1 else attribute(node, "axes", [])
            if any(axis < 0 and run[node.output[0]].shape[axis] == 0 for axis in axes):
                return True
    return False


def misled_by_true_shapes(model: onnx.ModelProto, run: Arrays, error: str) -> bool:
    """The faults of ONNX Runtime's own inference in docs/onnx-runtime.md, which true shapes bring out."""
    if "[ShapeInferenceError] K input must be a one-dimensional tensor" in error:
        return True
    is_about_shapes = "OrtValue shape verification failed" in error or "[ShapeInferenceError]" in error
    return is_about_shapes and (disputed_slices(model.graph, {}) or keeps_empty_axis(model, run))


def nears_float_limit(tensors: Arrays) -> bool:
    """Whether a float is so large that the limit on sizes in float32 may be what excludes the run."""
    floats = (x for x in tensors.values() if isinstance(x, np.ndarray) and x.dtype == np.float32)
    return any(np.any(np.abs(x) >= 1 << 20) for x in floats)
