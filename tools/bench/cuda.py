"""Time slices and top-k on a GPU beside PyTorch and a device-to-device cudaMemcpy, and print Markdown.

Each figure is the least time of a call in batches that end with a wait for the device, launch costs included.
Inputs and outputs stay on the device.
"""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from executor import LARGEST_COMPARED_BYTES, ROOT, Bench, adjacent_bytes, header, row, show_size, show_time
from executor_cases import SLICES, SlicePattern, slice_model

LEAST_LARGE_BYTES = 16 << 20
LEAST_LONG_ROW_BYTES = 256
TOP_K_THEN_SLICE = """<ir_version: 10, opset_import: ["" : 18]>
top (float[{rows}, {length}] x, int64[1] k) => (float[?, ?] kept, int64[?, ?] indices)
<int64[1] one = {{1}}> {{
  best, indices = TopK(x, k)
  kept = Slice(best, one, k, one)
}}"""
TOP_K_CASES = [(1, 8400, 300), (1, 50_000, 50), (1, 50_000, 1000), (32, 50_000, 50)]


def least_time(work: Callable[[], object], budget: float) -> float:
    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    least = min(timed(1), timed(1))
    deadline = time.perf_counter() + budget
    while time.perf_counter() < deadline:
        least = min(least, timed(1 + int(2e-3 / least)))
    return least


def copy_in_pytorch(data: Any, pattern: SlicePattern) -> Callable[[], object]:
    """PyTorch has no negative steps, and `.contiguous()` would not copy a view that is contiguous already."""
    if flipped := [axis for axis, cut in enumerate(pattern.index) if cut.step == -1]:
        return lambda: data.flip(flipped)
    view = data[pattern.index]
    copy: Callable[[], object] = view.clone if view.is_contiguous() else view.contiguous
    return copy


def time_slice(bench: Bench, pattern: SlicePattern) -> tuple[float, float, float, Any]:
    data = np.arange(math.prod(pattern.shape), dtype=np.int32).astype(np.float32).reshape(pattern.shape)
    view = data[pattern.index]
    feeds = {"x": data} if view.nbytes <= LARGEST_COMPARED_BYTES else None
    ours = bench.ours(bench.save(slice_model(pattern)), feeds, [view], cuda=True).seconds
    theirs = least_time(copy_in_pytorch(torch.from_numpy(data).cuda(), pattern), bench.budget)
    source, target = (torch.zeros(view.size, device="cuda") for _ in range(2))
    # Between contiguous tensors of one type, this is cudaMemcpyAsync.
    return ours, theirs, least_time(lambda: target.copy_(source), bench.budget), view


def slices(bench: Bench) -> Iterator[str]:
    yield header("slice", "copied", "row", "ours", "PyTorch", "cudaMemcpy", "speed-up", "of cudaMemcpy")
    gains, shares = [], []
    for pattern in SLICES:
        ours, theirs, memcpy, view = time_slice(bench, pattern)
        gains.append(theirs / ours)
        if view.nbytes >= LEAST_LARGE_BYTES and adjacent_bytes(view) >= LEAST_LONG_ROW_BYTES:
            shares.append(memcpy / ours)
        sizes = map(show_size, (view.nbytes, adjacent_bytes(view)))
        times = map(show_time, (ours, theirs, memcpy))
        yield row(pattern.name, *sizes, *times, f"{gains[-1]:.2f}", f"{memcpy / ours:.0%}")
    mean, reached = statistics.geometric_mean(gains), sum(share >= 0.9 for share in shares)
    yield (
        f"\nSpeed-up over PyTorch: least {min(gains):.2f}, geometric mean {mean:.2f}. "
        f"Of the {len(shares)} of 16 MB or more with long rows, {reached} reach 90% of cudaMemcpy."
    )


def top_k_row(bench: Bench, rows: int, length: int, k: int) -> str:
    x = np.random.default_rng(0).standard_normal((rows, length), np.float32)
    order = np.argsort(-x, kind="stable")[:, :k]
    model = bench.save(onnx.parser.parse_model(TOP_K_THEN_SLICE.format(rows=rows, length=length)))
    feeds = {"x": x, "k": np.array([k])}
    ours = bench.ours(model, feeds, [np.take_along_axis(x, order, 1)[:, 1:], order], cuda=True).seconds
    scores, count = (torch.from_numpy(array).cuda() for array in feeds.values())

    def in_pytorch() -> tuple[Any, Any]:
        known = int(count.item())
        best, indices = scores.topk(known)
        return best[:, 1:known].contiguous(), indices

    theirs = least_time(in_pytorch, bench.budget)
    return row(f"{k:,} of {rows} x {length:,}", show_time(ours), show_time(theirs), f"{theirs / ours:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driver", type=Path, default=ROOT / "build/bin/executor-driver")
    parser.add_argument("--seconds", type=float, default=0.3, help="spent on each figure")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.driver, 1, options.seconds, Path(folder))
        for line in slices(bench):
            print(line, flush=True)
        print(header("top-k, then a slice, with k on the device", "ours", "PyTorch", "speed-up"))
        for case in TOP_K_CASES:
            print(top_k_row(bench, *case), flush=True)


if __name__ == "__main__":
    main()
