"""Holds `verify` to faults in the native passes: `python -m tools.fuzz.pass_faults`.

The run is cut just before and after a step of a pass. The step then goes wrong in one of two ways: a node
that it wrote has a fault, or it is taken although a node that it replaced was a little different.
"""

import collections
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path

import onnx

from . import mutants
from .faults import mutant_of, nodes_in, tensors_in
from .mutants import output_of


def native_passes(program: Path) -> list[str]:
    return [
        line.split()[0] for line in output_of(program, "rules", "list").splitlines() if "native pass" in line
    ]


def differs_from(other: onnx.ModelProto, own: onnx.ModelProto) -> Callable[[onnx.NodeProto], bool]:
    """Whether `other` lacks a node of `own`, or has not the same constants for it to read."""
    nodes = {node.SerializeToString() for node in nodes_in(other.graph)}
    constants = tensors_in(own.graph).keys() - tensors_in(other.graph).keys()
    return lambda node: node.SerializeToString() not in nodes or not constants.isdisjoint(node.input)


def judge(program: Path, seed: int, folder: Path) -> str:
    case = mutants.case_of(seed)
    given, source = folder / "given.onnx", random.Random(seed)
    onnx.save(case.model, given)
    places = collections.defaultdict(list)
    story = json.loads(output_of(program, "dump", given, "--rewrites", "--json") or "{}")
    for at, step in enumerate(story.get("steps", [])):
        places[step["rule"]].append(at)
    fired = [name for name in native_passes(program) if name in places]
    if not fired:
        return "skipped"
    name = source.choice(fired)
    at = source.choice(places[name])
    for count, path in enumerate(("before.onnx", "after.onnx")):
        output_of(program, "optimize", given, "--stop-after", at + count, "-o", folder / path)
    sound, other = source.sample([onnx.load(folder / "before.onnx"), onnx.load(folder / "after.onnx")], 2)
    onnx.save(other, folder / "a.onnx")
    mutant = mutant_of(sound, source, differs_from(other, sound))
    outcome = mutants.judge_mutant(program, sound, mutant, case.feeds, folder)
    return outcome if outcome == "skipped" else f"{name}: {outcome}"


if __name__ == "__main__":
    sys.exit(mutants.main(judge, __doc__))
