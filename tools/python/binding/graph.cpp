// The module `_core`: graphs, their values and their nodes. `_core.pyi` has the types.
#include <nanobind/stl/filesystem.h>

#include "shapewright/verify.h"
#include "tools/python/binding/protos.h"

namespace sw::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

template <class Handle>
std::optional<Handle> or_none(Handle handle) {
  return handle ? std::optional(std::move(handle)) : std::nullopt;
}

std::vector<std::optional<Value>> or_none_each(const std::vector<Value>& values) {
  std::vector<std::optional<Value>> list;
  list.reserve(values.size());
  for (const Value& value : values) list.push_back(or_none(value));
  return list;
}

/// None is left out, and data becomes a constant.
std::vector<Value> operands_of(Graph& graph, nb::handle inputs) {
  std::vector<Value> values;
  for (const nb::handle input : inputs) {
    if (nb::isinstance<nb::str>(input))
      throw nb::type_error("an operand is a Value, not a name; see Graph.find");
    values.push_back(input.is_none()                ? Value()
                     : nb::isinstance<Value>(input) ? nb::cast<Value>(input)
                                                    : graph.constant(tensor_of(input)));
  }
  return values;
}

Dim condition_of(const Graph& graph, nb::handle condition) {
  if (nb::isinstance<nb::str>(condition)) return graph.dim(nb::cast<std::string_view>(condition));
  if (Dim dim; nb::try_cast(condition, dim)) return dim;
  throw nb::type_error("a size or a condition is a Dim, an int or a string");
}

NodeSpec::Output output_of(nb::handle output) {
  if (nb::isinstance<nb::str>(output)) return {nb::cast<std::string>(output)};
  if (!nb::isinstance<nb::tuple>(output) || nb::len(output) != 3 || !nb::isinstance<nb::str>(output[0]))
    throw nb::type_error("an output is a name, or (name, dtype, shape)");
  return {nb::cast<std::string>(output[0]), element_of(output[1]),
          output[2].is_none() ? std::nullopt : std::optional(specs_of(output[2]))};
}

Node add_node(Graph& graph, std::string op, nb::handle inputs, const std::optional<nb::dict>& attributes,
              nb::handle outputs, std::string name) {
  NodeSpec spec{std::move(op),
                operands_of(graph, inputs),
                attributes_of(attributes.value_or(nb::dict())),
                {},
                std::move(name)};
  if (size_t count = 0; nb::try_cast(outputs, count)) {
    spec.outputs.resize(count);
  } else if (!nb::isinstance<nb::str>(outputs) && nb::isinstance<nb::iterable>(outputs)) {
    for (const nb::handle output : outputs) spec.outputs.push_back(output_of(output));
  } else {
    throw nb::type_error("outputs is a number or a list");
  }
  return graph.add(spec);
}

/// What is written in Python.
nb::object in_python(const char* module, const char* function) {
  return nb::module_::import_(module).attr(function);
}

nb::bytes bytes_of(const Graph& graph) {
  const std::string bytes = [&] {
    const nb::gil_scoped_release unlock;
    return graph.to_bytes();
  }();
  return nb::bytes(bytes.data(), bytes.size());
}

template <class Handle>
nb::class_<Handle> bind_handle(nb::module_& module, const char* name, const char* summary) {
  return nb::class_<Handle>(module, name, summary)
      .def(
          "__eq__", [](const Handle& a, const Handle& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Handle& own) { return own.hash() >> 1; });
}

void bind_parts(nb::module_& module) {
  bind_handle<Value>(module, "Value", "A tensor of a graph, with all that is proved of it.")
      .def_prop_rw("name", &Value::name, &Value::set_name)
      .def_prop_ro("dtype",
                   [](const Value& value) {
                     return value.element() == ElementType::unknown
                                ? std::nullopt
                                : std::optional(to_string(value.element()));
                   })
      .def_prop_ro("shape",
                   [](const Value& value) {
                     return value.has_shape() ? nb::object(nb::tuple(nb::cast(value.shape()))) : nb::none();
                   })
      .def_prop_ro("type", &Value::type)
      .def_prop_ro("contents", &Value::contents)
      .def_prop_ro("constant",
                   [](const Value& value) {
                     const auto tensor = value.constant();
                     return tensor ? array_of(*tensor) : nb::none();
                   })
      .def_prop_ro("producer", [](const Value& value) { return or_none(value.producer()); })
      .def_prop_ro("users", &Value::users)
      .def_prop_ro("origin", [](const Value& value) { return or_none(value.origin()); })
      .def("__repr__", [](const Value& value) {
        try {
          return value.name() + ": " + value.type();
        } catch (const Error& error) {  // as after an edit has removed it
          return "<" + std::string(error.what()) + ">";
        }
      });

  bind_handle<Node>(module, "Node", "An op of a graph.")
      .def_prop_ro("op", &Node::op)
      .def_prop_ro("name", &Node::name)
      .def_prop_ro("inputs", [](const Node& node) { return or_none_each(node.inputs()); })
      .def_prop_ro("outputs", [](const Node& node) { return or_none_each(node.outputs()); })
      .def_prop_ro("attributes", [](const Node& node) { return python::dict_of(node.attributes()); })
      .def_prop_ro("slice", &Node::slice)
      .def_prop_ro("is_removed", &Node::is_removed)
      .def_prop_ro("why_opaque", &Node::why_opaque)
      .def("__repr__", [](const Node& node) { return "Node(" + node.op() + ", '" + node.name() + "')"; });
}

void bind_building(nb::class_<Graph>& type) {
  type.def(
          "__init__",
          [](Graph* graph, int64_t opset, const std::optional<Sizes>& domains, std::string name,
             const std::optional<Context>& context) {
            new (graph)
                Graph({opset, domains.value_or(Sizes()), std::move(name), context.value_or(Context())});
          },
          nb::kw_only(), "opset"_a = GraphOptions().opset, "domains"_a = nb::none(), "name"_a = "graph",
          "context"_a = nb::none())
      .def(
          "input",
          [](Graph& graph, const std::string& name, nb::handle dtype, nb::handle shape) {
            return shape.is_none() ? graph.input(name, element_of(dtype))
                                   : graph.input(name, element_of(dtype), specs_of(shape));
          },
          "name"_a, "dtype"_a, "shape"_a.none())
      .def(
          "constant",
          [](Graph& graph, nb::handle data, const std::string& name) {
            return graph.constant(tensor_of(data), name);
          },
          "data"_a, "name"_a = "")
      .def("op",
           [](Graph& graph, std::string_view op, const nb::args& inputs, const nb::kwargs& attributes) {
             return graph.op(op, operands_of(graph, inputs), attributes_of(attributes));
           })
      .def("add", add_node, "op"_a, "inputs"_a, "attributes"_a = nb::none(), nb::kw_only(), "outputs"_a = 1,
           "name"_a = "")
      .def("output", &Graph::output, "value"_a, "name"_a = "")
      .def("subgraph", &Graph::subgraph);
}

void bind_graph(nb::module_& module) {
  auto type = bind_handle<Graph>(module, "Graph", "A graph in which each value's shape is known at once.");
  bind_building(type);
  type.def("dim", &Graph::dim, "text"_a)
      .def(
          "assume", [](Graph& graph, nb::handle condition) { graph.assume(condition_of(graph, condition)); },
          "condition"_a)
      .def(
          "prove",
          [](const Graph& graph, nb::handle claim) {
            const Dim condition = condition_of(graph, claim);
            const nb::gil_scoped_release unlock;
            return graph.prove(condition);
          },
          "claim"_a)
      .def(
          "simplify",
          [](const Graph& graph, nb::handle size) { return graph.simplify(condition_of(graph, size)); },
          "size"_a)
      .def_prop_ro("requirements",
                   [](const Graph& graph) {
                     nb::list list;
                     for (const auto& [condition, origin] : graph.requirements())
                       list.append(nb::make_tuple(condition, origin));
                     return list;
                   })
      .def_prop_ro("inputs", &Graph::inputs)
      .def_prop_ro("outputs", &Graph::outputs)
      .def_prop_ro("nodes", &Graph::nodes)
      .def(
          "find", [](const Graph& graph, const std::string& name) { return or_none(graph.find(name)); },
          "name"_a)
      .def("opset", &Graph::opset, "domain"_a = "")
      .def("optimize",
           [](nb::handle graph, const nb::kwargs& keywords) {
             return in_python("shapewright._models", "optimize_graph")(graph, **keywords);
           })
      .def("describe", [](nb::handle graph) { return in_python("shapewright._models", "describe")(graph); })
      .def_prop_ro("warnings", &Graph::warnings)
      .def("__repr__",
           [](nb::handle graph) { return in_python("shapewright._reports", "graph_repr")(graph); })
      .def("_repr_html_",
           [](nb::handle graph) { return in_python("shapewright._reports", "graph_html")(graph); })
      .def("save", &Graph::save, "path"_a, Unlocked())
      .def("to_bytes", bytes_of)
      .def("to_text", &Graph::to_text, Unlocked())
      .def("to_onnx", proto_of);
}

}  // namespace
}  // namespace sw::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sw::python;
  // A custom op's function often refers to its own context, through its module. The library must not print.
  nb::set_leak_warnings(false);
  const nb::exception<sw::Error> error(module, "Error");
  const nb::exception<sw::Cancelled> cancelled(module, "Cancelled", error);
  const nb::exception<sw::BrokenGraph> broken(module, "BrokenGraph", error);
  module.attr("__version__") = sw::version();
  bind_tensors(module);
  bind_sizes(module);
  bind_context(module);
  bind_parts(module);
  bind_graph(module);
  bind_editor(module);
  bind_verbs(module);
}
