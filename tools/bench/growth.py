"""The time and memory of `shapewright optimize` on graphs of growing size, and on large weights."""

import functools
import os
import select
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import onnx
from interfaces import Interfaces, least_seconds, timer
from onnx import TensorProto
from scale_graphs import Graph, build
from scoring import print_head, print_row

WEIGHT_BYTES = 64 << 20
SECONDS_BETWEEN_LOOKS = 0.005


def private_megabytes(process: int) -> float:
    """Pages of a mapped file do not count, since the system can drop them at any time."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon:")) / 1024


def watch(command: Path, source: Path, megabytes: dict[Path, float], target: Path) -> None:
    """Runs it, and notes the most private memory that it sees."""
    with subprocess.Popen([command, "optimize", source, "-o", target], stdout=subprocess.DEVNULL) as process:
        ended = os.pidfd_open(process.pid)
        while not select.select([ended], [], [], SECONDS_BETWEEN_LOOKS)[0]:
            megabytes[source] = max(megabytes.get(source, 0), private_megabytes(process.pid))
        os.close(ended)
    if process.returncode != 0:
        sys.exit(f"{command} failed on {source}")


def print_family(ours: Interfaces, family: str, nodes: int) -> None:
    small, large = ours.folder / "small.onnx", ours.folder / "large.onnx"
    onnx.save(build(family, nodes), small)
    onnx.save(build(family, 10 * nodes), large)
    megabytes: dict[Path, float] = {}
    timers = {
        source.stem: ours.to_file(functools.partial(watch, ours.command, source, megabytes))
        for source in (small, large)
    }
    times = least_seconds(timers | {"start-up": ours.start_up()})
    few, many = (times[source.stem] - times["start-up"] for source in (small, large))
    cells = [f"{few:.2f} s, {megabytes[small]:.0f} MB", f"{many:.2f} s, {megabytes[large]:.0f} MB"]
    print_row(family, *cells, f"{many / few:.1f}", f"{megabytes[large] / megabytes[small]:.1f}")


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
            x = g.op("MatMul", x, weight.name)
    g.output(x)
    path.write_bytes(g.model.SerializeToString())


def print_growth(ours: Interfaces, families: Iterable[str], nodes: int, gigabytes: int) -> None:
    print_head("Growth", "graph", f"{nodes:,} nodes", f"{10 * nodes:,}", "time ratio", "memory ratio")
    for family in families:
        print_family(ours, family, nodes)
    if gigabytes:
        source = ours.folder / "weights.onnx"
        write_large_model(source, gigabytes)
        megabytes: dict[Path, float] = {}
        seconds = timer(lambda: watch(ours.command, source, megabytes, ours.folder / "copy.onnx"))()
        print(f"\n{gigabytes} GB of weights: {seconds:.1f} s, {megabytes[source]:.0f} MB of private memory")
