"""Holds a single node with symbolic sizes against ONNX Runtime at many sizes.

Wherever ONNX Runtime runs the node, what `infer` requires must hold and each dimension must be right.
"""

import itertools
import random
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime as ort
from inferred import Verdict, broken_requirements, infer, value_of
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"
ML = "ai.onnx.ml"
TRIALS = 60


@dataclass
class Case:
    """An input is None, an array (stored), or "type: dim, dim = fill" with the type and fill optional.

    Each letter in a dimension is a size, drawn from [least, most].
    """

    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1
    domain: str = ""
    opset: int = 21
    least: int = 0
    most: int = 4
    exact: bool = True
    assume: str = ""

    def __str__(self):
        return "-".join([self.op, *(f"{key}={value}" for key, value in self.attributes.items())])[:90]


@dataclass
class Fed:
    name: str
    dtype: np.dtype
    dims: list
    fill: str

    @staticmethod
    def parse(name, text):
        dtype, _, rest = text.rpartition(":")
        dims, _, fill = rest.partition("=")
        return Fed(name, np.dtype(dtype or "float32"), dims.replace(",", " ").split(), fill.strip() or "1")

    def declaration(self):
        """Only a lone number stays static. Every other dimension gets a name that no other has."""
        dims = [int(dim) if dim.isdigit() else f"{self.name}_{axis}" for axis, dim in enumerate(self.dims)]
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), dims)

    def array(self, letters):
        return np.full(
            [value_of(dim, letters) for dim in self.dims], value_of(self.fill, letters), self.dtype
        )


def build(case):
    names = ["" if item is None else f"i{index}" for index, item in enumerate(case.inputs)]
    items = list(zip(names, case.inputs, strict=True))
    fed = [Fed.parse(name, item) for name, item in items if isinstance(item, str)]
    outputs = [f"o{index}" for index in range(case.outputs)]
    graph = helper.make_graph(
        [helper.make_node(case.op, names, outputs, domain=case.domain, **case.attributes)],
        "single",
        [item.declaration() for item in fed],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(item, name) for name, item in items if isinstance(item, np.ndarray)],
    )
    opsets = [helper.make_opsetid(*pair) for pair in [("", case.opset), (MICROSOFT, 1), (ML, 3)]]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), fed


def open_session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def bindings(case, fed):
    letters = sorted(
        {letter for item in fed for letter in "".join([*item.dims, item.fill]) if letter.isalpha()}
    )
    sizes = range(case.least, case.most + 1)
    if len(sizes) ** len(letters) <= TRIALS:
        rows = list(itertools.product(sizes, repeat=len(letters)))
    else:
        draw = random.Random(0)
        rows = [draw.choices(sizes, k=len(letters)) for _ in range(TRIALS)]
    return [dict(zip(letters, row, strict=True)) for row in rows]


def check(shapewright, folder, case):
    model, fed = build(case)
    session = open_session(model)
    annotated, complaint = infer(
        shapewright, folder, model, *(["--assume", case.assume] if case.assume else [])
    )
    assert not complaint
    runs = 0
    for letters in bindings(case, fed):
        arrays = {item.name: item.array(letters) for item in fed}
        try:
            results = session.run(None, arrays)
        except Exception:  # ONNX Runtime's errors share no narrower base class
            continue
        runs += 1
        sizes = {f"{name}_{axis}": size for name in arrays for axis, size in enumerate(arrays[name].shape)}
        verdict = Verdict(sizes)
        for output, result in zip(annotated.graph.output, results, strict=True):
            if result is not None:  # the CPU kernels skip some optional outputs
                verdict.judge(output.name, output.type, result)
        assert not broken_requirements(annotated, sizes), sizes
        assert not verdict.wrong, sizes
        assert not (case.exact and verdict.unknown), sizes
    assert runs > 0


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def scalar(value, dtype=np.int64):
    return np.array(value, dtype)


ONE = scalar(1, np.float32)
ZERO = scalar(0, np.uint8)
