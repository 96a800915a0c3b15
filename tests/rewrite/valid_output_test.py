"""What a file says beside its edges is still true after `optimize`: names, annotations, side tables."""

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper

from tests.rewrite.valid_models import checked_session, results

X = {"x": np.arange(12, dtype=np.float32).reshape(3, 4)}


def parse(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": {opset}, "local": 1]>\n{text}')


def ops(graph):
    return [node.op_type for node in graph.node]


def stored(model):
    return {tensor.name for tensor in model.graph.initializer}


@pytest.fixture
def optimized(shapewright, tmp_path):
    """The result, which is valid and computes the same."""

    def run(model, *flags, feeds=X):
        wanted = results(checked_session(model), feeds)
        onnx.save(model, tmp_path / "in.onnx")
        shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags)
        after = onnx.load(tmp_path / "out.onnx")
        for with_defaults in (False, True):
            np.testing.assert_equal(results(checked_session(after, with_defaults), feeds), wanted)
        return after

    return run


@pytest.mark.parametrize("local", ["t = Neg(x)", "t = Neg(c)"], ids=["computed", "folded"])
def test_an_output_may_move_before_a_branch_that_has_its_name(optimized, local):
    model = parse(f"""g (float[n,4] x, bool go) => (float[n,4] t, float[n,4] y)
        <float[1,4] c = {{1, 2, 3, 4}}> {{
        early = Abs(x)
        y = If(go) <then_branch = a () => (float[n,4] p) {{ {local}  p = Add(t, x) }},
                    else_branch = b () => (float[n,4] q) {{ q = Relu(x) }}>
        shape = Shape(y)
        t = Reshape(early, shape)
    }}""")
    assert ops(optimized(model, feeds=X | {"go": np.array(True)}).graph) == ["Abs", "If"]


def test_the_nodes_of_a_decided_branch_get_names_of_their_own(optimized):
    model = parse("""g (float[n,4] x) => (float[n,4] z) <bool go = {1}> {
        y = If(go) <then_branch = a () => (float[n,4] p) { [step] t = Neg(x)  p = Abs(t) },
                    else_branch = b () => (float[n,4] q) { q = Relu(x) }>
        [step] t = Add(y, x)
        z = Mul(t, t)
    }""")
    assert ops(optimized(model).graph) == ["Neg", "Abs", "Add", "Mul"]


def test_two_calls_without_names_are_inlined_under_different_names(optimized):
    model = parse("""g (float[n,4] x) => (float[n,4] z) { y = local.F(x)  z = local.F(y) }
        <domain: "local", opset_import: ["": 18]>
        F (a) => (b) { [size] s = Shape(a)  [sum] t = Add(a, a)  b = Reshape(t, s) }""")
    assert ops(optimized(model).graph) == ["Add", "Add"]


@pytest.mark.parametrize("opset", [13, 14])
def test_an_identity_takes_a_sequence_from_opset_14(optimized, opset):
    text = """g (float[n,4] x) => (seq(float[n,4]) a, seq(float[n,4]) b) {
        a = SequenceConstruct(x)  b = SequenceConstruct(x) }"""
    assert ("Identity" in ops(optimized(parse(text, opset)).graph)) == (opset == 14)


def test_a_branch_stays_if_its_result_would_take_an_identity_that_does_not_exist(shapewright, tmp_path):
    (tmp_path / "in.swg").write_text("""shapewright graph 1
        opset 13
        graph (x: sequence<float32[2]>) {
          y = If(true, then_branch=graph { return x }, else_branch=graph { return x })
          return y
        }""")
    shapewright("optimize", tmp_path / "in.swg", "-o", tmp_path / "out.onnx")
    assert ops(onnx.load(tmp_path / "out.onnx").graph) == ["If"]


@pytest.mark.parametrize("flags", [(), ("--freeze-initializers",)])
def test_a_stored_tensor_is_annotated_with_its_own_shape(optimized, flags):
    model = parse("""g (float[n,4] x, float[m] bias) => (float[n,4] y)
        <float[4] bias = {1, 2, 3, 4}, float[n,4] zeros> {
        s = Shape(x)
        zeros = ConstantOfShape(s)
        t = Max(x, zeros)
        y = Add(t, bias)
    }""")
    model.graph.value_info[0].doc_string = "all zeros"
    after = optimized(model, "--shape", "x=3,4", *flags)
    dims = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in after.graph.value_info}
    assert "zeros" in stored(after)
    assert dims["zeros"] == [3, 4]
    assert dims.get("bias") == ([4] if flags else None)


LAYER = """g (float[n,4] x) => (float[n,4] y)
    <float[4] b1 = {0, 0, 0, 0}, float[4] b2 = {0, 0, 0, 0}, float[4,1] w = {1, 2, 3, 4},
     int64[1] shift = {1}, float scale = {0.5}> {
    turned = Transpose(w)
    a = Add(x, b1)
    alias = Identity(a)
    b = Mul(alias, turned)
    extra = Neg(b)
    twice = Add(shift, shift)
    offset = Cast <to = 1> (twice)
    c = Add(b, offset)
    y = Add(c, b2)
}"""


@pytest.mark.parametrize("flags", [(), ("--freeze-initializers",)])
def test_what_training_updates_is_no_constant(optimized, flags):
    model = parse(LAYER)
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [4, 1]))
    step = model.training_info.add()
    step.algorithm.CopyFrom(
        onnx.parser.parse_graph("""step () => (float[4] next_b, float[4,1] next_w, int64[1] next_shift) {
            next_b = ReduceMax <keepdims = 0> (extra)  next_w = Neg(w)  next_shift = Neg(shift) }""")
    )
    for key, value in [("b2", "next_b"), ("w", "next_w"), ("shift", "next_shift")]:
        step.update_binding.add(key=key, value=value)
    after = optimized(model, *flags)
    assert after.training_info == model.training_info
    assert "extra" in {name for node in after.graph.node for name in node.output}
    for trained in (model, after):
        for tensor in trained.graph.initializer:
            if tensor.name in ("b2", "w", "shift"):
                tensor.CopyFrom(
                    onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) + 3, tensor.name)
                )
    np.testing.assert_equal(results(checked_session(after), X), results(checked_session(model), X))


def test_no_new_tensor_takes_a_name_of_the_training_graph(optimized):
    model = parse("""g (float[n,4] x) => (float[n,4] y) <bool go = {1}> {
        y = If(go) <then_branch = a () => (float[n,4] p) { t = Neg(x)  p = Abs(t) },
                    else_branch = b () => (float[n,4] q) { q = Relu(x) }>
    }""")
    model.training_info.add().algorithm.CopyFrom(
        onnx.parser.parse_graph("s () => (float[n,4] t) { t = Neg(x) }")
    )
    after = optimized(model)
    assert ops(after.graph) == ["Neg", "Abs"]
    assert after.graph.node[0].output != ["t"]


def test_what_a_quantization_annotation_names_stays(optimized):
    model = parse(LAYER)
    for name in ("alias", "turned"):
        annotation = model.graph.quantization_annotation.add(tensor_name=name)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    after = optimized(model)
    assert after.graph.quantization_annotation == model.graph.quantization_annotation
    assert "scale" in stored(after)
    assert {"alias", "turned"} <= {name for node in after.graph.node for name in node.input}
    assert "Cast" not in ops(after.graph)


def test_what_a_gradient_names_stays_and_is_no_constant(shapewright, tmp_path):
    model = parse("""g (float[2] x) => (float[2] slope) <float[2] w = {1, 2}> {
        v = Neg(w)
        loss = Mul(x, v)
        slope = ai.onnx.preview.training.Gradient <xs = ["w"], zs = ["x"], y = "loss"> (w, x)
    }""")
    model.opset_import.add(domain="ai.onnx.preview.training", version=1)
    onnx.save(model, tmp_path / "in.onnx")
    shapewright("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    assert ops(onnx.load(tmp_path / "out.onnx").graph) == ["Neg", "Mul", "Gradient"]


SLICES = """g (float[n,4] x) => (float[n,1] a, float[n,3] b, float[2,n] c, float[1] d)
    <int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i3 = {3}, int64[1] i4 = {4}, float[1] k = {2}> {
    alias = Identity(x)
    a = Slice(alias, i0, i1, i1)
    b = Slice(alias, i1, i4, i1)
    minus = Neg(x)
    turned = Transpose(minus)
    c = Slice(turned, i1, i3, i0)
    d = Neg(k)
}"""


def test_metadata_survives_on_nodes_that_are_kept_replaced_or_merged(optimized):
    model = parse(SLICES)
    model.configuration.add(name="two", num_devices=2)
    for node in model.graph.node:
        node.doc_string = "about " + node.output[0]
        node.metadata_props.add(key="source", value=node.output[0])
        node.device_configurations.add(configuration_id="two", pipeline_stage=1)
    after = optimized(model)
    sources = {node.op_type: [entry.value for entry in node.metadata_props] for node in after.graph.node}
    assert sources == {
        "Split": ["a"],
        "Neg": ["minus"],
        "Slice": ["c"],
        "Transpose": ["c"],
        "Constant": ["d"],
    }
    for node in after.graph.node:
        assert node.doc_string == "about " + node.metadata_props[0].value
        assert [devices.pipeline_stage for devices in node.device_configurations] == [1]


def test_a_sharded_node_keeps_the_operands_that_its_sharding_names(optimized):
    model = parse(SLICES)
    model.configuration.add(name="two", num_devices=2)
    for node in (model.graph.node[1], model.graph.node[5]):
        devices = node.device_configurations.add(configuration_id="two")
        devices.sharding_spec.add(tensor_name=node.input[0], device=[0, 1]).sharded_dim.add(axis=0)
    sharded = [node for node in optimized(model).graph.node if node.device_configurations]
    assert [(node.op_type, node.input[0]) for node in sharded] == [("Slice", "alias"), ("Slice", "turned")]
