"""Z3 has its own way to run out of memory, which must not pass for an answer."""

import subprocess
import sys
from pathlib import Path

import shapewright as sw

# The cap is for the whole process, so this gets one of its own.
UNDER_CAPS = """
import ctypes, re, shapewright as sw
z3 = ctypes.CDLL(re.search(r"/\\S*libz3\\S*", open("/proc/self/maps").read())[0])

def ask(graph, claim):
    try:
        print(bool(graph.prove(claim)))
    except MemoryError:
        print("no memory")

for megabytes in range(40, 0, -1):  # downwards, as Z3 leaks when it fails
    graph = sw.Graph()
    graph.input("x", "float32", ["n", "m", "k"])
    z3.Z3_global_param_set(b"memory_max_size", str(megabytes).encode())
    ask(graph, "n > m or n * k <= m * k")
"""


def test_z3_proves_or_says_that_it_has_no_memory():
    done = subprocess.run(
        [sys.executable, "-c", UNDER_CAPS],
        env={"PYTHONPATH": str(Path(sw.__file__).parents[1])},
        capture_output=True,
        text=True,
        check=True,
    )
    assert set(done.stdout.splitlines()) == {"no memory", "True"}
