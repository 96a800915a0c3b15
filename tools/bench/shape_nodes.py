"""Count the shape nodes that `shapewright optimize` and other ONNX optimizers leave in each model.

The scorer counts them, and runs each output in ONNX Runtime at each of the model's bindings. A peer whose
output fails or differs there is marked, and does not count as the best. Exits with 1 if a peer leaves fewer.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

from optimize import OURS, PEERS, print_row
from scoring import load_scorer, parser_with_paths


def count(tool: str, source: Path, shapewright: Path, shared: Path) -> tuple[int, bool]:
    """The shape nodes left, and whether the outputs are still right. Runs in a process of its own."""
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, sys.stdout.fileno())
    os.dup2(silence, sys.stderr.fileno())
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / "out.onnx"
        if tool == OURS:
            facts = json.loads(source.with_suffix(".json").read_text()).get("assume", [])
            flags = [f"--assume={fact}" for fact in facts]
            subprocess.run([shapewright, "optimize", source, "-o", target, *flags], check=True)
        elif tool in PEERS:
            PEERS[tool](source, target)
        figures = load_scorer(shared).score_model(source, target if tool else source, infer_only=False)
    return figures.shape_nodes, figures.same_outputs


def main() -> int:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    tools = ["", OURS, *arguments.peers]
    print(", ".join(f"{peer} {version(peer)}" for peer in arguments.peers), end="\n\n")
    print_row("model", "as given", *tools[1:])
    print_row("---", *["---:"] * len(tools))
    totals, behind = [0, 0], []
    for source in sorted(arguments.shared.glob("corpus/onnx/*.onnx")):
        row: dict[str, tuple[int, bool] | None] = {}
        for tool in tools:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                work = process.submit(count, tool, source, arguments.shapewright.resolve(), arguments.shared)
                row[tool] = None if work.exception() else work.result()
        cells = [
            "failed" if not cell else cell[0] if cell[1] else f"{cell[0]}, wrong" for cell in row.values()
        ]
        print_row(source.stem, *cells)
        ours = row.pop(OURS)
        best = min(cell[0] for cell in row.values() if cell and cell[1])
        if not ours or not ours[1] or ours[0] > best:
            behind.append(source.stem)
        totals = [totals[0] + (ours[0] if ours else 0), totals[1] + best]
    print(f"\nIn all {totals[0]}, against {totals[1]} for the best right peer on each model.")
    if behind:
        print("Wrong, or behind a peer, on:", ", ".join(behind))
    return 1 if behind else 0


if __name__ == "__main__":
    sys.exit(main())
