#include "shapewright/resize.h"

#include "shapewright/extract.h"
#include "tools/python/binding/keywords.h"
#include "tools/python/binding/progress.h"

namespace sw::python {
namespace {

/// With the report as JSON and as text.
nb::tuple resize_graph(const Graph& graph, const nb::kwargs& given) {
  Keywords keywords(given);
  ResizeOptions options;
  keywords.read("shapes", options.shapes);
  keywords.read("assume", options.assume);
  size_t axis = 0;
  options.batch_axis = keywords.read("batch_axis", axis) ? std::optional(axis) : std::nullopt;
  keywords.read("output", options.output);
  options.progress = progress_of(keywords.take("progress"));
  const Resized result = call(keywords, [&] { return resize(graph, options); });
  return nb::make_tuple(result.graph, to_json(result.report), to_text(result.report));
}

Graph extract_graph(const Graph& graph, const nb::kwargs& given) {
  Keywords keywords(given);
  ExtractOptions options;
  keywords.read("inputs", options.inputs);
  keywords.read("outputs", options.outputs);
  keywords.read("output", options.output);
  return call(keywords, [&] { return extract(graph, options); });
}

}  // namespace

void bind_resize(nb::module_& module) { module.def("_resize", resize_graph).def("_extract", extract_graph); }

}  // namespace sw::python
