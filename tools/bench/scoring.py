"""What the benchmarks share: where the command and the outside material are, and the scorer in it."""

import argparse
import importlib
import json
import sys
from pathlib import Path
from types import ModuleType

import onnx

ROOT = Path(__file__).resolve().parents[2]


def parser_with_paths(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--shapewright", type=Path, default=ROOT / "build/bin/shapewright", help="the command"
    )
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the folder of score.py")
    return parser


def load_scorer(shared: Path) -> ModuleType:
    if not (shared / "score.py").is_file():
        sys.exit(f"{shared} has no score.py: pass --shared")
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(shared))
    return importlib.import_module("score")


def fixed_shapes(score: ModuleType, model: Path) -> dict[str, tuple[int, ...]]:
    """The inputs' shapes at the first of the model's bindings."""
    spec = json.loads(model.with_suffix(".json").read_text())
    return {
        name: array.shape for name, array in score.feeds(onnx.load(model), spec, spec["bindings"][0]).items()
    }


def shape_flags(shapes: dict[str, tuple[int, ...]]) -> list[str]:
    return [f"--shape={name}={','.join(map(str, shape))}" for name, shape in shapes.items()]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row("---", *["---:"] * (len(columns) - 1))
