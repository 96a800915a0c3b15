"""The progress bar."""

import os
import pty
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.ops.text_graph import write_graph

ERASE = "\r\x1b[K"


@pytest.fixture(scope="module")
def long_chain(tmp_path_factory):
    body = "\n".join(f"v{index + 1} = Relu(v{index})" for index in range(10_000))
    return write_graph(tmp_path_factory.mktemp("progress"), "v0: float32[n]", body + "\ny = Neg(v10000)")


def errors_on_a_terminal(shapewright, *arguments, terminal):
    def drain():
        text = b""
        with suppress(OSError):  # how a terminal says that its writers have gone
            while chunk := os.read(reader, 4096):
                text += chunk
        return text.decode()

    reader, writer = pty.openpty()
    with ThreadPoolExecutor(1) as pool, os.fdopen(reader, "rb"), os.fdopen(writer, "wb") as stream:
        drained = pool.submit(drain)
        shapewright(*arguments, capture_output=False, stderr=stream, env=os.environ | {"TERM": terminal})
        stream.close()
        return drained.result()


def test_long_work_shows_a_rising_bar_and_then_erases_it(shapewright, long_chain, tmp_path):
    text = errors_on_a_terminal(
        shapewright, "optimize", long_chain, "-o", tmp_path / "out.onnx", terminal="xterm"
    )
    percents = [int(percent) for percent in re.findall(r"infer +\[=* *\] +(\d+)%", text)]
    assert percents[:100] == list(range(100))
    assert "rewrite [" in text
    assert text.endswith(ERASE)


def test_there_is_no_bar_in_a_pipe_or_on_a_dumb_terminal(shapewright, long_chain):
    assert shapewright("explain", long_chain, "v1").stderr == ""
    assert errors_on_a_terminal(shapewright, "explain", long_chain, "v1", terminal="dumb") == ""
