"""NumPy's arrays and types to and from the library's tensors."""

from typing import Any

import numpy as np
import numpy.typing as npt

from shapewright._core import Error, _Tensor

DLPACK_CUDA = 2
DLPACK_DEFAULT_STREAM = 1
DLPACK_NO_ORDERING = -1


def element_name(dtype: Any) -> str:
    """Of a NumPy type, or of a number of onnx.TensorProto."""
    if isinstance(dtype, int):
        return f"type{dtype}"
    known = np.dtype(dtype)
    return "string" if known.kind in "OSUT" else known.name.replace("_", "")


def is_on_gpu(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] == DLPACK_CUDA


class QueuedTensor:
    """An output on the GPU. Its work may still be queued, so only the executor's stream may read it."""

    def __init__(self, tensor: _Tensor, stream: int) -> None:
        self._tensor = tensor
        self._stream = stream or DLPACK_DEFAULT_STREAM

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None, **wishes: Any) -> Any:
        if (stream or DLPACK_DEFAULT_STREAM) not in (self._stream, DLPACK_NO_ORDERING):
            raise BufferError(
                f"the tensor is ready on stream {self._stream}, not on {stream}; take it on that one"
            )
        return self._tensor.__dlpack__(**wishes)


def lend(data: Any, stream: int = 0) -> _Tensor:
    """A tensor that borrows `data` where it can. Python's own floats become float32, as models have them."""
    if isinstance(data, _Tensor):
        return data
    if is_on_gpu(data):
        return _Tensor.borrow_capsule(data.__dlpack__(stream=stream or DLPACK_DEFAULT_STREAM))
    if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
        return _Tensor.borrow_capsule(data.__dlpack__())
    array = np.asarray(data)
    if not hasattr(data, "dtype") and array.dtype == np.float64:
        array = array.astype(np.float32 if array.size else np.int64)
    name = element_name(array.dtype)
    if name == "string":
        return _Tensor.of_strings(array.shape, array.ravel().tolist())
    packed = np.ascontiguousarray(
        array, array.dtype.newbyteorder("<") if array.dtype.byteorder == ">" else None
    )
    return _Tensor.borrow(name, array.shape, packed.reshape(-1).view(np.uint8))


def numpy_type(element: str) -> np.dtype[Any]:
    if element == "bool" or element in np.sctypeDict:
        return np.dtype(element)
    import ml_dtypes  # comes with onnx

    name = element.replace("float8", "float8_")
    if not name.startswith(("bfloat16", "float8")) or not hasattr(ml_dtypes, name):
        raise Error(f"NumPy has no type for packed {element}")
    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def view(tensor: _Tensor) -> npt.NDArray[Any]:
    if tensor.element == "string":
        return np.array(tensor.strings(), dtype=object).reshape(tensor.shape)
    dtype = numpy_type(tensor.element)
    if 0 in tensor.shape:
        return np.empty(tensor.shape, dtype)
    return tensor.memory().view(dtype).reshape(tensor.shape)
