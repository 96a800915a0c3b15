"""Write engine/formats/tflite/schema.h from TFLite's schema, as flatc compiled it for LiteRT's package."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

HEADER = Path(__file__).resolve().parents[2] / "engine/formats/tflite/schema.h"
TABLES = (
    "Model SignatureDef TensorMap SubGraph Tensor Buffer ExternalBuffer ExternalBufferGroup OperatorCode"
    " Operator QuantizationParameters BlockwiseQuantization SparsityParameters DimensionMetadata Int32Vector"
    " VarHandleOptions FullyConnectedOptions"
)
ENUMS = "QuantizationDetails DimensionType SparseIndexVector"
LISTS = (
    "BuiltinOperator TensorType ActivationFunctionType Padding MirrorPadMode BuiltinOptions BuiltinOptions2"
)
# The kinds of option that are read, by FlatBuffers' names for a number and for the elements of a vector.
NUMBERS = {"Bool": "int8", "Int8": "int8", "Int32": "int32", "Float32": "real"}
VECTORS = {"Int32": "int32s", "Float32": "reals"}
SOURCE = Path(schema.__file__).read_text()


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def fields(table: str) -> list[tuple[str, str, str, str]]:
    """The name, type, slot and default of each."""
    pattern = rf"def {table}Add(\w+)\(.*\n +builder\.Prepend(\w+)Slot\((\d+), .*, (.+)\)\n"
    return re.findall(pattern, SOURCE)


def members(enum: str) -> list[str]:
    numbered = {number: name for name, number in vars(getattr(schema, enum)).items() if name[0] != "_"}
    return [numbered[number] for number in range(len(numbered))]


def options() -> Iterator[str]:
    for table in members("BuiltinOptions")[1:] + members("BuiltinOptions2")[1:]:
        accessors = SOURCE[SOURCE.index(f"class {table}(") : SOURCE.index(f"def {table}Start(")]
        for name, stored, slot, default in fields(table):
            vector = re.search(rf"def {name}AsNumpy.*\n.*\n.*\n.*number_types\.(\w+)Flags", accessors)
            if kind := VECTORS.get(vector[1]) if vector else NUMBERS.get(stored):
                number = int(float(default))
                yield f'    {{"{table}", "{snake_case(name)}", {slot}, Option::{kind}, {number}}},'


def wrapped(text: str) -> str:
    return textwrap.fill(text, 110, subsequent_indent="    ")


def lines() -> Iterator[str]:
    yield "// The numbers of TFLite's tables, fields and enums. Written by tools/schema/tflite.py."
    yield "#pragma once\n\n#include <string_view>\n"
    yield "// clang-format off\nnamespace shapewright::convert::schema {\n"
    for table in TABLES.split():
        slots = ", ".join(f"{snake_case(name)} = {slot}" for name, _, slot, _ in fields(table))
        yield wrapped(f"namespace {table} {{ enum {{ {slots} }}; }}")
    for enum in ENUMS.split():
        yield wrapped(f"enum class {enum} {{ {', '.join(map(snake_case, members(enum)))} }};")
    for enum in LISTS.split():
        names = ", ".join(f'"{name}"' for name in members(enum))
        yield "\n" + wrapped(f"inline constexpr std::string_view k{enum}[] = {{{names}}};")
    yield "\nstruct Option {\n  enum Kind { int8, int32, real, int32s, reals };"
    yield "  std::string_view table;\n  std::string_view name;"
    yield "  int slot;\n  Kind kind;\n  int fallback;\n};"
    yield "\ninline constexpr Option kOptions[] = {"
    yield from options()
    yield "};\n\n}  // namespace shapewright::convert::schema\n// clang-format on"


def header() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    HEADER.write_text(header())
