"""The inputs that libFuzzer starts from. Mutation seldom invents an op, so each op is in some seed."""

import io
import itertools
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.formats.tensorflow import model_files
from tests.node_cases import NodeCase, node_cases

ROOT = Path(__file__).resolve().parents[2]
LARGEST_INPUT = 8192
FORMULAS = (
    "min(seq, 512) - (n + 1) // 2 % 3",
    'a if 0 <= dim("x y") < 4 and not b == 1 else -abs(c * d)',
    "max(a * b - 9223372036854775807, (a + 7) // 8 * 8) % (b + 1) if a != b or b > 2 else a // b",
)
# Every TensorFlow op is tried on each of these. A tuple is the shape of an input, and the rest are constants.
IMAGE, FILTER, PAIRS = (1, -1, 4, 2), np.ones((2, 2, 2, 2), np.float32), np.array([[0, 1], [1, 0]], np.int32)
OPERANDS: tuple[list[Any], ...] = (
    [IMAGE],
    [IMAGE, IMAGE, 1],
    [IMAGE, FILTER],
    [IMAGE, 1],
    [IMAGE, [2, 2]],
    [IMAGE, [2, 2], PAIRS],
    [IMAGE, *[np.ones(2, np.float32)] * 4],
    [(-1, 2), (2, 2)],
    [(-1, 2), PAIRS],
    [(-1, 4), [1, 0], 1],
    [(-1, 4), [0, 1], [2, 3], [1, 1]],
    [(-1, 2), PAIRS, (2,)],
    [3, IMAGE],
    [[1, 4, 4, 2], FILTER, IMAGE],
    [[2, 1], 3, 1, 0],
    [0, 5, 2],
    [PAIRS, (2,), [2, 2]],
    [np.array([True, False]), (2,), (2,)],
)
ATTRIBUTES: dict[str, Any] = {
    **{"strides": [1, 2, 2, 1], "ksize": [1, 2, 2, 1], "padding": "SAME", "block_size": 2, "num_split": 2},
    **{"num": 2, "mode": "REFLECT", "equation": "ab,bc->ac", "DstT": np.dtype("int32"), "end_mask": 1},
}


def contents(paths: Iterable[Path]) -> Iterator[bytes]:
    return (path.read_bytes() for path in sorted(paths) if path.stat().st_size <= LARGEST_INPUT)


def onnx_models(shared: Path) -> Iterator[bytes]:
    """The cases, and two of onnx's tests for each op: as they are, and with constant inputs, which fold."""
    yield from contents(shared.glob("cases/*.onnx"))
    tests: dict[str, list[NodeCase]] = {}
    for case in node_cases():
        if "expanded" not in case.name:
            tests.setdefault(case.model().graph.node[-1].op_type, []).append(case)
    for case in {cases[end].name: cases[end] for cases in tests.values() for end in (0, -1)}.values():
        model = case.model()
        yield case.serialized
        for index, value in reversed(list(enumerate(model.graph.input))):
            if value.type.HasField("tensor_type"):
                tensor = onnx.numpy_helper.from_array(case.inputs[index], value.name)
                model.graph.initializer.append(tensor)
                del model.graph.input[index]
        yield model.SerializeToString()


def text_graphs(shared: Path, command: Path) -> Iterator[bytes]:
    yield from contents(ROOT.glob("examples/*.swg"))
    for model in onnx_models(shared):
        yield subprocess.run([command, "dump", "/dev/stdin"], input=model, capture_output=True).stdout


def single_ops(make: Callable[[], Any], ops: Iterable[str], options: Any) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        for op, operands in itertools.product(ops, OPERANDS):
            model = make()
            inputs = [
                model.input(f"x{index}", np.float32, operand)
                if isinstance(operand, tuple)
                else model.constant(np.asarray(operand, getattr(operand, "dtype", np.int32)))
                for index, operand in enumerate(operands)
            ]
            model.op(op, "y", inputs, **options)
            yield model.write(Path(folder)).read_bytes()


def tflite_models(shared: Path) -> Iterator[bytes]:
    yield from contents(shared.glob("corpus/tflite/*.tflite"))
    yield from contents(shared.glob("corpus/tflite_public/*.tflite"))
    table = (ROOT / "engine/formats/tflite/tflite_ops.cpp").read_text()
    for op, kind in re.findall(r'\{"([A-Z][A-Z_0-9]+)", "\w+"(?:, "(\w+)")?', table):
        settings = model_files.options(kind) if kind else None
        for name in vars(settings) if settings else ():
            if name.startswith(("stride", "filter", "num", "block", "depth", "rank", "values")):
                setattr(settings, name, 1)
        yield from single_ops(model_files.Tflite, [op], {"settings": settings})


def graphdefs(shared: Path) -> Iterator[bytes]:
    yield from contents(shared.glob("corpus/tflite/*.pb"))
    sources = "".join(path.read_text() for path in ROOT.glob("engine/formats/tensorflow/*_ops.cpp"))
    ops = sorted(set(re.findall(r'\{"([A-Z]\w+)", [a-z]', sources)))
    yield from single_ops(model_files.GraphDef, ops, ATTRIBUTES)


def rule_files() -> Iterator[bytes]:
    for path in sorted(ROOT.glob("rules/*.rules")):
        yield path.read_bytes()
        yield from path.read_bytes().split(b"\n\n")


def arrays() -> Iterator[bytes]:
    for kind, shape, version in itertools.product(
        ("<f4", ">i8", ">c8", "?", "V2", "U3"), ((), (2, 3)), (1, 3)
    ):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.zeros(shape, kind, order="F"), (version, 0))
        yield file.getvalue()


def seeds(shared: Path, command: Path) -> dict[str, Iterator[bytes]]:
    """By parser. Nothing is made until it is asked for."""
    return {
        "onnx": onnx_models(shared),
        "tflite": tflite_models(shared),
        "graphdef": graphdefs(shared),
        "text": text_graphs(shared, command),
        "rules": rule_files(),
        "expression": map(str.encode, FORMULAS),
        "npy": arrays(),
    }
