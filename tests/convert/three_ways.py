"""Holds a model to known results: by `run`, by `run` after `optimize`, and in ONNX Runtime."""

import numpy as np
import onnx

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
