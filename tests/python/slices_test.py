"""A slice without a graph, in each dialect, against what TensorFlow, ONNX Runtime and NumPy return."""

import json
import random

import numpy as np
import pytest

import shapewright as sw

MASKS = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"]
DIALECTS = {
    "tf_strided_slice": lambda shape, v: sw.strided_slice(
        shape, v["begin"], v["end"], v["strides"], **{mask: v[mask] for mask in MASKS}
    ),
    "tf_slice_size": lambda shape, v: sw.sized_slice(shape, v["begin"], v["size"]),
    "onnx_slice": lambda shape, v: sw.onnx_slice(
        shape, v["starts"], v["ends"], v["axes"] or (), v["steps"] or ()
    ),
    "numpy_slice": lambda shape, v: sw.numpy_slice(shape, tuple(slice(*bounds) for bounds in v["slices"])),
}


def apply(form, data, sizes):
    """None if a requirement fails. It indexes without clamping or wrapping, as a back end would."""

    def value(dim):
        return dim if isinstance(dim, int) else dim.evaluate(sizes)

    if not all(map(value, form.requirements)):
        return None
    for axis, start, count, step in zip(form.axes, form.starts, form.counts, form.steps, strict=True):
        indices = [value(start) + index * value(step) for index in range(value(count))]
        assert all(0 <= index < data.shape[axis] for index in indices)
        data = data.take(np.array(indices, int), axis)
    shape = [value(dim) for dim in form.shape]
    assert all(dim >= 0 for dim in shape)
    return data.reshape(shape)


@pytest.mark.parametrize("symbolic", [False, True], ids=["constant", "symbolic"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_vectors(shared, dialect, symbolic):
    lines = (shared / "vectors" / f"{dialect}.jsonl").read_text().splitlines()
    for vector in map(json.loads, lines[:: 7 if symbolic else 1]):
        sizes = {f"d{axis}": size for axis, size in enumerate(vector["shape"])}
        data = np.arange(np.prod(vector["shape"], dtype=int)).reshape(vector["shape"])
        try:
            result = apply(
                DIALECTS[dialect](list(sizes) if symbolic else vector["shape"], vector), data, sizes
            )
        except sw.Error:
            result = None
        expected = None if vector.get("error") else (vector["out_shape"], vector["out"])
        assert (None if result is None else (list(result.shape), result.ravel().tolist())) == expected, vector


def test_an_index_as_text_is_what_numpy_makes_of_it():
    rng = random.Random(0)
    bounds = ["", "", "None", "0", "2", "-1", "-3", "n // 2", "min(n, k)", "k - n"]
    for _ in range(60):
        entries = [
            rng.choice(
                [
                    "None",
                    "np.newaxis",
                    "-1",
                    "k",
                    *[f"{rng.choice(bounds)} : {rng.choice(bounds)}:{rng.choice(['', '2', '-1'])}"] * 4,
                ]
            )
            for _ in range(rng.randrange(1, 3))
        ]
        entries.insert(rng.randrange(len(entries) + 1), "...")
        index = ", ".join(entries)
        form = sw.numpy_slice(["n", 4], index, sizes="k")
        for n, k in [(0, 0), (1, 2), (5, 1), (6, 7)]:
            data = np.arange(n * 4).reshape(n, 4)
            result = apply(form, data, {"n": n, "k": k})
            try:
                np.testing.assert_array_equal(result, eval(f"data[{index}]"), strict=True, err_msg=index)
            except IndexError:
                assert result is None, index


def test_only_the_cut_axes_are_listed_and_facts_make_them_constant():
    assert repr(sw.numpy_slice([None, 3], np.s_[:, 1:2])) == (
        "StaticSlice(axes=[1], starts=[1], counts=[1], steps=[1], shape=[x_dim0, 1])"
    )
    assert sw.numpy_slice(["n"], ":4").kind == "symbolic"
    assert sw.numpy_slice(["n"], ":4", assume="n >= 4").kind == "constant"


@pytest.mark.parametrize("index", ["\ufeff[1:3, ::2]\r\n", " 1 : 3 ,\t: : 2 , ", "+1:3:None,::2"])
def test_an_index_may_be_typed_loosely(index):
    assert repr(sw.numpy_slice([5, 5], index)) == repr(sw.numpy_slice([5, 5], "1:3,::2"))


@pytest.mark.parametrize(
    "index", ["1:2:3:4", ",", "::0", "...,...", "0,0", "5", "m", "(1", "'", "None," * 70]
)
def test_a_wrong_index_is_an_error(index):
    with pytest.raises(sw.Error):
        sw.numpy_slice([5], index)
