"""`optimize --check`."""

import json

import onnx
import pytest

from tests.ops.text_graph import write_graph


def check(shapewright, folder, inputs, body, *flags):
    source = write_graph(folder, inputs, body)
    return shapewright(
        "optimize", source, "-o", folder / "out.onnx", "--check", "--json", *flags, check=False
    )


def check_onnx(shapewright, folder, inputs, body, *flags, requires=None):
    """The report. Names in an ONNX file are hints, where those in a text graph are declarations."""
    header = '<ir_version: 10, opset_import: ["": 21]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => (float[?] y) {{ {body} }}")
    onnx.helper.set_model_props(model, {"shapewright.requires": requires} if requires else {})
    onnx.save(model, folder / "in.onnx")
    done = shapewright("optimize", folder / "in.onnx", "-o", folder / "out.onnx", "--check", "--json", *flags)
    return json.loads(done.stdout)


def test_the_sizes_lie_on_either_side_of_each_clamp(shapewright, tmp_path):
    result = check(
        shapewright, tmp_path, "x: float32[n]", "a = Slice(x, [1], [40]); y = Slice(a, [20], [99])"
    )
    assert {f"x: float32[{n}]" for n in (0, 1, 20, 21, 22, 39, 40, 41)} <= set(
        json.loads(result.stdout)["checked"]
    )
    assert (tmp_path / "out.onnx").exists()


def test_each_fact_is_missed_while_the_others_hold(shapewright, tmp_path):
    body = "a = Gather(x, [3, 40, 7], axis=0); b = Gather(a, [9, 0, 2], axis=1); y = Neg(b)"
    report = json.loads(check(shapewright, tmp_path, "x: float32[n, m]", body).stdout)
    assert "x: float32[41, 10]" in report["checked"]
    assert {"x: float32[40, 10]", "x: float32[41, 9]"} <= set(report["checked_refusals"])


def test_no_size_goes_against_an_assumption(shapewright, tmp_path):
    result = check(shapewright, tmp_path, "x: float32[n]", "y = Gather(x, [5, 6, 7])", "--assume=n >= 8")
    report = json.loads(result.stdout)
    assert "x: float32[8]" in report["checked"]
    assert report["checked_refusals"] == []


def test_axes_of_one_name_are_parted_unless_names_are_trusted(shapewright, tmp_path):
    graph = "float[n] a, float[n] b", "y = Add(a, b)"
    report = check_onnx(shapewright, tmp_path, *graph)
    assert "a: float32[2], b: float32[1]" in report["checked"]
    assert "a: float32[3], b: float32[2]" in report["checked_refusals"]

    report = check_onnx(shapewright, tmp_path, *graph, "--trust-names")
    assert set(report["checked"]) == {f"a: float32[{n}], b: float32[{n}]" for n in range(4)}
    assert report["checked_refusals"] == []


def test_a_fact_in_the_metadata_refuses_nothing(shapewright, tmp_path):
    report = check_onnx(shapewright, tmp_path, "float[n] x", "y = Neg(x)", requires="n >= 4")
    assert "x: float32[4]" in report["checked"]
    assert report["checked_refusals"] == []


# Outside the contract, and so a way to a result that differs: at n = 0 the tensor is empty, and a computed 0
# makes `r` [2, 2, 0] where inference has [0, 2, 0].
ACCIDENT = "n = Shape(x, start=2); t = Concat(n, [2], n, axis=0); r = Reshape(x, t); "


@pytest.mark.parametrize(
    ("rest", "error"),
    [
        ("y = Slice(r, [0], n)", "output 'y' changes with x: float32[2, 0, 0]"),
        (
            "m = Shape(r, end=1); d = Sub(m, n); y = Gather([7], d)",
            "the optimized graph gives values with x: float32[2, 0, 0], where the original fails: node",
        ),
    ],
)
def test_a_difference_is_an_error_and_nothing_is_written(shapewright, tmp_path, rest, error):
    result = check(shapewright, tmp_path, "x: float32[2, n, n]", ACCIDENT + rest)
    assert result.returncode == 1
    assert f"--check: {error}" in result.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_a_failure_for_the_data_is_no_difference(shapewright, tmp_path):
    body = "g = Gather(table, ids); y = Shape(g)"  # some random index is past a table of one row
    result = check(
        shapewright, tmp_path, "table: float32[rows], ids: int64[n, 50]", body, "--assume=rows >= 1"
    )
    assert result.returncode == 0, result.stderr


def test_a_model_that_cannot_be_run_is_checked_by_proof(shapewright, tmp_path):
    result = check(
        shapewright, tmp_path, "x: float32[n]", "same = Mul(x, 1.0); y: float32[n] = Mystery(same)"
    )
    report = json.loads(result.stdout)
    assert (report["proved"], report["checked"], report["after"]["nodes"]) == ("exact", [], 1)


def test_a_model_that_can_be_neither_run_nor_proved_is_not_called_checked(shapewright, tmp_path):
    body = "odd = Mystery(x); y = Slice(odd, [3], [9223372036854775807], [0], [-1])"  # of no known rank
    result = check(shapewright, tmp_path, "x: float32[9]", body)
    assert result.returncode == 1
    assert "Mystery" in result.stderr


@pytest.mark.parametrize("name", ["loose_names/llama_past", "loose_names/opt_past", "onnx/qwen2_past_dynamo"])
def test_sizes_are_found_for_the_many_axes_of_a_decoder(shapewright, shared, tmp_path, name):
    done = shapewright(
        "optimize", shared / f"corpus/{name}.onnx", "-o", tmp_path / "o.onnx", "--check", "--json"
    )
    report = json.loads(done.stdout)
    assert len(report["checked"]) >= 5
    assert len(report["checked_refusals"]) >= 5
