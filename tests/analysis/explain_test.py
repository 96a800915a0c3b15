"""`explain`: sources, two sizes at which a dimension differs, and the assumption that would fix it."""

import json

import pytest

from tests.ops.text_graph import write_graph

INPUTS = "x: float32[n], w: float32[m]"


@pytest.fixture
def explain(shapewright, tmp_path):
    def run(body, inputs=INPUTS):
        [tensor] = json.loads(
            shapewright("explain", write_graph(tmp_path, inputs, body), "y", "--json").stdout
        )
        return tensor

    return run


@pytest.mark.parametrize(
    ("body", "oracle", "assumption", "size"),
    [
        ("y = Slice(x, [0], [4])", lambda n: len(range(n)[:4]), "n >= 4", 4),
        ("y = Slice(x, [6], [9])", lambda n: len(range(n)[6:9]), "n >= 9", 3),
        (
            "s = Shape(x); t = Sub(s, [3]); y = Slice(x, t, s)",
            lambda n: len(range(n)[n - 3 : n]),
            "n >= 3",
            3,
        ),
        ("s = Shape(x); t = Mod(s, [8]); y = ConstantOfShape(t)", lambda n: n % 8, "n % 8 == 0", 0),
        ("y = Neg(x)", lambda n: n, "n == 1", 1),
    ],
)
def test_a_dimension_that_is_not_static_gets_examples_and_an_offer(explain, body, oracle, assumption, size):
    [dimension] = explain(body)["dimensions"]
    first, second = dimension["examples"]
    assert first["size"] != second["size"]
    assert [oracle(**example["at"]) for example in (first, second)] == [first["size"], second["size"]]
    assert dimension["static_if"] == {"assume": assumption, "size": size}


def test_an_offer_may_be_about_a_sum(explain):
    [dimension] = explain("both = Concat(x, w, axis=0); y = Slice(both, [0], [7])")["dimensions"]
    assert dimension["static_if"] == {"assume": "m + n >= 7", "size": 7}


def test_a_dimension_is_traced_to_the_inputs(explain):
    body = "both = Concat(x, w, axis=0) as join; same = Neg(both)\n"
    body += "y = Slice(same, [0], [2147483647], [0], [2]) as cut"
    assert [(step["size"], step["from"]) for step in explain(body)["dimensions"][0]["sources"]] == [
        ("(m + n + 1) // 2", "node 'cut' (Slice)"),
        ("m + n", "node 'join' (Concat)"),
        ("n", "axis 0 of input 'x'"),
        ("m", "axis 0 of input 'w'"),
    ]


def test_no_assumption_is_offered_for_a_size_that_depends_on_data(explain):
    fixed, found = explain("y = NonZero(x) as find")["dimensions"]
    assert (fixed["size"], found["static_if"]) == (1, None)
    assert "data at node 'find'" in found["sources"][0]["from"]


def test_a_missing_rank_is_traced_to_its_cause(explain):
    assert "node 'odd' (Mystery)" in explain("a = Mystery(x) as odd; y = Neg(a)")["why_no_rank"]


def test_the_offer_can_be_pasted_into_a_shell(shapewright, tmp_path):
    path = write_graph(tmp_path, """x: float32["it's"]""", "y = Slice(x, [0], [4])")
    assert """--assume 'dim("it'\\''s") >= 4' it is 4""" in shapewright("explain", path, "y").stdout


def test_an_unknown_tensor_is_an_error(shapewright, tmp_path):
    result = shapewright(
        "explain", write_graph(tmp_path, INPUTS, "hidden = Neg(x); y = Neg(hidden)"), "hid", check=False
    )
    assert result.returncode == 1
    assert "did you mean 'hidden'" in result.stderr
