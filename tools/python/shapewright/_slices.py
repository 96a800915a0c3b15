"""A slice in any dialect to its static-with-axes form, with no graph.

A size or a bound is an integer or an expression such as "n // 2". `assume` gives facts, and `sizes` the names
that bounds or facts use and the shape does not have.
"""

from collections.abc import Iterable, Sequence

from shapewright._core import StaticSlice, _make_static
from shapewright._models import texts

Shape = Sequence[int | str | None]
Bounds = Sequence[int | str]
Texts = str | Iterable[str]


def index_text(entry: object) -> str:
    if isinstance(entry, slice):
        return f"{entry.start}:{entry.stop}:{entry.step}"
    is_basic = entry is None or entry is ... or isinstance(entry, str) or hasattr(entry, "__index__")
    if not is_basic or isinstance(entry, bool) or getattr(entry, "ndim", 0) > 0:
        raise TypeError(f"{entry!r} is not an entry of a basic index")
    return str(entry)


def numpy_slice(shape: Shape, index: object, *, assume: Texts = (), sizes: Texts = ()) -> StaticSlice:
    """`index` is what stands between the brackets: the text "1:-1, ::2", or `np.s_[1:-1, ::2]`."""
    text = ", ".join(map(index_text, index if isinstance(index, tuple) else (index,)))
    return _make_static(shape, "numpy", (text,), texts(assume), texts(sizes))


def onnx_slice(
    shape: Shape,
    starts: Bounds,
    ends: Bounds,
    axes: Sequence[int] = (),
    steps: Bounds = (),
    *,
    assume: Texts = (),
    sizes: Texts = (),
) -> StaticSlice:
    """ONNX's Slice, as ONNX Runtime runs it."""
    return _make_static(shape, "onnx", (starts, ends, steps, list(axes)), texts(assume), texts(sizes))


def strided_slice(
    shape: Shape,
    begin: Bounds,
    end: Bounds,
    strides: Bounds,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    assume: Texts = (),
    sizes: Texts = (),
) -> StaticSlice:
    """TensorFlow's StridedSlice."""
    masks = [begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask]
    return _make_static(shape, "tensorflow", (begin, end, strides, masks), texts(assume), texts(sizes))


def sized_slice(
    shape: Shape, begin: Bounds, size: Bounds, *, assume: Texts = (), sizes: Texts = ()
) -> StaticSlice:
    """TensorFlow's and TOSA's Slice. A size of -1 reaches the end."""
    return _make_static(shape, "sized", (begin, size), texts(assume), texts(sizes))
