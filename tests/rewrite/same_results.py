"""Runs two graphs in ONNX Runtime at every small size."""

import numpy as np

from tests.ops.text_graph import feeds
from tools.fuzz.judge import evaluate, input_sizes
from tools.fuzz.runtime import run_each


def assert_same_results(before, after, assume):
    runs = [
        {name: a + np.arange(a.size, dtype=a.dtype).reshape(a.shape) for name, a in arrays.items()}
        for arrays in feeds(before, range(9))
        if all(evaluate(fact, input_sizes(before, arrays)) for fact in assume)
    ]
    pairs = [
        pair
        for pair in zip(run_each(before, runs), run_each(after, runs), strict=True)
        if not isinstance(pair[0], str)
    ]
    assert pairs
    for wanted, got in pairs:
        assert list(got) == list(wanted)
        for name, array in wanted.items():
            np.testing.assert_array_equal(got[name], array, strict=True)
