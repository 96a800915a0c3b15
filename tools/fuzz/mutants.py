"""Holds `verify` to ONNX Runtime on models with one fault: `python -m tools.fuzz.mutants`.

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

from .faults import mutant_of, nodes_in
from .generate import Case, generate
from .patterns import generate_pattern
from .runtime import Arrays

ROOT = Path(__file__).resolve().parents[2]
# A refutation is confirmed beyond this tolerance. Over the reals a proof says nothing of infinities.
CONFIRMING = 1e-5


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


def case_of(seed: int) -> Case:
    """Even seeds are random graphs and odd ones patterns."""
    return (generate_pattern if seed % 2 else generate)(seed)


def output_of(*words: object) -> str:
    return subprocess.run(list(map(str, words)), capture_output=True, text=True).stdout


def judge(program: Path, seed: int, folder: Path) -> str:
    """Half of each kind of graph are optimized first."""
    case = case_of(seed)
    first, sound = folder / "a.onnx", folder / "s.onnx"
    onnx.save(case.model, first)
    if not output_of(program, "optimize", first, "-o", sound):
        return "skipped"
    model = onnx.load(sound if seed % 4 < 2 else first)
    return judge_mutant(program, model, mutant_of(model, random.Random(seed)), case.feeds, folder)


def judge_mutant(
    program: Path, sound: onnx.ModelProto, mutant: onnx.ModelProto | None, feeds: list[Arrays], folder: Path
) -> str:
    """`sound` is what the mutant was made from, and equals a.onnx in `folder`."""
    if mutant is None:
        return "skipped"
    first, second, witness = (folder / name for name in ("a.onnx", "b.onnx", "w.npz"))
    onnx.save(without_shapes(mutant), second)
    onnx.save(without_shapes(sound), folder / "s.onnx")
    try:
        original, unchanged, changed = Runtime(first), Runtime(folder / "s.onnx"), Runtime(second)
    except Exception:  # the mutant is no model
        return "skipped"
    # The others are sizes that the contract takes on trust, faults that are not the mutant's, or inputs on
    # which the runtime gives the original other results each time.
    shows = any(
        original.differs(changed, feed, 1e-3)
        and not any(original.differs(other, feed, 1e-3) for other in (unchanged, Runtime(first)))
        for feed in feeds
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


Judge = Callable[[Path, int, Path], str]


def outcomes(program: Path, seeds: range, folder: Path, judge: Judge = judge) -> dict[str, list[int]]:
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


def main(judge: Judge = judge, description: str | None = __doc__) -> int:
    parser = argparse.ArgumentParser(description=description)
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
            judge,
        )
    for outcome, found in sorted(seeds.items()):
        print(f"{len(found):6} {outcome}: seeds", *found[:12], "..." * (len(found) > 12))
    return int(any("FAILED" in outcome for outcome in seeds))


if __name__ == "__main__":
    sys.exit(main())
