"""The C interface keeps its binary form: each declaration of the first release still stands."""

import re
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[2] / "engine/api/include/shapewright"
RELEASED = Path(__file__).with_name("version1") / "c_interface.txt"
# A struct may gain fields at its end if it carries its size, or if only the library makes one.
MAY_GROW = re.compile(r"struct (\w+ \{ size_t size;|sw_slice |sw_call_info )")


def declarations():
    text = (HEADERS / "c.h").read_text() + (HEADERS / "c_run.h").read_text()
    text = " ".join(re.sub(r"/\*.*?\*/", " ", text, flags=re.DOTALL).split())
    kinds = r"SW_\w+ = \d+|(?<=SW_API )[^;]*|struct \w+ \{[^}]*(?= \})|(?<=typedef )int [^;]*"
    return re.findall(kinds, text)


def test_no_declaration_has_changed():
    current = declarations()
    changed = [
        old
        for old in RELEASED.read_text().splitlines()
        if old not in current and not (MAY_GROW.match(old) and any(new.startswith(old) for new in current))
    ]
    assert changed == []
