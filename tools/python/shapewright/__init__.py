"""Proved symbolic shapes and static slices for ONNX graphs.

`optimize(model)` and `infer(model)` do the whole job in one call. `Graph` builds and questions one.
"""

from shapewright._core import (
    Cancelled,
    Context,
    Dim,
    Error,
    Graph,
    Node,
    Proof,
    ShapeCall,
    StaticSlice,
    Value,
    __version__,
    eq,
    maximum,
    minimum,
    ne,
    select,
)
from shapewright._executor import Executor
from shapewright._models import infer, load, optimize
from shapewright._slices import numpy_slice, onnx_slice, sized_slice, strided_slice

__all__ = [
    "Cancelled",
    "Context",
    "Dim",
    "Error",
    "Executor",
    "Graph",
    "Node",
    "Proof",
    "ShapeCall",
    "StaticSlice",
    "Value",
    "__version__",
    "eq",
    "infer",
    "load",
    "maximum",
    "minimum",
    "ne",
    "numpy_slice",
    "onnx_slice",
    "optimize",
    "select",
    "sized_slice",
    "strided_slice",
]
