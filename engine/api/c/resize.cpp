// The C functions that resize and cut a graph.
#include "shapewright/resize.h"

#include "engine/api/c/arena.h"
#include "shapewright/c_resize.h"
#include "shapewright/extract.h"

using namespace sw;
using namespace sw::c;

sw_status* sw_resize(const sw_graph* graph, const sw_resize_options* options, int json, char** report,
                     sw_graph** result) {
  const auto run = [&] {
    sw_graph*& target = required(result, "result");
    const sw_resize_options given = read_sized(options, "options");
    if (given.batch_axis < SW_NO_BATCH_AXIS) throw BadOptions("`batch_axis` is an axis, or SW_NO_BATCH_AXIS");
    const Resized resized = resize(
        required(graph, "graph").graph,
        {texts(given.shapes, given.shape_count, "shapes"), texts(given.assume, given.assume_count, "assume"),
         given.batch_axis == SW_NO_BATCH_AXIS ? std::nullopt : std::optional<size_t>(given.batch_axis),
         text_or_empty(given.output), progress_of(given.progress, given.user)});
    std::string text = json != 0 ? to_json(resized.report) : to_text(resized.report);
    target = new_graph(resized.graph);
    return text;
  };
  return report ? give_text(report, run) : guarded(run);
}

sw_status* sw_extract(const sw_graph* graph, const sw_extract_options* options, sw_graph** result) {
  return guarded([&] {
    sw_graph*& target = required(result, "result");
    const sw_extract_options given = read_sized(options, "options");
    target = new_graph(
        extract(required(graph, "graph").graph,
                {texts(given.inputs, given.input_count, "inputs"),
                 texts(given.outputs, given.output_count, "outputs"), text_or_empty(given.output)}));
  });
}
