"""Holds what a model states, and the outputs that it gives, against the tensors of a real run."""

import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any

import numpy as np
import onnx

from .fault import Fault
from .runtime import Array, Arrays

FUNCTIONS = {"min": min, "max": max, "abs": abs}


@functools.lru_cache(maxsize=10_000)
def compiled(formula: str) -> CodeType:
    return compile(formula.strip(), "<formula>", "eval")


def evaluate(formula: str, sizes: dict[str, int]) -> Any:
    """None if it names a size that is not given. The formulas are the command's own, so they are trusted."""
    if formula.isdecimal():
        return int(formula)
    if formula in sizes:
        return sizes[formula]
    try:
        return eval(compiled(formula), {"__builtins__": FUNCTIONS, "dim": sizes.__getitem__}, sizes)
    except (NameError, KeyError):
        return None
    except ZeroDivisionError:
        return "a division by 0"


def named_axes(model: onnx.ModelProto, arrays: Arrays) -> list[tuple[str, int]]:
    return [
        (dim.dim_param, size)
        for value in model.graph.input
        for dim, size in zip(value.type.tensor_type.shape.dim, arrays[value.name].shape, strict=False)
        if dim.dim_param
    ]


def input_sizes(model: onnx.ModelProto, arrays: Arrays) -> dict[str, int]:
    return dict(named_axes(model, arrays))


def true_names(axes: list[tuple[str, int]]) -> dict[str, int] | None:
    """What each name stands for. None if one has two sizes, or says `n + 1` of another size than that."""
    sizes = dict(axes)
    plain = {name: size for name, size in axes if name.isidentifier()}
    holds = all(sizes[name] == size and evaluate(name, plain) in (None, size) for name, size in axes)
    return sizes if holds else None


def annotated_dims(model: onnx.ModelProto) -> dict[str, list[str]]:
    return {
        value.name: [
            str(dim.dim_value) if dim.HasField("dim_value") else dim.dim_param or "None"
            for dim in value.type.tensor_type.shape.dim
        ]
        for value in [*model.graph.value_info, *model.graph.output]
        if value.type.tensor_type.HasField("shape")
    }


def requirements(model: onnx.ModelProto) -> list[str]:
    stated = (entry.value for entry in model.metadata_props if entry.key == "shapewright.requires")
    return [line for text in stated for line in text.replace(";", "\n").splitlines() if line.strip()]


class Annotations:
    """What a model states of its main graph, read once for all runs."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.dims = [(name, tuple(dims)) for name, dims in annotated_dims(model).items()]
        self.facts = requirements(model)
        self.types = [
            (value.name, onnx.helper.tensor_dtype_to_np_dtype(stated))
            for value in [*model.graph.value_info, *model.graph.output]
            if (stated := value.type.tensor_type.elem_type)
        ]

    def faults(self, tensors: Arrays, sizes: dict[str, int] | None) -> Iterator[Fault]:
        """A fresh symbol takes its size where it first stands alone, and must keep it.

        Without `sizes` the names are not true, and only types, ranks and constants are judged.
        """
        for name, stated in self.types:
            if name in tensors and tensors[name].dtype != stated:
                yield Fault("wrong type", f"{name} is {tensors[name].dtype}")
        # Most tensors share their shapes, so each pair of a stated and a real shape is judged once.
        pairs = {(dims, tensors[name].shape): name for name, dims in self.dims if name in tensors}
        known = dict(sizes or {})
        for dims, shape in pairs if sizes is not None else ():
            for dim, size in zip(dims, shape, strict=False):
                if dim.isidentifier() and dim != "None":
                    known.setdefault(dim, size)
        for (dims, shape), name in pairs.items():
            if len(dims) != len(shape) or any(
                evaluate(dim, known) not in (None, size) for dim, size in zip(dims, shape, strict=True)
            ):
                yield Fault("wrong dimension", f"{name} is [{', '.join(dims)}] but really {list(shape)}")

    def false_facts(self, sizes: dict[str, int] | None) -> Iterator[Fault]:
        for fact in self.facts if sizes is not None else ():
            if evaluate(fact, sizes or {}) not in (True, None):
                yield Fault("false requirement", fact)


def wrong_annotations(model: onnx.ModelProto, tensors: Arrays, sizes: dict[str, int]) -> Iterator[Fault]:
    return Annotations(model).faults(tensors, sizes)


def same_elements(old: Array, new: Array, may_round: bool) -> bool:
    """A sum that is rounded in another way is off by a share of its terms, however small it is itself."""
    if old.tobytes() == new.tobytes():
        return True
    if old.dtype.kind != "f":
        return False
    slack = 1e-5 * np.abs(old[np.isfinite(old)]).max(initial=1) if may_round else 0
    return bool(np.allclose(old, new, rtol=1e-5, atol=slack, equal_nan=True))


def same_bits(old: Array, new: Array) -> bool:
    """But for those of a NaN."""
    is_number = old == old
    return old[is_number].tobytes() == new[is_number].tobytes() and bool(np.all(is_number == (new == new)))


def changed_output(before: Arrays, after: Arrays, may_round: bool = False) -> str | None:
    for name, old in before.items():
        new = after.get(name)
        if new is None:
            return f"{name} is gone"
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            return f"{name} was {old.dtype}{list(old.shape)} and is {new.dtype}{list(new.shape)}"
        if not same_elements(old, new, may_round):
            return f"{name} was {old.ravel()[:8]} and is {new.ravel()[:8]}"
    return None
