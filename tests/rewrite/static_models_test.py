"""With every input's size given, nothing is left to compute but what depends on data."""

import json
import math

import onnx


def shape_flags(model, arrays):
    return [
        f"--shape={value.name}={','.join(map(str, arrays[value.name].shape))}"
        for value in model.graph.input
        if value.name in arrays and arrays[value.name].ndim > 0
    ]


def test_a_model_of_fixed_sizes_computes_only_those_that_depend_on_data(
    shapewright, score, shared_model, tmp_path
):
    spec = json.loads(shared_model.with_suffix(".json").read_text())
    source = onnx.load(shared_model)
    for binding in (spec["bindings"][0], spec["bindings"][-1]):
        arrays = score.feeds(source, spec, binding)
        flags = [*shape_flags(source, arrays), *(f"--assume={fact}" for fact in spec.get("assume", []))]
        report = json.loads(
            shapewright("optimize", shared_model, "-o", tmp_path / "out.onnx", "--json", *flags).stdout
        )
        ours = onnx.load(tmp_path / "out.onnx")
        assert score.same(score.session(source).run(None, arrays), score.session(ours).run(None, arrays))

        shapewright("optimize", tmp_path / "out.onnx", "-o", tmp_path / "again.onnx")
        assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "out.onnx").read_bytes()

        assert {left["kind"] for left in report["dynamic_slices"]} <= {"run-time"}
        assert {size["kind"] for size in report["fresh_sizes"]} <= {"data", "loop", "element"}
        shapes = {tensor["name"]: tensor["shape"] for tensor in report["tensors"]}
        constants = score.constants_of(ours.graph, ours.ir_version)
        for node in ours.graph.node:
            if node.op_type in ("Shape", "Size"):
                assert not all(isinstance(dim, int) for dim in shapes[node.input[0]]), node.name
            elif node.op_type not in ("Constant", "Loop", "SequenceEmpty") and constants.issuperset(
                node.input
            ):
                sizes = [math.prod(shapes[name]) for name in node.output]
                assert max(sizes) > score.LARGEST_SHAPE_TENSOR, node.name
        if not report["fresh_sizes"] and not report["dynamic_slices"]:
            shapewright("optimize", shared_model, "-o", tmp_path / "out.onnx", "--require-static", *flags)
