"""Time the executor beside ONNX Runtime, NumPy and memcpy at equal thread counts, and print Markdown.

Each figure is the least time of many repeated calls, and ONNX Runtime has its default optimisations. Whole
models run from Python on both sides. Slices and single ops run through `sw::Executor` in C++, with inputs
and outputs already allocated wherever the tool allows it, and the last line says what Python costs the peers
there. It fails if the results differ. Two threads or more need a machine that is otherwise idle.
"""

import argparse
import importlib
import json
import math
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from executor_cases import SLICES, Arrays, Case, SlicePattern, operator_cases, single_op, slice_model
from executor_race import Result, measure_peaks, open_session, race, work_of

ROOT = Path(__file__).resolve().parents[2]
PARTS = ("slices", "operators", "corpus", "models")
# A larger slice is not passed through files, so its result is not compared here.
LARGEST_COMPARED_BYTES = 8 << 20


@dataclass
class Measurement:
    seconds: float
    memcpy_seconds: float


def least_time(work: Callable[[], object], budget: float) -> float:
    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return time.perf_counter() - start

    work()
    calls = 1 + int(1e-4 / timed(1))
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < 5 or time.perf_counter() < deadline:
        times.append(timed(calls))
    return min(times) / calls


def model_of_arrays(arrays: Arrays) -> onnx.ModelProto:
    """The driver reads and writes arrays as models, for which it needs only the public interface."""
    tensors = [onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items()]
    outputs = [onnx.helper.make_tensor_value_info(one.name, one.data_type, one.dims) for one in tensors]
    return onnx.helper.make_model(onnx.helper.make_graph([], "arrays", [], outputs, tensors))


@dataclass
class Bench:
    driver: Path
    threads: int
    budget: float
    folder: Path

    def save(self, model: onnx.ModelProto) -> Path:
        onnx.save(model, self.folder / "model.onnx")
        return self.folder / "model.onnx"

    def runtime(self, model: Path, feeds: Arrays) -> tuple[float, list[Any]]:
        """The faster of a plain call and one with bound inputs and outputs, and the outputs."""
        session = open_session(model, self.threads)
        outputs = session.run(None, feeds)
        plain = least_time(lambda: session.run(None, feeds), self.budget / 2)
        binding = session.io_binding()
        for name, array in feeds.items():
            binding.bind_cpu_input(name, array)
        for output, array in zip(session.get_outputs(), outputs, strict=True):
            binding.bind_ortvalue_output(output.name, ort.OrtValue.ortvalue_from_numpy(array))
        return min(plain, least_time(lambda: session.run_with_iobinding(binding), self.budget / 2)), outputs

    def ours(self, model: Path, feeds: Arrays | None, wanted: list[Any]) -> Measurement:
        files = [] if feeds is None else [self.folder / "in.onnx", self.folder / "out.onnx"]
        if feeds is not None:
            onnx.save(model_of_arrays(feeds), files[0])
        command = [str(word) for word in (self.driver, model, self.threads, self.budget, *files)]
        report = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        if files:
            for made, array in zip(onnx.load(files[1]).graph.initializer, wanted, strict=True):
                np.testing.assert_allclose(
                    onnx.numpy_helper.to_array(made),
                    array,
                    rtol=1e-3,
                    atol=1e-4 * max(1, np.abs(array).max()),
                    err_msg=str(model),
                )
        return Measurement(**json.loads(report))


def show_time(seconds: float | None) -> str:
    if seconds is None:
        return "no such op"
    return (
        f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.{2 if seconds < 1e-5 else 0}f} µs"
    )


def show_size(size: int) -> str:
    return (
        f"{size / 2**20:.0f} MB"
        if size >= 2**20
        else f"{size / 2**10:.0f} KB"
        if size >= 2**10
        else f"{size} B"
    )


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def header(*titles: str) -> str:
    return "\n" + row(*titles) + "\n|---|" + "---:|" * (len(titles) - 1)


def time_slice(bench: Bench, pattern: SlicePattern) -> tuple[Measurement, float, float, Any]:
    size = math.prod(pattern.shape)
    data = np.arange(size, dtype=np.int32).astype(np.float32).reshape(pattern.shape)
    model = bench.save(slice_model(pattern))
    runtime, (result,) = bench.runtime(model, {"x": data})
    view = data[pattern.index]
    numpy = least_time(lambda: np.copyto(result, view), bench.budget)
    ours = bench.ours(model, {"x": data} if result.nbytes <= LARGEST_COMPARED_BYTES else None, [view])
    return ours, runtime, numpy, view


def adjacent_bytes(view: Any) -> int:
    run: int = view.itemsize
    for dim, stride in zip(view.shape[::-1], view.strides[::-1], strict=True):
        if dim != 1 and stride != run:
            break
        run *= dim
    return run


def slices(bench: Bench) -> Iterator[str]:
    yield header("slice", "copied", "row", "ours", "ONNX Runtime", "NumPy", "memcpy", "speed-up", "of memcpy")
    gains, shares = [], []
    for pattern in SLICES:
        ours, runtime, numpy, view = time_slice(bench, pattern)
        gains.append(min(runtime, numpy) / ours.seconds)
        share = ours.memcpy_seconds / ours.seconds
        if adjacent_bytes(view) >= 256:
            shares.append(share)
        times = map(show_time, (ours.seconds, runtime, numpy, ours.memcpy_seconds))
        sizes = map(show_size, (view.nbytes, adjacent_bytes(view)))
        yield row(pattern.name, *sizes, *times, f"{gains[-1]:.2f}", f"{share:.0%}")
    yield (
        f"\nSpeed-up over the faster of the two: least {min(gains):.2f}, geometric mean "
        f"{statistics.geometric_mean(gains):.2f}. Of the {len(shares)} with rows of 256 bytes or more, "
        f"{sum(share >= 0.9 for share in shares)} reach 90% of memcpy; the least is {min(shares):.0%}."
    )


def operator_row(bench: Bench, case: Case) -> str:
    model = bench.save(case.model)
    runtime, wanted = (None, [np.stack(case.numpy())]) if case.is_own_op else bench.runtime(model, case.feeds)
    numpy = least_time(case.numpy, bench.budget)
    ours = bench.ours(model, case.feeds, wanted).seconds
    return row(
        case.name, *map(show_time, (ours, runtime, numpy)), f"{min(runtime or numpy, numpy) / ours:.2f}"
    )


def operators(bench: Bench) -> Iterator[str]:
    yield header("op", "ours", "ONNX Runtime", "NumPy", "speed-up")
    yield from (operator_row(bench, case) for case in operator_cases())


def checked(result: Result, tolerance: float, title: str) -> Result:
    if not result.error <= tolerance:
        sys.exit(f"{title}: an output differs from ONNX Runtime's by {result.error:.2g} of its size")
    return result


def summary(gains: list[float]) -> str:
    return f"\nSpeed-up: least {min(gains):.2f}, geometric mean {statistics.geometric_mean(gains):.2f}."


def corpus(bench: Bench, shared: Path) -> Iterator[str]:
    if not (shared / "score.py").is_file():
        yield f"\nThe corpus is left out: there is none in {shared}."
        return
    sys.path.insert(0, str(shared))
    sys.dont_write_bytecode = True
    score = importlib.import_module("score")
    yield header("model, at its first binding", "ours", "ONNX Runtime", "speed-up")
    gains = []
    for model in sorted(shared.glob("corpus/onnx/*.onnx")):
        spec = json.loads(model.with_suffix(".json").read_text())
        feeds = score.feeds(onnx.load(model), spec, spec["bindings"][0])
        result = checked(race(model, feeds, bench.threads, bench.budget), 1e-4, model.stem)
        gains.append(result.theirs / result.ours)
        yield row(model.stem, show_time(result.ours), show_time(result.theirs), f"{gains[-1]:.2f}")
    yield summary(gains)


def models(bench: Bench, folder: Path) -> Iterator[str]:
    from executor_models import FULL_SIZE, model_file  # loads the hub's client and the quantisers

    files = [model_file(case.file, folder) for case in FULL_SIZE]
    peaks = measure_peaks(bench.threads, bench.folder)
    yield header("model", "ours", "ONNX Runtime", "speed-up", "our share of peak", "difference")
    gains = []
    for case, file in zip(FULL_SIZE, files, strict=True):
        result = race(file, case.feeds(), bench.threads, 3 * bench.budget, case.advance)
        gains.append(checked(result, case.tolerance, case.title).theirs / result.ours)
        operations, size = work_of(file, case.feeds())
        computing = operations / (peaks.integer_operations if case.is_integer else peaks.float_operations)
        reading = size / peaks.bytes_read
        share = f"{max(computing, reading) / result.ours:.0%}" + (" of memory" if reading > computing else "")
        yield row(
            case.title,
            show_time(result.ours),
            show_time(result.theirs),
            f"{gains[-1]:.2f}",
            share,
            f"{result.error:.0e}",
        )
    yield summary(gains) + (
        f" The peaks, each second: {peaks.float_operations / 1e9:.0f} G operations in float32,"
        f" {peaks.integer_operations / 1e9:.0f} G in int8, and {peaks.bytes_read / 1e9:.0f} GB from memory."
    )


def call_costs(bench: Bench) -> str:
    one = np.zeros(1, np.float32)
    runtime, (other,) = bench.runtime(bench.save(single_op("Identity", {"x": one})), {"x": one})
    numpy = least_time(lambda: np.copyto(other, one), bench.budget)
    return f"\nA call on one element takes ONNX Runtime {show_time(runtime)} and NumPy {show_time(numpy)}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driver", type=Path, default=ROOT / "build/bin/executor-driver")
    parser.add_argument(
        "--shared", type=Path, default=ROOT.parent / "shared", help="has corpus/onnx and score.py"
    )
    parser.add_argument(
        "--models", type=Path, default=ROOT / "build/models/executor", help="keeps them, 1.4 GB"
    )
    parser.add_argument("--threads", type=int, default=1, help="NumPy always has one")
    parser.add_argument("--seconds", type=float, default=0.3, help="spent on each figure")
    parser.add_argument("--only", choices=PARTS, action="append", help="repeatable")
    options = parser.parse_args()
    parts = options.only or PARTS
    uses_driver = "slices" in parts or "operators" in parts
    if uses_driver and not options.driver.is_file():
        parser.error(f"{options.driver} does not exist: run make everything")
    sys.path.insert(0, str(options.driver.resolve().parents[1] / "python"))
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = names[0].split(": ")[1] if names else platform.machine()
    print(f"{processor}, threads: {options.threads}, ONNX Runtime {ort.__version__}, NumPy {np.__version__}.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.driver, options.threads, options.seconds, Path(folder))
        tables = (
            slices(bench),
            operators(bench),
            corpus(bench, options.shared),
            models(bench, options.models),
        )
        for part, lines in zip(PARTS, tables, strict=True):
            for line in lines if part in parts else ():
                print(line, flush=True)
        if uses_driver:
            print(call_costs(bench))


if __name__ == "__main__":
    main()
