"""Run libFuzzer on each of our parsers. `make fuzz` builds it and calls this.

The build folder keeps what it learns, for the next run, its log, and any input that makes a parser fail.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from .parser_seeds import LARGEST_INPUT, ROOT, seeds


def plant(folder: Path, inputs: Iterable[bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, content in enumerate(inputs):
        if 0 < len(content) <= LARGEST_INPUT:
            (folder / f"seed-{index}").write_bytes(content)


def fuzz(name: str, build: Path, seconds: int) -> bool:
    target = [str(build / "bin/parser-fuzzer"), f"--parser={name}", str(build / "seeds" / name)]
    limits = [f"-max_total_time={seconds}", f"-max_len={LARGEST_INPUT}", "-timeout=60", "-rss_limit_mb=8192"]
    log = build / f"{name}.log"
    with log.open("w") as file:
        done = subprocess.run([*target, *limits, f"-artifact_prefix={build / name}-"], stderr=file)
    lines = log.read_text(errors="replace").splitlines()
    shown = lines[-60:] if done.returncode else [line for line in lines if "\tDONE" in line]
    print(f"{name}:", *shown, sep="\n  ", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", help="all, if none is named")
    parser.add_argument("--build", type=Path, default=ROOT / "build-sanitize")
    parser.add_argument("--shapewright", type=Path, default=ROOT / "build/bin/shapewright")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--seconds", type=int, default=600, help="for each parser")
    arguments = parser.parse_args()
    inputs = seeds(arguments.shared, arguments.shapewright)
    if unknown := set(arguments.parsers) - set(inputs):
        parser.error(f"{', '.join(unknown)}: the parsers are {', '.join(inputs)}")
    failures = 0
    for name in arguments.parsers or inputs:
        plant(arguments.build / "seeds" / name, inputs[name])
        failures += not fuzz(name, arguments.build, arguments.seconds)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
