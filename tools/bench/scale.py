"""Time `shapewright optimize`, and measure its memory, on graphs of growing size and on large weights.

Each figure is of the whole command. The sizes take turns, and a small graph is run again and again in its
turn, so that a machine whose speed wanders treats all alike. A time is the median over the turns, and a ratio
compares a row with the one above.
"""

import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx
from onnx import TensorProto
from optimize import print_row
from scale_graphs import FAMILIES, Graph, build
from scoring import parser_with_paths

WEIGHT_BYTES = 64 << 20
SECONDS_PER_TURN = 3
SECONDS_BETWEEN_LOOKS = 0.005


def private_megabytes(process: int) -> float:
    """Pages of a mapped file do not count, since the system can drop them at any time."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon:")) / 1024


def measure(shapewright: Path, source: Path, target: Path) -> tuple[float, float]:
    """Seconds, and the most private memory seen."""
    start, most = time.perf_counter(), 0.0
    with subprocess.Popen(
        [shapewright, "optimize", source, "-o", target], stdout=subprocess.DEVNULL
    ) as process:
        ended = os.pidfd_open(process.pid)
        while not select.select([ended], [], [], SECONDS_BETWEEN_LOOKS)[0]:
            most = max(most, private_megabytes(process.pid))
        os.close(ended)
    if process.returncode != 0:
        sys.exit(f"{shapewright} failed on {source}")
    return time.perf_counter() - start, most


def take_turn(shapewright: Path, source: Path, target: Path) -> tuple[float, float]:
    """The mean seconds of a run, and the most private memory."""
    runs: list[tuple[float, float]] = []
    while sum(seconds for seconds, _ in runs) < SECONDS_PER_TURN:
        runs.append(measure(shapewright, source, target))
        target.unlink()  # replacing a file makes some file systems wait for the disk
    return statistics.mean(seconds for seconds, _ in runs), max(memory for _, memory in runs)


def print_family(shapewright: Path, family: str, sizes: list[int], turns: int, folder: Path) -> None:
    sources = [folder / f"{nodes}.onnx" for nodes in sizes]
    for nodes, source in zip(sizes, sources, strict=True):
        onnx.save(build(family, nodes), source)
    rounds = [
        [take_turn(shapewright, source, folder / "out.onnx") for source in sources] for _ in range(turns)
    ]
    above = None
    for nodes, own in zip(sizes, zip(*rounds, strict=True), strict=True):
        seconds, memory = (statistics.median(figures) for figures in zip(*own, strict=True))
        ratios = [f"{seconds / above[0]:.1f}", f"{memory / above[1]:.1f}"] if above else ["", ""]
        print_row(family, f"{nodes:,}", f"{seconds:.2f}", ratios[0], f"{memory:.0f}", ratios[1])
        above = (seconds, memory)


def write_large_model(path: Path, gigabytes: int) -> None:
    """A chain of matrix products, whose weights are in a file beside it."""
    g, side = Graph(), 4096
    x = g.input("n", side)
    with path.with_suffix(".data").open("wb") as weights:
        for index in range((gigabytes << 30) // WEIGHT_BYTES):
            weight = g.graph.initializer.add(name=f"w{index}", dims=[side, side], data_type=TensorProto.FLOAT)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": Path(weights.name).name, "offset": weights.tell(), "length": WEIGHT_BYTES}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            weights.write(os.urandom(1 << 20) * (WEIGHT_BYTES >> 20))
            x = g.op("MatMul", x, g.op("Transpose", weight.name))
    g.output(x)
    path.write_bytes(g.model.SerializeToString())


def main() -> int:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--families", nargs="*", choices=FAMILIES, default=["chain", "fan", "symbols"])
    parser.add_argument("--nodes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--gigabytes", type=int, default=5, help="of weights; it takes twice that of disk")
    parser.add_argument("--repeats", type=int, default=3, help="turns for each size")
    arguments = parser.parse_args()
    print_row("graph", "nodes", "seconds", "ratio", "private MB", "ratio")
    print_row("---", *["---:"] * 5)
    with tempfile.TemporaryDirectory() as folder:
        for family in arguments.families:
            print_family(arguments.shapewright, family, arguments.nodes, arguments.repeats, Path(folder))
        if arguments.gigabytes:
            source, target = Path(folder, "in.onnx"), Path(folder, "out.onnx")
            write_large_model(source, arguments.gigabytes)
            seconds, memory = measure(arguments.shapewright, source, target)
            print_row(f"{arguments.gigabytes} GB of weights", "", f"{seconds:.2f}", "", f"{memory:.0f}", "")
    return 0


if __name__ == "__main__":
    sys.exit(main())
