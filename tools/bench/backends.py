"""Counts the models that OpenVINO, tract and TVM compile and run right: as exported, and after each tool.

Exit status 1 if a back end refuses our result for its target although `optimize` named no node, or although
it takes the export or a peer's result; or if it takes the export and refuses our result without a target.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import onnx
from peers import OPTIMIZERS, silence_this_process
from scoring import ROOT, fixed_shapes, load_scorer, parser_with_paths, print_row, shape_flags

BACKENDS = ("openvino", "tract", "tvm")
EXPORT, PLAIN, AIMED = "exported", "optimize", "optimize --target"
SECONDS = 120  # a back end may spin


@dataclass(frozen=True)
class Outcome:
    backend: str
    is_fixed: bool
    model: str
    taken: set[str]  # the tools whose results it takes
    refusals: list[dict[str, str]]  # as `optimize --target` names them

    def fault(self) -> str | None:
        if EXPORT in self.taken and PLAIN not in self.taken:
            return "it takes the export, but not the result of optimize without a target"
        if AIMED in self.taken:
            return None
        if self.taken:
            return f"it takes the result of {', '.join(sorted(self.taken))}, but not ours"
        return None if self.refusals else "it is refused, and the profile names no node"


def run_peer(peer: str, source: Path, target: Path) -> None:
    silence_this_process()
    OPTIMIZERS[peer](source, target)


class Trial:
    """One model, with its own sizes or with fixed ones."""

    def __init__(self, arguments: argparse.Namespace, model: Path, is_fixed: bool, folder: Path) -> None:
        self.arguments, self.model, self.is_fixed, self.folder = arguments, model, is_fixed, folder
        self.shapes = fixed_shapes(load_scorer(arguments.shared), model) if is_fixed else {}

    def export(self) -> Path:
        model = onnx.load(self.model)
        for value in model.graph.input:
            for dim, size in zip(
                value.type.tensor_type.shape.dim, self.shapes.get(value.name, ()), strict=False
            ):
                dim.dim_value = size
        onnx.save(model, self.folder / "export.onnx")
        return self.folder / "export.onnx"

    def by_peer(self, peer: str, source: Path) -> Path:
        """The file is missing if the peer fails."""
        target = self.folder / f"{peer}.onnx"
        process = multiprocessing.get_context("spawn").Process(target=run_peer, args=(peer, source, target))
        process.start()
        process.join()
        return target

    def by_us(self, name: str, *flags: str) -> tuple[Path, list[dict[str, str]]]:
        target = self.folder / f"{name}.onnx"
        command = [self.arguments.shapewright, "optimize", self.model, "-o", target, "--json"]
        report = json.loads(subprocess.check_output([*command, *shape_flags(self.shapes), *flags]))
        return target, report["refusals"]

    def is_taken(self, backend: str, candidate: Path) -> bool:
        command = [
            self.arguments.python,
            "-B",
            self.arguments.shared / "backends.py",
            backend,
            self.model,
            candidate,
        ]
        try:
            ended = subprocess.run(
                [*command, *["--fixed"] * self.is_fixed], capture_output=True, timeout=SECONDS
            )
        except subprocess.TimeoutExpired:
            return False
        return ended.returncode == 0

    def outcomes(self) -> list[Outcome]:
        others = {}
        if not self.arguments.only_ours:
            others = {EXPORT: self.export(), PLAIN: self.by_us("plain")[0]}
            others |= {peer: self.by_peer(peer, others[EXPORT]) for peer in OPTIMIZERS}
        found = []
        for backend in BACKENDS:
            aimed, refusals = self.by_us(backend, "--target", backend)
            taken = {tool for tool, path in (others | {AIMED: aimed}).items() if self.is_taken(backend, path)}
            found.append(Outcome(backend, self.is_fixed, self.model.stem, taken, refusals))
        return found


def print_table(outcomes: list[Outcome], tools: list[str]) -> None:
    print_row("back end", "sizes", *tools)
    print_row("---", "---", *["---:"] * len(tools))
    for backend in BACKENDS:
        for is_fixed in (False, True):
            row = [one for one in outcomes if (one.backend, one.is_fixed) == (backend, is_fixed)]
            counts = (sum(tool in one.taken for one in row) for tool in tools)
            print_row(backend, "fixed" if is_fixed else "dynamic", *counts)


def main() -> int:
    parser = parser_with_paths(__doc__)
    parser.add_argument("models", nargs="*", help="names in the corpus; by default all")
    parser.add_argument(
        "--python", type=Path, default=ROOT / ".venv-backends/bin/python", help="has the back ends"
    )
    parser.add_argument("--only-ours", action="store_true", help="try only the results of --target")
    parser.add_argument("--expect-all", action="store_true", help="fail if any result of --target is refused")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    load_scorer(arguments.shared)
    corpus = arguments.shared / "corpus/onnx"
    models = [corpus / f"{name}.onnx" for name in arguments.models] or sorted(corpus.glob("*.onnx"))

    def try_one(case: tuple[Path, bool]) -> list[Outcome]:
        with tempfile.TemporaryDirectory() as folder:
            return Trial(arguments, *case, Path(folder)).outcomes()

    with ThreadPoolExecutor(arguments.jobs) as pool:
        found = pool.map(try_one, [(model, is_fixed) for model in models for is_fixed in (False, True)])
        outcomes = [one for some in found for one in some]
    print(f"Of {len(models)} models:\n")
    print_table(outcomes, [AIMED] if arguments.only_ours else [EXPORT, *OPTIMIZERS, PLAIN, AIMED])
    print()
    for one in outcomes:
        if one.fault() or AIMED not in one.taken:
            cause = one.fault() or "{node}: {reason}".format(**one.refusals[0])
            print(f"{one.backend}, {one.model}, {'fixed' if one.is_fixed else 'dynamic'}: {cause}")
    return any(one.fault() or (arguments.expect_all and AIMED not in one.taken) for one in outcomes)


if __name__ == "__main__":
    sys.exit(main())
