from collections.abc import Sequence

from shapewright._core import Graph, _Tensor
from shapewright._models import Progress

class Executor:
    def fork(self) -> Executor: ...
    def run(self, inputs: Sequence[tuple[str, _Tensor]], /) -> list[tuple[str, _Tensor]]: ...

def compile(
    graph: Graph, threads: int, on_cuda: bool, stream: int, progress: Progress | None, /
) -> Executor: ...
