"""Fixes the sizes of each corpus model, frees them again with `resize`, and holds that to the original.

With --exports, also resizes the models that export_static.py wrote, and holds them to PyTorch.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxsim
from scoring import load_scorer, parser_with_paths

Sizes = dict[str, int]
OUTCOMES = ("same", "refused", "different")


class Trials:
    def __init__(self, command: Path, shared: Path, folder: Path) -> None:
        self.command, self.scorer = command, load_scorer(shared)
        self.fixed, self.result = folder / "fixed.onnx", folder / "result.onnx"

    def shapewright(self, verb: str, source: Path, output: Path, shapes: list[str]) -> str:
        """Gives the error, if there is one."""
        words = [
            str(self.command),
            verb,
            str(source),
            "-o",
            str(output),
            *(f"--shape={one}" for one in shapes),
        ]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        return done.stderr if done.returncode else ""

    def fix(self, source: Path, sizes: Sizes, tool: str) -> None:
        if tool == "shapewright":
            self.shapewright(
                "optimize", source, self.fixed, [f"{name}={size}" for name, size in sizes.items()]
            )
            return
        model = onnx.load(source)
        for dim in (dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim):
            if dim.dim_param and all(name.strip() in sizes for name in dim.dim_param.split("+")):
                dim.dim_value = self.scorer.evaluate(dim.dim_param, sizes)
        onnx.save(onnxsim.simplify(model)[0], self.fixed)

    def free(self, source: Path, freed: set[str], bindings: list[Sizes]) -> str:
        model, spec = onnx.load(source), json.loads(source.with_suffix(".json").read_text())
        shapes = [
            f"{value.name}="
            + ",".join(
                dim if any(name in str(dim) for name in freed) else "?" for dim in self.scorer.dims_of(value)
            )
            for value in model.graph.input
        ]
        if error := self.shapewright("resize", self.fixed, self.result, shapes):
            return f"refused: {error}"
        before, after = self.scorer.session(model), self.scorer.session(onnx.load(self.result))
        for sizes in bindings:
            feeds = self.scorer.feeds(model, spec, sizes)
            try:
                if not all(map(self.scorer.same, before.run(None, feeds), after.run(None, feeds))):
                    return f"different: at {sizes}"
            except Exception as error:  # the runtime has many of its own
                return f"different: fails at {sizes}: {error}"
        return "same"

    def of_corpus(self, source: Path) -> Iterator[tuple[str, str]]:
        bindings: list[Sizes] = json.loads(source.with_suffix(".json").read_text())["bindings"]
        for tool, batch in product(("onnxsim", "shapewright"), (1, 2)) if "batch" in bindings[0] else ():
            self.fix(source, bindings[0] | {"batch": batch}, tool)
            others = [bindings[0] | {"batch": size} for size in (1, 2, 3, 5)]
            yield f"all sizes fixed by {tool}, batch {batch}", self.free(source, {"batch"}, others)
            self.fix(source, {"batch": batch}, tool)
            others = [sizes | {"batch": 3} for sizes in bindings]
            yield f"only the batch fixed by {tool}, at {batch}", self.free(source, {"batch"}, others)
        for tool in ("onnxsim", "shapewright") if "batch" in bindings[0] else ():
            self.fix(source, bindings[0], tool)
            yield f"all sizes fixed by {tool}, and all freed", self.free(source, set(bindings[0]), bindings)

    def of_export(self, source: Path) -> Iterator[tuple[str, str]]:
        name = source.name.partition(".")[0]
        for record in sorted(source.parent.glob(f"{name}.*.npz")):
            arrays: Any = np.load(record)
            side = arrays["x"].shape[-1]
            outcome = self.shapewright("resize", source, self.result, [f"x=batch,3,{side},{side}"])
            found = (
                None if outcome else self.scorer.session(onnx.load(self.result)).run(None, {"x": arrays["x"]})
            )
            scale = np.abs(arrays["y"]).max()
            is_same = found and np.allclose(found[0], arrays["y"], rtol=1e-3, atol=1e-4 * scale)
            yield (
                f"{name}, exported at 224, to any batch at {side}",
                (f"refused: {outcome}" if outcome else "same" if is_same else "different"),
            )


def main() -> None:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--exports", type=Path, help="the folder of export_static.py")
    parser.add_argument("--only", default="*", help="a pattern for the names of the models")
    options = parser.parse_args()
    counts = Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(options.shapewright, options.shared, Path(folder))
        for models, trial in (
            (options.shared / "corpus/onnx", trials.of_corpus),
            (options.exports, trials.of_export),
        ):
            for source in sorted(models.glob(f"{options.only}.onnx")) if models else ():
                for row, outcome in trial(source):
                    counts[row, outcome.partition(":")[0]] += 1
                    if outcome != "same":
                        print(f"{source.stem}, {row}: {outcome.strip()[:400]}", file=sys.stderr)
    print(f"| models | {' | '.join(OUTCOMES)} |\n|---|---:|---:|---:|")
    for row in sorted({row for row, _ in counts}):
        print(f"| {row} | {' | '.join(str(counts[row, outcome]) for outcome in OUTCOMES)} |")


if __name__ == "__main__":
    main()
