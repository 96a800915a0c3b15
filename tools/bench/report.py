"""Time the HTML report of a large model: to write it, to open it, and to move in it.

Without a model, it makes one of attention-like layers that compute their slices and reshapes from shapes.
A time is the median of the repeats.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import sync_playwright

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


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def time_page(report: Path, repeats: int) -> dict[str, float]:
    """Each time ends when the browser has drawn a frame."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()

        def drawn(*actions: Callable[[], object]) -> float:
            frame = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
            return milliseconds(lambda: ([act() for act in actions], page.evaluate(frame)), repeats)

        times = {"open": drawn(lambda: page.goto("about:blank"), lambda: page.goto(report.as_uri()))}
        page.click("#tabs >> text=Steps")
        times["next step"] = drawn(lambda: page.keyboard.press("j"))
        times["search"] = drawn(lambda: page.fill("#search", ""), lambda: page.fill("#search", "s"))
        return times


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
        times = {
            "optimize": milliseconds(lambda: run(*optimize), flags.repeats),
            "optimize --report": milliseconds(lambda: run(*optimize, "--report", report), flags.repeats),
        }
        times |= time_page(report, flags.repeats)
        print(f"{summary['before']['nodes']} nodes, {sum(summary['steps'].values())} steps")
        print(f"{'size of the page':<20}{report.stat().st_size / 1e6:8.1f} MB")
        for title, taken in times.items():
            print(f"{title:<20}{taken:8.0f} ms")


if __name__ == "__main__":
    main()
