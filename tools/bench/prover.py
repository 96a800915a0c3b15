"""Count the questions that each method of the prover answers while `optimize` works on folders of models."""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from scoring import parser_with_paths, print_row


def answers(shapewright: Path, folder: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted(folder.glob("*.onnx")):
            command: list[str | Path] = [shapewright, "optimize", source, "-o", Path(scratch, "out.onnx")]
            counts.update(json.loads(subprocess.check_output([*command, "--json"]))["prover"])
    return counts


def main() -> None:
    parser = parser_with_paths(__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    rows = {folder: answers(arguments.shapewright, folder) for folder in arguments.folders}
    if empty := [folder for folder, counts in rows.items() if not counts]:
        parser.error(f"{empty[0]} has no ONNX file")
    methods = list(rows[arguments.folders[0]])
    print_row("models", *methods)
    print_row("---", *["---:"] * len(methods))
    for folder, counts in rows.items():
        print_row(folder, *(f"{counts[method]:,}" for method in methods))


if __name__ == "__main__":
    main()
