"""Holds a model to known results: by `run`, by `run` after `optimize`, and in ONNX Runtime."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from tools.fuzz.judge import evaluate, input_sizes, requirements, wrong_annotations
from tools.fuzz.runtime import open_session, with_every_output


def run(shapewright, model, inputs, folder, flags=(), **options):
    """The outputs, or None if the command fails."""
    np.savez(folder / "inputs.npz", **inputs)
    files = ["--inputs", folder / "inputs.npz", "--outputs", folder / "outputs.npz"]
    result = shapewright("run", model, *files, *flags, **options)
    assert result.returncode in (0, 1), result.stderr
    return None if result.returncode else dict(np.load(folder / "outputs.npz"))


def assert_same(got, wanted, way, tolerance=1e-5):
    for name, value in wanted.items():
        where = f"{name}, by {way}"
        assert (got[name].shape, got[name].dtype) == (value.shape, value.dtype), where
        if value.dtype.kind == "f":
            np.testing.assert_allclose(got[name], value, 10 * tolerance, tolerance, err_msg=where)
        else:
            np.testing.assert_array_equal(got[name], value, err_msg=where)


def assert_gives(shapewright, model, runs, folder, flags=(), tolerance=1e-5):
    """`runs` has pairs of inputs and outputs, by name and in order. Gives the optimized model."""
    assert runs
    for command in ("infer", "optimize"):
        path = folder / f"{command}.onnx"
        shapewright(command, model, "-o", path, *flags)
        written = onnx.load(path)
        onnx.checker.check_model(written)
        assert {node.domain for node in written.graph.node} <= {""}
        session = open_session(with_every_output(written))
        for inputs, outputs in runs:
            assert {value.name for value in written.graph.input} == set(inputs)
            assert [value.name for value in written.graph.output] == list(outputs)
            tensors, sizes = session(inputs), input_sizes(written, inputs)
            assert_same(tensors, outputs, f"ONNX Runtime after {command}", tolerance)
            assert not list(wrong_annotations(written, tensors, sizes))
            assert all(evaluate(fact.strip(), sizes) for fact in requirements(written)), sizes
    session = open_session(written)  # with the annotations, which it checks on loading
    for inputs, outputs in runs:
        assert_same(session(inputs), outputs, "ONNX Runtime", tolerance)
        assert_same(run(shapewright, model, inputs, folder, flags), outputs, "run", tolerance)
        assert_same(run(shapewright, path, inputs, folder), outputs, "run after optimize", tolerance)
    return written


def assert_fails(shapewright, model, feeds, folder, flags=()):
    """On each of `feeds`: in `run`, and in ONNX Runtime with and without its optimisations."""
    assert feeds
    paths = [folder / f"{name}.onnx" for name in ("inferred", "optimized", "optimized_twice")]
    shapewright("infer", model, "-o", paths[0], *flags)
    shapewright("optimize", model, "-o", paths[1], *flags)
    shapewright("optimize", paths[1], "-o", paths[2])
    levels = onnxruntime.GraphOptimizationLevel
    for path, level in itertools.product(paths, (levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL)):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.log_severity_level = level, 4
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options)
        for inputs in feeds:
            with pytest.raises((Fail, InvalidArgument, RuntimeException)):
                session.run(None, inputs)
    for inputs in feeds:
        assert run(shapewright, model, inputs, folder, flags, check=False) is None
        assert run(shapewright, paths[1], inputs, folder, check=False) is None
