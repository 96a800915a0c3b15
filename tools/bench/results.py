"""Compare what `shapewright optimize` and other ONNX optimizers make of each model.

The scorer counts the shape nodes, and runs each result at each of the model's bindings. One that fails or
differs there is wrong, and does not count as the best. ONNX Runtime's time to load and to run a result is
taken at its default level of optimisation, on one thread, at the first binding. Exits with 1 if a peer
leaves fewer shape nodes.
"""

import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

import onnx
import onnxruntime as ort
from peers import OPTIMIZERS, OURS, silence_this_process
from scoring import load_scorer, parser_with_paths, print_row

GIVEN = "as given"


@dataclass(frozen=True)
class Result:
    shape_nodes: int
    seconds_to_load: float
    seconds_to_run: float


def judge(score: ModuleType, source: Path, target: Path) -> Result | None:
    figures = score.score_model(source, target, infer_only=False)
    if not figures.same_outputs:
        return None
    spec = json.loads(source.with_suffix(".json").read_text())
    arrays = score.feeds(onnx.load(source), spec, spec["bindings"][0])
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(target, options)
    loads = timeit.repeat(lambda: ort.InferenceSession(target, options), number=1, repeat=5)
    runs = timeit.repeat(lambda: session.run(None, arrays), number=1, repeat=50)
    return Result(figures.shape_nodes, min(loads), min(runs))


def try_tool(tool: str, source: Path, shapewright: Path, shared: Path) -> Result | None:
    """Runs in a process of its own."""
    silence_this_process()
    with tempfile.TemporaryDirectory() as folder:
        target = source if tool == GIVEN else Path(folder) / "out.onnx"
        if tool == OURS:
            subprocess.run([shapewright, "optimize", source, "-o", target], check=True)
        elif tool != GIVEN:
            OPTIMIZERS[tool](source, target)
        return judge(load_scorer(shared), source, target)


def print_times(rows: list[dict[str, Result | None]]) -> None:
    print_row("result of", "models", "time to load", "latency")
    print_row("---", *["---:"] * 3)
    for tool in list(rows[0])[1:]:
        pairs = [(result, given) for row in rows if (result := row[tool]) and (given := row[GIVEN])]
        load = statistics.geometric_mean(a.seconds_to_load / b.seconds_to_load for a, b in pairs)
        run = statistics.geometric_mean(a.seconds_to_run / b.seconds_to_run for a, b in pairs)
        print_row(tool, len(pairs), f"{load:.2f}", f"{run:.2f}")


def main() -> int:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--peers", nargs="+", choices=OPTIMIZERS, default=list(OPTIMIZERS))
    arguments = parser.parse_args()
    tools = [GIVEN, OURS, *arguments.peers]
    print(", ".join(f"{peer} {version(peer)}" for peer in arguments.peers), end="\n\n")
    print_row("model", *tools)
    print_row("---", *["---:"] * len(tools))
    rows: list[dict[str, Result | None]] = []
    counts = []  # ours, and the best of the others
    for source in sorted(arguments.shared.glob("corpus/onnx/*.onnx")):
        rows.append(row := {})
        for tool in tools:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                work = process.submit(
                    try_tool, tool, source, arguments.shapewright.resolve(), arguments.shared
                )
                row[tool] = None if work.exception() else work.result()
        print_row(source.stem, *(result.shape_nodes if result else "wrong" for result in row.values()))
        if not (ours := row[OURS]):
            sys.exit(f"our result for {source} is wrong")
        others = [result.shape_nodes for tool, result in row.items() if result and tool != OURS]
        counts.append((ours.shape_nodes, min(others)))
    print(
        "\nIn all {}, against {} for the best right peer on each model.".format(
            *map(sum, zip(*counts, strict=True))
        )
    )
    print("\nIn ONNX Runtime, as geometric means of the ratio to the model as given:\n")
    print_times(rows)
    return 1 if any(ours > best for ours, best in counts) else 0


if __name__ == "__main__":
    sys.exit(main())
