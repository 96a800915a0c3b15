"""The public surface is that which docs/api-surface.md lists, and the libraries show nothing else."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import shapewright as sw

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = Path(sw.__file__).parents[1]
CORE, RUN = (PACKAGES.parent / "lib" / f"{name}.so" for name in ("libshapewright", "libshapewright_run"))


def listed(heading):
    section = (ROOT / "docs/api-surface.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [re.findall(r"`([^`]+)`", line) for line in section.splitlines() if line.startswith("|")]


def symbols(library, *flags):
    lines = subprocess.check_output(["nm", "-DC", *flags, library], text=True).splitlines()
    return {line[19:].split("@")[0] for line in lines}


def test_the_c_symbols_are_those_listed():
    exported = symbols(CORE, "--defined-only") | symbols(RUN, "--defined-only")
    assert {name for name in exported if name.startswith("sw_")} == {
        name for row in listed("C functions") for name in row
    }


@pytest.mark.parametrize("library", [CORE, RUN], ids=["core", "run"])
def test_a_library_exports_only_its_own_symbols_and_neither_prints_nor_exits(library):
    own = re.compile(r"(sw_|((typeinfo|typeinfo name|vtable) for )?sw::)")
    assert [name for name in symbols(library, "--defined-only") if not own.match(name)] == []
    loud = {"stdout", "stderr", "printf", "puts", "std::cout", "std::cerr", "exit", "_exit"}
    assert symbols(library, "--undefined-only") & loud == set()


def test_inference_and_rewriting_load_no_executor():
    script = "import shapewright; print(open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGES, text=True)
    assert "libshapewright" in loaded
    assert not re.search("dnnl|tbb|libcuda|hwy", loaded)


def test_the_python_names_are_those_listed():
    expected = {row[0]: set(row[1:]) for row in listed("Python classes") if row}
    functions = {name for row in listed("Python functions") for name in row}
    assert set(sw.__all__) == set(expected) | functions
    for name, members in expected.items():
        own = [base for base in getattr(sw, name).__mro__ if base.__module__ != "builtins"]
        assert {member for base in own for member in vars(base) if not member.startswith("_")} == members


def test_the_stub_has_each_name_of_the_module():
    stub = (ROOT / "tools/python/shapewright/_core.pyi").read_text()
    for name, body in re.findall(r"^class ([A-Z]\w+).*\n((?:\n|    .*\n)*)", stub, re.MULTILINE):
        declared = set(re.findall(r"^    (?:def )?([a-z]\w*)[(:]", body, re.MULTILINE))
        assert declared == {member for member in vars(getattr(sw, name)) if not member.startswith("_")}


def test_every_c_function_survives_null_arguments():
    library = ctypes.CDLL(str(RUN))
    for name in (name for row in listed("C functions") for name in row):
        function = getattr(library, name)
        function.restype = ctypes.c_void_p
        result = ctypes.c_void_p(function(*[None] * 6))
        if not name.endswith("_free") and not name.startswith(("sw_status", "sw_version")):
            assert library.sw_status_code(result) == 1, name
            library.sw_status_free(result)


def test_the_manuals_examples_hold():
    graph = sw.Graph()
    graph.output(graph.input("x", "float32", [1]))
    names = {"model": graph.to_onnx(), "numpy": np}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) > 1
    exec("\n".join(blocks), names)
