// A pass for a back end that has no Pow: writes x ** 2 as x * x. Usage: squares IN.onnx OUT.onnx
#include <shapewright/edit.h>
#include <shapewright/optimize.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw sw::Error("usage: squares IN.onnx OUT.onnx");
  sw::Graph graph = sw::Graph::load(argv[1]);
  for (const sw::Node& node : graph.nodes()) {
    if (node.op() != "Pow") continue;
    const sw::Value x = node.inputs()[0];
    const auto exponent = node.inputs()[1].constant();
    if (!exponent || !exponent->dims.empty() || exponent->reals()[0] != 2) continue;
    sw::Editor editor(graph, "square-by-mul");
    editor.replace(node.outputs()[0], graph.op("Mul", {x, x}));
    editor.commit();
  }
  const auto [result, report] = sw::optimize(graph);
  for (const auto& [name, count] : report.steps) std::cout << name << ": " << count << "\n";
  result.save(argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
