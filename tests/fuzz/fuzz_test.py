"""A quick batch of random graphs, and the generator and the runner on their own."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.conftest import ROOT
from tools.fuzz.__main__ import verdicts
from tools.fuzz.generate import OPSETS, generate
from tools.fuzz.judge import named_axes, true_names
from tools.fuzz.patterns import generate_pattern
from tools.fuzz.runtime import in_child, run_each_here
from tools.fuzz.trial import CHECKS

GRAPHS_PER_BATCH = 25


@pytest.mark.parametrize("batch", range(4))
def test_random_graphs_keep_the_contract(shapewright, pytestconfig, batch):
    command = pytestconfig.getoption("--shapewright").resolve()
    seeds = range(batch * GRAPHS_PER_BATCH, (batch + 1) * GRAPHS_PER_BATCH)
    counts = Counter()
    for seed, verdict in verdicts(command, seeds, CHECKS):
        assert not verdict.faults, f"python -m tools.fuzz --replay {seed} --checks {' '.join(CHECKS)}"
        counts += verdict.counts
    assert counts["runs"] > 5 * GRAPHS_PER_BATCH
    assert counts["refusals"] > 0


@pytest.mark.parametrize("batch", range(4))
def test_the_patterns_of_rules_keep_the_contract(pytestconfig, batch):
    command = pytestconfig.getoption("--shapewright").resolve()
    seeds = range(batch * GRAPHS_PER_BATCH, (batch + 1) * GRAPHS_PER_BATCH)
    counts = Counter()
    for seed, verdict in verdicts(command, seeds, ["optimize"], generate_pattern):
        assert not verdict.faults, f"python -m tools.fuzz --patterns --replay {seed}"
        counts += verdict.counts
    assert counts["runs"] > 3 * GRAPHS_PER_BATCH


def test_graphs_run_where_they_were_grown_at_every_opset():
    cases = [generate(seed) for seed in range(100)]
    outcomes = in_child(lambda case: run_each_here(case.model, case.feeds[:1])[0], cases)
    running = [case for case, outcome in zip(cases, outcomes, strict=True) if isinstance(outcome, dict)]
    assert len(running) >= 95
    assert {case.model.opset_import[0].version for case in running} == set(OPSETS)


def test_names_are_untrue_only_where_they_are_not_trusted():
    seen = {
        (case.trust_names, true_names(named_axes(case.model, feed)) is not None)
        for case in map(generate, range(100))
        for feed in case.feeds
    }
    assert seen == {(False, False), (False, True), (True, True)}


def test_a_seed_gives_one_graph():
    assert generate(1).model == generate(1).model != generate(2).model


def test_a_crash_loses_only_its_own_task():
    results = list(in_child(lambda task: os.getpid() if task else os.abort(), [1, 1, 0, 1, 0]))
    first, second, crash, third, last = results
    assert first == second != third
    assert crash is last is None
    assert os.getpid() not in results


def test_a_run_that_is_stopped_prints_its_totals_by_kind(tmp_path):
    command = tmp_path / "command"
    command.write_text("#!/bin/sh\nkill -ABRT $$\n")
    command.chmod(0o755)
    words = [sys.executable, "-m", "tools.fuzz", "--shapewright", command, "--count", "100000"]
    with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.PIPE, text=True) as fuzzer:
        assert fuzzer.stdout.readline().startswith("seed 0: optimize: crashes")
        fuzzer.terminate()
        assert "FAILED, optimize: crashes: seeds 0" in fuzzer.stdout.read()
    assert fuzzer.returncode == 1
