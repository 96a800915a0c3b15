"""Running a graph on arrays."""

from __future__ import annotations

from shapewright._core import Graph
from shapewright._models import Progress, load
from shapewright._verbs import gpu_index

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from shapewright._models import Model


class Executor:
    """A graph compiled for all sizes. One thread at a time may run it; give each other a `fork()`."""

    def __init__(
        self,
        model: Graph | Model,
        *,
        threads: int = 0,
        device: str = "cpu",
        stream: int = 0,
        progress: Progress | None = None,
    ) -> None:
        # Only now, because these load NumPy and the executor's libraries.
        import numpy

        from shapewright import _arrays, _run

        graph = model if isinstance(model, Graph) else load(model, lazy=True)
        self._engine = _run.compile(graph, threads, gpu_index(device), stream, progress)
        self._stream = stream
        self._numpy = numpy
        self._result_of = _arrays.result_of

    def fork(self) -> Executor:
        """Another executor of the same compiled graph."""
        twin = object.__new__(Executor)
        vars(twin).update(vars(self), _engine=self._engine.fork())
        return twin

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by name, in order: NumPy arrays, or on a GPU objects with `__dlpack__`."""
        outputs = self._engine.run_arrays(inputs, self._numpy, self._result_of)
        if outputs is not None:
            return outputs
        from shapewright._arrays import lend, result_of

        lent = [(name, lend(data, self._stream)) for name, data in inputs.items()]
        return {name: result_of(tensor) for name, tensor in self._engine.run(lent)}

    def run_padded(self, inputs: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
        """Each output with its true shape. On a GPU both stay there, and the output may be longer."""
        from shapewright._arrays import lend, result_of

        lent = [(name, lend(data, self._stream)) for name, data in inputs.items()]
        outputs = self._engine.run_padded(lent)
        return {each.name: (result_of(each.tensor), result_of(each.shape)) for each in outputs}
