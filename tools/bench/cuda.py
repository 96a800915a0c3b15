"""Time slices and top-k on a GPU beside PyTorch and a device-to-device cudaMemcpy, and print Markdown.

Each figure is the least time of a call from Python, in batches that end with a wait for the device. Both
sides take PyTorch's tensors on the device, and give them.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
import torch
from executor import adjacent_bytes, header, row, show_size, show_time
from executor_cases import SLICES, SlicePattern, slice_model

import shapewright

LEAST_LARGE_BYTES = 16 << 20
LEAST_LONG_ROW_BYTES = 256
TOP_K_THEN_SLICE = """<ir_version: 10, opset_import: ["" : 18]>
top (float[?, ?] x, int64[1] k) => (float[?, ?] kept, int64[?, ?] indices) <int64[1] one = {1}> {
  best, indices = TopK(x, k)
  kept = Slice(best, one, k, one)
}"""
TOP_K_CASES = [(1, 8400, 300), (1, 50_000, 50), (1, 50_000, 1000), (32, 50_000, 50), (4096, 64, 2)]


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


def time_both(
    model: onnx.ModelProto, feeds: dict[str, Any], in_pytorch: Callable[[], list[Any]], budget: float
) -> tuple[float, float]:
    executor = shapewright.Executor(model, device="cuda")

    def ours() -> list[Any]:
        return [torch.from_dlpack(output) for output in executor.run(feeds).values()]

    torch.testing.assert_close(ours(), in_pytorch(), rtol=0, atol=0)
    return least_time(ours, budget), least_time(in_pytorch, budget)


def copy_in_pytorch(data: Any, pattern: SlicePattern) -> Callable[[], list[Any]]:
    """PyTorch has no negative steps, and `.contiguous()` would not copy a view that is contiguous already."""
    if flipped := [axis for axis, cut in enumerate(pattern.index) if cut.step == -1]:
        return lambda: [data.flip(flipped)]
    return lambda: [data[pattern.index].clone(memory_format=torch.contiguous_format)]


def time_slice(pattern: SlicePattern, budget: float) -> tuple[float, float, float, Any]:
    data = np.arange(math.prod(pattern.shape), dtype=np.int32).astype(np.float32).reshape(pattern.shape)
    view, x = data[pattern.index], torch.from_numpy(data).cuda()
    ours, theirs = time_both(slice_model(pattern), {"x": x}, copy_in_pytorch(x, pattern), budget)
    source, target = (torch.zeros(view.size, device="cuda") for _ in range(2))
    # Between contiguous tensors of one type, this is cudaMemcpyAsync.
    return ours, theirs, least_time(lambda: target.copy_(source), budget), view


def summary(gains: list[float]) -> str:
    mean = statistics.geometric_mean(gains)
    return f"\nSpeed-up over PyTorch: least {min(gains):.2f}, geometric mean {mean:.2f}."


def slices(budget: float) -> Iterator[str]:
    yield header("slice", "copied", "row", "ours", "PyTorch", "cudaMemcpy", "speed-up", "of cudaMemcpy")
    gains, shares = [], []
    for pattern in SLICES:
        ours, theirs, memcpy, view = time_slice(pattern, budget)
        gains.append(theirs / ours)
        if view.nbytes >= LEAST_LARGE_BYTES and adjacent_bytes(view) >= LEAST_LONG_ROW_BYTES:
            shares.append(memcpy / ours)
        sizes = map(show_size, (view.nbytes, adjacent_bytes(view)))
        times = map(show_time, (ours, theirs, memcpy))
        yield row(pattern.name, *sizes, *times, f"{gains[-1]:.2f}", f"{memcpy / ours:.0%}")
    yield summary(gains)
    reached = sum(share >= 0.9 for share in shares)
    yield f"Of the {len(shares)} of 16 MB or more with long rows, {reached} reach 90% of cudaMemcpy."


def time_top_k(rows: int, length: int, k: int, budget: float) -> tuple[float, float]:
    # A normal distribution without ties, whose order PyTorch leaves open.
    ranks = torch.rand(rows, length, device="cuda").argsort()
    scores = torch.special.ndtri((ranks + 0.5) / length)
    count = torch.tensor([k], device="cuda")

    def in_pytorch() -> list[Any]:
        known = int(count.item())
        best, indices = scores.topk(known)
        return [best[:, 1:known].contiguous(), indices]

    return time_both(onnx.parser.parse_model(TOP_K_THEN_SLICE), {"x": scores, "k": count}, in_pytorch, budget)


def top_k(budget: float) -> Iterator[str]:
    yield header("top-k, then a slice, with k on the device", "ours", "PyTorch", "speed-up")
    gains = []
    for rows, length, k in TOP_K_CASES:
        ours, theirs = time_top_k(rows, length, k, budget)
        gains.append(theirs / ours)
        yield row(f"{k:,} of {rows:,} x {length:,}", show_time(ours), show_time(theirs), f"{gains[-1]:.2f}")
    yield summary(gains)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.3, help="spent on each figure")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}.")
    for table in top_k, slices:
        for line in table(options.seconds):
            print(line, flush=True)


if __name__ == "__main__":
    main()
