"""Judges Shapewright on random graphs, and lists the seeds that fail by the kind of their fault.

Run it from the repository's root: python -m tools.fuzz --count 500
"""

import argparse
import contextlib
import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import onnx

from .generate import Case, generate
from .patterns import generate_pattern
from .replay import replay
from .runtime import in_child, run_each_here
from .trial import CHECKS, Verdict, judge

Draw = Callable[[int], Case]
SECONDS_PER_REPORT = 30
SEEDS_SHOWN_PER_KIND = 12


def verdicts(
    shapewright: Path, seeds: range, checks: Sequence[str], draw: Draw = generate
) -> Iterator[tuple[int, Verdict]]:
    """One child grows and judges the graphs.

    If it dies or finds a fault, ONNX Runtime may have spoilt its memory, so that graph is judged again with a
    new process for each model.
    """
    quick = in_child(lambda seed: judge(shapewright, draw(seed), checks, run_each_here), seeds)
    for seed, verdict in zip(seeds, quick, strict=True):
        if verdict is None or verdict.faults:
            yield seed, judge(shapewright, draw(seed), checks)
        else:
            yield seed, verdict


class Totals:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter(seeds=0, failures=0)
        self.excuses: Counter[str] = Counter()
        self.seeds: dict[str, list[int]] = defaultdict(list)  # by the kind of fault

    def add(self, seed: int, verdict: Verdict) -> None:
        self.counts.update(verdict.counts, seeds=1, failures=int(bool(verdict.faults)))
        self.excuses.update(verdict.excuses)
        for kind, fault in {fault.kind: fault for fault in verdict.faults}.items():
            self.seeds[kind].append(seed)
            print(f"seed {seed}: {kind}: {' '.join(fault.detail.split())}", flush=True)

    def line(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in self.counts.items())

    def summary(self) -> Iterator[str]:
        yield self.line()
        yield from (f"{count:7} runs excused: {excuse}" for excuse, count in self.excuses.most_common())
        for kind, seeds in sorted(self.seeds.items()):
            yield f"{len(seeds):7} FAILED, {kind}: seeds {' '.join(map(str, seeds[:SEEDS_SHOWN_PER_KIND]))}"


def survey(shapewright: Path, seeds: range, checks: Sequence[str], draw: Draw = generate) -> bool:
    """Whether all passed. Ctrl-C or SIGTERM ends it early, with the totals so far."""
    totals = Totals()
    start = reported = time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        for seed, verdict in verdicts(shapewright, seeds, checks, draw):
            totals.add(seed, verdict)
            if time.monotonic() > reported + SECONDS_PER_REPORT:
                reported = time.monotonic()
                print(f"after {reported - start:.0f} s: {totals.line()}", flush=True)
    print("\n".join(totals.summary()))
    return totals.counts["seeds"] == len(seeds) and not totals.seeds


def show(shapewright: Path, seed: int, checks: Sequence[str], output: Path | None, draw: Draw) -> bool:
    passed = True
    for model, report in replay(shapewright, draw(seed), checks):
        print(report, flush=True)
        if output and passed:
            onnx.save(model, output)
        passed = False
    if passed:
        print(f"seed {seed} shows no fault")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapewright", type=Path, default=Path("build/bin/shapewright"), help="the command")
    parser.add_argument("--seed", type=int, default=0, help="of the first graph")
    parser.add_argument("--count", type=int, default=100, help="how many graphs")
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=["optimize"])
    parser.add_argument(
        "--patterns", action="store_true", help="draw the graphs that rules and passes look for"
    )
    parser.add_argument("--replay", type=int, metavar="SEED", help="shrink and print this seed's faults")
    parser.add_argument(
        "-o", "--output", type=Path, help="with --replay: where to save the first small model"
    )
    arguments = parser.parse_args()
    command = arguments.shapewright.resolve()
    if not command.is_file():
        parser.error(f"{arguments.shapewright} does not exist; run make, or pass --shapewright")
    draw = generate_pattern if arguments.patterns else generate
    if arguments.replay is not None:
        return 0 if show(command, arguments.replay, arguments.checks, arguments.output, draw) else 1
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    return 0 if survey(command, seeds, arguments.checks, draw) else 1


if __name__ == "__main__":
    sys.exit(main())
