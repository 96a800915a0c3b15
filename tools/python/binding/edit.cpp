// `Editor`: one step of a pass, as a `with` block.
#include "shapewright/edit.h"

#include "tools/python/binding/casts.h"

namespace sw::python {

void bind_editor(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Editor>(module, "Editor", "One named step that changes a graph, as a whole or not at all.")
      .def(nb::init<const Graph&, const std::string&>(), "graph"_a, "name"_a)
      .def("replace", &Editor::replace, "old"_a, "value"_a)
      .def(
          "set_input",
          [](Editor& editor, const Node& node, size_t index, const std::optional<Value>& value) {
            editor.set_input(node, index, value.value_or(Value()));
          },
          "node"_a, "index"_a, "value"_a.none())
      .def("remove", &Editor::remove, "node"_a)
      .def("set_outputs", &Editor::set_outputs, "values"_a)
      .def("commit", &Editor::commit)
      .def("cancel", &Editor::cancel)
      .def("__enter__", [](nb::object editor) { return editor; })
      .def("__exit__", [](Editor& editor, const nb::args& raised) {
        if (!raised.empty() && !raised[0].is_none()) return editor.cancel();
        if (editor.is_open()) editor.commit();
      });
}

}  // namespace sw::python
