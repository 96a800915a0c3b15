"""Counts the exact, unknown and wrong dimensions that each tool annotates, as score.py judges them.

Prints one Markdown table for the corpus and one for the cases.
"""

import json
import multiprocessing
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

import onnx
import onnx_ir
import onnx_shape_inference
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference
from peers import run_onnxsim, run_onnxslim
from scoring import load_scorer, parser_with_paths

Tool = Callable[[Path, Path], None]
LONGEST_RUN_SECONDS = 300
COLUMNS = ("exact", "unknown", "wrong", "files with a wrong one", "files with no result")


def with_shapewright(command: Path, verb: str, assume: bool, source: Path, target: Path) -> None:
    facts = json.loads(source.with_suffix(".json").read_text()).get("assume", []) if assume else []
    flags = [f"--assume={fact}" for fact in facts]
    subprocess.run([command, verb, source, "-o", target, *flags], check=True)


def with_onnx(source: Path, target: Path) -> None:
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(source), data_prop=True), target)


def with_onnx_runtime(source: Path, target: Path) -> None:
    os.chdir(target.parent)  # where it gives up, it writes what it has to the current folder
    onnx.save(SymbolicShapeInference.infer_shapes(onnx.load(source), auto_merge=True), target)


def with_onnx_shape_inference(source: Path, target: Path) -> None:
    model = onnx_shape_inference.infer_symbolic_shapes(onnx_ir.from_proto(onnx.load(source)))
    onnx.save(onnx_ir.to_proto(model), target)


def run_silently(tool: Tool, source: Path, target: Path) -> None:
    with Path(os.devnull).open("w") as sink:
        for stream in (1, 2):
            os.dup2(sink.fileno(), stream)
    tool(source, target)


def succeeds(tool: Tool, source: Path, target: Path) -> bool:
    """Runs the tool in a process of its own, since some crash or do not end."""
    process = multiprocessing.get_context("fork").Process(target=run_silently, args=(tool, source, target))
    process.start()
    process.join(LONGEST_RUN_SECONDS)
    process.kill()
    process.join()
    return process.exitcode == 0


def tally(scorer: ModuleType, tool: Tool, models: list[Path]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for source in models:
        with tempfile.TemporaryDirectory() as folder:
            target = Path(folder) / source.name
            score = scorer.score_model(source, target, True) if succeeds(tool, source, target) else None
        if score is None or any(fault.startswith("does not run") for fault in score.faults):
            counts["files with no result"] += 1
            continue
        counts.update(exact=score.static + score.exact, unknown=score.unknown, wrong=score.wrong)
        counts["files with a wrong one"] += score.wrong > 0
    return counts


def tools(command: Path) -> dict[str, Tool]:
    others: dict[str, Tool] = {
        "onnx": with_onnx,
        "onnxruntime": with_onnx_runtime,
        "onnx-shape-inference": with_onnx_shape_inference,
        "onnxslim": run_onnxslim,
        "onnxsim": run_onnxsim,
    }
    return {
        "shapewright infer": partial(with_shapewright, command, "infer", False),
        "shapewright infer --assume": partial(with_shapewright, command, "infer", True),
        "shapewright optimize": partial(with_shapewright, command, "optimize", False),
        **{f"{name} {version(name)}": tool for name, tool in others.items()},
    }


def main() -> None:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--only", default="", help="run only the tools whose name starts with this")
    options = parser.parse_args()
    scorer = load_scorer(options.shared)
    for folder in ("corpus/onnx", "cases"):
        models = sorted((options.shared.resolve() / folder).glob("*.onnx"))
        print(f"\n{folder}: {len(models)} files\n\n| tool | {' | '.join(COLUMNS)} |")
        print("|---|" + "--:|" * len(COLUMNS))
        for name, tool in tools(options.shapewright.resolve()).items():
            if name.startswith(options.only):
                counts = tally(scorer, tool, models)
                print(f"| {name} | {' | '.join(f'{counts[column]:,}' for column in COLUMNS)} |", flush=True)


if __name__ == "__main__":
    main()
