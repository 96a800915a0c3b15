"""A quick batch of random graphs, and checks that the judge can fail."""

import os

import numpy as np
import onnx
import pytest

from tools.fuzz.__main__ import verdicts
from tools.fuzz.contract import stacks_unlike_shapes
from tools.fuzz.generate import generate
from tools.fuzz.judge import CHECKS, breaks_listed_limit, faults_of
from tools.fuzz.runtime import in_child, run_each, with_every_output
from tools.fuzz.shrink import shrink

GRAPHS_PER_BATCH = 25


@pytest.mark.parametrize("batch", range(4))
def test_random_graphs_keep_the_contract(shapewright, pytestconfig, batch):
    command = pytestconfig.getoption("--shapewright").resolve()
    seeds = range(batch * GRAPHS_PER_BATCH, (batch + 1) * GRAPHS_PER_BATCH)
    runs = 0
    for seed, _, verdict in verdicts(command, seeds, CHECKS):
        assert not verdict.faults, f"python -m tools.fuzz --seed {seed} --count 1"
        runs += verdict.runs
    assert runs > 5 * GRAPHS_PER_BATCH


def test_a_crash_loses_only_its_own_task():
    results = list(in_child(lambda task: os.getpid() if task else os.abort(), [1, 1, 0, 1, 0]))
    first, second, crash, third, last = results
    assert first == second != third
    assert crash is last is None
    assert os.getpid() not in results


def test_a_command_that_crashes_is_reported(tmp_path):
    command = tmp_path / "command"
    command.write_text("#!/bin/sh\nkill -ABRT $$\n")
    command.chmod(0o755)
    [(_, _, verdict)] = verdicts(command, range(1), CHECKS)
    assert {fault.kind for fault in verdict.faults} == {f"{check}: crashes" for check in CHECKS}


def test_a_seed_gives_one_graph():
    first, other, again = in_child(generate, [1, 2, 1])
    assert first.model == again.model != other.model


def parse(shape, op="Relu"):
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return onnx.parser.parse_model(f"{header} g (float[n] x) => (float[{shape}] y) {{ y = {op}(x) }}")


def run_of(model):
    feed = {"x": np.array([1, 2, 3], np.float32)}
    return feed | run_each(with_every_output(model), [feed])[0]


def test_the_judge_finds_each_kind_of_fault():
    original, demanding = parse("n"), parse("n")
    onnx.helper.set_model_props(demanding, {"shapewright.requires": "n >= 4"})
    results = {
        "wrong dimension": parse(4),
        "changed output": parse("n", "Neg"),
        "false requirement": demanding,
    }
    runs = [run_of(original)]
    assert not list(faults_of(original, original, runs, rewritten=True))
    for kind, result in results.items():
        assert kind in [fault.kind for fault in faults_of(original, result, runs, rewritten=True)]


@pytest.mark.parametrize(("width", "excused"), [(2**22, False), (2**23, True)])
def test_only_a_run_past_a_listed_limit_is_excused(pytestconfig, tmp_path, width, excused):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[n] x, float[width, 0] wide) => (float[?, ?] y) {
          found = NonZero(x)
          count = Shape<start = 1>(found)
          sizes = Shape(wide)
          a = Cast<to = 1>(count)
          b = Cast<to = 1>(sizes)
          product = Mul(a, b)
          target = Cast<to = 7>(product)
          y = ConstantOfShape(target)
        }""")
    onnx.save(model, tmp_path / "in.onnx")
    feed = {"x": np.ones(3, np.float32), "wide": np.ones((width, 0), np.float32)}
    run = feed | run_each(with_every_output(model), [feed])[0]
    assert breaks_listed_limit(pytestconfig.getoption("--shapewright"), tmp_path / "in.onnx", run) == excused


def test_only_a_stack_that_onnx_runtime_would_take_is_excused():
    assert stacks_unlike_shapes("a scan output changes from float32[2, 6] to float32[1, 12] in iteration 1")
    assert not stacks_unlike_shapes(
        "a scan output changes from float32[2, 6] to float32[2, 7] in iteration 1"
    )


def test_shrinking_keeps_only_what_fails():
    model = parse("n")
    del model.graph.node[:]
    for op, source, result in [("Neg", "x", "p"), ("Abs", "p", "q"), ("Relu", "q", "y")]:
        model.graph.node.append(onnx.helper.make_node(op, [source], [result]))

    def failure(candidate):
        return run_of(candidate) if any(node.op_type == "Abs" for node in candidate.graph.node) else None

    assert [node.op_type for node in shrink(model, failure).graph.node] == ["Abs"]
