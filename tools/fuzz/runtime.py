"""ONNX Runtime as the oracle. An odd graph can crash it, so it runs in a child."""

import contextlib
import faulthandler
import functools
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
Outcome = Arrays | str  # the outputs, or the reason why there are none
Runner = Callable[[onnx.ModelProto, Sequence[Arrays], bool], list[Outcome]]
Task = TypeVar("Task")
Result = TypeVar("Result")

CRASHED = "ONNX Runtime crashed"
NOT_LOADED = "ONNX Runtime does not load it"
SECONDS_PER_TASK = 60
BYTES_PER_TASK = 1 << 29
STATM = Path("/proc/self/statm")


def open_session(model: onnx.ModelProto, defaults: bool = False) -> Callable[[Arrays], Arrays]:
    """A function from inputs to outputs, with ONNX Runtime's optimisations off or as it has them."""
    options = onnxruntime.SessionOptions()
    if not defaults:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = options.enable_mem_reuse = False
    options.enable_cpu_mem_arena = False
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )
    names = [value.name for value in model.graph.output]
    wanted = [value.name for value in model.graph.input]
    return lambda arrays: dict(zip(names, session.run(names, {n: arrays[n] for n in wanted}), strict=True))


@contextlib.contextmanager
def limited() -> Iterator[None]:
    """Bounds time and memory for a while only, so that commands started later do not inherit the bounds."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(STATM.read_bytes().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + BYTES_PER_TASK, before[1]))
    signal.alarm(SECONDS_PER_TASK)
    try:
        yield
    finally:
        signal.alarm(0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def in_child(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result | None]:
    """The result of each task, or None where it killed the process. A new process then takes the rest."""

    def serve(pipe: Connection, remaining: Sequence[Task]) -> None:
        faulthandler.disable()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for task in remaining:
            pipe.send(work(task))

    context = multiprocessing.get_context("fork")
    done = 0
    while done < len(tasks):
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=serve, args=(writer, tasks[done:]), daemon=True)
        child.start()
        writer.close()
        with reader, contextlib.suppress(EOFError):
            while True:
                yield reader.recv()
                done += 1
        child.join()
        if child.exitcode == 1:
            raise RuntimeError("the child process raised the exception above")
        if done < len(tasks):
            yield None
            done += 1


def attempts(model: onnx.ModelProto, defaults: bool) -> Callable[[Arrays], Outcome]:
    """The model is loaded at the first attempt, which may be in a child, and only then."""

    @functools.cache
    def session() -> Callable[[Arrays], Outcome]:
        try:
            return open_session(model, defaults)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            reason = f"{NOT_LOADED}: {error}"
            return lambda _: reason

    def attempt(arrays: Arrays) -> Outcome:
        try:
            return session()(arrays)
        except Exception as error:
            return str(error)

    return attempt


def run_each(model: onnx.ModelProto, feeds: Sequence[Arrays], defaults: bool = False) -> list[Outcome]:
    results = in_child(limited()(attempts(model, defaults)), feeds)
    return [CRASHED if result is None else result for result in results]


@limited()
def run_each_here(model: onnx.ModelProto, feeds: Sequence[Arrays], defaults: bool = False) -> list[Outcome]:
    """As `run_each`, for a caller that is a child already. A fork costs more than a small model."""
    return list(map(attempts(model, defaults), feeds))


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
