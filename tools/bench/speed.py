"""Time every feature through the command, Python and C++, beside other tools where there are any.

A time is the least of several turns, which all contenders on a model take in one run. It leaves out the start
of an interpreter, and from our command's time goes that of `shapewright --version`.
"""

import contextlib
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import onnx
import onnxsim
from growth import print_growth
from interfaces import Interfaces, Job, Timer, least_seconds, timer
from peers import OPTIMIZERS
from scale_graphs import FAMILIES, Graph
from scoring import ROOT, parser_with_paths, print_head, print_row

PARTS = ("optimize", "infer", "weights", "features", "growth")
INTERFACES = ("command", "Python", "C++")
Times = dict[str, float]


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """A peer's chatter would break up the table."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("w") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        sys.stdout.flush()
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def quiet(work: Timer) -> Timer:
    return hushed()(work)


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"


def race(ours: Interfaces, job: Job, others: dict[str, Timer]) -> Times:
    """Python goes from file to file too, unless `others` has another way for it."""
    timers = {"command": ours.by_command(job), "Python": ours.by_python(job), "C++": ours.by_cpp(job)}
    times = least_seconds(timers | others | {"start-up": ours.start_up()})
    return times | {"whole command": times["command"], "command": times["command"] - times["start-up"]}


def beside_peer(ours: Interfaces, verb: str, source: Path) -> Times:
    """Python and the peer "in memory" go from one ModelProto to another, and the rest from file to file."""
    model, inference = onnx.load(source), onnx.shape_inference
    if verb == "optimize":
        in_memory = timer(lambda: onnxsim.simplify(model))
        on_files = ours.to_file(functools.partial(OPTIMIZERS["onnxsim"], source))
    else:
        in_memory = timer(lambda: inference.infer_shapes(model, data_prop=True))
        on_files = ours.to_file(lambda target: inference.infer_shapes_path(source, target, data_prop=True))
    by_python = timer(lambda: getattr(ours.package, verb)(model))
    peers = {"in memory": quiet(in_memory), "on files": quiet(on_files)}
    return race(ours, Job(verb, source), {"Python": by_python} | peers)


def speed_up(times: Times, interface: str) -> float:
    return times["in memory" if interface == "Python" else "on files"] / times[interface]


def print_beside_peer(ours: Interfaces, verb: str, groups: dict[str, list[Path]], slow_peers: bool) -> None:
    peer = "onnxsim" if verb == "optimize" else "onnx"
    slow = [name for name in OPTIMIZERS if name != peer and slow_peers and verb == "optimize"]
    print_head(f"{verb}, in ms", "model", *INTERFACES, f"{peer} on files", f"{peer} in memory", *slow)
    rows: dict[str, list[Times]] = {}
    for group, sources in groups.items():
        for source in sources:
            times = beside_peer(ours, verb, source)
            others = {name: quiet(ours.to_file(functools.partial(OPTIMIZERS[name], source))) for name in slow}
            times |= least_seconds(others, 2)
            columns = (*INTERFACES, "on files", "in memory", *slow)
            print_row(source.stem, *(milliseconds(times[column]) for column in columns))
            rows.setdefault(group, []).append(times)
    columns = (*INTERFACES, "whole command")
    print_head(f"{verb}: speed-up over {peer}, as the geometric mean (and the least)", "models", *columns)
    for group, own in rows.items():
        ratios = [[speed_up(times, column) for times in own] for column in columns]
        print_row(
            f"{len(own)} {group}", *(f"{statistics.geometric_mean(r):.1f} ({min(r):.1f})" for r in ratios)
        )


def beside_copies(ours: Interfaces, source: Path) -> Times:
    model = onnx.load(source)
    copy = ours.to_file(lambda target: subprocess.run(["cp", "--reflink=never", source, target], check=True))
    timers = {
        "Python": timer(lambda: ours.package.optimize(model)),
        "CopyFrom": timer(lambda: onnx.ModelProto().CopyFrom(model)),
        "cp": copy,
    }
    return race(ours, Job("optimize", source), timers)


def print_weights(ours: Interfaces, sources: list[Path]) -> None:
    print_head(
        "optimize beside a copy, in ms",
        "model",
        "MB",
        "command",
        "cp",
        "ratio",
        "Python",
        "CopyFrom",
        "ratio",
    )
    for source in sources:
        times, cells = beside_copies(ours, source), []
        for own, copy in ((times["whole command"], times["cp"]), (times["Python"], times["CopyFrom"])):
            cells += [milliseconds(own), milliseconds(copy), f"{own / copy:.1f}"]
        print_row(source.stem, round(source.stat().st_size / 1e6), *cells)


def jobs_on_encoder(ours: Interfaces, source: Path) -> dict[str, Job]:
    """For a model all of whose inputs are [batch, length]."""
    graph = onnx.load(source).graph
    fixed, better = (ours.folder / f"{source.stem}.{kind}.onnx" for kind in ("fixed", "better"))
    ours.call("optimize", source, "-o", better)
    ours.call("optimize", source, "-o", fixed, *(f"--shape={value.name}=1,16" for value in graph.input))
    products = [node.output[0] for node in graph.node if node.op_type == "MatMul"]
    return {
        "optimize": Job("optimize", source),
        "optimize --target": Job("optimize", source, "tvm"),
        "infer": Job("infer", source),
        "explain": Job("explain", source, graph.output[0].name),
        "verify": Job("verify", source, str(better)),
        "resize": Job("resize", fixed, " ".join(f"{value.name}=batch,16" for value in graph.input)),
        "extract": Job("extract", source, products[len(products) // 2]),
        "dump --brief": Job("dump", source),
        "run, with loading": Job("run", fixed),
    }


def job_of_lowering(folder: Path, nodes: int) -> Job:
    g = Graph()
    x = g.input(64, 8)
    while len(g) < nodes:
        rest = g.op("Slice", x, g.ints(1), g.ints(64))
        x = g.op("Concat", g.op("Neg", rest), g.op("Slice", x, g.ints(0), g.ints(1)), axis=0)
    g.output(x)
    onnx.save(g.model, source := folder / f"{nodes} nodes.onnx")
    return Job("lower", source)


def print_features(ours: Interfaces, shared: Path, large: Path) -> None:
    encoders = [source for source in (shared / "corpus/onnx/bert.onnx", large) if source.exists()]
    jobs = [entry for source in encoders for entry in jobs_on_encoder(ours, source).items()]
    jobs += [("lower", job_of_lowering(ours.folder, nodes)) for nodes in (200, 20_000)]
    for name in ("tflite/causal_attention", "tflite_public/keyword_spotting_int8"):
        jobs.append(("TFLite import", Job("optimize", shared / f"corpus/{name}.tflite")))
    print_head("Each feature from file to file, in ms", "feature", "model", *INTERFACES)
    for title, job in sorted(jobs, key=lambda entry: entry[0].lower()):
        times = race(ours, job, {})
        print_row(title, job.source.name.partition(".")[0], *(milliseconds(times[way]) for way in INTERFACES))


def main() -> None:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--full-size", type=Path, default=ROOT / "build/models", help="a folder of models")
    parser.add_argument("--shipped", type=Path, default=ROOT / "build/shipped", help="that of shipped.py")
    parser.add_argument("--slow-peers", action="store_true", help="also time onnxslim and onnxscript")
    parser.add_argument("--families", nargs="*", choices=FAMILIES, default=FAMILIES, help="for growth")
    parser.add_argument("--nodes", type=int, default=5_000, help="of the smaller graph, for growth")
    parser.add_argument("--gigabytes", type=int, default=5, help="of weights, for growth; 0 for none")
    given = parser.parse_args()
    folders = {
        "of the corpus": given.shared / "corpus/onnx",
        "shipped": given.shipped,
        "full-size": given.full_size,
    }
    groups = {group: sorted(folder.glob("*.onnx")) for group, folder in folders.items()}
    if not groups["of the corpus"]:
        parser.error(f"{given.shared} has no corpus: pass --shared")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        ours = Interfaces(given.shapewright.resolve(), Path(folder))
        start_up = least_seconds({"": ours.start_up()})[""]
        print(f"{os.cpu_count()} cores; onnx {version('onnx')}, onnxsim {version('onnxsim')}.")
        print(f"The command starts in {milliseconds(start_up)} ms.")
        for verb in ("optimize", "infer"):
            if verb in given.only:
                print_beside_peer(ours, verb, groups, given.slow_peers)
        if "weights" in given.only:
            print_weights(ours, groups["full-size"])
        if "features" in given.only:
            print_features(ours, given.shared, given.full_size / "MiniLM.onnx")
        if "growth" in given.only:
            print_growth(ours, given.families, given.nodes, given.gigabytes)


if __name__ == "__main__":
    main()
