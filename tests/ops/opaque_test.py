"""A node of a version, or with an attribute, that we do not know counts as an unknown op."""

import numpy as np
import onnx
import onnx.parser
import pytest

from tools.schema import generate

TWICE = "a = {0}  b = {0}  y = Add(a, b)"
# Each is the opsets, the nodes, and what the warning says.
CASES = {
    "new_opset": (
        '"": 99',
        "k = Constant <value = float {1}> ()  a = Add(k, c)  y = Identity(a)",
        "opset 99 is not",
    ),
    "next_opset": (f'"": {onnx.defs.onnx_opset_version() + 1}', TWICE.format("Neg(c)"), "is not known"),
    "branch": (
        '"": 99',
        """y = If(go) <then_branch = a () => (float[2,2] p) { p = Neg(x) },
                       else_branch = b () => (float[2,2] q) { q = Abs(x) }>""",
        "opset 99 is not known",
    ),
    "ml": ('"": 18, "ai.onnx.ml": 99', TWICE.format("ai.onnx.ml.Binarizer(c)"), "opset 99 of ai.onnx.ml"),
    "microsoft": ('"": 18, "com.microsoft": 2', "y = com.microsoft.Gelu(x)", "opset 2 of com.microsoft"),
    "later_op": ('"": 18', TWICE.format("Gelu(c)"), "opset 18 has no Gelu"),
    "removed_op": ('"": 13', "y = Scatter(c, places, c)", "opset 13 has no Scatter"),
    "attribute": ('"": 18', TWICE.format("Neg <twice = 1> (c)"), "Neg has no attribute 'twice'"),
    "later_attribute": (
        '"": 13',
        "y = Reshape <allowzero = 1> (x, sizes)",
        "no attribute 'allowzero' in opset 13",
    ),
    "word": ('"": 18', 'y = Pad <mode = "mirror"> (c, pads)', "Pad has no mode 'mirror'"),
    "constant": ('"": 18', "k = Constant <value = float {1}, scale = 2> ()  y = Add(k, c)", "'scale'"),
    "identity": ('"": 18', "a = Neg(x)  y = Identity <twice = 1> (a)", "'twice'"),
    "before_identity": ('"": 18', "a = Neg <twice = 1> (x)  y = Identity(a)", "'twice'"),
    "inner_node_of_a_rule": ('"": 18', "a = Transpose <conjugate = 1> (x)  y = Transpose(a)", "'conjugate'"),
    "function": (
        '"": 18, "local": 1',
        """y = local.F(c) } <domain: "local", opset_import: ["": 99]>
           F (a) => (b) { s = Shape(a)  b = Reshape(a, s)""",
        "opset",
    ),
    "word_from_a_call": (
        '"": 18, "local": 1',
        """y = local.F <how = "mirror"> (c, pads) } <domain: "local", opset_import: ["": 18]>
           F <how> (a, amounts) => (b) { b = Pad <mode: string = @how> (a, amounts)""",
        "Pad has no mode 'mirror'",
    ),
}


def write(folder, opsets, nodes):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: [{opsets}]>
        g (float[2,2] x) => (float[2,2] y)
        <float[2,2] c = {{1, 2, 3, 4}}, bool go = {{1}}, int64[2] sizes = {{2, 2}},
         int64[4] pads = {{0, 0, 0, 0}}, int64[2,2] places = {{0, 0, 1, 1}}, float[2,2] a> {{ {nodes} }}""")
    onnx.save(model, folder / "in.onnx")
    return model


def outline(model):
    return [
        (node.op_type, node.input, node.output, [a.name for a in node.attribute]) for node in model.graph.node
    ]


def test_the_table_is_that_of_the_installed_oracles():
    assert generate.TABLE.read_text() == generate.table(), (
        "run tools/schema/generate.py, and read what changes"
    )


@pytest.mark.parametrize(("opsets", "nodes", "cause"), CASES.values(), ids=CASES)
def test_an_opaque_node_stays_and_is_refused(shapewright, tmp_path, opsets, nodes, cause):
    model = write(tmp_path, opsets, nodes)
    warnings = shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx").stderr
    assert "warning: " in warnings
    assert cause in warnings
    assert outline(onnx.load(tmp_path / "out.onnx")) == outline(model)

    np.savez(tmp_path / "x.npz", x=np.ones((2, 2), np.float32))
    ran = shapewright("run", tmp_path / "in.onnx", "--inputs", tmp_path / "x.npz", check=False)
    assert ran.returncode == 1
    assert "cannot run: " in ran.stderr
    assert cause in ran.stderr
    lowered = shapewright(
        "lower", tmp_path / "in.onnx", "--to", "tosa", "-o", tmp_path / "y.mlir", check=False
    )
    assert lowered.returncode == 1
    assert cause in lowered.stderr or '"": 99]' in nodes  # a call across opsets stays a call


def test_the_annotation_of_an_opaque_node_is_believed(shapewright, tmp_path):
    write(tmp_path, '"": 18', "a = ReduceSum <window = 1> (x)  s = Shape(a)  y = Expand(x, s)")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ["Identity"]


def test_no_op_of_ours_is_written_into_an_unknown_opset(shapewright, tmp_path):
    (tmp_path / "in.swg").write_text("""shapewright graph 1
        opset 99
        opset shapewright 1
        graph (x: float32[4]) {
          y = shapewright.StaticSlice(x, axes=[0], starts=[1], counts=[2], steps=[1])
          return y
        }""")
    result = shapewright("optimize", tmp_path / "in.swg", "-o", tmp_path / "out.onnx", check=False)
    assert result.returncode == 1
    assert "opset" in result.stderr


def test_no_exported_model_has_an_opaque_node(shapewright, shared_model):
    assert "opaque" not in shapewright("infer", shared_model).stderr
