"""Slices of what a slice can pass through."""

import random

import numpy as np
import onnx

from . import parsed


def slice_of_movement(source: random.Random) -> onnx.ModelProto:
    before = source.choice(("Pad(x, pads)", "Transpose(x)", "Concat<axis = 0>(x, x)", "Slice(x, start, end)"))
    start, end = (np.array([source.randint(-4, 4)], np.int64) for _ in range(2))
    pads = np.array([source.randint(0, 2) for _ in range(4)], np.int64)
    graph = f"g (float[a, b] x) => (float[?, ?] y) {{ t = {before}  y = Slice(t, start, end) }}"
    return parsed(graph, start=start, end=end, pads=pads)


PATTERNS = [slice_of_movement]
