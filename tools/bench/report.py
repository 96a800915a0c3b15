"""Time the HTML report of a large model: to write it, to open it, and to move in it.

Without a model, it makes one of attention-like layers that compute their slices and reshapes from shapes.
A time is the median of the repeats.
"""

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

BROWSER = shutil.which("chromium-headless-shell") or shutil.which("chromium")
LAYER = """
  shape# = Shape(x#)
  batch# = Gather(shape#, [0])
  seq# = Gather(shape#, [1])
  target# = Concat(batch#, seq#, [2], [4], axis=0)
  heads# = Reshape(x#, target#)
  width# = Shape(heads#, start=3)
  half# = Div(width#, [2])
  low# = Slice(heads#, [0], half#, [3])
  high# = Slice(heads#, half#, width#, [3])
  negated# = Neg(high#)
  rotated# = Concat(negated#, low#, axis=3)
  back# = Concat(batch#, seq#, [8], axis=0)
  joined# = Reshape(rotated#, back#)
  last# = Sub(seq#, [1])
  first# = Slice(joined#, [0], [1], [1])
  earlier# = Slice(x#, [0], last#, [1])
  shifted# = Concat(first#, earlier#, axis=1)
  positions# = Slice(table, [0], seq#, [0])
  placed# = Add(shifted#, positions#)
  x@ = Tanh(placed#)
"""


def large_model(nodes: int) -> str:
    """A text graph of at least that many nodes."""
    layers = -(-nodes // LAYER.count(" = "))
    body = "".join(LAYER.replace("#", str(at)).replace("@", str(at + 1)) for at in range(layers))
    head = "shapewright graph 1\nopset 18\ngraph (x0: float32[batch, seq, 8]) {\n"
    return f"{head}  table = float32[512, 8]{{0.5}}\n{body}  return x{layers}\n}}\n"


class Stopwatch:
    """Gathers the seconds on the clock and on the processor, by title."""

    def __init__(self) -> None:
        self.times: dict[str, list[tuple[float, float]]] = {}

    @contextmanager
    def timing(self, title: str, cpu_seconds: Callable[[], float]) -> Iterator[None]:
        cpu_start, start = cpu_seconds(), time.perf_counter()
        yield
        self.times.setdefault(title, []).append((time.perf_counter() - start, cpu_seconds() - cpu_start))


def seconds_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def time_page(browser: Browser, report: Path, watch: Stopwatch) -> None:
    """Each time ends when a frame is drawn. The processor's time is that of the page's main thread."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return float(next(entry["value"] for entry in metrics if entry["name"] == "TaskDuration"))

    actions: dict[str, Callable[[], object]] = {
        "open": lambda: page.goto(report.as_uri()),
        "first step": lambda: page.evaluate("location.hash = 'step'"),
        "next step": lambda: page.keyboard.press("j"),
        "first search": lambda: page.fill("#search", "s"),
    }
    for title, act in actions.items():
        with watch.timing(title, busy):
            act()
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("--shapewright", type=Path, default=Path("build/bin/shapewright"))
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    flags = parser.parse_args()

    def run(*words: str | Path) -> str:
        return subprocess.run([flags.shapewright, *words], check=True, capture_output=True, text=True).stdout

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, report = flags.model or folder / "large.onnx", folder / "report.html"
        if not flags.model:
            (folder / "large.swg").write_text(large_model(flags.nodes))
            run("infer", folder / "large.swg", "-o", model)
        optimize = ("optimize", model, "-o", folder / "out.onnx")
        summary = json.loads(run(*optimize, "--json"))
        watch = Stopwatch()
        for _ in range(flags.repeats):
            with watch.timing("optimize", seconds_of_children):
                run(*optimize)
            with watch.timing("optimize --report", seconds_of_children):
                run(*optimize, "--report", report)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=BROWSER)
            for _ in range(flags.repeats):
                time_page(browser, report, watch)
        nodes, steps = summary["before"]["nodes"], sum(summary["steps"].values())
        print(f"{nodes} nodes, {steps} steps, a page of {report.stat().st_size / 1e6:.1f} MB")
    print(f"{'ms':<20}{'clock':>8}{'CPU':>8}")
    for title, times in watch.times.items():
        clock, cpu = (1000 * statistics.median(column) for column in zip(*times, strict=True))
        print(f"{title:<20}{clock:8.0f}{cpu:8.0f}")


if __name__ == "__main__":
    main()
