"""Times `shapewright.Executor` and ONNX Runtime's `InferenceSession` in turns, both from Python."""

import importlib
import json
import math
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from executor_cases import Arrays, single_op

ROUNDS = 4
# ONNX Runtime's threads spin for a while after a run.
SETTLING_SECONDS = 0.1
Advance = Callable[[Arrays, Arrays], Arrays]


def open_session(model: Path | bytes, threads: int, options: Any = None) -> Any:
    options = options or ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@dataclass
class Runner:
    run: Callable[[Arrays], Any]
    names: list[str]
    feeds: Arrays
    least: float = math.inf

    def named(self, outputs: Any) -> Arrays:
        return outputs if isinstance(outputs, dict) else dict(zip(self.names, outputs, strict=True))

    def time(self, clock: Callable[[], float], samples: int, calls: int, advance: Advance | None) -> None:
        for _ in range(samples):
            start = clock()
            for _ in range(calls):
                outputs = self.run(self.feeds)
            self.least = min(self.least, (clock() - start) / calls)
            if advance:
                self.feeds = advance(self.feeds, self.named(outputs))
            del outputs


@dataclass
class Result:
    ours: float
    theirs: float
    # The root mean square of the difference over that of ONNX Runtime's output, for the worst output.
    error: float


def relative_error(made: Any, wanted: Any) -> float:
    if made.shape != wanted.shape:
        return math.inf
    made, wanted = made.astype(np.float64), wanted.astype(np.float64)
    return float(np.linalg.norm(made - wanted) / max(float(np.linalg.norm(wanted)), 1e-30))


def race(model: Path, feeds: Arrays, threads: int, seconds: float, advance: Advance | None = None) -> Result:
    """The least times of one call. One thread is timed by the processor's time, and more by the clock."""
    session = open_session(model, threads)
    names = [output.name for output in session.get_outputs()]
    ours = Runner(importlib.import_module("shapewright").Executor(model, threads=threads).run, names, feeds)
    theirs = Runner(lambda given: session.run(None, given), names, feeds)
    made, wanted = ours.run(feeds), theirs.named(theirs.run(feeds))
    error = max(relative_error(made[name], wanted[name]) for name in names)
    del made, wanted
    clock = time.thread_time if threads == 1 else time.perf_counter
    theirs.time(clock, 1, 1, None)
    calls = 1 if advance else 1 + int(5e-4 / theirs.least)
    samples = max(int(seconds / ROUNDS / theirs.least / calls), 1 if theirs.least > 0.5 else 2)
    theirs.least = math.inf
    for _ in range(ROUNDS):
        for runner in ours, theirs:
            time.sleep(SETTLING_SECONDS if threads > 1 else 0)
            runner.time(clock, min(samples, 16) if advance else samples, calls, advance)
    return Result(ours.least, theirs.least, error)


def multiply_adds(op: str, inputs: list[list[int]], output: list[int]) -> int:
    if op in ("MatMul", "MatMulInteger", "MatMulNBits", "Gemm"):
        return math.prod(output) * inputs[0][-1]
    if op in ("Conv", "ConvTranspose"):
        return math.prod(output if op == "Conv" else inputs[0]) * math.prod(inputs[1][1:])
    return 0


def work_of(model: Path, feeds: Arrays) -> tuple[int, int]:
    """The operations of the products and convolutions, and the bytes of their weights, from a profile."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = open_session(model, 1, options)
        session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    operations = size = 0
    for node in (event["args"] for event in events if event["args"].get("output_type_shape")):
        inputs, outputs = (
            [next(iter(one.values())) for one in node[f"{side}_type_shape"]] for side in ("input", "output")
        )
        if count := multiply_adds(node["op_name"], inputs, outputs[0]):
            operations += 2 * count
            size += int(node["parameter_size"])
    return operations, size


@dataclass
class Peaks:
    """The best that either runtime reaches on one large product, for each second."""

    float_operations: float
    integer_operations: float
    bytes_read: float


def measure_peaks(threads: int, folder: Path) -> Peaks:
    def least(op: str, left: Any, right: Any) -> float:
        (folder / "peak.onnx").write_bytes(single_op(op, {"x": left}, [right]).SerializeToString())
        result = race(folder / "peak.onnx", {"x": left}, threads, 0.4)
        return min(result.ours, result.theirs)

    rows, size, large = 1536, 1024, 8192
    operations = 2 * rows * size**2
    return Peaks(
        operations / least("MatMul", np.ones((rows, size), np.float32), np.ones((size, size), np.float32)),
        operations / least("MatMulInteger", np.ones((rows, size), np.uint8), np.ones((size, size), np.int8)),
        4 * large**2 / least("MatMul", np.ones((1, large), np.float32), np.ones((large, large), np.float32)),
    )
