"""What ONNX Runtime's own tools make of our results: its estimate of the partitions for CoreML and NNAPI on
the corpus with fixed sizes, and the fusions of its transformer optimizer on the given models.

Exit status 1 if a fusion that it finds in an original is lost under `--target onnxruntime`.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.tools.mobile_helpers import usability_checker
from onnxruntime.transformers import optimizer
from scoring import fixed_shapes, load_scorer, parser_with_paths, print_row, shape_flags

ESTIMATES: dict[str, Callable[[onnx.ModelProto], Any]] = {
    "coreml": lambda model: usability_checker.check_coreml_partitions(
        model, True, "coreml_supported_mlprogram_ops.md"
    ),
    "nnapi": lambda model: usability_checker.check_nnapi_partitions(model, True),
}


def fusions(path: Path, kind: str) -> dict[str, int]:
    fused = optimizer.optimize_model(str(path), model_type=kind, opt_level=0)
    return {op: count for op, count in fused.get_fused_operator_statistics().items() if count}


def main() -> int:
    parser = parser_with_paths(__doc__)
    parser.add_argument("transformers", nargs="*", metavar="KIND=FILE", help="such as bert=model.onnx")
    arguments = parser.parse_args()
    score = load_scorer(arguments.shared)
    is_lost = False
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.onnx"

        def optimized(model: Path, *flags: str) -> Path:
            subprocess.run(
                [arguments.shapewright, "optimize", model, "-o", result, *flags],
                check=True,
                capture_output=True,
            )
            return result

        corpus = {
            path: shape_flags(fixed_shapes(score, path))
            for path in (arguments.shared / "corpus/onnx").glob("*.onnx")
        }
        print_row("partitions", "optimize", "optimize --target")
        print_row("---", "---:", "---:")
        for target, estimate in ESTIMATES.items():
            totals = [
                sum(
                    estimate(onnx.load(optimized(path, *shapes, *aim))).num_partitions
                    for path, shapes in corpus.items()
                )
                for aim in ([], ["--target", target])
            ]
            print_row(target, *totals)
        for kind, _, name in (entry.partition("=") for entry in arguments.transformers):
            before = fusions(Path(name), kind)
            after = fusions(optimized(Path(name), "--target", "onnxruntime"), kind)
            is_lost |= any(after.get(op, 0) < count for op, count in before.items())
            print(f"\n{name}\n  in the original: {before}\n  in the result:   {after}")
    return is_lost


if __name__ == "__main__":
    sys.exit(main())
