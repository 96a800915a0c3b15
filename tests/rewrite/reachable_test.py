"""The shared graphs that say what an optimizer can reach, as judge.py holds them."""

import json

# No rule speaks of index tensors yet. One that reaches its goal must leave this list.
SHORT_OF_THE_GOAL = {"scatter_slice_assign", "scatter_whole"}


def test_the_result_keeps_the_contract_and_reaches_the_goal(shapewright, reachable_model, judge, tmp_path):
    spec = json.loads(reachable_model.with_suffix(".json").read_text())
    flags = [f"--assume={fact}" for fact in spec.get("assume", [])]
    shapewright("optimize", reachable_model, "-o", tmp_path / "out.onnx", *flags)
    faults = judge.judge(reachable_model, tmp_path / "out.onnx")
    misses = [fault for fault in faults if fault.endswith((" is left", " allowed"))]
    assert faults == misses
    assert bool(misses) == (reachable_model.stem in SHORT_OF_THE_GOAL), misses
