"""Holds what `infer` says of a few lines of text graph against ONNX Runtime, at every small size."""

import itertools
import re

import numpy as np
import onnx

from tools.fuzz.contract import promised_runs
from tools.fuzz.judge import annotated_dims, evaluate, input_sizes, requirements, wrong_annotations
from tools.fuzz.runtime import run_each, with_every_output


def write_graph(folder, inputs, body, opset=21, outputs="y"):
    path = folder / "graph.txt"
    path.write_text(
        f"shapewright graph 1\nopset {opset}\ngraph ({inputs}) {{\n{body}\nreturn {outputs}\n}}\n"
    )
    return path


def feeds(model, sizes):
    """Each name takes each of `sizes`. An integer input is filled with each of a few values."""
    tensors = {value.name: value.type.tensor_type for value in model.graph.input}
    names = sorted({dim.dim_param for tensor in tensors.values() for dim in tensor.shape.dim} - {""})
    has_integers = any(tensor.elem_type == onnx.TensorProto.INT64 for tensor in tensors.values())
    for fill, *values in itertools.product(range(-2, 4) if has_integers else [1], *[sizes] * len(names)):
        binding = dict(zip(names, values, strict=True))
        yield {
            name: np.full(
                [binding.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim],
                fill,
                onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type),
            )
            for name, tensor in tensors.items()
        }


class Inferred:
    """Asserts that no annotation is wrong, and that what is required holds wherever ONNX Runtime runs."""

    def __init__(self, shapewright, folder, inputs, body, opset=21, sizes=range(7), assume=()):
        flags = [word for fact in assume for word in ("--assume", fact)]
        shapewright("infer", write_graph(folder, inputs, body, opset), "-o", folder / "out.onnx", *flags)
        model = onnx.load(folder / "out.onnx")
        self.dims = annotated_dims(model).get("y")
        self.shapes = []
        self.unforeseen_failures = []
        arrays = list(feeds(model, sizes))
        for given, result in zip(arrays, run_each(with_every_output(model), arrays), strict=True):
            self.sizes = input_sizes(model, given)
            allowed = all(evaluate(fact.strip(), self.sizes) for fact in requirements(model))
            if isinstance(result, str):
                self.unforeseen_failures += [(self.sizes, result)] if allowed else []
            elif promised_runs(model, [given | result]):
                assert allowed, f"it runs at {self.sizes}, but requires {requirements(model)}"
                assert not list(wrong_annotations(model, result, self.sizes)), self.sizes
                self.shapes.append(result["y"].shape)
        assert self.shapes, f"it never runs: {self.unforeseen_failures[:1]}"

    def assert_exact(self):
        """Each dimension of `y` is a formula of the inputs' sizes, and a number if it never varies."""
        assert self.dims is not None
        for dim, seen in zip(self.dims, zip(*self.shapes, strict=True), strict=True):
            assert evaluate(dim, self.sizes) is not None, self.dims
            assert re.fullmatch(r"\d+", dim) or len(set(seen)) > 1, self.dims
