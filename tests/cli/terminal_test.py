"""Colour, closed pipes and the help text."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from tests.ops.text_graph import write_graph

STYLE = re.compile(r"\x1b\[\d+m")
PLAIN_ENVIRONMENT = {**{k: v for k, v in os.environ.items() if k != "NO_COLOR"}, "TERM": "xterm"}


@pytest.fixture
def source(tmp_path):
    return write_graph(tmp_path, "x: float32[n, 4]", '"a: #b" = Shape(x)\ny = Reshape(x, "a: #b") as last')


def on_a_terminal(shapewright, *arguments, **environment):
    """The output must fit in the terminal's buffer."""
    reader, writer = pty.openpty()
    shapewright(*arguments, capture_output=False, stdout=writer, env=PLAIN_ENVIRONMENT | environment)
    os.write(writer, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(reader, 4096)
    os.close(writer)
    os.close(reader)
    return text[:-1].decode().replace("\r\n", "\n")


@pytest.mark.parametrize("command", [["dump", "--brief"], ["infer"], ["explain", "y"]], ids=lambda c: c[0])
def test_colour_is_only_for_a_terminal_that_wants_it(shapewright, source, command):
    arguments = [command[0], source, *command[1:]]
    piped = shapewright(*arguments, env=PLAIN_ENVIRONMENT).stdout
    coloured = on_a_terminal(shapewright, *arguments)
    assert "\x1b" not in piped
    assert coloured != piped
    assert STYLE.sub("", coloured) == piped
    assert on_a_terminal(shapewright, *arguments, NO_COLOR="1") == piped
    assert on_a_terminal(shapewright, *arguments, NO_COLOR="") == coloured
    assert on_a_terminal(shapewright, *arguments, TERM="dumb") == piped


def test_a_quoted_name_is_not_taken_for_a_type_or_a_comment(shapewright, source):
    line = '"a: #b": \x1b[36mint64[2]\x1b[0m = \x1b[1mShape\x1b[0m(x)  \x1b[33m# [n, 4]\x1b[0m\n'
    assert line in on_a_terminal(shapewright, "dump", source)


def test_json_has_no_colour(shapewright, source):
    assert "\x1b" not in on_a_terminal(shapewright, "explain", source, "y", "--json")


def into_a_closed_pipe(shapewright, *arguments):
    reader, writer = os.pipe()
    os.close(reader)
    result = shapewright(*arguments, check=False, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    return result.returncode, result.stderr


@pytest.mark.parametrize("command", [["dump"], ["infer", "--json"], ["explain", "y"], ["run"], ["--help"]])
def test_a_reader_that_leaves_is_no_error(shapewright, tmp_path, command):
    chain = "\n".join(f"t{index + 1} = Neg(t{index})" for index in range(500))
    source = write_graph(tmp_path, "t0: float32[n]", chain + "\ny = Neg(t500)")
    assert into_a_closed_pipe(shapewright, command[0], source, *command[1:]) == (0, "")


def test_files_are_written_although_nobody_reads_the_report(shapewright, source, tmp_path):
    assert into_a_closed_pipe(shapewright, "run", source, "-o", tmp_path / "out.npz") == (0, "")
    assert (tmp_path / "out.npz").exists()


def test_the_status_is_true_although_nobody_reads(shapewright, tmp_path):
    assert into_a_closed_pipe(shapewright, "rules", "list") == (0, "")
    assert into_a_closed_pipe(shapewright, "dump", tmp_path / "missing.onnx")[0] == 1


def test_a_full_disk_is_an_error(shapewright, source):
    with Path("/dev/full").open("w") as full:
        result = shapewright(
            "dump", source, check=False, capture_output=False, stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_the_help_of_each_command_has_an_example(shapewright):
    listing = shapewright("--help").stdout.split("Subcommands:")[1]
    commands = re.findall(r"^  (\w+) ", listing, re.MULTILINE)
    assert {"optimize", "dump", "run"} <= set(commands)
    for command in commands:
        assert f"Example:\n  shapewright {command} " in shapewright(command, "--help").stdout
