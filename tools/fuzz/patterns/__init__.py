"""Small graphs that a rule or a pass looks for, with their near misses: `python -m tools.fuzz --patterns`.

Each module of this folder has `PATTERNS`, a list of functions that draw a model from a `random.Random`. The
model's inputs are tensors of known rank. Its axes are tried at several sizes, 0 and 1 among them: mostly one
size for each name, and sometimes not. A seed picks its pattern by name, so a new one takes few seeds from
the others.
"""

import functools
import importlib
import pkgutil
import random
from collections.abc import Callable

import numpy as np
import onnx

from ..generate import Case
from ..runtime import Array, Arrays

Pattern = Callable[[random.Random], onnx.ModelProto]
FEEDS = 8
SIZES = (0, 1, 1, 2, 3, 4, 5, 8)


@functools.cache
def all_patterns() -> list[Pattern]:
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return [pattern for module in modules for pattern in module.PATTERNS]


def parsed(graph: str, opset: int = 18, **weights: Array) -> onnx.ModelProto:
    """A model of a graph in ONNX's own text syntax, with `weights` as further initializers."""
    version = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    model = onnx.parser.parse_model(f'<ir_version: {max(version, 4)}, opset_import: ["" : {opset}]>\n{graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(data, name) for name, data in weights.items())
    return model


def random_array(source: random.Random, shape: list[int], element: int) -> Array:
    """Floats lie around 0, and a few are 0 or -0. Integers are small."""
    numbers = np.random.default_rng(source.getrandbits(32))
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element))
    if dtype.kind in "biu":
        return np.asarray(
            numbers.integers(-3 if dtype.kind == "i" else 0, 2 if dtype.kind == "b" else 6, shape), dtype
        )
    return np.asarray(numbers.normal(size=shape) * (numbers.random(shape) > 0.1), dtype)


def feed(source: random.Random, model: onnx.ModelProto, sizes: tuple[int, ...], keeps_names: bool) -> Arrays:
    named: dict[str, int] = {}

    def size(dim: onnx.TensorShapeProto.Dimension) -> int:
        if dim.HasField("dim_value"):
            return int(dim.dim_value)
        own = source.choice(sizes)
        return named.setdefault(dim.dim_param, own) if dim.dim_param and keeps_names else own

    stored = {weight.name for weight in model.graph.initializer}
    tensors = {value.name: value.type.tensor_type for value in model.graph.input if value.name not in stored}
    return {
        name: random_array(source, [size(dim) for dim in tensor.shape.dim], tensor.elem_type)
        for name, tensor in tensors.items()
    }


def generate_pattern(seed: int) -> Case:
    pattern = max(all_patterns(), key=lambda one: random.Random(f"{seed} {one.__name__}").random())
    source = random.Random(seed)
    model = pattern(source)
    feeds = [feed(source, model, SIZES if at else (4, 5, 6), at < FEEDS - 2) for at in range(FEEDS)]
    return Case(model, feeds, may_round=True)
