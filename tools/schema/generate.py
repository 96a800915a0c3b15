"""Write engine/ops/schema_table.inc from the installed onnx and ONNX Runtime.

A row says that the engine knows that version of an op, so read the spec of each row that changes.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx
import onnx.defs
import onnxruntime
from onnxruntime.capi import _pybind_state as runtime

TABLE = Path(__file__).resolve().parents[2] / "engine/ops/schema_table.inc"
DOMAINS = ("", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training", "com.microsoft")

# The spec lists the words that a string attribute may hold only in prose. `word@N` is new in version N.
# Other late words count for all versions, as ONNX Runtime reads them in all.
# Each entry is the attribute, the ops that it is for (all, if none is named), and the words.
CHOICES = [
    ("activation", "CausalConvWithState", "none silu swish"),
    ("aggregate_function", "", "AVERAGE MAX MIN SUM"),
    ("approximate", "", "none tanh"),
    ("auto_pad", "", "NOTSET SAME_LOWER SAME_UPPER VALID"),
    ("case_change_action", "", "LOWER NONE UPPER"),
    ("cast_to", "", "TO_FLOAT TO_INT64 TO_STRING"),
    ("coordinate_transformation_mode", "RoiAlign", "half_pixel output_half_pixel"),
    (
        "coordinate_transformation_mode",
        "Resize",
        "align_corners asymmetric half_pixel half_pixel_symmetric pytorch_half_pixel tf_crop_and_resize"
        " tf_half_pixel_for_nn",
    ),
    ("direction", "BitShift", "LEFT RIGHT"),
    ("direction", "DynamicQuantizeLSTM GRU LSTM RNN", "bidirectional forward reverse"),
    ("keep_aspect_ratio_policy", "", "not_larger not_smaller stretch"),
    ("kernel_type", "", "LINEAR POLY RBF SIGMOID"),
    ("map_form", "", "DENSE SPARSE"),
    ("metric", "CDist", "euclidean sqeuclidean"),
    ("mode", "DepthToSpace SpaceToDepth", "CRD DCR"),
    ("mode", "GridSample", "bicubic bilinear cubic@20 linear@20 nearest"),
    ("mode", "Momentum", "nesterov standard"),
    ("mode", "Pad", "constant edge reflect wrap"),
    ("mode", "Resize Upsample", "bilinear cubic linear nearest"),
    ("mode", "RoiAlign", "avg max"),
    ("mode", "TensorScatter", "circular linear"),
    ("mode", "TfIdfVectorizer", "IDF TF TFIDF"),
    ("nearest_mode", "", "ceil floor round_prefer_ceil round_prefer_floor"),
    ("norm", "", "L1 L2 MAX"),
    ("padding_mode", "", "border reflection zeros"),
    ("pixel_format", "", "BGR Grayscale RGB"),
    ("post_transform", "", "LOGISTIC NONE PROBIT SOFTMAX SOFTMAX_ZERO"),
    ("reduction", "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "mean none sum"),
    ("reduction", "ScatterElements ScatterND", "add max mean@29 min mul none"),
    ("round_mode", "", "down nearest up"),
    ("update_rule", "LinearAttention", "delta gated gated_delta linear"),
]
# The other string attributes of ONNX's ops. The definition or the kernel that reads one checks it.
FREE_TEXT = {
    "default_string",
    "delimiter",
    "equation",
    "format",
    "locale",
    "pattern",
    "to",
    "value_string",
    "y",
}

HOLDERS = ("tensor", "seq(tensor)", "optional(tensor)", "optional(seq(tensor))")


def newest_opset(domain: str) -> int:
    return 1 if domain == "com.microsoft" else int(onnx.defs.C.schema_version_map()[domain][1])


@functools.cache
def histories() -> dict[tuple[str, str], list[Any]]:
    """The versions of each op. ONNX Runtime has ops of its own in ONNX's domain too."""
    schemas: list[Any] = [*runtime.get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]
    versions = {(one.domain, one.name, one.since_version): one for one in schemas if one.domain in DOMAINS}
    found = defaultdict(list)
    for (domain, op, _), schema in sorted(versions.items()):
        found[domain, op].append(schema)
    return found


def attribute_text(schema: Any, name: str) -> str:
    """`name`, or `name=word|word` if it holds one of those."""
    if schema.attributes[name].type.name != "STRING":
        return name
    for attribute, ops, choices in CHOICES:
        if attribute == name and (not ops or schema.name in ops.split()):
            words = (choice.partition("@") for choice in choices.split())
            return f"{name}=" + "|".join(
                w for w, _, since in words if int(since or 1) <= schema.since_version
            )
    if isinstance(schema, onnx.defs.OpSchema) and name not in FREE_TEXT:
        raise ValueError(f"{schema.name}-{schema.since_version}: add '{name}' to CHOICES or FREE_TEXT")
    return name


def changes(rows: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Leaves out each version that says the same as the one before."""
    return (next(run) for _, run in itertools.groupby(rows, key=lambda row: row[1]))


def version_rows() -> Iterator[str]:
    for (domain, op), history in histories().items():
        rows = [
            (
                schema.since_version,
                "kRemoved"
                if schema.deprecated and schema is history[-1]
                else '"' + " ".join(attribute_text(schema, name) for name in sorted(schema.attributes)) + '"',
            )
            for schema in history
        ]
        yield from (f'{{"{domain}", "{op}", {since}, {text}}},' for since, text in changes(rows))


def bits_of(types: Iterable[str], holder: str) -> int:
    """A bit for each element type, by ONNX's number, that is among `types` inside such a holder."""
    pattern = re.escape(holder).replace("tensor", r"tensor\((\w+)\)")
    matches = (re.fullmatch(pattern, text) for text in types)
    return sum({1 << onnx.TensorProto.DataType.Value(match[1].upper()) for match in matches if match})


def serves(kernel: Any, schema: Any) -> bool:
    """A kernel with no last version serves only its first. Later the runtime runs the op's body, if any."""
    first, last = kernel.version_range
    has_body = schema.has_function or schema.has_context_dependent_function
    is_open = last > newest_opset("")
    return bool(
        first == schema.since_version or (first < schema.since_version <= last and (has_body or not is_open))
    )


def data_types(schema: Any) -> tuple[set[str], set[str]]:
    """The types of the op's data that the spec takes, and those that ONNX Runtime has a kernel for."""
    operand = (schema.inputs[1:] if schema.name == "Where" else schema.inputs or schema.outputs)[0]
    spec = set(operand.types)
    if schema.name == "Constant":  # it is loaded as an initializer
        return spec, spec
    kernels = {
        text
        for kernel in cpu_kernels()[schema.name]
        if serves(kernel, schema)
        for text in kernel.type_constraints.get(operand.type_str, ())
    }
    if "tensor(float)" in kernels:  # the runtime puts casts around such a node
        kernels.add("tensor(float16)")
    return spec, spec & kernels


@functools.cache
def cpu_kernels() -> dict[str, list[Any]]:
    found = defaultdict(list)
    for kernel in runtime.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and kernel.domain == "":
            found[kernel.op_name].append(kernel)
    return found


def type_rows() -> Iterator[str]:
    ops = sorted(op for domain, op in histories() if domain == "")
    for op, holder in itertools.product(ops, sorted(HOLDERS)):
        bits = {
            schema.since_version: [bits_of(types, holder) for types in data_types(schema)]
            for schema in histories()["", op]
            if isinstance(schema, onnx.defs.OpSchema)
        }
        rows = ((since, f"{spec:#x}, {kernels:#x}") for since, (spec, kernels) in bits.items() if spec)
        yield from (f'{{"{op}", "{holder}", {since}, {text}}},' for since, text in changes(rows))


def array(row_type: str, name: str, rows: Iterable[str]) -> str:
    return f"\nconstexpr {row_type} {name}[] = {{\n" + "".join(f"  {row}\n" for row in rows) + "};\n"


def table() -> str:
    releases = (".".join(module.__version__.split(".")[:2]) for module in (onnx, onnxruntime))
    return (
        "// Written by tools/schema/generate.py from onnx {} and ONNX Runtime {}.\n".format(*releases)
        + array("KnownDomain", "kDomains", (f'{{"{name}", {newest_opset(name)}}},' for name in DOMAINS))
        + array("OpVersion", "kVersions", version_rows())
        + array("DataTypes", "kDataTypes", type_rows())
    )


if __name__ == "__main__":
    TABLE.write_text(table())
