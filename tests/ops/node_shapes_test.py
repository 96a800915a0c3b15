"""The node tests of the onnx package, with their outputs' types erased.

No annotation may be wrong, and every output must be exact unless its shape depends on data. That is decided
from the graph alone, by `Dependence`: the tables below are the operands of which the spec reads the values
to find a shape.
"""

from pathlib import Path

import onnx
import pytest
from inferred import Verdict, broken_requirements, infer
from onnx import numpy_helper

from tests.node_cases import node_cases

REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
# Operands that parameterise an op. Exporters write them as constants.
PARAMETERS = {
    **{f"Reduce{kind}": [1] for kind in REDUCTIONS.split()},
    **{f"{kind}Window": [0] for kind in ("Blackman", "Hamming", "Hann")},
    "AffineGrid": [1],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "DFT": [1, 2],
    "Expand": [1],
    "If": [0],
    "Loop": [0, 1],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [2, 3],
    "STFT": [1, 3],
    "SequenceAt": [1],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "SplitToSequence": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unpack": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}
# Ops with a size that is found by looking through their data.
SEARCHES = {
    "Compress",
    "ImageDecoder",
    "NonMaxSuppression",
    "NonZero",
    "StringNormalizer",
    "StringSplit",
    "Unique",
}
# Ops of which no expression gives every size, once the sizes of their inputs are symbols.
INEXPRESSIBLE = {
    "GatherND",  # the rank depends on a size
    "Resize",  # float32 rounds
    "Scan",  # a state may change its size from step to step
    "SplitToSequence",  # the last piece may be shorter
}


def has_free_members(value):
    """Whether this is a sequence whose type leaves the sizes of its members to the data."""
    held = value.type.optional_type.elem_type if value.type.HasField("optional_type") else value.type
    member = held.sequence_type.elem_type.tensor_type
    is_static = member.HasField("shape") and all(dim.HasField("dim_value") for dim in member.shape.dim)
    return held.HasField("sequence_type") and not is_static


def regions_of(node):
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(graph):
    """Each node comes after those of its regions."""
    for node in graph.node:
        for region in regions_of(node):
            yield from all_nodes(region)
        yield node


def reads(node):
    """The names that a node uses, in its regions too."""
    names = list(node.input)
    for region in regions_of(node):
        names += [name for inner in region.node for name in reads(inner)]
        names += [value.name for value in region.output]
    return names


class Dependence:
    """Which inputs' values each tensor's values and shape depend on."""

    def __init__(self, graph, opaque_ops=SEARCHES):
        values = {value.name: {value.name} for value in graph.input}
        self.parameters = {}  # for each tensor, the inputs that reach a parameter of its shape
        self.searched = {value.name for value in graph.input if has_free_members(value)}
        optionals = {value.name for value in graph.input if value.type.HasField("optional_type")}
        for node in all_nodes(graph):
            used = reads(node)
            positions = [index for index in PARAMETERS.get(node.op_type, []) if index < len(node.input)]
            of_shape = set().union(
                *(self.parameters.get(name, ()) for name in used),
                *(values.get(node.input[index], ()) for index in positions),
            )
            of_values = set().union(*(values.get(name, ()) for name in used))
            may_stay_empty = node.op_type == "Loop" and optionals.intersection(used)
            if node.op_type in opaque_ops or may_stay_empty or self.searched.intersection(used):
                self.searched.update(node.output)
            for name in node.output:
                self.parameters[name] = of_shape
                values[name] = of_shape if node.op_type in ("Shape", "Size") else of_shape | of_values
                if node.op_type == "CastLike":
                    values[name] = values.get(node.input[0], set())

    def on_data(self, name):
        return name in self.searched or bool(self.parameters.get(name))


def by_name(declarations, values):
    return {declared.name: value for declared, value in zip(declarations, values, strict=True)}


def store_parameters(model, inputs):
    """Turns the inputs that reach a parameter into initializers. False if there are none."""
    graph = model.graph
    names = set().union(*Dependence(graph).parameters.values())
    stored = [value for value in graph.input if value.name in names and value.type.HasField("tensor_type")]
    for value in stored:
        graph.initializer.append(numpy_helper.from_array(inputs[value.name], value.name))
        graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)
    return bool(stored)


def name_dimensions(graph, inputs, symbolic):
    """The size of each named input dimension. If `symbolic`, each gets a name of its own."""
    sizes = {}
    for value in graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if symbolic or not dim.HasField("dim_value"):
                dim.dim_param = f"d{len(sizes)}"
                sizes[dim.dim_param] = inputs[value.name].shape[axis]
    return sizes


def faults_of(shapewright, scratch, case, symbolic, stored):
    """None if the pass does not apply to this test."""
    model = case.model()
    inputs = by_name(model.graph.input, case.inputs)
    if stored and not store_parameters(model, inputs):
        return None
    outputs = by_name(model.graph.output, case.outputs)
    sizes = name_dimensions(model.graph, inputs, symbolic)
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")

    annotated, complaint = infer(shapewright, scratch, model)
    if complaint:
        return [complaint]
    faults = [f"requires {fact}" for fact in broken_requirements(annotated, sizes)]
    dependence = Dependence(model.graph, SEARCHES | INEXPRESSIBLE if symbolic else SEARCHES)
    for output in annotated.graph.output:
        verdict = Verdict(sizes)
        verdict.judge(output.name, output.type, outputs[output.name])
        faults += [f"wrong {fault}" for fault in verdict.wrong]
        if not dependence.on_data(output.name):
            faults += [f"unknown {fault}" for fault in verdict.unknown]
    return faults


@pytest.mark.parametrize(
    ("symbolic", "stored"),
    [(False, False), (True, False), (False, True), (True, True)],
    ids=["erased", "symbolic", "initializers", "symbolic_with_initializers"],
)
def test_no_shape_is_wrong_and_only_data_makes_one_unknown(shapewright, tmp_path, symbolic, stored):
    results = {case.name: faults_of(shapewright, tmp_path, case, symbolic, stored) for case in node_cases()}
    assert any(faults is not None for faults in results.values())
    report = [f"{name}: {fault}" for name, faults in results.items() for fault in faults or []]
    assert not report, "\n".join(report)


def test_the_manual_names_every_op_of_the_standard():
    manual = (Path(__file__).parents[2] / "docs/ops.md").read_text()
    lists = {section.split()[0]: section for section in manual.split("\n### ")[1:]}
    with_bodies = {"If", "Loop", "Scan", "SequenceMap"}
    missing = {
        schema.name
        for schema in onnx.defs.get_all_schemas()
        if f"`{schema.name}`" not in lists[schema.domain or "ai.onnx"]
    }
    assert missing <= with_bodies
