"""The other optimizers, from file to file."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import onnx

OURS = "shapewright"


def run_onnxslim(source: Path, target: Path) -> None:
    import onnxslim

    onnxslim.slim(str(source), str(target))


def run_onnxsim(source: Path, target: Path) -> None:
    import onnxsim

    onnx.save(onnxsim.simplify(str(source))[0], target)


def run_onnxscript(source: Path, target: Path) -> None:
    import onnxscript.ir
    import onnxscript.optimizer

    onnxscript.ir.save(onnxscript.optimizer.optimize(onnxscript.ir.load(source)), target)


OPTIMIZERS = {"onnxslim": run_onnxslim, "onnxsim": run_onnxsim, "onnxscript": run_onnxscript}


def count_nodes(nodes: Iterable[onnx.NodeProto]) -> int:
    """Those other than Constant, in nested graphs too."""
    return sum(
        (node.op_type != "Constant") + sum(count_nodes(attribute.g.node) for attribute in node.attribute)
        for node in nodes
    )


def nodes_in(path: Path) -> int:
    return count_nodes(onnx.load(path, load_external_data=False).graph.node)


def silence_this_process() -> None:
    """A peer's chatter would break up the table."""
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, sys.stdout.fileno())
    os.dup2(silence, sys.stderr.fileno())
