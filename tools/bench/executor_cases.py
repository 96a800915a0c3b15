"""The slices and single ops that executor.py times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Arrays = dict[str, Any]
FAR = 2**62


@dataclass
class SlicePattern:
    name: str
    shape: tuple[int, ...]
    index: tuple[slice, ...]


# Of float32, at the sizes of the models that use them.
SLICES = [
    SlicePattern("last token", (1, 128, 1024), np.s_[:, -1:]),
    SlicePattern("last token's logits", (8, 16, 50257), np.s_[:, -1:]),
    SlicePattern("drop class token", (32, 197, 768), np.s_[:, 1:]),
    SlicePattern("q/k/v third", (1, 128, 2304), np.s_[:, :, 768:1536]),
    SlicePattern("q/k/v third, batch", (16, 1024, 3072), np.s_[:, :, 1024:2048]),
    SlicePattern("rotary half, one token", (1, 32, 1, 128), np.s_[:, :, :, 64:]),
    SlicePattern("rotary half", (1, 12, 128, 64), np.s_[:, :, :, 32:]),
    SlicePattern("rotary half, long", (1, 32, 4096, 128), np.s_[:, :, :, 64:]),
    SlicePattern("rotary pairs, step 2", (1, 16, 128, 64), np.s_[:, :, :, ::2]),
    SlicePattern("cache window", (1, 8, 129, 64), np.s_[:, :, 1:]),
    SlicePattern("cache window, batch", (4, 32, 4097, 128), np.s_[:, :, 1:]),
    SlicePattern("centre crop", (1, 3, 256, 256), np.s_[:, :, 16:240, 16:240]),
    SlicePattern("skip-connection crop", (1, 64, 568, 568), np.s_[:, :, 88:480, 88:480]),
    SlicePattern("focus, step 2", (1, 3, 640, 640), np.s_[:, :, ::2, 1::2]),
    SlicePattern("reverse samples", (4, 16000), np.s_[:, ::-1]),
    SlicePattern("RGB to BGR", (1, 224, 224, 3), np.s_[:, :, :, ::-1]),
    SlicePattern("one column", (100_000, 3), np.s_[:, 1:2]),
    SlicePattern("box coordinates", (1, 25200, 85), np.s_[:, :, :4]),
]


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    feeds: Arrays
    numpy: Callable[[], Any]
    is_own_op: bool = False


def single_op(
    op: str, feeds: Arrays, constants: Sequence[Any] = (), outputs: int = 1, domain: str = ""
) -> onnx.ModelProto:
    stored = [numpy_helper.from_array(np.asarray(each), f"c{index}") for index, each in enumerate(constants)]
    names = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op, [*feeds, *(tensor.name for tensor in stored)], names, domain=domain)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    graph = helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name=name) for name in names], stored)
    opsets = [helper.make_opsetid("", 18), *([helper.make_opsetid(domain, 1)] if domain else [])]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def slice_model(pattern: SlicePattern) -> onnx.ModelProto:
    bounds = []
    for axis, cut in enumerate(pattern.index):
        first, last = (-1, -FAR) if (cut.step or 1) < 0 else (0, FAR)
        if cut != slice(None):
            bounds.append(
                (
                    first if cut.start is None else cut.start,
                    last if cut.stop is None else cut.stop,
                    axis,
                    cut.step or 1,
                )
            )
    return single_op(
        "Slice", {"x": np.broadcast_to(np.float32(0), pattern.shape)}, list(zip(*bounds, strict=True))
    )


def numpy_top_k(scores: Any, k: int) -> tuple[Any, Any]:
    if k == 1:
        best = scores.argmax()
    else:
        best = scores.argpartition(-k)[-k:]
        best = best[scores[best].argsort()[::-1]]
    return scores[best], best


def operator_cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    logits = {"x": random.standard_normal((1, 50_000), np.float32)}
    for k in 1, 50, 1000:
        model = single_op("TopK", logits, [[k]], outputs=2)
        yield Case(f"TopK, {k} of 50,000", model, logits, partial(numpy_top_k, logits["x"][0], k))
    for name, shape, count in (
        ("100,000 elements", (512, 512), 100_000),
        ("10,000 rows of 64", (64, 128, 64), 10_000),
    ):
        data = random.standard_normal(shape, np.float32)
        columns = tuple(random.integers(dim, size=count) for dim in shape[:2])
        feeds = {"x": data, "at": np.stack(columns, -1)}
        yield Case(
            f"GatherND, {name}", single_op("GatherND", feeds), feeds, partial(data.__getitem__, columns)
        )
    dims = (80, 160, 160)
    flat = {"x": random.integers(np.prod(dims), size=100_000)}
    model = single_op("UnravelIndex", flat, [dims], domain="shapewright")
    yield Case(
        "unravel_index, 100,000 into 3 axes", model, flat, partial(np.unravel_index, flat["x"], dims), True
    )
    signal = {"x": random.standard_normal((1, 16_384, 1), np.float32)}
    yield Case(
        "DFT, 16,384 points", single_op("DFT", signal), signal, partial(np.fft.fft, signal["x"][0, :, 0])
    )
