"""Has `verify` judge what `optimize` makes of random graphs: `python -m tools.fuzz.own_results`."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx

from . import mutants


def judge(program: Path, seed: int, folder: Path) -> str:
    first, second, witness = folder / "a.onnx", folder / "b.onnx", folder / "w.npz"
    onnx.save(mutants.case_of(seed).model, first)
    if not mutants.output_of(program, "optimize", first, "-o", second):
        return "skipped"
    verdict: str = json.loads(mutants.output_of(program, "verify", first, second, "--json", "-o", witness))[
        "verdict"
    ]
    if verdict != "different":
        return verdict
    # The contract takes two accidents of empty tensors on trust.
    return (
        "FAILED: different"
        if all(array.size for array in np.load(witness).values())
        else "different on an empty input"
    )


if __name__ == "__main__":
    sys.exit(mutants.main(judge, __doc__))
