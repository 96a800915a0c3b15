// The C functions of the editor.
#include "shapewright/edit.h"

#include "engine/api/c/arena.h"
#include "shapewright/c_edit.h"

using namespace sw;
using namespace sw::c;

struct sw_editor : Tagged<Tag::editor> {
  sw_editor(const Graph& graph, const char* name) : editor(graph, name) {}

  Editor editor;
};

sw_status* sw_editor_create(sw_graph* graph, const char* name, sw_editor** editor) {
  return guarded([&] {
    sw_editor*& result = required(editor, "editor");
    result = new sw_editor(required(graph, "graph").graph, text(name, "name"));
  });
}

void sw_editor_free(sw_editor* editor) {
  if (editor && editor->tag == sw_editor::kTag) delete editor;
}

sw_status* sw_editor_replace(sw_editor* editor, const sw_value* old, const sw_value* value) {
  return guarded([&] {
    required(editor, "editor").editor.replace(required(old, "old").value, required(value, "value").value);
  });
}

sw_status* sw_editor_set_input(sw_editor* editor, const sw_node* node, size_t index, const sw_value* value) {
  return guarded([&] {
    const Value operand = value ? required(value, "value").value : Value();
    required(editor, "editor").editor.set_input(required(node, "node").node, index, operand);
  });
}

sw_status* sw_editor_remove(sw_editor* editor, const sw_node* node) {
  return guarded([&] { required(editor, "editor").editor.remove(required(node, "node").node); });
}

sw_status* sw_editor_set_outputs(sw_editor* editor, const sw_value* const* values, size_t count) {
  return guarded([&] {
    std::vector<Value> outputs;
    for (const sw_value* value : array(values, count, "values"))
      outputs.push_back(required(value, "values").value);
    required(editor, "editor").editor.set_outputs(outputs);
  });
}

sw_status* sw_editor_commit(sw_editor* editor) {
  return guarded([&] { required(editor, "editor").editor.commit(); });
}

sw_status* sw_node_is_removed(const sw_node* node, int* is_removed) {
  return guarded([&] { required(is_removed, "is_removed") = required(node, "node").node.is_removed(); });
}
