"""A pass for a back end that has no Pow: writes x ** 2 as x * x. Usage: squares.py IN.onnx OUT.onnx"""

import sys

import shapewright as sw

graph = sw.load(sys.argv[1])
for node in graph.nodes:
    if node.op != "Pow":
        continue
    x, exponent = node.inputs
    if exponent.constant is not None and exponent.constant.tolist() == 2:
        with sw.Editor(graph, "square-by-mul") as editor:
            editor.replace(node.outputs[0], graph.op("Mul", x, x))

result, report = graph.optimize()
for name, count in report["steps"].items():
    print(f"{name}: {count}")
result.save(sys.argv[2])
