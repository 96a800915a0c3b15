"""`extract`: the pieces of a model, run one after another in ONNX Runtime, give what the whole does."""

import json
import random

import numpy as np
import onnx
import pytest

from tests.adapt.small_models import assert_gives, input_dims, normal, run, write_model

MODEL = """g (float[batch, seq, 4] x, bool flag) => (float[?, ?, ?] y, float[?, ?, ?] z, int64[1, ?] found) {
  length = Shape<start = 1, end = 2>(x)
  positions = Slice(table, zero, length)
  placed = Add(x, positions)
  left, right = Split<axis = 2, num_outputs = 2>(placed)
  twice = Concat<axis = 1>(left, left)
  y = Relu(twice)
  z = If(flag) <then_branch = a () => (inner) { inner = Neg(right) },
                else_branch = b () => (o) { o = Abs(left) }>
  flat = Reshape(x, rest)
  found = NonZero(flat)
}"""
FEEDS = {"x": normal(2, 3, 4), "flag": np.array(True)}


@pytest.fixture
def source(tmp_path):
    return write_model(tmp_path / "in.onnx", MODEL, table=normal(16, 4), zero=[0], rest=[-1])


def names(values):
    return [value.name for value in values]


def test_dropping_outputs_drops_what_only_they_need(shapewright, source, tmp_path):
    shapewright("extract", source, "--outputs", "found", "-o", tmp_path / "out.onnx")
    graph = onnx.load(tmp_path / "out.onnx").graph
    assert (names(graph.input), names(graph.initializer), len(graph.node)) == (["x"], ["rest"], 2)
    assert_gives(tmp_path / "out.onnx", FEEDS, run(source, FEEDS)[2:])


def test_a_new_input_has_its_type_and_its_facts(shapewright, source, tmp_path):
    out = tmp_path / "out.onnx"
    shapewright("extract", source, "--inputs", "twice", "--outputs", "y", "-o", out)
    assert input_dims(out) == {"twice": ["batch", "2 * seq", 2]}
    assert "<= 32" in shapewright("infer", out).stdout
    shapewright("extract", source, "--inputs", "placed", "--outputs", "y", "-o", out)
    assert "seq <= 16" in shapewright("infer", out).stdout


def test_one_output_of_a_node_is_cut_and_the_other_is_still_computed(shapewright, source, tmp_path):
    ended = shapewright(
        "extract", source, "--inputs", "right", "--outputs", "z", "y", "-o", tmp_path / "out.onnx"
    )
    assert "the outputs need 'x' too" in ended.stderr
    right = normal(2, 3, 2)
    assert_gives(tmp_path / "out.onnx", FEEDS | {"right": right}, [-right, run(source, FEEDS)[0]])


def test_a_size_from_before_the_cut_is_read_from_the_new_input(shapewright, tmp_path):
    text = """g (float[n, 6] x) => (float[?, ?, ?] y) {
      s = Shape(x)  rows = Gather(s, zero)  u = Unsqueeze(rows, axes)
      t = Concat<axis = 0>(u, rest)  r = Relu(x)  y = Reshape(r, t) }"""
    whole = write_model(tmp_path / "in.onnx", text, zero=0, axes=[0], rest=[2, 3])
    shapewright("extract", whole, "--inputs", "r", "-o", tmp_path / "out.onnx")
    assert input_dims(tmp_path / "out.onnx") == {"r": ["n", 6]}
    assert_gives(tmp_path / "out.onnx", {"r": normal(5, 6)}, [normal(5, 6).reshape(5, 2, 3)])


def test_a_weight_becomes_an_input(shapewright, source, tmp_path):
    shapewright(
        "extract", source, "--inputs", "x", "table", "--outputs", "placed", "-o", tmp_path / "out.onnx"
    )
    table = normal(16, 4) * 2
    assert_gives(tmp_path / "out.onnx", FEEDS | {"table": table}, [FEEDS["x"] + table[:3]])


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, "name the tensors to cut at"),
        (["--outputs", "nothing"], 1, "--outputs 'nothing': there is no tensor of that name"),
        (["--inputs", "inner"], 1, "it lies within node for 'z' (If)"),
        (["--outputs", "y", "y"], 1, "is listed twice"),
    ],
)
def test_a_wrong_cut(shapewright, source, tmp_path, flags, status, message):
    ended = shapewright("extract", source, *flags, "-o", tmp_path / "out.onnx", check=False)
    assert ended.returncode == status and message in ended.stderr and not (tmp_path / "out.onnx").exists()


def reads(node):
    inner = (held for attribute in node.attribute for held in attribute.g.node)
    return {*node.input}.union(*map(reads, inner))


@pytest.mark.parametrize("seed", [0, 1])
def test_an_exported_model_runs_piece_after_piece(shapewright, score, corpus_model, tmp_path, seed):
    spec, model = json.loads(corpus_model.with_suffix(".json").read_text()), onnx.load(corpus_model)
    nodes, outputs = list(model.graph.node), names(model.graph.output)
    ends = [*sorted(random.Random(seed).sample(range(1, len(nodes)), 3)), len(nodes)]
    known, pieces = names(model.graph.input), []
    for start, end in zip([0, *ends], ends, strict=False):
        later = set(outputs).union(*map(reads, nodes[end:]))
        made = [name for node in nodes[start:end] for name in node.output if name in later]
        read = set().union(*map(reads, nodes[start:end]))
        inputs = [name for name in known if name in read]
        if made:
            pieces.append((tmp_path / f"{start}.onnx", made))
            cuts = [*(["--inputs", *inputs] if inputs else []), "--outputs", *made]
            assert (
                "stays an input"
                not in shapewright("extract", corpus_model, *cuts, "-o", pieces[-1][0]).stderr
            )
            onnx.checker.check_model(pieces[-1][0], full_check=True)
        known += made
    for sizes in spec["bindings"][:2]:
        tensors = score.feeds(model, spec, sizes)
        wanted = score.run(score.session(model), tensors)
        for path, _ in pieces:
            piece = onnx.load(path)
            tensors |= score.run(
                score.session(piece), {name: tensors[name] for name in names(piece.graph.input)}
            )
        assert all(score.same(wanted[name], tensors[name]) for name in outputs)
