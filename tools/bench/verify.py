"""Count the verdicts of `verify` on each optimizer's results, and time it.

The peers' results are kept in the folder of shipped.py. An "invalid" one gets an error and no verdict.
"""

import collections
import json
import subprocess
import tempfile
import time
from pathlib import Path

import onnx
from peers import OPTIMIZERS, OURS
from scale_graphs import OF_SIZES, build
from scoring import ROOT, parser_with_paths, print_row
from shipped import peers_result

VERDICTS = ("equal", "different", "unknown", "invalid")
SIZES = (2_000, 20_000)


def verdict_and_seconds(shapewright: Path, source: Path, result: Path) -> tuple[str, float]:
    start = time.perf_counter()
    ended = subprocess.run([shapewright, "verify", source, result, "--json"], capture_output=True)
    return json.loads(ended.stdout)["verdict"] if ended.stdout else "invalid", time.perf_counter() - start


def print_scale(shapewright: Path, folder: Path) -> None:
    """The time of a proof is the least of five."""
    source, result = folder / "source.onnx", folder / "result.onnx"
    print_row("family", *(f"{nodes:,} nodes" for nodes in SIZES), "ratio")
    print_row("---", *["---:"] * (len(SIZES) + 1))
    for family in OF_SIZES:
        found = []
        for nodes in SIZES:
            onnx.save(build(family, nodes), source)
            subprocess.run([shapewright, "optimize", source, "-o", result], check=True, capture_output=True)
            runs = [verdict_and_seconds(shapewright, source, result)]
            runs += [
                verdict_and_seconds(shapewright, source, result) for _ in range(4 * (runs[0][0] == "equal"))
            ]
            found.append(min(runs))
        cells = [f"{seconds:.3f} s" + f", {verdict}" * (verdict != "equal") for verdict, seconds in found]
        print_row(family, *cells, f"{found[1][1] / found[0][1]:.1f}")


def main() -> None:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/shipped")
    parser.add_argument("--full-size", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    (arguments.folder / OURS).mkdir(parents=True, exist_ok=True)
    corpus = sorted(arguments.shared.glob("corpus/onnx/*.onnx"))
    rows = [(tool, "the corpus", corpus) for tool in (OURS, *OPTIMIZERS)]
    rows.append((OURS, "full-size models", sorted(arguments.full_size.glob("*.onnx"))))
    print_row("results of", "on", *VERDICTS, "slowest")
    print_row("---", "---", *["---:"] * (len(VERDICTS) + 1))
    for tool, title, sources in rows:
        found = []
        for source in sources:
            result = arguments.folder / OURS / source.name
            if tool == OURS:
                subprocess.run(
                    [arguments.shapewright, "optimize", source, "-o", result], check=True, capture_output=True
                )
            else:
                result = peers_result(tool, source, arguments.folder)
            found.append(verdict_and_seconds(arguments.shapewright, source, result))
        counts = collections.Counter(verdict for verdict, _ in found)
        slowest = max((seconds for _, seconds in found), default=0)
        print_row(tool, title, *(counts[verdict] for verdict in VERDICTS), f"{slowest:.2f} s")
    print()
    with tempfile.TemporaryDirectory() as folder:
        print_scale(arguments.shapewright, Path(folder))


if __name__ == "__main__":
    main()
