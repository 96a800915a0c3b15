// The editor in C++ and C. tests/python/edit_test.py holds its results to ONNX Runtime.
#include "shapewright/edit.h"

#include <catch2/catch.hpp>

#include "shapewright/c_edit.h"
#include "shapewright/optimize.h"

using Catch::Contains;

namespace {

/// y = Abs(Neg(x))
sw::Graph chain() {
  sw::Graph graph;
  const sw::Value x = graph.input("x", sw::ElementType::float32, {"n"});
  graph.output(graph.op("Abs", {graph.op("Neg", {x})}), "y");
  return graph;
}

/// Empty for success.
std::string failure(sw_status* status) {
  std::string message = sw_status_message(status);
  sw_status_free(status);
  return message;
}

void ok(sw_status* status) { REQUIRE_THAT(failure(status), Catch::Equals("")); }

}  // namespace

TEST_CASE("a step that is not committed is taken back") {
  sw::Graph graph = chain();
  const std::string before = graph.to_text();
  const sw::Value x = graph.find("x");
  {
    sw::Editor editor(graph, "double");
    editor.set_input(graph.nodes()[0], 0, graph.op("Concat", {x, x}, {{"axis", 0}}));
    CHECK(graph.find("y").type() == "float32[2 * n]");
    CHECK_THROWS_WITH(editor.replace(x, sw::Value()), Contains("null"));
  }
  CHECK(graph.find("y").type() == "float32[n]");
  CHECK(graph.to_text() == before);
  CHECK_FALSE(sw::optimize(graph).report.steps.contains("double"));
}

TEST_CASE("nodes stay in order however many go to one place") {
  sw::Graph graph = chain();
  const sw::Node last = graph.nodes().back();
  sw::Editor editor(graph, "grow");
  for (int count = 0; count < 300; ++count) editor.set_input(last, 0, graph.op("Sin", last.inputs()));
  const std::vector<sw::Node> nodes = graph.nodes();
  REQUIRE(nodes.size() == 302);
  for (size_t index = 1; index < nodes.size(); ++index) {
    REQUIRE(nodes[index].inputs() == nodes[index - 1].outputs());
    REQUIRE_THROWS_WITH(editor.set_input(nodes[index - 1], 0, nodes[index].outputs()[0]), Contains("cycle"));
  }
}

TEST_CASE("a pass in C") {
  const std::string bytes = chain().to_bytes();
  sw_graph* graph = nullptr;
  ok(sw_graph_from_bytes(bytes.data(), bytes.size(), nullptr, &graph));
  const sw_node* const* nodes = nullptr;
  size_t count = 0;
  ok(sw_graph_nodes(graph, &nodes, &count));
  const sw_value* x = nullptr;
  const sw_value* y = nullptr;
  ok(sw_graph_find(graph, "x", &x));
  ok(sw_graph_find(graph, "y", &y));

  sw_editor* editor = nullptr;
  ok(sw_editor_create(graph, "from-c", &editor));
  CHECK_THAT(failure(sw_editor_remove(editor, nodes[0])), Contains("read by"));
  ok(sw_editor_set_input(editor, nodes[1], 0, x));
  ok(sw_editor_remove(editor, nodes[0]));
  sw_node_info info{};
  info.size = sizeof info;
  info.op = "Sqrt";
  info.inputs = &y;
  info.input_count = 1;
  const sw_value* root = nullptr;
  ok(sw_graph_add(graph, &info, &root));
  ok(sw_editor_replace(editor, y, root));
  const std::array outputs{root, y};
  ok(sw_editor_set_outputs(editor, outputs.data(), outputs.size()));
  ok(sw_editor_commit(editor));
  CHECK_THAT(failure(sw_editor_commit(editor)), Contains("has ended"));
  sw_editor_free(editor);

  int is_removed = 0;
  ok(sw_node_is_removed(nodes[0], &is_removed));
  CHECK(is_removed == 1);
  CHECK_THAT(failure(sw_node_describe(nodes[0], &info)), Contains("removed"));
  const char* text = nullptr;
  ok(sw_graph_to_text(graph, &text));
  CHECK_THAT(text, Contains("Abs(x)") && Contains("y: float32[n] = Sqrt(") && !Contains("Neg"));
  sw_report report{};
  report.size = sizeof report;
  sw_graph* result = nullptr;
  ok(sw_optimize(graph, nullptr, &report, &result));
  REQUIRE(report.step_count == 1);
  CHECK(std::string(report.steps[0].name) == "from-c");
  sw_graph_free(result);
  sw_graph_free(graph);
}
