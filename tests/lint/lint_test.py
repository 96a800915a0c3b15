"""The project's own checks fail when they should."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

LINT = Path(__file__).resolve().parents[2] / "tools/lint"


def run_script(name, *arguments, **options):
    command = [sys.executable, LINT / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize(
    ("source", "include", "fault"),
    [
        ("engine/runtime/a.cpp", '"solver/expr/expr.h"', None),
        ("solver/prover/a.cpp", "<z3++.h>", None),
        ("tests/ops/a.cpp", '"engine/formats/text/text.h"', None),
        ("engine/runtime/a.cpp", '"solver/prover/prover.h"', "a.cpp:1: engine/runtime may not use"),
        ("engine/ir/a.h", "<engine/ops/movement/slice.h>", "a.h:1: engine/ir may not use"),
        ("engine/ir/a.h", '"engine/ir/../ops/movement/slice.h"', "may not use engine/ops/movement/slice.h"),
        ("tools/cli/a.cpp", '"tests/ops/fixture.h"', "tools may not use"),
        ("tools/cli/a.cpp", '"shapewright/optimize.h"', None),
        ("tools/cli/a.cpp", '"engine/ir/graph.h"', "tools may not use engine/ir/graph.h"),
        ("tools/bench/a.cpp", '"engine/api/state.h"', "tools may not use engine/api/state.h"),
        ("engine/api/include/shapewright/a.h", '"solver/expr/expr.h"', "engine/api/include may not use"),
        ("engine/ops/a.cpp", '"shapewright/graph.h"', "engine/ops may not use"),
        ("engine/rewrite/a.cpp", "<z3.h>", "only solver/prover may use Z3"),
        ("engine/new/a.cpp", "<vector>", "is in no layer"),
    ],
)
def test_layer_check(tmp_path, source, include, fault):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f"#include {include}\n")
    result = run_script("layers.py", tmp_path)
    assert result.returncode == (1 if fault else 0)
    assert (fault or "1 files, 0 faults") in result.stdout


@pytest.mark.parametrize(
    ("source", "line", "is_fault"),
    [
        ("engine/rewrite/passes/a.cpp", "set_input(node, 0, value);", True),
        ("engine/rewrite/passes/a.cpp", "shapewright::erase_node(node);", True),
        ("engine/rewrite/rules/a.cpp", "editor.model().new_node(region, nullptr, op);", True),
        ("engine/rewrite/passes/a.cpp", "editor.set_input(node, 0, value);", False),
        ("engine/api/editing/a.cpp", "ir::erase_node(node);", True),
        ("engine/api/editing/a.cpp", "void Edits::set_input(Node& node) {", False),
        ("engine/rewrite/editor/a.cpp", "set_input(node, 0, value);", False),
    ],
)
def test_only_the_editor_changes_a_graph(tmp_path, source, line, is_fault):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(line)
    assert ("goes around the editor" in run_script("layers.py", tmp_path).stdout) == is_fault


@pytest.mark.skipif(not shutil.which("clang-tidy-22"), reason="clang-tidy 22 is not installed")
def test_tidy_skips_a_file_only_while_its_headers_and_checks_stay_the_same(tmp_path):
    def configure(check):
        (tmp_path / ".clang-tidy").write_text(
            f"Checks: '-*,{check}'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n"
        )

    def tidy():
        return run_script("tidy.py", build, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")})

    build, source, header = tmp_path / "build", tmp_path / "a.cpp", tmp_path / "a.h"
    build.mkdir()
    entry = {"directory": str(build), "file": str(source), "command": f"c++ -o a.o -c {source}"}
    (build / "compile_commands.json").write_text(json.dumps([entry]))
    source.write_text('#include "a.h"\ntypedef int Number;\n')
    header.write_text("int* pointer = nullptr;\n")
    configure("modernize-use-nullptr")
    assert "1 clean" in tidy().stdout
    assert "1 unchanged" in tidy().stdout

    configure("modernize-use-using")
    assert tidy().returncode == 1
    configure("modernize-use-nullptr")
    header.write_text("int* pointer = 0;\n")
    assert [tidy().returncode, tidy().returncode] == [1, 1]
