"""`dump` of a graph as it is: its formats, `--around`, odd names, and weights."""

import itertools
import json
import re

import numpy as np
import onnx
import pytest

from tests.ops.text_graph import write_graph
from tests.report.dump_fixtures import (
    EXAMPLE,
    ODD_NAMES,
    all_nodes,
    dumped,
    names,
    onnx_nodes,
    read_dot,
    svg_lines,
    write_odd_model,
)
from tools.bench.report import large_model
from tools.fuzz.judge import evaluate
from tools.fuzz.runtime import open_session, with_every_output

BRANCHES = """
    a = Neg(x)
    b = Abs(a)
    aside = Exp(a)
    picked = If(c, then_branch=graph {
      t = Relu(b)
      u = Tanh(t)
      return u
    }, else_branch=graph {
      t = Sigmoid(aside)
      return t
    }) as choose
    y = Floor(picked)
"""


@pytest.fixture
def branches(tmp_path):
    return write_graph(tmp_path, "x: float32[n], c: bool[]", BRANCHES)


def test_json_has_the_nodes_and_edges_of_the_file(shapewright, shared_model):
    def stated(nodes):
        return sorted(node for node in nodes if node[0] != "Constant")

    wanted = onnx_nodes(onnx.load(shared_model, load_external_data=False).graph)
    got = all_nodes(dumped(shapewright, shared_model)["graph"])
    assert stated((n["op"], n["name"], names(n["inputs"]), names(n["outputs"])) for n in got) == stated(
        (n.op_type, n.name, list(n.input), [name for name in n.output if name]) for n in wanted
    )


def test_shapes_and_contents_are_those_of_a_run(shapewright, tmp_path):
    shapewright("infer", EXAMPLE, "-o", tmp_path / "model.onnx")
    run = open_session(with_every_output(onnx.load(tmp_path / "model.onnx")))
    sizes, arrays = {"batch": 3, "seq": 5}, run({"x": np.ones((3, 5, 8), np.float32)})
    tensors = [node["outputs"][0] for node in dumped(shapewright, EXAMPLE)["graph"]["nodes"]]
    assert set(names(tensors)) == set(arrays)
    for tensor in tensors:
        array = arrays[tensor["name"]]
        assert tuple(evaluate(str(dim), sizes) for dim in tensor["shape"]) == array.shape
        if array.dtype == np.int64:
            assert [evaluate(str(entry), sizes) for entry in tensor["contents"]] == array.tolist()


def test_a_slice_in_python_notation_picks_what_onnx_runtime_picks(shapewright, tmp_path):
    ends = [-(2**63), -3, -1, 0, 2, 2**31 - 1, 2**63 - 1]
    cases = itertools.product([-2, -1, 0, 1, 2**63 - 1], ends, [-2, -1, 1, 2], [1, -1])
    body = [f"s{at} = Slice(x, [{a}], [{b}], [{axis}], [{c}])" for at, (a, b, c, axis) in enumerate(cases)]
    body += ["n = Shape(x, end=1)", "last = Sub(n, [1])", "y = Slice(x, [1], last, [0])"]
    model = tmp_path / "model.onnx"
    shapewright("infer", write_graph(tmp_path, "x: float32[n, 5, 4]", "\n".join(body)), "-o", model)
    x = np.arange(120, dtype=np.float32).reshape(6, 5, 4)
    arrays = open_session(with_every_output(onnx.load(model)))({"x": x})
    slices = [node for node in dumped(shapewright, model)["graph"]["nodes"] if node["op"] == "Slice"]
    assert slices[-1]["cuts"] == "[1:n - 1, :, :]"
    for node in slices:
        picked = evaluate("x" + node["cuts"], {"x": x, "n": 6})
        np.testing.assert_array_equal(picked, arrays[node["outputs"][0]["name"]], node["cuts"], strict=True)


def test_a_static_slice_in_python_notation_picks_its_window(shapewright, tmp_path):
    windows = [(0, 5, 1), (1, 2, 2), (4, 5, -1), (3, 2, -1), (4, 3, -2), (2, 0, -1), (0, 0, -1)]
    windows += [("n - 1", "n", -1), ("n - 1", "n - 1", -1), (1, "n - 1", 1), ("n // 2", "n // 2 + 1", -1)]
    body = [
        f'{"y" if at == 0 else f"s{at}"} = shapewright.StaticSlice(x, axes=[0], starts=["{start}"], '
        f'counts=["{count}"], steps=["{step}"])'
        for at, (start, count, step) in enumerate(windows)
    ]
    source = write_graph(tmp_path, "x: float32[n]", "\n".join(body), "21\nopset shapewright 1")
    nodes = dumped(shapewright, source, "--assume", "n >= 5")["graph"]["nodes"]
    for n, (node, window) in itertools.product([5, 8], list(zip(nodes, windows, strict=True))):
        start, count, step = (evaluate(str(part), {"n": n}) for part in window)
        picked = evaluate("x" + node["cuts"], {"x": list(range(n)), "n": n})
        assert picked == [start + index * step for index in range(count)], node["cuts"]


@pytest.mark.parametrize(
    ("call", "cuts"),
    [
        ("SizedSlice(x, [0, 1, 2], [-1, 2, -1])", "[:, 1:3, 2:]"),
        ("StridedSlice(x, [1, 0], [0, -1], [1, 2], shrink_axis_mask=1, begin_mask=2)", "[1, :-1:2]"),
        ("StridedSlice(x, [0, 0, 2], [0, 0, 0], [1, 1, -1], ellipsis_mask=1, new_axis_mask=2, end_mask=4)",
         "[..., None, 2::-1]"),
    ],
)  # fmt: skip
def test_tensorflows_slices_read_as_they_were_written(shapewright, tmp_path, call, cuts):
    source = write_graph(
        tmp_path, "x: float32[3, 5, 4]", f"y = shapewright.{call}", "21\nopset shapewright 1"
    )
    (node,) = dumped(shapewright, source)["graph"]["nodes"]
    assert node["cuts"] == cuts
    assert tuple(node["outputs"][0]["shape"]) == evaluate("x" + cuts, {"x": np.zeros((3, 5, 4))}).shape


@pytest.mark.parametrize(
    ("centre", "depth", "ops"),
    [
        ("b", 1, "Abs If Relu"),
        ("b", 2, "Neg Abs If Relu Tanh"),
        ("x", 1, "Neg"),
        ("choose", 1, "If Floor"),
        ("picked", 2, "If Tanh Sigmoid Floor"),
        ("t", 1, "If Relu Tanh Sigmoid"),
        ("y", 1000, "Neg Abs Exp If Relu Tanh Sigmoid Floor"),
    ],
)
def test_around_keeps_what_lies_before_and_after(shapewright, branches, centre, depth, ops):
    flags = ["--around", centre, "--depth", depth]
    assert [node["op"] for node in all_nodes(dumped(shapewright, branches, *flags)["graph"])] == ops.split()
    assert re.findall(r" = (\w+)\(", shapewright("dump", branches, *flags).stdout) == ops.split()


def test_around_names_what_comes_from_outside(shapewright):
    assert shapewright("dump", EXAMPLE, "--around", "positions", "--depth", 1).stdout.startswith(
        "weight table: float32[512, 8]\ngiven length: int64[1]  # [seq]\n"
        "graph (x: float32[batch, seq, 8]) {\n"
    )


def test_an_unknown_name_is_answered_with_those_like_it(shapewright):
    result = shapewright("dump", EXAMPLE, "--around", "posit", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"{EXAMPLE}: there is no tensor or node named 'posit'; did you mean 'positions'\n"


def test_dot_has_a_shape_on_every_edge_and_the_contents_of_shape_tensors(shapewright):
    labels = [
        edge["label"] for edge in read_dot(shapewright("dump", EXAMPLE, "--format", "dot").stdout)["edges"]
    ]
    computed = [
        i
        for node in dumped(shapewright, EXAMPLE)["graph"]["nodes"]
        for i in node["inputs"]
        if not i["constant"]
    ]
    assert len(labels) == len(computed) + 1
    assert all(re.match(r" (float32|int64)\[", label) for label in labels)
    assert any("= [seq - 1" in label for label in labels)


def test_dot_nests_regions(shapewright, branches):
    objects = read_dot(shapewright("dump", branches, "--format", "dot").stdout)["objects"]

    def ops_in(frame):
        return re.findall("<b>(\\w+)</b>", "".join(objects[node]["label"] for node in frame["nodes"]))

    (outer,) = (entry for entry in objects if "subgraphs" in entry)
    inner = {objects[at]["label"]: ops_in(objects[at]) for at in outer["subgraphs"]}
    assert inner == {"then_branch": ["Relu", "Tanh"], "else_branch": ["Sigmoid"]}
    assert set(ops_in(outer)) == {"If", "Relu", "Tanh", "Sigmoid"}


def test_svg_without_graphviz_says_what_to_install(shapewright, tmp_path):
    result = shapewright("dump", EXAMPLE, "-o", tmp_path / "a.svg", check=False, env={"PATH": str(tmp_path)})
    assert result.returncode == 1
    assert "install the package graphviz" in result.stderr
    assert not list(tmp_path.iterdir())
    shapewright("dump", EXAMPLE, "-o", tmp_path / "a.html", env={"PATH": str(tmp_path)})


def test_svg_of_a_huge_graph_is_refused_and_a_part_of_it_is_drawn(shapewright, tmp_path):
    source = tmp_path / "large.swg"
    source.write_text(large_model(3100))
    assert "--around" in shapewright("dump", source, "--format", "svg", check=False).stderr
    assert "low70" in svg_lines(shapewright("dump", source, "--format", "svg", "--around", "low70").stdout)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.json", "{"), ("a.gv", "digraph"), ("a.SVG", "<?xml"), ("a.html", "<!doctype"), ("a", "shapewright")],
)
def test_the_extension_picks_the_format_unless_one_is_given(shapewright, tmp_path, name, start):
    shapewright("dump", EXAMPLE, "-o", tmp_path / name)
    assert (tmp_path / name).read_text().startswith(start)
    shapewright("dump", EXAMPLE, "-o", tmp_path / "a.txt", "--format", "DOT")
    assert (tmp_path / "a.txt").read_text().startswith("digraph")


@pytest.mark.parametrize(
    "flags",
    ["--depth 2", "--around y --depth 0", "--format png", "--json --format dot", "--why-not y --rewrites",
     "--why-not y --format svg", "--keep-checks", "--stop-after 1"],
)  # fmt: skip
def test_flags_that_would_be_ignored_are_refused(shapewright, flags):
    assert shapewright("dump", EXAMPLE, *flags.split(), check=False).returncode == 2


@pytest.fixture(scope="module")
def odd_model(tmp_path_factory):
    return write_odd_model(tmp_path_factory.mktemp("odd") / "odd.onnx")


VIEWS = ["", "--around table --depth 3", "--rewrites"]


@pytest.mark.parametrize("view", [*VIEWS, "--why-not row7"])
@pytest.mark.parametrize("form", ["text", "json", "html"])
def test_no_name_reaches_the_output_as_a_control_code(shapewright, odd_model, view, form):
    text = shapewright("dump", odd_model, *view.split(), "--format", form, text=False).stdout.decode()
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("command", ["infer", "infer --json", "explain y7", "explain row7 --json"])
def test_nor_does_one_in_the_other_commands(shapewright, odd_model, command):
    name, *flags = command.split()
    assert shapewright(name, odd_model, *flags, text=False).stdout.decode().replace("\n", "").isprintable()


def test_json_keeps_odd_names(shapewright, odd_model):
    slices = [node for node in dumped(shapewright, odd_model)["graph"]["nodes"] if node["domain"] == "custom"]
    for node, name in zip(slices, (name.decode(errors="replace") for name in ODD_NAMES), strict=True):
        assert (node["op"], node["inputs"][0]["name"], node["attributes"]) == (name, name, {name: name})


@pytest.mark.parametrize("view", ["", "--rule slice-to-static"])
def test_svg_shows_odd_names_as_text(shapewright, odd_model, view):
    result = shapewright("dump", odd_model, *view.split(), "--format", "svg")
    assert result.stderr == ""
    assert set(ODD_NAMES.values()) <= set(svg_lines(result.stdout))


def test_a_name_may_be_given_as_it_is_or_as_it_is_shown(shapewright, odd_model):
    for name, shown in ODD_NAMES.items():
        forms = [name.decode(errors="surrogateescape"), shown]
        assert len({json.dumps(dumped(shapewright, odd_model, "--around", form)) for form in forms}) == 1


def test_a_very_long_name_is_cut_short_for_graphviz(shapewright, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", f'"{"é&" * 9000}" = Neg(x)\ny = Abs(x)')
    assert any(
        line.endswith("...") for line in svg_lines(shapewright("dump", source, "--format", "svg").stdout)
    )


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("form", ["json", "dot", "html"])
def test_weights_are_left_out(shapewright, tmp_path, view, form):
    body = f"""
        table = float32[3]{{7531.0, 7532.0, 7533.0}}
        stated = Constant(value_floats=[7534.0, 7535.0, 7536.0])
        doubled = Add(table, stated)
        rows = int64[20]{{{", ".join(str(75370 + index) for index in range(20))}}}
        scaled = ai.onnx.ml.Scaler(x, offset=[7538.0, 7539.0, 7539.0], scale=[1.0, 1.0, 1.0])
        packed = custom.Blob(scaled, rows, data="{"7530" * 30}", weights=float32[2]{{7531.0, 7532.0}})
        y = Sum(packed, doubled)
    """
    source = write_graph(tmp_path, "x: float32[n, 3]", body, "21\nopset ai.onnx.ml 3\nopset custom 1")
    assert re.search(r"753\d|1506\d", shapewright("dump", source).stdout)
    assert not re.search(r"753\d|1506\d", shapewright("dump", source, *view.split(), "--format", form).stdout)
