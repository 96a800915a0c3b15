"""Run libFuzzer on each of our parsers, starting from real files. `make fuzz` builds it and calls this.

What it learns stays in the build folder for the next run, and so does an input that makes a parser fail.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
LARGEST_INPUT = 8192
FORMULAS = ("min(seq, 512) - (n + 1) // 2 % 3", 'a if 0 <= dim("x y") < 4 and not b else -abs(c * d)')


def plant_seeds(folder: Path, shared: Path) -> dict[str, Path]:
    files = {
        "onnx": shared.glob("cases/*.onnx"),
        "tflite": shared.glob("corpus/tflite/*.tflite"),
        "graphdef": shared.glob("corpus/tflite/*.pb"),
        "text": ROOT.glob("examples/*.swg"),
        "rules": ROOT.glob("rules/*.rules"),
    }
    seeds = {name: folder / name for name in (*files, "expression", "npy")}
    for name, place in seeds.items():
        place.mkdir(parents=True, exist_ok=True)
        for path in files.get(name, []):
            if path.stat().st_size <= LARGEST_INPUT:
                shutil.copyfile(path, place / path.name)
    for index, formula in enumerate(FORMULAS):
        (seeds["expression"] / str(index)).write_text(formula)
    for kind in ("<f4", ">i8", "?", "U3"):
        np.save(seeds["npy"] / f"{np.dtype(kind).name}.npy", np.ones((2, 3), kind, order="F"))
    return seeds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", help="all, if none is named")
    parser.add_argument("--build", type=Path, default=ROOT / "build-fuzz")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--seconds", type=int, default=600, help="for each parser")
    arguments = parser.parse_args()
    seeds = plant_seeds(arguments.build / "seeds", arguments.shared)
    if unknown := set(arguments.parsers) - set(seeds):
        parser.error(f"{', '.join(unknown)}: the parsers are {', '.join(seeds)}")
    failures = 0
    for name in arguments.parsers or seeds:
        limits = [f"-max_total_time={arguments.seconds}", f"-max_len={LARGEST_INPUT}", "-timeout=60"]
        target = [arguments.build / "bin/parser-fuzzer", f"--parser={name}", seeds[name]]
        options = [*limits, "-rss_limit_mb=8192", f"-artifact_prefix={arguments.build / name}-"]
        done = subprocess.run([*target, *options], capture_output=True, text=True, errors="replace")
        lines = [line for line in done.stderr.splitlines() if not line.startswith("#")]
        print(f"{name}:", *lines[-60 if done.returncode else -1 :], sep="\n  ", flush=True)
        failures += done.returncode != 0
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
