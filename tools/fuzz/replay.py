"""Judges one graph, and shows each kind of fault that it has on a graph that is as small as can be found."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import onnx

from .fault import Fault
from .generate import Case
from .runtime import Arrays, in_child, run_each, run_each_here
from .shrink import shrink
from .trace import trace
from .trial import judge


def as_text(shapewright: Path, model: onnx.ModelProto) -> str:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        done = subprocess.run([shapewright, "dump", file.name], capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else onnx.printer.to_text(model.graph)


def sizes_of(model: onnx.ModelProto, feed: Arrays) -> str:
    arrays = {value.name: feed[value.name] for value in model.graph.input}
    return ", ".join(
        f"{name}: {list(array.shape)}" if array.dtype.kind == "f" else f"{name} = {array.tolist()}"
        for name, array in arrays.items()
    )


def shrunk(shapewright: Path, case: Case, fault: Fault) -> tuple[onnx.ModelProto, Fault]:
    faults = [fault]
    # A run that fails lacks some tensors. For those, the ones of the first run stand in.
    usual = trace(case.model, case.feeds[0], run_each).tensors

    def attempt(model: onnx.ModelProto) -> tuple[Fault, Arrays] | None:
        smaller = replace(case, model=model, feeds=[fault.feed])
        for found in judge(shapewright, smaller, [fault.kind.split(":")[0]], run_each_here).faults:
            if found.kind == fault.kind:
                return found, trace(model, fault.feed, run_each_here).tensors
        return None

    def failure(model: onnx.ModelProto) -> Arrays | None:
        [found] = in_child(attempt, [model])
        if found is None:
            return None
        faults.append(found[0])
        return usual | found[1]

    return shrink(case.model, failure), faults[-1]


def replay(shapewright: Path, case: Case, checks: Sequence[str]) -> Iterator[tuple[onnx.ModelProto, str]]:
    """For each kind of fault, the small model and its report."""
    for fault in {fault.kind: fault for fault in judge(shapewright, case, checks).faults}.values():
        model, last = shrunk(shapewright, case, fault)
        flags = " with --trust-names" if case.trust_names else ""
        heading = f"{last.kind}{flags}, at {sizes_of(model, last.feed)}"
        yield model, f"{heading}\n{last.detail}\n{as_text(shapewright, model)}"
