"""ONNX Runtime as the oracle. Empty inputs and a division by 0 can crash it, so it runs in a child."""

import contextlib
import faulthandler
import multiprocessing
import resource
import signal
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import numpy.typing as npt
import onnx
import onnxruntime

Array = npt.NDArray[Any]
Arrays = dict[str, Array]
Item = TypeVar("Item")

SECONDS_PER_CHILD = 60
BYTES_PER_CHILD = 1 << 29


def open_session(model: onnx.ModelProto) -> Callable[[Arrays], Arrays]:
    """A function from inputs to outputs, with graph optimisations off as the contract has them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = options.enable_mem_reuse = options.enable_cpu_mem_arena = False
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    wanted = [value.name for value in model.graph.input]
    return lambda arrays: dict(zip(names, session.run(None, {n: arrays[n] for n in wanted}), strict=True))


def in_child(produce: Callable[[], Iterator[Item]]) -> list[Item]:
    """What `produce` yields in a process of its own, up to the point where that process dies."""

    def serve(pipe: Connection) -> None:
        faulthandler.disable()
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + BYTES_PER_CHILD,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.alarm(SECONDS_PER_CHILD)
        for item in produce():
            pipe.send(item)

    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=serve, args=(writer,))
    child.start()
    writer.close()
    items = []
    with reader, contextlib.suppress(EOFError):
        while True:
            items.append(reader.recv())
    child.join()
    if child.exitcode == 1:
        raise RuntimeError("the child process raised the exception above")
    return items


def run_each(model: onnx.ModelProto, feeds: Sequence[Arrays]) -> list[Arrays | str]:
    """For each of `feeds`, the outputs or the reason why there are none."""
    results: list[Arrays | str] = []

    def remaining() -> Iterator[Arrays | str]:
        run = None
        for arrays in feeds[len(results) :]:
            try:
                run = run or open_session(model)
                yield run(arrays)
            except Exception as error:  # ONNX Runtime's errors share no narrower base class
                yield str(error)

    while len(results) < len(feeds):
        results += in_child(remaining)
        if len(results) < len(feeds):
            results.append("ONNX Runtime crashed")
    return results


def with_every_output(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model without annotations, and with each tensor that its main graph computes as an output."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    names = [value.name for value in model.graph.output]
    names += [name for node in model.graph.node for name in node.output if name]
    probe.graph.ClearField("value_info")
    probe.graph.ClearField("output")
    for name in dict.fromkeys(names):
        probe.graph.output.add().name = name
    return probe
