"""Brings each corpus model to other opsets, by `optimize --opset` and by onnx's own converter.

A result counts if onnx's checker takes it and ONNX Runtime gives the original's results at each binding.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import onnx
from onnx import version_converter
from scoring import load_scorer, parser_with_paths


def fault_of(source: Path, result: onnx.ModelProto, scorer: ModuleType) -> str | None:
    original, spec = onnx.load(source), json.loads(source.with_suffix(".json").read_text())
    onnx.checker.check_model(result, full_check=True)
    before, after = scorer.session(original), scorer.session(result)
    for binding in spec["bindings"]:
        feeds = scorer.feeds(original, spec, binding)
        wanted, found = scorer.run(before, feeds), scorer.run(after, feeds)
        if not all(scorer.same(data, found[name]) for name, data in wanted.items()):
            return f"other results at {binding}"
    return None


def ours(command: Path, source: Path, opset: int) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [command, "optimize", source, "-o", f"{folder}/out.onnx", f"--opset={opset}"]
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise ValueError(done.stderr)
        return onnx.load(f"{folder}/out.onnx")


def main() -> None:
    parser = parser_with_paths(__doc__)
    parser.add_argument("opsets", type=int, nargs="*", default=[9, 11, 13, 17, 23])
    options = parser.parse_args()
    scorer = load_scorer(options.shared)
    sources = sorted((options.shared / "corpus/onnx").glob("*.onnx"))
    tools: dict[str, Callable[[Path, int], onnx.ModelProto]] = {
        "shapewright": lambda source, opset: ours(options.shapewright, source, opset),
        "onnx": lambda source, opset: version_converter.convert_version(onnx.load(source), opset),
    }
    print(f"| opset | {' | '.join(tools)} |\n|---|---:|---:|")
    for opset in options.opsets:
        passed = Counter[str]()
        for source in sources:
            for name, convert in tools.items():
                try:
                    fault = fault_of(source, convert(source, opset), scorer)
                except Exception as error:  # each tool and each oracle has exceptions of its own
                    fault = str(error)
                passed[name] += fault is None
                if fault and name == "shapewright":
                    print(f"{source.stem} to {opset}: {fault[:600]}", file=sys.stderr)
        print(
            f"| {opset} | {' | '.join(f'{passed[name]} of {len(sources)}' for name in tools)} |", flush=True
        )


if __name__ == "__main__":
    main()
