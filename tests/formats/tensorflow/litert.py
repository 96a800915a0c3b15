"""LiteRT as the oracle for `run`, and for ONNX Runtime with and without its optimisations."""

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.formats.tensorflow.three_ways import run
from tools.fuzz.runtime import open_session


def noise(dtype, *shape):
    """Seeded by the shape. Integers cover their type's range, without its least."""
    generator = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        return generator.normal(size=shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def interpret(path, *runs, kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    """The outputs of each run, by name. The state lasts from one to the next."""
    interpreter = Interpreter(model_content=path.read_bytes(), experimental_op_resolver_type=kernels)
    places = [detail["index"] for detail in interpreter.get_input_details()]
    for place, array in zip(places, runs[0].values(), strict=True):
        interpreter.resize_tensor_input(place, array.shape)
    interpreter.allocate_tensors()
    for inputs in runs:
        for place, array in zip(places, inputs.values(), strict=True):
            interpreter.set_tensor(place, array)
        interpreter.invoke()
        yield {
            detail["name"]: interpreter.get_tensor(detail["index"])
            for detail in interpreter.get_output_details()
        }


def assert_close(got, wanted, way, steps=0, tolerance=1e-4):
    """Integers may be `steps` off, and floats by `tolerance` of the largest."""
    faults = []
    for name, value in wanted.items():
        assert (got[name].shape, got[name].dtype) == (value.shape, value.dtype), f"{name}, by {way}"
        limit = tolerance * np.abs(value).max(initial=1) if value.dtype.kind == "f" else steps
        error = np.abs(got[name].astype(float) - value).max(initial=0)
        if not error <= limit:
            faults.append(f"{name} is off by {error}")
    assert not faults, f"by {way}: {faults}"


def assert_matches(shapewright, path, inputs, folder, wanted=None, **limits):
    """Gives the optimized model."""
    wanted = wanted or next(interpret(path, inputs))
    for command in ("infer", "optimize"):
        shapewright(command, path, "-o", folder / "out.onnx")
        written = onnx.load(folder / "out.onnx")
        onnx.checker.check_model(written, full_check=True)
        assert [value.name for value in written.graph.input] == list(inputs)
        assert [value.name for value in written.graph.output] == list(wanted)
        for defaults in (False, True):
            way = f"ONNX Runtime after {command}, {defaults=}"
            assert_close(open_session(written, defaults)(inputs), wanted, way, **limits)
    for model in (path, folder / "out.onnx"):
        assert_close(run(shapewright, model, inputs, folder), wanted, f"run of {model.name}", **limits)
    return written


def ops_in(model):
    return [node.op_type for node in model.graph.node]
