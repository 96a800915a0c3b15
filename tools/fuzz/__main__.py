"""Judges Shapewright on random graphs, and prints each failure as a small text graph.

Run it from the repository's root: python -m tools.fuzz --count 500
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from .fault import Fault
from .generate import Case, generate
from .judge import CHECKS, Verdict, judge
from .runtime import Arrays, in_child, run_each_here
from .shrink import shrink

GRAPHS_PER_BATCH = 250


def as_text(shapewright: Path, model: onnx.ModelProto) -> str:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        done = subprocess.run([shapewright, "dump", file.name], capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else onnx.printer.to_text(model.graph)


def shrunk_report(shapewright: Path, case: Case, fault: Fault) -> str:
    feeds = [{name: fault.run.get(name, array) for name, array in case.feeds[0].items()}]
    faults = [fault]

    def failure(model: onnx.ModelProto) -> Arrays | None:
        found = judge(shapewright, model, feeds, [fault.kind.split(":")[0]]).faults
        if not found or found[0].kind != fault.kind:
            return None
        faults.append(found[0])
        return found[0].run

    model = shrink(case.model, failure)
    return f"{faults[-1].detail}\n{as_text(shapewright, model)}"


def verdicts(shapewright: Path, seeds: range, checks: Sequence[str]) -> Iterator[tuple[int, Case, Verdict]]:
    """One child grows the graphs and another judges them, so that a crash loses few sessions.

    If the judge dies or finds a fault, ONNX Runtime may have spoilt its memory, so that graph is judged
    again with a new process for each model. A seed is left out if ONNX Runtime crashes while it is grown.
    """

    def quickly(entry: tuple[int, Case]) -> Verdict:
        return judge(shapewright, entry[1].model, entry[1].feeds, checks, run_each_here)

    cases = ((seed, case) for seed, case in zip(seeds, in_child(generate, seeds), strict=True) if case)
    while batch := list(itertools.islice(cases, GRAPHS_PER_BATCH)):
        for (seed, case), verdict in zip(batch, in_child(quickly, batch), strict=True):
            if verdict is None or verdict.faults:
                yield seed, case, judge(shapewright, case.model, case.feeds, checks)
            else:
                yield seed, case, verdict


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapewright", type=Path, default=Path("build/bin/shapewright"), help="the command")
    parser.add_argument("--seed", type=int, default=0, help="of the first graph")
    parser.add_argument("--count", type=int, default=100, help="how many graphs")
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--no-shrink", action="store_true", help="print only a line for each failure")
    arguments = parser.parse_args()
    if not arguments.shapewright.is_file():
        parser.error(f"{arguments.shapewright} does not exist; run make, or pass --shapewright")

    totals: Counter[str] = Counter(seeds=arguments.count)
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    for seed, case, verdict in verdicts(arguments.shapewright, seeds, arguments.checks):
        totals.update(graphs=int(verdict.runs > 0), runs=verdict.runs, failures=len(verdict.faults[:1]))
        totals.update({"exact dimensions": verdict.exact, "fresh dimensions": verdict.fresh})
        for fault in verdict.faults[:1]:
            report = (
                fault.detail if arguments.no_shrink else shrunk_report(arguments.shapewright, case, fault)
            )
            print(f"seed {seed}: {fault.kind}: {report}", flush=True)
    print(", ".join(f"{count} {name}" for name, count in totals.items()))
    return 1 if totals["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
