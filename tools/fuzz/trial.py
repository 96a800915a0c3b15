"""Holds the commands `infer`, `optimize` and `run` to what ONNX Runtime does with the original model."""

import functools
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .contract import executor_may_differ, no_refusal, taken_on_trust
from .fault import Fault, invoke
from .form import invalid_output, untidy_output
from .generate import Case
from .judge import Annotations, changed_output, named_axes, same_bits, true_names
from .runtime import NOT_LOADED, Arrays, Outcome, Runner, run_each, with_every_output
from .trace import trace

EXECUTIONS_PER_GRAPH = 4
CHECKS = ("optimize", "infer", "form", "run")


@dataclass
class Verdict:
    faults: list[Fault] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    excuses: Counter[str] = field(default_factory=Counter)  # of the runs that would have been faults


class CommandError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


def difference(wanted: Arrays, got: Outcome, may_round: bool) -> Fault | None:
    if isinstance(got, str):
        return Fault("output does not run", got[-300:])
    change = changed_output(wanted, got, may_round)
    return Fault("changed output", change) if change else None


def gives_values(outcome: Outcome) -> bool:
    return not isinstance(outcome, str) and any(array.size for array in outcome.values())


class Trial:
    """One graph. Sessions take most of the time, so what only tells a fault from an excuse is run late."""

    def __init__(self, shapewright: Path, case: Case, folder: Path, runner: Runner = run_each) -> None:
        self.shapewright, self.model, self.feeds, self.runner = shapewright, case.model, case.feeds, runner
        self.flags = ["--trust-names"] if case.trust_names else []
        self.may_round = case.may_round
        self.source = folder / "in.onnx"
        self.source.write_bytes(case.model.SerializeToString())
        self.plain = runner(case.model, case.feeds, False)
        self.passing = {at: got for at, got in enumerate(self.plain) if not isinstance(got, str)}
        self.failing = {at: got for at, got in enumerate(self.plain) if isinstance(got, str)}
        self.verdict = Verdict()

    def written_by(self, command: str, source: Path, name: str, *flags: str) -> onnx.ModelProto:
        target = source.with_name(name)
        if failure := invoke(self.shapewright, command, source, "-o", target, *self.flags, *flags):
            raise CommandError(failure)
        return onnx.load_from_string(target.read_bytes())

    @functools.cached_property
    def optimized(self) -> onnx.ModelProto:
        return self.written_by("optimize", self.source, "out.onnx")

    @functools.cached_property
    def optimized_again(self) -> onnx.ModelProto:
        return self.written_by("optimize", self.source.with_name("out.onnx"), "again.onnx")

    @functools.cached_property
    def usual(self) -> list[Outcome]:
        """The original with ONNX Runtime's defaults."""
        return self.runner(self.model, self.feeds, True)

    def outcomes(self, model: onnx.ModelProto, places: Sequence[int], defaults: bool) -> dict[int, Outcome]:
        return dict(zip(places, self.runner(model, [self.feeds[at] for at in places], defaults), strict=True))

    def excuse(self, at: int) -> str | None:
        run = trace(self.model, self.feeds[at], self.runner)
        excuse = taken_on_trust(self.model, run.tensors)
        return excuse or (no_refusal(self.model, run) if at in self.failing else None)

    def unexcused(self, suspects: Iterable[tuple[int, Fault]]) -> Iterator[Fault]:
        """The first fault of each run that carries a promise."""
        seen = set()
        for at, fault in suspects:
            if at in seen:
                continue
            seen.add(at)
            if excuse := self.excuse(at):
                self.verdict.excuses[excuse] += 1
            else:
                yield replace(fault, feed=self.feeds[at])

    def results(self, result: onnx.ModelProto) -> Iterator[tuple[int, Fault]]:
        for defaults in (False, True):
            suffix = " with ONNX Runtime's defaults" if defaults else ""
            for at, got in self.outcomes(result, range(len(self.feeds)), defaults).items():
                if at in self.failing:
                    yield from self.refusal(at, got, defaults, suffix)
                elif fault := difference(self.passing[at], got, self.may_round):
                    usual = self.usual[at] if defaults else self.passing[at]
                    # With its defaults, ONNX Runtime can also fail by giving None for an output.
                    if isinstance(usual, str) or any(output is None for output in usual.values()):
                        continue
                    if difference(usual, got, self.may_round):
                        yield at, replace(fault, kind=fault.kind + suffix)

    def refusal(self, at: int, got: Outcome, defaults: bool, suffix: str) -> Iterator[tuple[int, Fault]]:
        if gives_values(got) and (not defaults or isinstance(self.usual[at], str)):
            yield at, Fault(f"lost refusal{suffix}", f"the original fails: {self.failing[at][-300:]}")

    def later_refusals(self) -> Iterator[tuple[int, Fault]]:
        if not self.failing or self.optimized_again.graph == self.optimized.graph:
            return
        for defaults in (False, True):
            for at, got in self.outcomes(self.optimized_again, list(self.failing), defaults).items():
                yield from self.refusal(at, got, defaults, " after a second run")

    def statements(self, result: onnx.ModelProto) -> Iterator[tuple[int, Fault]]:
        stated = Annotations(result)
        for at, tensors in self.outcomes(with_every_output(result), list(self.passing), False).items():
            if isinstance(tensors, str):
                yield at, Fault("output does not run without its annotations", tensors[-300:])
                continue
            sizes = true_names(named_axes(self.model, self.feeds[at]) + named_axes(result, self.feeds[at]))
            self.verdict.counts["runs with untrue names"] += sizes is None
            yield from ((at, fault) for fault in (*stated.false_facts(sizes), *stated.faults(tensors, sizes)))

    def exactness(self) -> Iterator[tuple[int, Fault]]:
        exact = self.written_by("optimize", self.source, "exact.onnx", "--exact")
        for at, got in self.outcomes(exact, list(self.passing), False).items():
            wanted = self.passing[at]
            if fault := difference(wanted, got, False):
                yield at, replace(fault, kind=fault.kind + " with --exact")
            elif not isinstance(got, str) and not all(same_bits(wanted[name], got[name]) for name in wanted):
                yield at, Fault("changed bits with --exact", "")

    def check_optimize(self) -> Iterator[Fault]:
        yield from invalid_output(self.model, self.optimized)
        suspects = [*self.results(self.optimized), *self.statements(self.optimized), *self.later_refusals()]
        yield from self.unexcused([*suspects, *(self.exactness() if self.may_round else ())])

    def check_infer(self) -> Iterator[Fault]:
        result = self.written_by("infer", self.source, "inferred.onnx")
        yield from invalid_output(self.model, result)
        yield from self.unexcused([*self.statements(result), *self.results(result)])

    def check_form(self) -> Iterator[Fault]:
        return untidy_output(self.model, self.optimized, self.optimized_again)

    def executions(self) -> Iterator[tuple[int, Fault]]:
        """The first feeds keep the relations that the graph was grown for, and the last do not."""
        inputs, outputs = self.source.with_name("inputs.npz"), self.source.with_name("outputs.npz")
        places = list(self.passing)
        for at in sorted({*places[: EXECUTIONS_PER_GRAPH // 2], *places[-EXECUTIONS_PER_GRAPH // 2 :]}):
            arrays: dict[str, Any] = self.feeds[at]
            np.savez(inputs, **arrays)
            files = ("--inputs", inputs, "--outputs", outputs)
            fault = invoke(self.shapewright, "run", self.source, *files, *self.flags)
            if not fault:
                with np.load(outputs) as written:
                    fault = difference(self.passing[at], dict(written), self.may_round)
            if not fault:
                continue
            if excuse := executor_may_differ(
                self.model, trace(self.model, arrays, self.runner).tensors, fault
            ):
                self.verdict.excuses[excuse] += 1
            else:
                yield at, fault

    def check_run(self) -> Iterator[Fault]:
        return self.unexcused(self.executions())

    def hold(self, checks: Sequence[str]) -> Verdict:
        if not self.feeds or self.failing.get(0, "").startswith(NOT_LOADED):
            return self.verdict
        self.verdict.counts.update(
            {"graphs": 1, "with --trust-names": len(self.flags)}
            | {"runs": len(self.passing), "refusals": len(self.failing)}
        )
        for name in checks:
            check: Callable[[], Iterator[Fault]] = getattr(self, f"check_{name}")
            try:
                found = list(check())
            except CommandError as error:
                # A graph that can never run may be refused, so a refusal is a fault where it does run.
                is_refusal = error.fault.kind.startswith("refuses")
                suspects = ((at, error.fault) for at in self.passing)
                found = list(self.unexcused(suspects)) if is_refusal else [error.fault]
            self.verdict.faults += [
                Fault(f"{name}: {fault.kind}", fault.detail, fault.feed or self.feeds[0]) for fault in found
            ]
        return self.verdict


def judge(shapewright: Path, case: Case, checks: Sequence[str], runner: Runner = run_each) -> Verdict:
    with tempfile.TemporaryDirectory() as folder:
        return Trial(shapewright, case, Path(folder), runner).hold(checks)
