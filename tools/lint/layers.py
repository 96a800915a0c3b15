"""Refuse an include against the order of the layers, Z3 outside the prover, and a pass around the editor."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "engine/api/include"
# They build and walk graphs as any client does.
CONVERTERS = [f"engine/formats/{name}" for name in ("tensorflow", "tflite", "graphdef", "tosa")]
# What each layer may use. It may also use whatever those may. A file is in the first layer that holds it.
ARROWS = {
    "tools/fuzz": ["engine/api"],
    "tools": [PUBLIC],
    PUBLIC: [],
    "engine/api": ["engine/report", "engine/adapt", "engine/runtime", *CONVERTERS],
    "engine/report": [PUBLIC, "engine/rewrite", "engine/formats"],
    **{converter: [PUBLIC, "engine/formats", *CONVERTERS] for converter in CONVERTERS},
    "engine/runtime": ["engine/ops"],
    "engine/formats": ["engine/ir"],
    "engine/adapt": ["engine/rewrite"],
    "engine/rewrite": ["engine/verify"],
    "engine/verify": ["engine/analysis"],
    "engine/analysis": ["engine/ops", "solver/prover"],
    "engine/ops": ["engine/ir"],
    "engine/ir": ["solver/expr"],
    "solver/prover": ["solver/expr"],
    "solver/expr": [],
}
SOURCE_FOLDERS = ("solver", "engine", "tools", "tests")
Z3_USER = "solver/prover"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
# These change a graph only through the editor, and so call none of the functions of engine/ir that do.
EDITOR, EDITOR_USERS = "engine/rewrite/editor/", ("engine/rewrite/", "engine/api/editing/")
MUTATOR = re.compile(
    r"(?:(?<![.>\w:])(?<!void )|(?<=ir::)|(?<=shapewright::)|\b(?=new_))"  # no member, no declaration
    r"(add_input|set_inputs?|replace_uses|move_node|erase_node|sort_nodes|instantiate|discard|dissolve"
    r"|inline_calls?|new_(?:node|value|output|region))\("
)


def layer_of(path: Path) -> str | None:
    return next((layer for layer in ARROWS if path.is_relative_to(layer)), None)


def usable_from(layer: str) -> set[str]:
    usable, pending = set[str](), [layer]
    while pending:
        usable.add(next_one := pending.pop())
        pending += set(ARROWS[next_one]) - usable
    return usable


def faults_in(root: Path, source: Path) -> Iterator[str]:
    layer = layer_of(source)
    if layer is None and not source.is_relative_to("tests"):
        yield f"{source}: is in no layer; add its folder to ARROWS in tools/lint/layers.py"
    is_pass = str(source).startswith(EDITOR_USERS) and not source.is_relative_to(EDITOR)
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        if is_pass and (call := MUTATOR.search(line)):
            yield f"{source}:{number}: {call[1]} goes around the editor"
        match = INCLUDE.match(line)
        if not match:
            continue
        beside = source.parent / match[1]
        header = Path(os.path.normpath(beside if (root / beside).is_file() else match[1]))
        if header.parts[0] == "shapewright":
            header = PUBLIC / header
        if header.parts[0] in SOURCE_FOLDERS:
            if layer is not None and layer_of(header) not in usable_from(layer):
                yield f"{source}:{number}: {layer} may not use {header}"
        elif header.name.startswith("z3") and layer != Z3_USER:
            yield f"{source}:{number}: only {Z3_USER} may use Z3"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, nargs="?", default=Path(__file__).resolve().parents[2])
    root: Path = parser.parse_args().root
    sources = sorted(
        path.relative_to(root)
        for folder in SOURCE_FOLDERS
        for path in (root / folder).rglob("*")
        if path.suffix in (".h", ".c", ".cpp", ".cu")
    )
    faults = [fault for source in sources for fault in faults_in(root, source)]
    print(*faults, f"layers: {len(sources)} files, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
