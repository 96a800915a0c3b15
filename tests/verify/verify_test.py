"""`verify` proves equal models equal, and its counterexamples show ONNX Runtime a difference."""

import json
import random

import numpy as np
import onnx
import pytest

from tests.ops.text_graph import write_graph
from tests.rewrite.flags_test import cvc5
from tests.verify.model_pairs import DIFFERENT, EXACT, REMAINDER, ROUNDING, TRIMS, X
from tools.fuzz import mutants, pass_faults
from tools.fuzz.faults import mutant_of
from tools.schema import defaults


@pytest.fixture
def verify(shapewright, tmp_path):
    def run(inputs, first, second, *flags, opsets=(21, 21)):
        for name, body, opset in zip("ab", (first, second), opsets, strict=True):
            shapewright("infer", write_graph(tmp_path, inputs, body, opset), "-o", tmp_path / f"{name}.onnx")
        words = ["a.onnx", "b.onnx", "--json", "-o", "inputs.npz", *flags]
        ended = shapewright("verify", *words, cwd=tmp_path, check=False)
        found = json.loads(ended.stdout)
        assert ended.returncode == (found["verdict"] != "equal")
        assert (tmp_path / "inputs.npz").exists() == (found["verdict"] == "different")
        return found

    return run


def runtime_shows_difference(folder, feed):
    return mutants.Runtime(folder / "a.onnx").differs(mutants.Runtime(folder / "b.onnx"), feed, 1e-5)


@pytest.mark.parametrize("name", EXACT | ROUNDING)
def test_equal_models_are_proved_so_either_way(verify, tmp_path, name):
    inputs, first, second = (EXACT | ROUNDING)[name]
    for pair in ((first, second), (second, first)):
        found = verify(inputs, *pair)
        assert (found["verdict"], found["grade"]) == ("equal", "exact" if name in EXACT else "rounding"), (
            found
        )
    shape = (5, 4) if inputs == X else (3, 2, 5)
    assert not runtime_shows_difference(
        tmp_path, {"x": np.random.default_rng(0).normal(size=shape).astype("f")}
    )


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_difference_comes_with_inputs_that_show_it(verify, tmp_path, name):
    assert verify(*DIFFERENT[name])["verdict"] == "different"
    assert runtime_shows_difference(tmp_path, dict(np.load(tmp_path / "inputs.npz")))


@pytest.mark.parametrize("unused", range(8))
def test_the_sizes_of_one_model_are_never_taken_for_those_of_the_other(verify, tmp_path, unused):
    """Each unused size moves the first model's later ones by one place among its expressions."""
    spare = "".join(f"m{at} = Mod(w, [{at + 2}]); z{at} = ConstantOfShape(m{at}); " for at in range(unused))
    first, second = ("s = Size(x); " + REMAINDER.format("s", divisor) for divisor in (11, 12))
    found = verify("x: float32[b, n]", "w = Shape(x, start=1); " + spare + first, second)
    assert found["verdict"] == "different"
    assert runtime_shows_difference(tmp_path, dict(np.load(tmp_path / "inputs.npz")))


def test_a_size_that_a_later_node_pins_down_is_the_same_in_both(verify):
    body = """p = NonZero(x); f = Cast(p, to=1); wide = Resize(f, _, [1.0, 300.0])
        thin = Resize(wide, _, [1.0, 0.0033333334]); y = Concat(thin, f, axis=0)"""
    assert verify("x: float32[n]", body, body)["verdict"] == "equal"


def test_another_solver_accepts_the_obligations(verify, shapewright, tmp_path):
    assert verify(*TRIMS, "--assume", "n >= 3", "--emit-proofs", "alone")["verdict"] == "equal"
    flags = ["--assume", "n >= 3", "--check", "--emit-proofs", "checked"]
    shapewright("optimize", "a.onnx", "-o", "c.onnx", *flags, cwd=tmp_path)
    for folder in (tmp_path / "alone", tmp_path / "checked"):
        scripts = sorted(folder.glob("*-verify.smt2"))
        assert scripts and all(path.name in (folder / "index.txt").read_text() for path in scripts)
        assert {cvc5(path.read_text()) for path in scripts} == {"unsat"}


def test_a_default_that_became_a_constant_is_a_difference(verify, shapewright, tmp_path):
    models = [
        f'<ir_version: 8, opset_import: ["": 18]> g (float[n] x{w}) => (float[n] y)'
        " <float w = {2}> { y = Mul(x, w) }"
        for w in (", float w", "")
    ]
    for name, text in zip("ab", models, strict=True):
        onnx.save(onnx.parser.parse_model(text), tmp_path / f"{name}.onnx")
    words = ["verify", "a.onnx", "b.onnx", "-o", "inputs.npz"]
    assert "it has no input 'w'" in shapewright(*words, cwd=tmp_path, check=False).stdout
    assert runtime_shows_difference(tmp_path, dict(np.load(tmp_path / "inputs.npz")))
    assert shapewright(*words, "--freeze-initializers", cwd=tmp_path).stdout.startswith("equal")


def test_exact_takes_no_proof_over_the_reals(verify, tmp_path):
    models = (X, "a = Add(x, 12582912.0); y = Sub(a, 12582912.0)", "y = Identity(x)")
    assert verify(*models)["grade"] == "rounding"
    assert verify(*models, "--exact")["verdict"] == "different"
    assert runtime_shows_difference(tmp_path, dict(np.load(tmp_path / "inputs.npz")))


def test_the_table_of_defaults_is_that_of_onnx():
    assert defaults.TABLE.read_text() == defaults.table()


def test_tflite_models_are_proved_equal_to_their_conversions(shapewright, shared, tmp_path):
    verdicts = []
    for model in shared.glob("corpus/tflite/*.tflite"):
        shapewright("optimize", model, "-o", tmp_path / "out.onnx")
        verdicts.append(shapewright("verify", model, tmp_path / "out.onnx", check=False).stdout.split()[0])
    assert (
        sorted(verdicts)[:-1] == ["equal"] * 8 and "different" not in verdicts
    )  # one has its steps as inputs


def test_it_names_the_first_tensors_that_part(verify):
    tail = "; s = Softmax(a); y = Neg(s)"
    found = verify(X, "e = Exp(x); a = Mul(e, 2.0)" + tail, "e = Exp(x); a = Mul(e, 3.0)" + tail)
    assert found["difference"]["parting"]["first"] == "a"


def test_it_says_where_they_are_equal_and_an_assumption_proves_them(verify, tmp_path):
    assert verify(*TRIMS, "--assume", "n >= 3")["verdict"] == "equal"
    assert verify(*TRIMS)["equal_if"] == ["n >= 3"]
    differing = [n for n in range(7) if runtime_shows_difference(tmp_path, {"x": np.ones((n, 4), "f")})]
    assert differing == [2]


def test_sizes_at_which_only_the_second_runs_are_named(verify):
    found = verify(X, "y = Gather(x, [1, 2])", "y = Slice(x, [1], [3])")
    assert (found["verdict"], found["only_second_runs"]) == ("equal", ["n <= 2"])


def test_an_op_means_what_its_opset_says(verify):
    cube = "x: float32[n, 2, 3]"
    assert (
        verify(cube, "y = ReduceMax(x, axes=[1])", "y = ReduceMax(x, [-2])", opsets=(13, 18))["verdict"]
        == "equal"
    )
    assert (
        verify(cube, "y = Softmax(x, axis=1)", "y = Softmax(x, axis=1)", opsets=(12, 13))["verdict"]
        == "different"
    )


def test_a_dropout_whose_ratio_the_runtime_refuses_is_not_idle(verify, tmp_path):
    assert verify(X, "y = Dropout(x, 0.5)", "y = Dropout(x, -0.5)")["verdict"] != "equal"
    assert runtime_shows_difference(tmp_path, {"x": np.ones((1, 4), "f")})


def test_a_pad_whose_unused_value_the_runtime_refuses_is_not_the_same(verify, tmp_path):
    pad = 'y = Pad(x, [0, 1, 0, 0], {}, mode="edge")'
    assert verify(X, pad.format(1.5), pad.format("x"))["verdict"] != "equal"
    assert runtime_shows_difference(tmp_path, {"x": np.ones((1, 4), "f")})


def test_a_bound_that_is_no_vector_is_not_the_same(verify, tmp_path):
    assert verify(X, "y = Slice(x, [0], [2])", "y = Slice(x, [0], int64[1, 1]{2})")["verdict"] != "equal"
    assert runtime_shows_difference(tmp_path, {"x": np.ones((1, 4), "f")})


def test_float16_constants_that_the_runtime_does_not_round_are_not_folded(verify, tmp_path):
    chain = "a = Add(float16[1]{2048}, float16[1]{1}); b = Sub(a, float16[1]{2048}); y = Mul(x, b)"
    assert verify("x: float16[n]", chain, "y = Mul(x, float16[1]{0})")["verdict"] != "equal"
    assert runtime_shows_difference(tmp_path, {"x": np.ones(2, "e")})


def test_a_flag_of_2_is_not_taken_for_1(verify, tmp_path):
    body = "k = Shape(x, end=1); t = Concat([4], k, axis=0); y = Reshape(x, t, allowzero={})"
    assert verify(X, body.format(1), body.format(2))["verdict"] != "equal"
    assert runtime_shows_difference(tmp_path, {"x": np.ones((0, 4), "f")})


def test_samples_never_make_models_equal(verify):
    found = verify(X, "a = Neg(x); y = Tanh(a)", "a = Tanh(x); y = Neg(a)")
    assert found["verdict"] == "unknown" and found["samples"] > 0 and "'y'" in found["stopped"]


def test_inputs_that_would_fill_the_memory_are_passed_over(verify):
    wide = (
        "k = Mul(x, 0.0); m = Add(k, 1e10); f = ReduceMax(m); size = Cast(f, to=7); ones = Expand(1.0, size)"
    )
    ending = "; a = ReduceMax(ones); y = "
    found = verify("x: float32[1]", wide + ending + "Neg(a)", wide + ending + "Abs(a)")
    assert (found["verdict"], found["samples"]) == ("unknown", 0)


@pytest.mark.parametrize("body", ["y = MatMul(x, float32[2, 1]{1, 2})", "y = MatMul(x, x)"])
def test_a_size_that_both_models_demand_is_not_laid_on_the_first(verify, body):
    assert verify("x: float32[n, m]", body, body)["only_second_runs"] == []
    assert verify("x: float32[n, m]", body.replace("y =", "z =") + "; y = Neg(x)", "y = Neg(x)")[
        "only_second_runs"
    ]


def test_a_random_op_stands_for_just_one_draw(verify):
    twice = "a = RandomUniformLike(x); b = RandomUniformLike(x); y = Sub(a, b)"
    once = "a = RandomUniformLike(x); y = Sub(a, a)"
    assert verify(X, twice, twice)["verdict"] == "equal"
    for pair in ((once, twice), (twice, once)):
        found = verify(X, *pair)
        assert found["verdict"] == "unknown" and "random" in found["not_sampled"]


def test_outputs_that_do_not_correspond_are_an_error(shapewright, tmp_path):
    first = write_graph(tmp_path, X, "z = Neg(x)", outputs="z").rename(tmp_path / "a.swg")
    second = write_graph(tmp_path, X, "y = Neg(x)")
    assert (
        "only the first model has the output 'z'" in shapewright("verify", first, second, check=False).stderr
    )
    assert shapewright("verify", first, second, "--by-position").stdout.startswith("equal")


def test_the_counterexample_does_not_overwrite_a_model(shapewright, tmp_path):
    first = write_graph(tmp_path, X, "y = Abs(x)").rename(tmp_path / "a.npz")
    text = first.read_text()
    assert (
        shapewright(
            "verify", write_graph(tmp_path, X, "y = Neg(x)"), first, "-o", first, check=False
        ).returncode
        == 1
    )
    assert first.read_text() == text


@pytest.mark.parametrize("batch", range(2))
def test_no_mutant_that_differs_is_called_equal(pytestconfig, tmp_path, batch):
    program = pytestconfig.getoption("--shapewright").resolve()
    outcomes = mutants.outcomes(program, range(batch * 100, batch * 100 + 100), tmp_path)
    assert not [outcome for outcome in outcomes if outcome.startswith("FAILED")], outcomes
    assert len(outcomes["refuted"]) > 30


def test_faults_planted_in_the_steps_of_native_passes_are_caught(pytestconfig, tmp_path):
    program = pytestconfig.getoption("--shapewright").resolve()
    outcomes = mutants.outcomes(program, range(400), tmp_path, pass_faults.judge)
    assert not [outcome for outcome in outcomes if "FAILED" in outcome], outcomes
    assert sum(outcome.endswith(": refuted") for outcome in outcomes) >= 10


def test_a_fault_in_an_inlined_call_is_caught(shapewright, shared, pytestconfig, tmp_path):
    """The random graphs have no functions."""
    model = onnx.load(shared / "cases/local_function_two_calls.onnx")
    onnx.save(model, tmp_path / "a.onnx")
    ended = shapewright("optimize", "a.onnx", "-o", "out.onnx", "--json", cwd=tmp_path)
    assert "inline-call" in json.loads(ended.stdout)["steps"]
    result, program = onnx.load(tmp_path / "out.onnx"), pytestconfig.getoption("--shapewright").resolve()
    draw = np.random.default_rng(0).normal
    feed = {"x": draw(size=(6, 4)).astype("f"), "other": draw(size=(3, 6)).astype("f")}
    assert mutants.Runtime(tmp_path / "a.onnx").run(feed)
    source = random.Random(0)
    found = {
        mutants.judge_mutant(program, result, mutant_of(result, source, lambda _: True), [feed], tmp_path)
        for _ in range(20)
    }
    assert "refuted" in found and not [outcome for outcome in found if "FAILED" in outcome]


def test_our_result_on_a_shared_model_is_proved_equal(shapewright, shared_model, tmp_path):
    spec = json.loads(shared_model.with_suffix(".json").read_text())
    flags = [f"--assume={fact}" for fact in spec.get("assume", [])] + ["--trust-names"] * spec.get(
        "trust_names", False
    )
    shapewright("optimize", shared_model, "-o", tmp_path / "out.onnx", *flags)
    assert shapewright("verify", shared_model, tmp_path / "out.onnx", *flags).stdout.startswith("equal")
