"""A broken promise, and the first that a command can break: to end well."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from .runtime import Arrays

SECONDS_PER_COMMAND = 60


@dataclass(frozen=True)
class Fault:
    kind: str  # the check and the broken promise: "infer: wrong dimension"
    detail: str
    feed: Arrays = field(default_factory=dict, repr=False)  # the inputs on which it shows


def invoke(*words: str | Path) -> Fault | None:
    try:
        done = subprocess.run(
            words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, timeout=SECONDS_PER_COMMAND
        )
    except subprocess.TimeoutExpired:
        return Fault("hangs", f"no end after {SECONDS_PER_COMMAND} s")
    if done.returncode == 0:
        return None
    kind = "refuses a graph that runs" if done.returncode == 1 else "crashes"
    return Fault(kind, f"exit status {done.returncode}: {done.stderr.strip()[-400:]}")
