"""Files of version 1 open in every release, and mean the same. The samples in version1/ never change."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf import text_format

SAMPLES = Path(__file__).with_name("version1")
SYNTAX, OWN_OPS, RULES = (SAMPLES / name for name in ("syntax.swg", "own_ops.swg", "language.rules"))


def test_a_text_graph_stands_for_the_same_onnx_model(pytestconfig, tmp_path):
    copy_model = pytestconfig.getoption("--shapewright").resolve().with_name("copy_model")
    subprocess.run([copy_model, SYNTAX, tmp_path / "out.onnx"], check=True)
    wanted = text_format.Parse((SAMPLES / "syntax.txtpb").read_bytes(), onnx.ModelProto())
    assert str(onnx.load(tmp_path / "out.onnx")) == str(wanted)


def test_the_commands_open_it(shapewright, tmp_path):
    assert "y: float32[1]" in shapewright("infer", SYNTAX).stdout
    shapewright("optimize", SYNTAX, "-o", tmp_path / "out.swg")
    assert (
        'dim("a, b") <= 512, from the model\'s metadata' in shapewright("infer", tmp_path / "out.swg").stdout
    )


def test_our_own_ops_pick_the_same_elements(shapewright, tmp_path):
    x, flat = np.arange(24, dtype=np.float32).reshape(4, 6), np.array([0, 7, 19])
    np.savez(tmp_path / "in.npz", x=x, flat=flat)
    shapewright("run", OWN_OPS, "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz")
    wanted = {
        "static": x[::-2, 1::3],
        "constant": x[:, :2:-1],
        "strided": x[..., None, 4::-2],
        "shrunk": x[1, :4],
        "sized": x[1:, 2:5],
        "unravelled": np.stack(np.unravel_index(flat, (4, 5))),
    }
    got = np.load(tmp_path / "out.npz")
    for name, array in wanted.items():
        np.testing.assert_array_equal(got[name], array, strict=True)


def test_stored_rules_are_proved_and_fire_where_they_did(shapewright):
    names = re.findall(r"^rule (\S+)", RULES.read_text(), re.MULTILINE)
    assert re.findall(r"^(\S+): proved", shapewright("rules", "prove", RULES).stdout, re.MULTILINE) == names
    assert shapewright("rules", "test", RULES).stdout.count("examples pass") == len(names)


@pytest.mark.parametrize(("sample", "command"), [(SYNTAX, ["infer"]), (RULES, ["rules", "list"])])
def test_a_newer_version_is_refused_as_such(shapewright, tmp_path, sample, command):
    newer = tmp_path / sample.name
    newer.write_text(re.sub(r"(?m)^(shapewright \w+) 1$", r"\1 3\nnew syntax!", sample.read_text()))
    result = shapewright(*command, newer, check=False)
    assert result.returncode == 1
    assert re.search("reads (version 1|rule files up to version 2)", result.stderr)
    assert "a newer release is needed" in result.stderr
