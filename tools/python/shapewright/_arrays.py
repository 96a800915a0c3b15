"""NumPy's arrays and types to and from the library's tensors."""

from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from shapewright._core import Error, _Tensor

DLPACK_HOST = (1, 0)
DLPACK_GPU_MEMORIES = (2, 13)  # plain and managed
DLPACK_DEFAULT_STREAM = 1
DLPACK_NO_ORDERING = -1


def element_name(dtype: Any) -> str:
    """Of a NumPy type, or of a number of onnx.TensorProto."""
    if isinstance(dtype, int):
        return f"type{dtype}"
    known = np.dtype(dtype)
    return "string" if known.kind in "OSUT" else known.name.replace("_", "")


def is_on_gpu(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] in DLPACK_GPU_MEMORIES


class QueuedTensor:
    """An output on the GPU, whose work may still be queued. `__dlpack__` follows the array API standard."""

    def __init__(self, tensor: _Tensor) -> None:
        self._tensor = tensor

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        """Without this, NumPy would make an array of one object and say nothing."""
        raise TypeError('the tensor is on a GPU; copy it with numpy.from_dlpack(tensor, device="cpu")')

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        from shapewright._run import copy_to, ready_on

        own = self.__dlpack_device__()
        wanted = own if dl_device is None else tuple(dl_device)
        if wanted not in (own, DLPACK_HOST):
            raise BufferError(f"the tensor is on device {own}, and can go to the host, but not to {wanted}")
        if wanted != own and copy is False:
            raise BufferError("the tensor cannot go to the host without a copy")
        if stream is not None and stream < DLPACK_NO_ORDERING:
            raise ValueError(f"{stream} is no stream")
        tensor = self._tensor
        is_copied = bool(copy) or wanted != own
        if is_copied:
            tensor = copy_to(tensor, wanted != own)
        elif stream != DLPACK_NO_ORDERING:
            tensor = ready_on(tensor, stream or DLPACK_DEFAULT_STREAM)
        return (
            tensor.versioned_capsule(is_copied)
            if max_version and max_version[0] >= 1
            else tensor.__dlpack__()
        )


def result_of(output: _Tensor) -> Any:
    # On the host, it may share its bytes with a weight, which the caller must not be able to change.
    return QueuedTensor(output) if is_on_gpu(output) else view(output).copy()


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
