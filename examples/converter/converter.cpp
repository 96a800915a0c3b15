// A converter from a small foreign format to ONNX:  converter differences.net out.onnx
//
//   input NAME SIZE...     crop NAME FROM AXIS FRONT BACK     sub NAME A B     relu NAME A     output NAME
#include <shapewright/optimize.h>

#include <fstream>
#include <iostream>
#include <sstream>

namespace {

template <class T>
T next(std::istream& line) {
  T field{};
  if (!(line >> field)) throw std::runtime_error("a field is missing, or is of the wrong kind");
  return field;
}

sw::Value named(const sw::Graph& graph, const std::string& name) {
  sw::Value value = graph.find(name);
  if (!value) throw std::runtime_error("nothing is named '" + name + "'");
  return value;
}

/// The converter writes the obvious, dynamic form, and leaves the rest to `optimize`.
sw::Value crop(sw::Graph& graph, const sw::Value& x, std::istream& line) {
  const auto axis = next<int64_t>(line);
  const sw::Value start = graph.integers({next<int64_t>(line)});
  const sw::Value size = graph.op("Gather", {graph.op("Shape", {x}), graph.integers({axis})});
  const sw::Value end = graph.op("Sub", {size, graph.integers({next<int64_t>(line)})});
  return graph.op("Slice", {x, start, end, graph.integers({axis})});
}

/// The foreign format does not broadcast and ONNX does, so the converter asks whether that can matter.
sw::Value subtract(sw::Graph& graph, const sw::Value& a, const sw::Value& b) {
  const sw::Shape left = a.shape();
  const sw::Shape right = b.shape();
  const auto same = [&](const sw::Dim& x, const sw::Dim& y) { return bool(graph.prove(eq(x, y))); };
  if (!std::equal(left.begin(), left.end(), right.begin(), right.end(), same))
    throw std::runtime_error(to_string(left) + " and " + to_string(right) + " are not proved to be equal");
  return graph.op("Sub", {a, b});
}

sw::Value layer(sw::Graph& graph, const std::string& kind, std::istream& line) {
  if (kind == "input") {
    std::vector<sw::DimSpec> shape;
    for (std::string size; line >> size && size[0] != '#';) shape.emplace_back(size);
    return graph.input("", sw::ElementType::float32, shape);
  }
  const sw::Value x = named(graph, next<std::string>(line));
  if (kind == "crop") return crop(graph, x, line);
  if (kind == "sub") return subtract(graph, x, named(graph, next<std::string>(line)));
  if (kind == "relu") return graph.op("Relu", {x});
  throw std::runtime_error("'" + kind + "' is not a layer");
}

sw::Graph read(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(path + ": cannot read");
  sw::Graph graph;
  int number = 1;
  for (std::string text; std::getline(file, text); ++number) try {
      std::istringstream line(text);
      std::string kind;
      if (!(line >> kind) || kind[0] == '#') continue;
      const auto name = next<std::string>(line);
      if (kind == "output") {
        graph.output(named(graph, name));
        continue;
      }
      const sw::Value value = layer(graph, kind, line);
      value.set_name(name);
      std::cout << name << ": " << value.type() << "\n";
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(path + ":" + std::to_string(number) + ": " + error.what());
    }
  return graph;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: converter IN.net OUT.onnx");
  const sw::Optimized result = sw::optimize(read(argv[1]));
  std::cout << "dynamic slices: " << result.report.before.dynamic_slices << " -> "
            << result.report.after.dynamic_slices << "\n";
  for (const sw::Node& node : result.graph.nodes()) {
    if (const auto slice = node.slice()) {
      std::cout << node.outputs()[0].name() << " takes " << to_string(slice->counts) << " from "
                << to_string(slice->starts) << "\n";
    }
  }
  result.graph.save(argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
