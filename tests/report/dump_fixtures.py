"""Models and readers that the tests of several views share."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/rotate_half.swg"

# Each name, and how the views for people spell it.
ODD_NAMES = {
    b"</script><script>window.broken=1</script>": "</script><script>window.broken=1</script>",
    b"<!--<script>&amp;<img src=x onerror=b()>": "<!--<script>&amp;<img src=x onerror=b()>",
    b"a\"b'c]]>": "a\\\"b'c]]>",
    b"back\\N\\G\\": "back\\\\N\\\\G\\\\",
    b"two\nlines\r\t": "two\\nlines\\r\\t",
    b"\x1b[31mred\x07": "\\x1b[31mred\\x07",
    b"bad\xff\xc3(": "bad\\xff\\xc3(",
    "c1\u009b31m\u202e".encode(): "c1\\x9b31m\\u202e",
    "größe 次元".encode(): "größe 次元",
    b"__proto__": "__proto__",
}


def write_odd_model(path):
    """Every name is a tensor's, a node's, a size's, an op's, and an attribute's name and value."""
    stand_ins = [f"@{index}".ljust(len(name), "@") for index, name in enumerate(ODD_NAMES)]
    nodes, inputs, outputs = [], [], []
    for at, name in enumerate(stand_ins):
        inputs.append(helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, [name]))
        nodes += [
            helper.make_node("Shape", [f"x{at}"], [f"n{at}"]),
            helper.make_node("Sub", [f"n{at}", "one"], [f"end{at}"]),
            helper.make_node("Slice", [f"x{at}", "zero", f"end{at}"], [name], name=name),
            helper.make_node("Slice", ["table", "zero", f"n{at}"], [f"row{at}"]),
            helper.make_node("Add", [f"row{at}", f"x{at}"], [f"sum{at}"], name="add " + name),
            helper.make_node(name, [name, f"sum{at}"], [f"y{at}"], domain="custom", **{name: name}),
        ]
        outputs.append(helper.make_tensor_value_info(f"y{at}", TensorProto.FLOAT, None))
    constants = {"zero": np.array([0]), "one": np.array([1]), "table": np.zeros(9, np.float32)}
    graph = helper.make_graph(
        nodes, stand_ins[0], inputs, outputs, [numpy_helper.from_array(v, k) for k, v in constants.items()]
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("custom", 1)]
    data = helper.make_model(graph, opset_imports=opsets).SerializeToString()
    for stand_in, name in zip(stand_ins, ODD_NAMES, strict=True):
        data = data.replace(stand_in.encode(), name)  # protobuf would refuse bytes outside UTF-8
    path.write_bytes(data)
    return path


def dumped(shapewright, *arguments):
    return json.loads(shapewright("dump", *arguments, "--json").stdout)


def all_nodes(region):
    for node in region["nodes"]:
        yield node
        for inner in node["regions"]:
            yield from all_nodes(inner)


def names(tensors):
    return [tensor["name"] if tensor else "" for tensor in tensors]


def onnx_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from onnx_nodes(attribute.g)


def read_dot(text):
    """The graph as Graphviz understands it."""
    done = subprocess.run(["dot", "-Tdot_json"], input=text, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return json.loads(done.stdout)


def svg_lines(text):
    return [element.text for element in ElementTree.fromstring(text).findall(".//{*}text")]
