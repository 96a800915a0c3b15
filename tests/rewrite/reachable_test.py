"""The shared graphs that say what an optimizer can reach, as judge.py holds them."""

import json


def test_the_result_keeps_the_contract_and_reaches_the_goal(shapewright, reachable_model, judge, tmp_path):
    spec = json.loads(reachable_model.with_suffix(".json").read_text())
    flags = [f"--assume={fact}" for fact in spec.get("assume", [])]
    shapewright("optimize", reachable_model, "-o", tmp_path / "out.onnx", *flags)
    assert judge.judge(reachable_model, tmp_path / "out.onnx") == []
