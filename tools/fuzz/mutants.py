"""Small changes to a model, for holding `verify` to ONNX Runtime: `python -m tools.fuzz.mutants`.

A mutant that the runtime shows to differ must never be called equal, and the exit status is 1 if one is. The
inputs of each refutation are run there too.
"""

import argparse
import collections
import functools
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from .generate import generate
from .patterns import generate_pattern
from .runtime import Arrays

ROOT = Path(__file__).resolve().parents[2]
# A refutation is confirmed beyond this tolerance. Over the reals a proof says nothing of infinities.
CONFIRMING = 1e-5
SIBLINGS = [
    ("Add", "Sub", "Mul", "Max", "Min"),
    ("Less", "Greater", "LessOrEqual", "Equal"),
    ("Floor", "Ceil", "Round", "Relu", "Abs", "Neg"),
    ("ReduceMax", "ReduceMin", "ReduceMean"),
]


def nodes_in(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    inner = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return [*graph.node, *(node for region in inner for node in nodes_in(region))]


def change_constant(graph: onnx.GraphProto, source: random.Random) -> None:
    """A bound off by one, or one weight."""
    stated = [
        attribute.t for node in nodes_in(graph) for attribute in node.attribute if attribute.HasField("t")
    ]
    tensor = source.choice([*graph.initializer, *stated])
    data = numpy_helper.to_array(tensor).copy()
    flat, at = data.reshape(-1), source.choice(range(data.size))
    with np.errstate(all="ignore"):
        flat[at : at + 1] = (
            ~flat[at]
            if data.dtype == bool
            else flat[at : at + 1] + np.array(source.choice([1, -1])).astype(data.dtype)
        )
    tensor.CopyFrom(numpy_helper.from_array(data, tensor.name))


def swap_operands(graph: onnx.GraphProto, source: random.Random) -> None:
    node = source.choice([node for node in nodes_in(graph) if len(node.input) > 1])
    a, b = source.sample(range(len(node.input)), 2)
    node.input[a], node.input[b] = node.input[b], node.input[a]


def change_attribute(graph: onnx.GraphProto, source: random.Random) -> None:
    kinds = (onnx.AttributeProto.INT, onnx.AttributeProto.INTS, onnx.AttributeProto.FLOAT)
    attribute = source.choice(
        [one for node in nodes_in(graph) for one in node.attribute if one.type in kinds]
    )
    if attribute.name == "perm":
        attribute.ints[:] = source.sample(list(attribute.ints), len(attribute.ints))
    elif attribute.ints:
        attribute.ints[source.randrange(len(attribute.ints))] += source.choice([1, -1])
    elif attribute.type == onnx.AttributeProto.FLOAT:
        attribute.f += 0.5
    elif attribute.type == onnx.AttributeProto.INT:
        attribute.i += source.choice([1, -1])


def change_op(graph: onnx.GraphProto, source: random.Random) -> None:
    node, ops = source.choice(
        [(node, ops) for node in nodes_in(graph) for ops in SIBLINGS if node.op_type in ops]
    )
    node.op_type = source.choice(ops)


def drop_node(graph: onnx.GraphProto, source: random.Random) -> None:
    node = source.choice([node for node in nodes_in(graph) if node.input and len(node.output) == 1])
    node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output))


def fail_at_one_size(graph: onnx.GraphProto, source: random.Random) -> None:
    """The first output gains 1 where the first input has a given number of elements."""
    output = graph.output[0]
    maker = source.choice([node for node in graph.node if output.name in node.output])
    for node in nodes_in(graph):
        node.input[:] = ["sound" if name == output.name else name for name in node.input]
    maker.output[list(maker.output).index(output.name)] = "sound"
    size = numpy_helper.from_array(np.array(source.choice([0, 1, 4, 6, 12, 24, 60]), np.int64))
    graph.node.extend(
        [
            helper.make_node("Size", [graph.input[0].name], ["count"]),
            helper.make_node("Constant", [], ["unlucky"], value=size),
            helper.make_node("Equal", ["count", "unlucky"], ["is_unlucky"]),
            helper.make_node("Cast", ["is_unlucky"], ["fault"], to=output.type.tensor_type.elem_type),
            helper.make_node("Add", ["sound", "fault"], [output.name]),
        ]
    )


CHANGES: list[Callable[[onnx.GraphProto, random.Random], None]] = [
    change_constant,
    change_constant,
    change_constant,
    swap_operands,
    change_attribute,
    change_op,
    drop_node,
    fail_at_one_size,
]


def mutant_of(model: onnx.ModelProto, source: random.Random) -> onnx.ModelProto | None:
    mutant = onnx.ModelProto()
    mutant.CopyFrom(model)
    try:
        source.choice(CHANGES)(mutant.graph, source)
    except IndexError:  # it has nothing of that kind
        return None
    return None if mutant == model else mutant


def without_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    """The annotations of the model that was changed would hold the runtime back."""
    regions = [one.g for node in nodes_in(model.graph) for one in node.attribute if one.HasField("g")]
    for graph in (model.graph, *regions):
        del graph.value_info[:]
        for output in graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
    return model


class Runtime:
    def __init__(self, path: Path) -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        self.session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(self, feed: Arrays) -> list[np.typing.NDArray[np.generic]] | None:
        try:
            return list(self.session.run(None, feed))
        except Exception:  # its errors share no narrower base class
            return None

    def differs(self, other: "Runtime", feed: Arrays, tolerance: float) -> bool:
        wanted = self.run(feed)
        if wanted is None or (
            tolerance > CONFIRMING
            and any(array.dtype.kind == "f" and not np.isfinite(array).all() for array in wanted)
        ):
            return False
        got = other.run(feed)
        return got is None or any(
            a.shape != b.shape
            or a.dtype != b.dtype
            or not np.allclose(b, a, tolerance, tolerance, equal_nan=True)
            for a, b in zip(wanted, got, strict=True)
        )


def judge(program: Path, seed: int, folder: Path) -> str:
    """Even seeds are random graphs and odd ones patterns. Half of each are optimized first."""
    case = (generate_pattern if seed % 2 else generate)(seed)
    first, sound, second, witness = (folder / name for name in ("a.onnx", "s.onnx", "b.onnx", "w.npz"))
    onnx.save(case.model, first)
    if subprocess.run([program, "optimize", first, "-o", sound], capture_output=True).returncode != 0:
        return "skipped"
    sound = sound if seed % 4 < 2 else first
    mutant = mutant_of(onnx.load(sound), random.Random(seed))
    if mutant is None:
        return "skipped"
    onnx.save(without_shapes(mutant), second)
    onnx.save(without_shapes(onnx.load(sound)), folder / "s.onnx")
    try:
        original, unchanged, changed = Runtime(first), Runtime(folder / "s.onnx"), Runtime(second)
    except Exception:  # the mutant is no model
        return "skipped"
    # The others are sizes that the contract takes on trust, or faults that are not the mutant's.
    shows = any(
        original.differs(changed, feed, 1e-3) and not original.differs(unchanged, feed, 1e-3)
        for feed in case.feeds
    )
    ended = subprocess.run(
        [program, "verify", first, second, "--json", "-o", witness], capture_output=True, timeout=120
    )
    if not ended.stdout:
        return "refused" if ended.returncode == 1 else "FAILED: a crash"
    verdict = json.loads(ended.stdout)["verdict"]
    if verdict == "different":
        is_confirmed = original.differs(changed, dict(np.load(witness)), CONFIRMING)
        return "refuted" if is_confirmed else "refuted, but not confirmed"
    if verdict == "equal":
        return "FAILED: called equal" if shows else "equal"
    return "unknown, and differs" if shows else "unknown"


def outcomes(program: Path, seeds: range, folder: Path) -> dict[str, list[int]]:
    found = collections.defaultdict(list)
    start = functools.partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    worker = start()
    for seed in seeds:
        try:
            outcome = worker.submit(judge, program, seed, folder).result()
        except BrokenProcessPool:  # a mutant may crash the runtime
            outcome, worker = "skipped", start()
        found[outcome].append(seed)
    worker.shutdown()
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapewright", type=Path, default=ROOT / "build/bin/shapewright")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder for the files of the last seed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seeds = outcomes(
            arguments.shapewright,
            range(arguments.seed, arguments.seed + arguments.count),
            arguments.keep or Path(folder),
        )
    for outcome, found in sorted(seeds.items()):
        print(f"{len(found):6} {outcome}: seeds", *found[:12], "..." * (len(found) > 12))
    return int(any(outcome.startswith("FAILED") for outcome in seeds))


if __name__ == "__main__":
    sys.exit(main())
