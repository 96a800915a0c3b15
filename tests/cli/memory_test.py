"""Lack of memory is an error, and never a result with less done in it."""

import functools
import resource

import pytest

from tests.ops.text_graph import write_graph

MIB = 1 << 20


@pytest.fixture
def capped(shapewright, pytestconfig):
    if b"__asan_init" in pytestconfig.getoption("--shapewright").read_bytes():
        pytest.skip("the address sanitizer reserves terabytes")

    def run(cap, *arguments):
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (cap, cap))
        return shapewright(*arguments, check=False, preexec_fn=limit)

    return run


def test_a_constant_is_folded_or_the_command_fails(capped, tmp_path):
    body = (
        " ".join(f"w{i} = Transpose(float32[1024, 4096]{{{i}}})" for i in range(1, 5))
        + " y = Sum(x, w1, w2, w3, w4)"
    )
    source = write_graph(tmp_path, "x: float32[1]", body)
    results = [capped(cap * MIB, "optimize", source, "-o", "/dev/null") for cap in range(96, 400, 32)]
    assert {result.returncode for result in results} == {0, 1}
    for result in results:
        assert "5 -> 1" in result.stdout if result.returncode == 0 else "memory" in result.stderr


def test_a_run_without_memory_is_not_taken_for_a_refusal(capped, tmp_path):
    """`--check` would find that both graphs refuse the sizes at which they ask for petabytes."""
    body = "n = Shape(x) m = Min(n, [1]) s = Mul(m, [1000000000000000]) y = Expand(float32[1]{1}, s)"
    source = write_graph(tmp_path, "x: float32[n]", body)
    result = capped(1 << 40, "optimize", source, "-o", "/dev/null", "--check")
    assert result.returncode == 1
    assert "out of memory" in result.stderr
