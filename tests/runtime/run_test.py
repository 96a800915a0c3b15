"""The `run` command: its files, its checks of the inputs, and real models against ONNX Runtime."""

import io
import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

ADD = "(a: float32[n, 2], b: float32[n, 2]) { y = Add(a, b) return y }"
ONES = np.ones((3, 2), np.float32)


@pytest.fixture
def run(shapewright, tmp_path, monkeypatch):
    """Runs a text graph in a folder of its own. Arrays go to in.npz, and the outputs to out.npz."""
    monkeypatch.chdir(tmp_path)

    def run_graph(graph, *arguments, check=True, **arrays):
        (tmp_path / "graph.swg").write_text(f"shapewright graph 1 opset 21 opset custom 1 graph {graph}")
        if arrays:
            np.savez("in.npz", **arrays)
            arguments = ("--inputs", "in.npz", *arguments)
        return shapewright("run", "graph.swg", "--outputs", "out.npz", *arguments, check=check)

    return run_graph


@pytest.fixture
def refusal(run, tmp_path):
    def message_of(*arguments, **arrays):
        result = run(*arguments, check=False, **arrays)
        assert result.returncode == 1, result.stderr
        assert not list(tmp_path.glob("*out.npz*"))
        return result.stderr

    return message_of


def output(name="y"):
    return np.load("out.npz")[name]


def identity(element):
    return f"(x: {element}) {{ y = Identity(x) return y }}"


@pytest.mark.parametrize("optimized", [False, True], ids=["original", "optimized"])
@pytest.mark.parametrize(
    "name", ["corpus/onnx/bert", "corpus/onnx/gpt2", "cases/column_then_gathernd", "cases/topk_then_slice"]
)
def test_models_match_onnx_runtime(name, optimized, shapewright, shared, score, tmp_path):
    path = shared / f"{name}.onnx"
    model, spec = onnx.load(path), json.loads(path.with_suffix(".json").read_text())
    if optimized:
        shapewright("optimize", path, "-o", path := tmp_path / "optimized.onnx")
    session = score.session(model)
    for binding in spec["bindings"]:
        feeds = score.feeds(model, spec, binding)
        np.savez(tmp_path / "in.npz", **feeds)
        shapewright("run", path, "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz")
        made, wanted = np.load(tmp_path / "out.npz"), score.run(session, feeds)
        assert made.files == list(wanted)
        assert all(score.same(array, made[output]) for output, array in wanted.items()), binding


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64", "complex64"])
def test_arrays_arrive_in_any_order_of_axes_and_bytes(dtype, run):
    array = (np.arange(24).reshape(2, 3, 4) % 7 * (1 + 2j if dtype == "complex64" else 1)).astype(dtype)
    swapped = array.astype(array.dtype.newbyteorder(">"))
    for stored in array, np.asfortranarray(array), np.asfortranarray(swapped), array[0, 0, 1], array[:, :0]:
        run(identity(dtype), x=stored)
        np.testing.assert_array_equal(output(), stored.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("element", "dtype"), [("bfloat16", "bfloat16"), ("int4", "int4"), ("float8e5m2", "float8_e5m2")]
)
def test_types_that_numpy_lacks_travel_as_raw_bytes(element, dtype, run):
    array = np.array([1, -2, 3], getattr(ml_dtypes, dtype))
    run(f"(x: {element}[3]) {{ y = Identity(x) z = Cast(x, to=1) return y, z }}", x=array)
    assert output("z").tolist() == output().view(array.dtype).astype(float).tolist() == [1, -2, 3]


def test_archives_may_be_compressed_or_zip64_and_arrays_of_any_version(run):
    np.savez_compressed("a.npz", a=ONES)
    with zipfile.ZipFile("b.npz", "w") as archive, archive.open("b.npy", "w", force_zip64=True) as entry:
        np.lib.format.write_array(entry, 2 * ONES, version=(3, 0))
    assert run(ADD, "--inputs", "a.npz", "--inputs", "b.npz").stdout == "output y: float32[3, 2]\n"
    np.testing.assert_array_equal(output(), 3 * ONES)


def test_single_arrays_are_named_on_the_command_line(run):
    np.save("one.npy", ONES)
    run(ADD, "--inputs", "a=one.npy", "--inputs", "b=one.npy")
    np.testing.assert_array_equal(output(), 2 * ONES)


def test_outputs_can_go_to_a_pipe(run, shapewright):
    run(ADD, a=ONES, b=ONES)
    result = shapewright("run", "graph.swg", "--inputs=in.npz", "--outputs=/dev/stdout", text=False)
    np.testing.assert_array_equal(np.load(io.BytesIO(result.stdout))["y"], 2 * ONES)


def test_a_sequence_is_one_array_for_each_member(run):
    graph = "(s: sequence<float32[?]>) { y = SequenceInsert(s, [7.0], 0) return y }"
    run(graph, **{"s[0]": np.float32([1, 2]), "s[1]": np.float32([3])})
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == {
        "y[0]": [7],
        "y[1]": [1, 2],
        "y[2]": [3],
    }


def test_an_input_with_a_default_may_be_left_out(run):
    graph = "(x: float32[1], w: float32[1]) { w = [5.0] y = Add(x, w) return y }"
    run(graph, x=np.float32([1]))
    assert output().tolist() == [6]
    run(graph, x=np.float32([1]), w=np.float32([2]))
    assert output().tolist() == [3]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": ONES}, "input 'b' is missing; it must be float32[n, 2]"),
        ({"a": ONES, "b": ONES, "c": ONES}, "the model has no input 'c'; it takes 'a', 'b'"),
        ({"a": ONES, "b": np.ones((3, 2))}, "input 'b' must be float32[n, 2], but is float64[3, 2]"),
        ({"a": ONES, "b": ONES[0]}, "input 'b' must be float32[n, 2], but is float32[2]"),
        ({"a": ONES, "b": ONES[:, :1]}, "input 'b' must be float32[n, 2], but is float32[3, 1]"),
        ({"a": ONES, "b": ONES[:1]}, "but is float32[1, 2], and the inputs have n = 3"),
        ({"a": np.array(["text"])}, "in.npz: a.npy: its dtype '<U4' is not a number or a bool"),
        ({"a": np.zeros(1, [("field", "f4")])}, "named fields"),
    ],
)
def test_wrong_inputs_are_refused(arrays, message, refusal):
    assert message in refusal(ADD, **arrays)


def test_a_dimension_may_be_an_expression_of_others(run, refusal):
    graph = "(mask: float32[past + seq], old: float32[past], new: float32[seq]) { y = Neg(mask) return y }"
    old, new = np.ones(2, np.float32), np.ones(3, np.float32)
    assert "past = 2, seq = 3" in refusal(graph, mask=new, old=old, new=new)
    run(graph, mask=np.ones(5, np.float32), old=old, new=new)


def test_a_broken_requirement_names_the_fact_its_origin_and_the_sizes(refusal):
    graph = "(x: float32[n]) { y = Reshape(x, [-1, 4]) as fold return y }"
    message = refusal(graph, x=np.ones(6, np.float32))
    assert all(part in message for part in ("graph.swg", "n % 4 == 0", "node 'fold' (Reshape)", "n = 6"))
    assert "requires n >= 5, from the assumption" in refusal(ADD, "--assume", "n >= 5", a=ONES, b=ONES)


def test_damaged_files_are_refused(refusal, tmp_path):
    np.savez(whole := io.BytesIO(), a=ONES)
    np.save(single := io.BytesIO(), ONES)
    archive, array = whole.getvalue(), single.getvalue()
    for name, content, message in [
        ("bad.npz", b"", "not a .npz archive"),
        ("bad.npz", archive[:-9], "not a whole .npz archive"),
        ("bad.npz", archive.replace(ONES.tobytes(), bytes(24)), "CRC"),
        ("bad.npy", archive, "not a .npy array"),
        ("bad.npy", array[:40], "ends within its header"),
        ("bad.npy", array[:-1], "has 23 bytes of data, but its shape needs 24"),
        ("bad.npy", array.replace(b"(3, 2)", b"(3,-2)"), "not a tuple of sizes"),
        ("bad.npy", array.replace(b"(3, 2), }" + b" " * 18, b"(3, %d), }" % 2**62), "too large"),
    ]:
        (tmp_path / name).write_bytes(content)
        said = refusal(ADD, "--inputs", name if name.endswith("z") else f"a={name}")
        assert said.startswith(f"{name}: ") and message in said
    assert "absent.npz" in refusal(ADD, "--inputs", "absent.npz")


def test_all_ops_without_a_kernel_are_named_at_once(refusal):
    message = refusal("(x: float32[2]) { a = custom.Warp(x) b = custom.Warp(a) y = custom.Weft(b) return y }")
    assert "custom.Warp" in message and "and 1 more" in message and "custom.Weft" in message


def test_random_inputs_meet_the_requirements_and_follow_shape(run):
    graph = "(x: float32[b, n]) { row = ReduceSum(x, [0]) y = Reshape(row, [-1, 37]) return y }"
    assert "random input x: float32[" in run(graph, "--assume", "n > 100").stdout
    assert output().shape[0] >= 3 and output().std() > 0
    assert (
        run(graph, "--shape", "x=5,74").stdout == "random input x: float32[5, 74]\noutput y: float32[2, 37]\n"
    )


def test_profile_names_the_ops(run):
    assert "Add" in run(ADD, "--profile", a=ONES, b=ONES).stdout


def test_wrong_flags(run):
    assert run(ADD, "--device", "abacus", check=False).returncode == 2
    assert run(ADD, "--threads", "0", check=False).returncode == 2


def test_only_run_loads_the_executors_libraries(shapewright, tmp_path):
    loading = shapewright("--version", env={**os.environ, "LD_DEBUG": "libs"})
    assert "libc.so" in loading.stderr
    assert not [name for name in ("libdnnl", "libtbb", "libhwy", "libzip") if name in loading.stderr]
    model = Path(__file__).parents[2] / "examples/trim.swg"
    running = shapewright("run", model, env={**os.environ, "LD_DEBUG": "libs"})
    assert "libdnnl" in running.stderr and "output trimmed" in running.stdout
    alone = subprocess.run(
        [shutil.copy(loading.args[0], tmp_path), "run", model], capture_output=True, text=True
    )
    assert alone.returncode == 1 and "cannot load the executor" in alone.stderr


def test_a_range_whose_length_leaves_int64_is_refused(refusal):
    graph = "(start: int64[]) { y = Range(start, 5, 1) return y }"
    assert "too large" in refusal(graph, start=np.array(np.iinfo(np.int64).min))


def test_a_model_that_draws_numbers_runs_and_is_checked_by_its_proof(shapewright, tmp_path):
    (tmp_path / "noise.swg").write_text(
        "shapewright graph 1 opset 18\n"
        "graph (x: float32[4000]) { p = Sigmoid(x); y = Bernoulli(p); return y }"
    )
    np.save(tmp_path / "x.npy", np.repeat(np.float32([-100, 100, -1.1, -1.1]), 1000))
    draws = []
    for _ in range(2):
        shapewright("run", "noise.swg", "--inputs=x.npy", "--outputs=y.npy", cwd=tmp_path)
        draws.append(np.load(tmp_path / "y.npy"))
    assert not draws[0][:1000].any() and draws[0][1000:2000].all()
    assert 0.17 < draws[0][2000:].mean() < 0.33
    assert (draws[0] != draws[1]).any()
    checked = shapewright("optimize", "noise.swg", "-o", "out.onnx", "--check", cwd=tmp_path, check=False)
    assert checked.returncode == 0 or "is random" in checked.stderr
