"""Running a graph on arrays."""

from __future__ import annotations

from shapewright._core import Graph
from shapewright._models import Progress, load
from shapewright._verbs import is_cuda

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, Literal

    from shapewright._models import Model


class Executor:
    """A graph compiled for all sizes. One thread at a time may run it; give each other a `fork()`."""

    def __init__(
        self,
        model: Graph | Model,
        *,
        threads: int = 0,
        device: Literal["cpu", "cuda"] = "cpu",
        stream: int = 0,
        progress: Progress | None = None,
    ) -> None:
        from shapewright import _run  # loads BLAS

        graph = model if isinstance(model, Graph) else load(model, lazy=True)
        self._engine = _run.compile(graph, threads, is_cuda(device), stream, progress)
        self._stream = stream

    def fork(self) -> Executor:
        """Another executor of the same compiled graph."""
        twin = object.__new__(Executor)
        twin._engine = self._engine.fork()
        twin._stream = self._stream
        return twin

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by name, in order: NumPy arrays, or on a GPU objects with `__dlpack__`."""
        from shapewright._arrays import QueuedTensor, is_on_gpu, lend, view

        lent = [(name, lend(data, self._stream)) for name, data in inputs.items()]
        # An output may share its bytes with a weight, which the caller must not be able to change.
        return {
            name: QueuedTensor(tensor, self._stream) if is_on_gpu(tensor) else view(tensor).copy()
            for name, tensor in self._engine.run(lent)
        }
