"""Wrong input gets one message that names the file and the cause, exit status 1, and no output file."""

import random

import onnx.parser
import pytest


def model(body, signature="(float[n, 4] x) => (float[?, ?] y)", opsets='"": 18'):
    text = f"<ir_version: 10, opset_import: [{opsets}]> g {signature} {{ {body} }}"
    return onnx.parser.parse_model(text).SerializeToString()


def integers(**vectors):
    return " ".join(f"{name} = Constant<value_ints = {values}>()" for name, values in vectors.items())


SOUND = model("y = Neg(x)")
SHORT_WEIGHT = model("y = Add(x, w)", "(float[n, 4] x) => (float[?, ?] y) <float[4] w = {1, 2, 3}>")
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9000\n"

# The file's content, the flags, and words that the message must have.
WRONG = {
    "missing": (None, [], ["No such file"]),
    "empty": (b"", [], ["empty"]),
    "truncated": (SOUND[: len(SOUND) // 2], [], ["truncated"]),
    "prose": (b"Dear reader, this is no model.\n", [], ["not an ONNX model"]),
    "noise": (random.Random(1).randbytes(4096), [], ["not an ONNX model"]),
    "checkpoint": (b"PK\x03\x04" + bytes(100), [], ["not an ONNX model", "zip"]),
    "lfs_pointer": (LFS_POINTER, [], ["git lfs pull"]),
    "newer_text_form": (b"shapewright graph 2\n", [], ["line 1", "version 2"]),
    "cycle": (model("a = Add(x, y) y = Neg(a)"), [], ["cycle", "'a'", "'y'"]),
    "undefined": (model("y = Add(x, ghost)"), [], ["'ghost'", "nothing defines"]),
    "defined_twice": (model("y = Neg(x) y = Abs(x)"), [], ["'y'", "twice"]),
    "no_opset": (model("y = Neg(x)", opsets='"other": 1'), [], ["no opset"]),
    "short_weight": (SHORT_WEIGHT, [], ["'w'", "16 bytes"]),
    "step_of_0": (model(integers(a=[0], b=[2], c=[0]) + " y = Slice(x, a, b, a, c)"), [], ["Slice", "step"]),
    "never_runs": (
        model(integers(s=[0, 5]) + " y = Reshape(x, s) z = Add(x, y)"),
        ["--assume=n >= 1"],
        ["Reshape"],
    ),
    "contradiction": (SOUND, ["--assume=n >= 4", "--assume=n < 2"], ["n >= 4", "n < 2"]),
    "unknown_name": (SOUND, ["--assume=seq >= 4"], ["seq"]),
}


@pytest.mark.parametrize("command", ["infer", "optimize", "dump"])
@pytest.mark.parametrize("case", WRONG)
def test_wrong_input_is_refused(shapewright, tmp_path, command, case):
    content, flags, words = WRONG[case]
    source = tmp_path / "in.onnx"
    if content is not None:
        source.write_bytes(content)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    result = shapewright(command, source, "-o", tmp_path / "out.onnx", *flags, check=False)

    assert (result.returncode, result.stdout) == (1, "")
    first, *details = result.stderr.splitlines()
    assert first.startswith(f"{source}: ")
    assert all(line.startswith("  ") for line in details)
    for word in words:
        assert word in result.stderr.removeprefix(str(source))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"infer pointer{suffix}" for suffix in (".swg", ".tflite", ".pb")),
        "rules list pointer.rules",
        "run in.onnx --inputs pointer.npy",
        "run in.onnx --inputs pointer.npz",
    ],
)
def test_a_git_lfs_pointer_is_named_whatever_it_stands_for(shapewright, tmp_path, arguments):
    *command, name = arguments.split()
    (tmp_path / "in.onnx").write_bytes(SOUND)
    (tmp_path / name).write_bytes(LFS_POINTER)
    result = shapewright(*command, name, cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{name}: this is a Git LFS pointer")


def test_a_directory_is_refused(shapewright, tmp_path):
    result = shapewright("infer", tmp_path, check=False)
    assert (result.returncode, result.stderr) == (1, f"{tmp_path}: this is a directory, not a file\n")


def test_a_failure_keeps_an_earlier_output(shapewright, tmp_path):
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    source.write_bytes(SOUND)
    output.write_bytes(b"earlier")
    assert shapewright("optimize", source, "-o", output, "--assume=n < 0", check=False).returncode == 1
    assert output.read_bytes() == b"earlier"


@pytest.mark.parametrize("arguments", [[], ["polish"], ["infer"], ["infer", "in.onnx", "--unheard-of"]])
def test_a_wrong_command_line_exits_with_2(shapewright, arguments):
    result = shapewright(*arguments, check=False)
    assert result.returncode == 2
    assert result.stderr
