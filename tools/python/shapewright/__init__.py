"""Proved symbolic shapes and static slices for ONNX graphs.

`optimize(model)` and `infer(model)` do the whole job in one call. `Graph` builds and questions one.
"""

from shapewright._core import (
    BrokenGraph,
    Cancelled,
    Context,
    Dim,
    Editor,
    Error,
    Graph,
    Node,
    Proof,
    RuleResult,
    ShapeCall,
    StaticSlice,
    Value,
    __version__,
    eq,
    list_rules,
    maximum,
    minimum,
    ne,
    prove_rules,
    select,
    test_rules,
)
from shapewright._executor import Executor
from shapewright._models import infer, load, optimize
from shapewright._reports import ModelWarning, Report, Verification
from shapewright._resize import extract, resize
from shapewright._slices import numpy_slice, onnx_slice, sized_slice, strided_slice
from shapewright._targets import check_targets, list_targets
from shapewright._verbs import assert_equal, check, dump, explain, lower, run_files, verify

__all__ = [
    "BrokenGraph",
    "Cancelled",
    "Context",
    "Dim",
    "Editor",
    "Error",
    "Executor",
    "Graph",
    "ModelWarning",
    "Node",
    "Proof",
    "Report",
    "RuleResult",
    "ShapeCall",
    "StaticSlice",
    "Value",
    "Verification",
    "__version__",
    "assert_equal",
    "check",
    "check_targets",
    "dump",
    "eq",
    "explain",
    "extract",
    "infer",
    "list_rules",
    "list_targets",
    "load",
    "lower",
    "maximum",
    "minimum",
    "ne",
    "numpy_slice",
    "onnx_slice",
    "optimize",
    "prove_rules",
    "resize",
    "run_files",
    "select",
    "sized_slice",
    "strided_slice",
    "test_rules",
    "verify",
]
