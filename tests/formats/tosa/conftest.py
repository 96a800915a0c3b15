import re

import pytest

HEADER = "shapewright graph 1\nopset {}\nopset shapewright 1\n"


@pytest.fixture
def lower(shapewright, tmp_path):
    """Lowers a text graph whose outputs are all the values named `y` and a number."""

    def run(inputs, body, *flags, check=True, opset=18):
        outputs = ", ".join(dict.fromkeys(re.findall(r"\by\d*\b", body)))
        source = tmp_path / "graph.swg"
        source.write_text(f"{HEADER.format(opset)}graph ({inputs}) {{\n{body}\nreturn {outputs}\n}}")
        result = shapewright("lower", source, "--to", "tosa", *flags, check=check)
        assert result.returncode == (0 if check else 1)
        return result.stdout if check else result.stderr

    return run
