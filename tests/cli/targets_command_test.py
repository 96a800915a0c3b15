"""`targets list`, `targets check`, and profiles that are wrong."""

import json

import pytest

from tests.ops.text_graph import write_graph

HEADER = "shapewright target 1\n"
TOP = "s = Shape(x); k = Min(s, [20]); y, i = TopK(x, k)"


@pytest.fixture
def check(shapewright, tmp_path):
    def run(profile, *flags, inputs="x: float32[n]", body=TOP):
        (tmp_path / "mine.target").write_bytes(profile.encode())
        graph = write_graph(tmp_path, inputs, body, 18)
        return shapewright(
            "targets", "check", graph, "--target", "mine.target", *flags, cwd=tmp_path, check=False
        )

    return run


def test_the_list_says_which_profiles_were_run(shapewright):
    listed = json.loads(shapewright("targets", "list", "--json").stdout)
    assert {row["target"] for row in listed if row["tested"]} == {
        "onnxruntime",
        "openvino",
        "tosa",
        "tract",
        "tvm",
    }
    assert {row["target"] for row in listed if not row["tested"]} == {
        "coreml",
        "nnapi",
        "qnn",
        "tensorrt",
        "webnn",
    }
    assert all(any(character.isdigit() for character in row["describes"]) for row in listed)


def test_the_offered_cures_work(check):
    profile = HEADER + "need TopK: constant 1 because it sorts in place"
    ended = check(profile, "--json")
    [refusal] = json.loads(ended.stdout)[0]["after_optimize"]
    assert ended.returncode == 1
    assert refusal["reason"] == "operand 1, 'k', must be a constant; it sorts in place"
    assert (refusal["assume"], refusal["fix_inputs"]) == ("n >= 20", ["x"])
    for cure in (["--assume", refusal["assume"]], ["--shape", "x=7"]):
        assert check(profile, *cure).stdout.endswith("after optimize --target, mine takes every node\n")


@pytest.mark.parametrize(
    ("need", "body", "reason"),
    [
        ("ops Neg", "y = Relu(x)", "the back end lacks Relu"),
        ("need all: opsets 9 13", "y = Relu(x)", "it is of opset 18, and must be of 9 to 13"),
        ("need all: fixed-sizes", "y = Relu(x)", "'x' is float32[n], and its sizes must be fixed"),
        ("need all: known-sizes", "y = NonZero(x)", "its sizes must follow from the inputs' sizes"),
        ("need Relu: rank 2 4", "y = Relu(x)", "its rank must be 2 or 4"),
        ("need all but Neg: types float16", "y = Relu(x)", "and must be float16"),
        ("need Pad: attribute mode default", 'y = Pad(x, [1, 1], mode="edge")', "its mode is edge"),
        ("need Pad: absent 2", "y = Pad(x, [1, 1], 3.0)", "must be left out"),
        ("need Clip: one-of 1 2", "y = Clip(x, 0.0, 1.0)", "only one of the operands 1 and 2"),
        ("need Tile: sized 1", "i = ArgMax(x); y = Tile(x, i)", "must follow from the inputs' sizes"),
        ("need Neg: nonempty", "e = Slice(x, [0], [0]); y = Neg(e)", "must not be empty"),
    ],
)
def test_a_limit_names_the_node_that_breaks_it(check, need, body, reason):
    assert reason in check(HEADER + need, body=body).stdout
    assert check(HEADER + need, inputs="x: float16[2, 2]", body="y = Abs(x)").returncode == (
        "ops " in need or "opsets" in need
    )


def test_all_targets_are_an_overview_that_does_not_fail(shapewright, tmp_path):
    text = shapewright("targets", "check", write_graph(tmp_path, "x: float32[n]", TOP, 18)).stdout
    assert "after optimize --target, tvm does not take 1 node" in text
    assert "on the CPU) takes every node" in text


def test_optimize_names_what_is_left(shapewright, tmp_path):
    graph = write_graph(tmp_path, "x: float32[n]", TOP, 18)
    text = shapewright("optimize", graph, "-o", tmp_path / "out.onnx", "--target", "tvm").stdout
    assert "target          tvm does not take 1 node\n" in text
    assert "(TopK): operand 1" in text.partition("not taken by the target\n")[2]


def test_a_profile_may_come_from_windows(check):
    ended = check("\ufeffshapewright target 1\r\n# none\r\nneed Neg: never\r\n")
    assert (ended.returncode, ended.stdout) == (0, "mine takes every node\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "mine.target: it is empty"),
        ("shapewright rules 1", "mine.target:1:1: a profile starts with 'shapewright target 1'"),
        ("shapewright target 2", "a newer release is needed"),
        (HEADER + "op Add", "mine.target:2:1: expected 'describes'"),
        (HEADER + "ops", "mine.target:2:4: 'ops' needs something after it"),
        (HEADER + "ops Add Convolution", "mine.target:2:9: ONNX has no op 'Convolution'"),
        (HEADER + "otherwise gpu", "expected 'refused' or 'cpu'"),
        (HEADER + "without nothing", "there is no rule or pass named 'nothing'"),
        (HEADER + "need Pad constant 1", "write 'need OPS: WHAT'"),
        (HEADER + "need : never", "expected ops"),
        (HEADER + "need all Pad: never", "expected ops"),
        (HEADER + "need Pad:", "expected one of never,"),
        (HEADER + "need Pad: constant", "'constant' takes numbers"),
        (HEADER + "need Pad: constant -1", "mine.target:2:20: 'constant' takes numbers"),
        (HEADER + "need Pad: types float", "'float' is no element type"),
    ],
)
def test_a_wrong_profile_is_refused_with_its_place(check, text, message):
    ended = check(text)
    assert ended.returncode == 1
    assert message in ended.stderr


@pytest.mark.parametrize(
    ("name", "message"), [("tflite", "or one of coreml, nnapi"), ("no.target", "no.target: ")]
)
def test_an_unknown_target_is_an_error(shapewright, tmp_path, name, message):
    graph = write_graph(tmp_path, "x: float32[n]", TOP, 18)
    ended = shapewright("optimize", graph, "-o", tmp_path / "out.onnx", "--target", name, check=False)
    assert message in ended.stderr
    assert not (tmp_path / "out.onnx").exists()
