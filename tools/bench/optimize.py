"""Time `shapewright optimize` or `infer` beside other ONNX tools, file to file, on a folder of models.

Each tool runs in a process of its own, and its clock starts after its imports and after one untimed run. Our
whole command, with the start of its process, is timed beside that. A time is the median of the repeats.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import onnx

OURS = "shapewright"
COMMAND = "as a command"
ENOUGH_SECONDS = 2  # a slow tool is not repeated past this


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    nodes: int  # in the output


Row = dict[str, Timing | None]  # by tool; None where it failed


def run_onnxslim(source: Path, target: Path) -> None:
    import onnxslim

    onnxslim.slim(str(source), str(target))


def run_onnxsim(source: Path, target: Path) -> None:
    import onnxsim

    onnx.save(onnxsim.simplify(str(source))[0], target)


def run_onnxscript(source: Path, target: Path) -> None:
    import onnxscript.ir
    import onnxscript.optimizer

    onnxscript.ir.save(onnxscript.optimizer.optimize(onnxscript.ir.load(source)), target)


def run_onnx(source: Path, target: Path) -> None:
    onnx.shape_inference.infer_shapes_path(source, target, data_prop=True)


def run_onnxruntime(source: Path, target: Path) -> None:
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    model = onnx.load(source)
    with contextlib.chdir(target.parent):  # where it gives up, it leaves a copy of the model there
        model = SymbolicShapeInference.infer_shapes(model, auto_merge=True)
    onnx.save(model, target)


OPTIMIZERS = {"onnxslim": run_onnxslim, "onnxsim": run_onnxsim, "onnxscript": run_onnxscript}
PEERS = {**OPTIMIZERS, "onnx": run_onnx, "onnxruntime": run_onnxruntime}


def median_milliseconds(work: Callable[[], object], repeats: int, target: Path | None = None) -> float:
    work()  # imports, and fills the caches
    times: list[float] = []
    while len(times) < repeats and sum(times) < ENOUGH_SECONDS:
        if target:  # replacing a file makes some file systems wait for the disk
            target.unlink()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def count_nodes(nodes: Iterable[onnx.NodeProto]) -> int:
    """Those other than Constant, in nested graphs too."""
    return sum(
        (node.op_type != "Constant") + sum(count_nodes(attribute.g.node) for attribute in node.attribute)
        for node in nodes
    )


def nodes_in(path: Path) -> int:
    return count_nodes(onnx.load(path, load_external_data=False).graph.node)


def time_command(command: list[str | Path], repeats: int, target: Path | None = None) -> float:
    return median_milliseconds(
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), repeats, target
    )


def silence_this_process() -> None:
    """A peer's chatter would break up the table."""
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, sys.stdout.fileno())
    os.dup2(silence, sys.stderr.fileno())


def time_peer(peer: str, source: Path, target: Path, repeats: int) -> float:
    """Runs in the peer's own process."""
    silence_this_process()
    return median_milliseconds(lambda: PEERS[peer](source, target), repeats, target)


def time_engine(shapewright: Path, verb: str, source: Path, target: Path, repeats: int) -> float:
    driver = shapewright.with_name("convert-driver")
    times = subprocess.check_output([driver, verb, source, target, str(repeats + 1)], text=True).split()
    return statistics.median(map(float, times[1:]))


def measure(tool: str, source: Path, shapewright: Path, verb: str, repeats: int) -> Timing | None:
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / "out.onnx"
        try:
            if tool == OURS:
                milliseconds = time_engine(shapewright, verb, source, target, repeats)
            elif tool == COMMAND:
                milliseconds = time_command([shapewright, verb, source, "-o", target], repeats, target)
            else:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    milliseconds = process.submit(time_peer, tool, source, target, repeats).result()
            return Timing(milliseconds, nodes_in(target))
        except Exception as error:  # the peers' errors share no narrower base class
            cause = "it crashed" if isinstance(error, BrokenProcessPool) else repr(error)[:200]
            print(f"{tool} failed on {source.name}: {cause}", file=sys.stderr)
            return None


def speed_up(row: Row, tool: str, peers: list[str]) -> float | None:
    """Against the fastest of `peers` on that model."""
    times = [timing.milliseconds for peer in peers if (timing := row[peer])]
    ours = row[tool]
    return min(times) / ours.milliseconds if ours and times else None


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def summarize(rows: list[Row], peers: list[str]) -> None:
    print(f"\nAgainst {'the fastest peer on each model' if len(peers) > 1 else peers[0]}:")
    for label, tool in (("timed alike", OURS), ("our whole command", COMMAND)):
        if ratios := [ratio for row in rows if (ratio := speed_up(row, tool, peers))]:
            print(
                f"{label}, on {len(ratios)} models: geometric mean {statistics.geometric_mean(ratios):.1f}x, "
                f"least {min(ratios):.1f}x, most {max(ratios):.1f}x"
            )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="ONNX files, or folders of them")
    parser.add_argument("--shapewright", type=Path, default=Path("build/bin/shapewright"))
    parser.add_argument("--command", choices=("optimize", "infer"), default="optimize")
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="by default, all that do the same job")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()
    arguments.peers = arguments.peers or [
        peer for peer in PEERS if (peer in OPTIMIZERS) == (arguments.command == "optimize")
    ]
    found = (sorted(path.glob("*.onnx")) if path.is_dir() else [path] for path in arguments.models)
    arguments.models = [path for paths in found for path in paths]
    for path in [arguments.shapewright, *arguments.models]:
        if not path.is_file():
            parser.error(f"{path} does not exist")
    if not arguments.models or arguments.repeats < 1:
        parser.error("there must be at least one model and one repeat")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    shapewright, tools = arguments.shapewright.resolve(), [OURS, COMMAND, *arguments.peers]
    versions = ", ".join(f"{peer} {version(peer)}" for peer in arguments.peers)
    start_up = time_command([shapewright, "--version"], 20)
    print(f"{platform.machine()}, {os.cpu_count()} cores; {versions}; median of {arguments.repeats}")
    print(f"Milliseconds (nodes left). The command includes a start-up of {start_up:.1f} ms.\n")
    print_row("model", "nodes", *tools, "speed-up")
    print_row("---", *["---:"] * (len(tools) + 2))
    rows: dict[str, Row] = {}
    for source in arguments.models:
        row = rows[str(source)] = {
            tool: measure(tool, source, shapewright, arguments.command, arguments.repeats) for tool in tools
        }
        cells = [
            f"{timing.milliseconds:.1f} ({timing.nodes})" if timing else "failed" for timing in row.values()
        ]
        ratio = speed_up(row, OURS, arguments.peers)
        print_row(source.stem, nodes_in(source), *cells, f"{ratio:.1f}x" if ratio else "")
    for peers in (
        [arguments.peers] if arguments.command == "optimize" else [[peer] for peer in arguments.peers]
    ):
        summarize(list(rows.values()), peers)
    if arguments.json:
        arguments.json.write_text(
            json.dumps({"start_up": start_up, "models": rows}, indent=2, default=asdict)
        )
    return 0 if all(row[OURS] and row[COMMAND] for row in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
