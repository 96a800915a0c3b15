"""Holds the commands `infer`, `optimize` and `run` to what ONNX Runtime does with the original model."""

import functools
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import onnx

from .contract import (
    keeps_empty_axis,
    misled_by_true_shapes,
    nears_float_limit,
    promised_runs,
    stacks_nothing,
    stacks_unlike_shapes,
)
from .fault import Fault, invoke
from .form import form_faults
from .runtime import Arrays, Runner, run_each, with_every_output

EXECUTIONS_PER_GRAPH = 4
CHECKS = ("infer", "optimize", "form", "run")
FUNCTIONS = {"__builtins__": {"min": min, "max": max, "abs": abs}}


@dataclass
class Verdict:
    faults: list[Fault] = field(default_factory=list)
    runs: int = 0  # in which the original ran, inside the contract
    exact: int = 0  # dimensions that `infer` gave in terms of the inputs
    fresh: int = 0  # the others

    def count_dims(self, model: onnx.ModelProto, sizes: dict[str, int]) -> None:
        values = [evaluate(dim, sizes) for dims in annotated_dims(model).values() for dim in dims]
        self.fresh = values.count(None)
        self.exact = len(values) - self.fresh


@functools.lru_cache(maxsize=10_000)
def compiled(formula: str) -> CodeType:
    return compile(formula.strip(), "<formula>", "eval")


def evaluate(formula: str, sizes: dict[str, int]) -> Any:
    """None if it names a size that is not given. The formulas are the command's own, so they are trusted."""
    try:
        return eval(compiled(formula), FUNCTIONS, sizes)
    except NameError:
        return None
    except ZeroDivisionError:
        return "a division by 0"


def input_sizes(model: onnx.ModelProto, arrays: Arrays) -> dict[str, int]:
    return {
        dim.dim_param: size
        for value in model.graph.input
        for dim, size in zip(value.type.tensor_type.shape.dim, arrays[value.name].shape, strict=False)
        if dim.dim_param
    }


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
        self.types = [
            (value.name, onnx.helper.tensor_dtype_to_np_dtype(stated))
            for value in [*model.graph.value_info, *model.graph.output]
            if (stated := value.type.tensor_type.elem_type)
        ]

    def faults(self, tensors: Arrays, sizes: dict[str, int]) -> Iterator[Fault]:
        """A fresh symbol takes its size where it first stands alone, and must keep it."""
        for name, stated in self.types:
            if name in tensors and tensors[name].dtype != stated:
                yield Fault("wrong type", f"{name} is {tensors[name].dtype}")
        # Most tensors share their shapes, so each pair of a stated and a real shape is judged once.
        pairs = {(dims, tensors[name].shape): name for name, dims in self.dims if name in tensors}
        known = dict(sizes)
        for dims, shape in pairs:
            for dim, size in zip(dims, shape, strict=False):
                if dim.isidentifier():
                    known.setdefault(dim, size)
        for (dims, shape), name in pairs.items():
            if len(dims) != len(shape) or any(
                evaluate(dim, known) not in (None, size) for dim, size in zip(dims, shape, strict=True)
            ):
                yield Fault("wrong dimension", f"{name} is [{', '.join(dims)}] but really {list(shape)}")


def wrong_annotations(model: onnx.ModelProto, tensors: Arrays, sizes: dict[str, int]) -> Iterator[Fault]:
    return Annotations(model).faults(tensors, sizes)


def changed_outputs(original: onnx.ModelProto, before: Arrays, after: Arrays) -> Iterator[Fault]:
    for name in (value.name for value in original.graph.output):
        old, new = before[name], after.get(name)
        if new is None or (old.shape, old.dtype) != (new.shape, new.dtype):
            yield Fault(
                "changed output", f"{name} no longer has shape {list(old.shape)} and type {old.dtype}"
            )
        elif old.tobytes() != new.tobytes() and not (
            np.allclose(old, new, 1e-5, 0, True) if old.dtype.kind == "f" else np.array_equal(old, new)
        ):
            yield Fault("changed output", f"{name} was {old.ravel()[:8]} and is {new.ravel()[:8]}")


def in_run(fault: Fault, model: onnx.ModelProto, run: Arrays) -> Fault:
    given = {v.name: run[v.name].tolist() for v in model.graph.input if run[v.name].dtype.kind != "f"}
    return Fault(fault.kind, f"{fault.detail}, at {input_sizes(model, run) | given}", run)


def faults_of(
    model: onnx.ModelProto,
    result: onnx.ModelProto,
    runs: list[Arrays],
    rewritten: bool,
    runner: Runner = run_each,
) -> Iterator[Fault]:
    """`runs` has the inputs and all tensors of the original, for each run that carries a promise."""
    reruns = runner(with_every_output(result), runs) if rewritten else runs
    annotations, facts = Annotations(result), requirements(result)
    for before, after, outputs in zip(runs, reruns, runner(result, runs), strict=True):
        sizes = input_sizes(model, before)
        unmet = [fact for fact in facts if evaluate(fact, sizes) not in (True, None)]
        if unmet:
            found = [] if nears_float_limit(before) else [Fault("false requirement", unmet[0])]
        elif isinstance(after, str):
            is_excused = "shape verification failed" in after and keeps_empty_axis(model, before)
            found = [] if is_excused else [Fault("output does not run", after[-300:])]
        elif isinstance(outputs, str):
            found = list(annotations.faults(after, sizes))
            if rewritten or not misled_by_true_shapes(model, before, outputs):
                found.append(Fault("output does not run with its annotations", outputs[-300:]))
        else:
            found = [*annotations.faults(after, sizes), *changed_outputs(model, before, outputs)]
        yield from (in_run(fault, model, before) for fault in found[:1])


def breaks_listed_limit(shapewright: Path, source: Path, run: Arrays) -> bool:
    """A limit on floats is in the report alone, and not in the metadata, if it involves a size from data."""
    done = subprocess.run([shapewright, "infer", source, "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        return False
    report = json.loads(done.stdout)
    sizes = input_sizes(onnx.load(source), run)
    for tensor in report["tensors"]:
        if tensor["name"] in run:
            for dim, size in zip(tensor["shape"] or [], run[tensor["name"]].shape, strict=False):
                sizes.setdefault(str(dim), size)
    limits = (entry["fact"] for entry in report["other_facts"] if entry["from"].startswith("float precision"))
    return any(evaluate(limit, sizes) is False for limit in limits)


def execution_faults(shapewright: Path, source: Path, runs: list[Arrays]) -> Iterator[Fault]:
    model = onnx.load(source)
    inputs, outputs = source.with_name("inputs.npz"), source.with_name("outputs.npz")
    runs = [run for run in runs if not nears_float_limit(run) and not stacks_nothing(model, run)]
    for run in runs[:EXECUTIONS_PER_GRAPH]:
        arrays: dict[str, Any] = {value.name: run[value.name] for value in model.graph.input}
        np.savez(inputs, **arrays)
        fault = invoke(shapewright, "run", source, "--inputs", inputs, "--outputs", outputs)
        if not fault:
            with np.load(outputs) as written:
                fault = next(changed_outputs(model, run, dict(written)), None)
        if fault and not stacks_unlike_shapes(fault.detail):
            yield in_run(fault, model, run)


def judge(
    shapewright: Path,
    model: onnx.ModelProto,
    feeds: Sequence[Arrays],
    checks: Sequence[str],
    runner: Runner = run_each,
) -> Verdict:
    """The faults that each check finds on `model`, at most one for each of `feeds`."""
    results = zip(feeds, runner(with_every_output(model), feeds), strict=True)
    runs = [arrays | result for arrays, result in results if not isinstance(result, str)]
    runs = promised_runs(model, runs)
    verdict = Verdict(runs=len(runs))
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.onnx"), Path(folder, "out.onnx")
        source.write_bytes(model.SerializeToString())
        for check in checks if runs else []:
            if check == "run":
                found = list(execution_faults(shapewright, source, runs))
            elif check == "form":
                found = list(form_faults(shapewright, source, target))
            elif failure := invoke(shapewright, check, source, "-o", target):
                found = [failure]
            else:
                result = onnx.load_from_string(target.read_bytes())
                found = list(faults_of(model, result, runs, check == "optimize", runner))
                found = [
                    f
                    for f in found
                    if not (nears_float_limit(f.run) and breaks_listed_limit(shapewright, source, f.run))
                ]
                if check == "infer":
                    verdict.count_dims(result, input_sizes(model, runs[0]))
            verdict.faults += [Fault(f"{check}: {f.kind}", f.detail, f.run or runs[0]) for f in found]
    return verdict
