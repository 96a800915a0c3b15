"""Recognises the runs about which the contract promises nothing, from the tensors of the main graph."""

import operator
import re
from typing import Any

import numpy as np
import onnx

from .fault import Fault
from .runtime import CRASHED, Array, Arrays
from .trace import Trace, constants_of, used_names

EXACT_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Pow": operator.pow}
TOO_LARGE = re.compile(r"bad_alloc|[Ff]ailed to allocate|Integer overflow|size overflow")


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next((onnx.helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def copies_into_empty(node: onnx.NodeProto, data: Array, target: Array) -> bool:
    copied = [size for size, entry in zip(data.shape, target, strict=False) if entry == 0]
    return data.size == 0 and any(copied) and not attribute(node, "allowzero")


def joins_unlike_empties(node: onnx.NodeProto, parts: list[Array]) -> bool:
    """Whether the operands disagree off the axis, though those with elements do not."""
    axis = None if attribute(node, "new_axis") else attribute(node, "axis")

    def off_axis(part: Array) -> tuple[int, ...]:
        return tuple(-1 if axis in (at, at - part.ndim) else size for at, size in enumerate(part.shape))

    return len(set(map(off_axis, parts))) > 1 >= len({off_axis(part) for part in parts if part.size})


def leaves_int64(node: onnx.NodeProto, inputs: list[Array], output: Array) -> bool:
    if output.dtype != np.int64:
        return False
    if node.op_type == "Cast":
        return inputs[0].dtype.kind == "f" and not np.all(np.abs(inputs[0].astype(float)) < 2.0**63)
    exact = EXACT_ARITHMETIC[node.op_type](*(x.astype(object) for x in inputs))
    return not np.all((exact >= -(2**63)) & (exact < 2**63))


def largest_size_in_float32(graph: onnx.GraphProto, tensors: Arrays, constants: Arrays) -> float:
    """Of the numbers that were cast from an integer, and of those computed from such and from constants."""
    sized: set[str] = set()
    for node in graph.node:
        result = tensors.get(node.output[0])
        if not isinstance(result, np.ndarray) or result.dtype != np.float32 or result.size != 1:
            continue
        is_cast = (
            node.op_type == "Cast"
            and node.input[0] not in constants
            and tensors[node.input[0]].dtype == np.int64
        )
        if is_cast or (sized.intersection(node.input) and set(node.input) <= sized | constants.keys()):
            sized.add(node.output[0])
    return max((abs(tensors[name].item()) for name in sized), default=0)


def accident(model: onnx.ModelProto, run: Arrays) -> str | None:
    constants = constants_of(model.graph)
    tensors = constants | run
    for node in model.graph.node:
        if not all(name in tensors for name in node.input):
            continue
        inputs = [tensors[name] for name in node.input]
        if node.op_type == "Reshape" and node.input[1] not in constants and copies_into_empty(node, *inputs):
            return "a computed 0 in a Reshape of an empty tensor"
        parts = list(inputs[0]) if node.op_type == "ConcatFromSequence" else inputs
        if node.op_type.startswith("Concat") and joins_unlike_empties(node, parts):
            return "a Concat of empty operands that disagree"
        is_arithmetic = node.op_type in (*EXACT_ARITHMETIC, "Cast") and node.output[0] in tensors
        if is_arithmetic and leaves_int64(node, inputs, tensors[node.output[0]]):
            return "a value that leaves int64"
    return None


def taken_on_trust(model: onnx.ModelProto, run: Arrays) -> str | None:
    """What the run does that the contract takes never to happen. It may lack tensors, if it failed."""
    constants = constants_of(model.graph)
    if largest_size_in_float32(model.graph, constants | run, constants) >= 2**24:
        return "a size of 2^24 or more in float32"
    return accident(model, run)


def promised_runs(model: onnx.ModelProto, runs: list[Arrays]) -> list[Arrays]:
    """For tests at small sizes. Each run has the inputs and everything that the main graph computes."""
    return [run for run in runs if not accident(model, run)]


def has_open_stack(node: onnx.NodeProto, run: Arrays) -> bool:
    """Whether a Loop made no trip, and the file does not state all the sizes of a stack's parts."""
    carried = len(node.input) - 2
    parts = attribute(node, "body").output[1 + carried :]
    return any(
        name in run
        and len(run[name]) == 0
        and not (
            part.type.tensor_type.HasField("shape")
            and all(dim.HasField("dim_value") for dim in part.type.tensor_type.shape.dim)
        )
        for name, part in zip(node.output[carried:], parts, strict=False)
    )


def executor_may_differ(model: onnx.ModelProto, run: Arrays, fault: Fault) -> str | None:
    """Where docs/onnx-runtime.md says that `run` does not do as ONNX Runtime does."""
    for node in model.graph.node:
        if node.op_type == "Loop" and fault.kind == "changed output" and has_open_stack(node, run):
            return "an open size in the stack of a Loop with no trips"
        if node.op_type in ("Softmax", "LogSoftmax") and "is out of range" in fault.detail:
            data = run.get(node.input[0])
            if (
                data is not None
                and data.size == 0
                and not -data.ndim <= attribute(node, "axis", -1) < data.ndim
            ):
                return "a Softmax of an empty tensor along an axis that it lacks"
    return None


def has_op(node: onnx.NodeProto, op: str) -> bool:
    return node.op_type == op or any(has_op(inner, op) for a in node.attribute for inner in a.g.node)


def steered_by_data(graph: onnx.GraphProto) -> set[str]:
    """The tensors that come of an integer input or a NonZero, the recipes' two ways from data to sizes."""
    steered = {v.name for v in graph.input if v.type.tensor_type.elem_type == onnx.TensorProto.INT64}
    for node in graph.node:
        if has_op(node, "NonZero") or not steered.isdisjoint(used_names([node])):
            steered.update(node.output)
    return steered


def no_refusal(model: onnx.ModelProto, run: Trace) -> str | None:
    """Why a failure of the original does not count as one for the sizes of its inputs."""
    refusing = [node for node, error in run.failures if error != CRASHED and not TOO_LARGE.search(error)]
    if run.failures and not refusing:
        return "the original crashes or runs out of memory"
    if not refusing:
        return "the original fails, though each of its nodes runs"
    steered = steered_by_data(model.graph)
    return "a failure by data" if all(node.output[0] in steered for node in refusing) else None
