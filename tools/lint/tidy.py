"""Run clang-tidy on the sources of a build, skipping those that passed before with the same input.

A pass leaves a stamp in the user's cache folder, so it serves every checkout. The stamp's name is a hash of
clang-tidy's version and configuration, the compile command, and each file that the preprocessor reads.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shapewright" / "clang-tidy"
# Version 22 skips system headers, which halves its time. The compile commands may be GCC's, with warning
# options that clang lacks, and GCC 12's own `stable_sort` calls a function that clang reports as deprecated.
SILENCED = ["unknown-warning-option", "deprecated-declarations"]
TIDY = ["clang-tidy-22", "--quiet", *(f"--extra-arg=-Wno-{warning}" for warning in SILENCED)]


@dataclass(frozen=True)
class Unit:
    source: Path
    folder: Path
    command: list[str]  # without its output file


def read_units(build: Path) -> list[Unit]:
    """The sources that the build compiles, apart from generated ones and those of nvcc."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        output = command.index("-o")
        del command[output : output + 2]
        units.append(Unit(Path(entry["file"]), Path(entry["directory"]), command))
    return [unit for unit in units if not unit.source.is_relative_to(build) and unit.source.suffix != ".cu"]


def output_of(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout


@functools.cache
def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def settings(folder: Path) -> str:
    return output_of(*TIDY, "--version") + output_of(*TIDY, "--dump-config", folder=folder)


def stamp_of(unit: Unit) -> Path | None:
    """None if the preprocessor fails, which clang-tidy then reports."""
    rule = output_of(*unit.command, "-M", folder=unit.folder)
    inputs = shlex.split(rule.replace("\\\n", " "))[1:]
    if not inputs:
        return None
    parts = [*TIDY, settings(unit.source.parent), *unit.command]
    parts += [file_hash(unit.folder / name) for name in inputs]
    return STAMPS / hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check(unit: Unit, build: Path) -> str:
    stamp = stamp_of(unit)
    if stamp and stamp.exists():
        return "unchanged"
    command = [*TIDY, "-p", str(build), str(unit.source)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return "failed"
    if stamp:
        stamp.touch()
    return "clean"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("paths", type=Path, nargs="*", help="check only these files or folders")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    units = [
        unit
        for unit in read_units(build)
        if not arguments.paths or any(unit.source.is_relative_to(path.resolve()) for path in arguments.paths)
    ]
    if not units:
        parser.error("the build compiles no such source")
    STAMPS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(functools.partial(check, build=build), units))
    print(
        "clang-tidy:", ", ".join(f"{results.count(kind)} {kind}" for kind in ("clean", "unchanged", "failed"))
    )
    return 1 if "failed" in results else 0


if __name__ == "__main__":
    sys.exit(main())
