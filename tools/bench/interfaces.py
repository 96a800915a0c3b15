"""One piece of work through the command, Python and C++, and the clock that they and their peers share."""

import importlib
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Timer = Callable[[], float]  # does the work once, and gives its seconds

TURNS = 9
PATIENCE_SECONDS = 0.5  # after two turns, a contender that has had this long gets no more


def clocks() -> tuple[float, float]:
    """On the wall, and of the processor for this process and its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


def timer(work: Callable[[], object]) -> Timer:
    """The lesser of the two clocks, so that neither a busy machine nor a second thread counts against it."""

    def seconds() -> float:
        starts = clocks()
        work()
        return min(end - start for start, end in zip(starts, clocks(), strict=True))

    return seconds


def least_seconds(timers: Mapping[str, Timer], turns: int = TURNS) -> dict[str, float]:
    """They take turns, so that a machine whose speed wanders treats all alike."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    for turn in range(turns):
        for name, own in times.items():
            if turn < 2 or sum(own) < PATIENCE_SECONDS:
                own.append(timers[name]())
    return {name: min(own) for name, own in times.items()}


@dataclass(frozen=True)
class Job:
    """`argument` is the tensor, the second model, the target, or the new shapes with spaces between."""

    feature: str
    source: Path
    argument: str = ""

    @property
    def suffix(self) -> str | None:
        """Of the file that it writes, if any."""
        others = {"dump": ".txt", "lower": ".mlir", "explain": None, "verify": None, "run": None}
        return others.get(self.feature, ".onnx")

    def words(self) -> list[str]:
        flag = {"optimize": "--target=", "extract": "--outputs=", "resize": "--shape="}.get(self.feature, "")
        parts = self.argument.split() if self.feature == "resize" else [self.argument]
        fixed = {"lower": ["--to=tosa"], "dump": ["--brief"]}.get(self.feature, [])
        return [self.feature, str(self.source), *fixed, *(flag + part for part in parts if part)]

    def keywords(self) -> dict[str, Any]:
        if self.feature == "resize":
            return {"shapes": dict(part.split("=") for part in self.argument.split())}
        if self.feature == "dump":
            return {"brief": True}
        names = {"optimize": "target", "extract": "outputs", "explain": "tensor", "verify": "second"}
        return {names[self.feature]: self.argument} if self.argument else {}


class Interfaces:
    """Those of the build that has `command`. Their files go to `folder`."""

    def __init__(self, command: Path, folder: Path) -> None:
        self.command, self.folder = command, folder
        sys.path.insert(0, str(command.parents[1] / "python"))
        self.package: Any = importlib.import_module("shapewright")
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
        self.driver = subprocess.Popen([command.with_name("speed-driver")], text=True, **pipes)

    def writing(self, suffix: str | None, work: Callable[[Path], float]) -> Timer:
        """Each turn makes a new file, since to replace one is to wait for the disk."""

        def seconds() -> float:
            target = self.folder / f"out{suffix}"
            try:
                return work(target)
            finally:
                target.unlink(missing_ok=True)

        return seconds

    def to_file(self, work: Callable[[Path], object], suffix: str | None = ".onnx") -> Timer:
        return self.writing(suffix, lambda target: timer(lambda: work(target))())

    def call(self, *words: str | Path) -> None:
        ended = subprocess.run([self.command, *words], capture_output=True, text=True)
        if ended.returncode != 0:
            sys.exit(f"shapewright {' '.join(map(str, words))}: {ended.stderr or ended.stdout}")

    def start_up(self) -> Timer:
        return timer(lambda: self.call("--version"))

    def by_command(self, job: Job) -> Timer:
        return self.to_file(
            lambda target: self.call(*job.words(), *(["-o", str(target)] if job.suffix else [])), job.suffix
        )

    def by_python(self, job: Job) -> Timer:
        """From a path to a path."""
        function = getattr(self.package, "run_files" if job.feature == "run" else job.feature)
        return self.to_file(
            lambda target: function(job.source, **job.keywords(), **{"output": target} if job.suffix else {}),
            job.suffix,
        )

    def by_cpp(self, job: Job) -> Timer:
        def ask(target: Path) -> float:
            assert self.driver.stdin and self.driver.stdout
            print(job.feature, job.source, target, job.argument, sep="\t", file=self.driver.stdin)
            return float(self.driver.stdout.readline() or sys.exit(f"speed-driver failed on {job}"))

        return self.writing(job.suffix, ask)
