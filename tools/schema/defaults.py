"""Write engine/verify/models/proof/defaults.inc from the installed onnx.

It has each number and word that an attribute of ONNX's own ops has by default, in all versions alike.
"""

from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx.defs

TABLE = Path(__file__).resolve().parents[2] / "engine/verify/models/proof/defaults.inc"


def spelling(default: onnx.AttributeProto) -> str | None:
    match default.type:
        case onnx.AttributeProto.INT:
            return str(default.i)
        case onnx.AttributeProto.FLOAT:
            return repr(default.f)
        case onnx.AttributeProto.STRING:
            return f'0, "{default.s.decode()}"'
    return None


def rows() -> Iterator[str]:
    defaults: dict[tuple[str, str], set[str | None]] = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        for name, attribute in schema.attributes.items() if schema.domain == "" else ():
            defaults.setdefault((schema.name, name), set()).add(spelling(attribute.default_value))
    for (op, name), found in sorted(defaults.items()):
        if len(found) == 1 and None not in found:
            yield f'{{"{op}", "{name}", {found.pop()}}},\n'


def table() -> str:
    return "// Written by tools/schema/defaults.py.\n" + "".join(rows())


if __name__ == "__main__":
    TABLE.write_text(table())
