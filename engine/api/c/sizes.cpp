// The C functions for sizes, proofs and slices.
#include <array>

#include "engine/api/c/arena.h"

using namespace sw;
using namespace sw::c;

namespace {

struct Operation {
  std::string_view name;
  Dim (*apply)(const Dim&, const Dim&);
};

constexpr std::array<Operation, 15> kOperations{
    {{"+", operator+ },
      {"-", operator- },
       {"*", operator* }, {"//", floor_div}, {"%", floor_mod}, {"min", min}, {"max", max}, {"==", eq},
        {"!=", ne}, {"<", lt}, {"<=", le}, {">", gt}, {">=", ge},
        {"and", operator&& },
         {
             "or",
             operator|| },
        }};

struct OwnedSlice : sw_slice {
  Arena arena;
};

sw_slice* new_slice(const StaticSlice& slice) {
  auto owned = std::make_unique<OwnedSlice>();
  Arena& arena = owned->arena;
  static_cast<sw_slice&>(*owned) = {slice.kind,
                                    slice.axes.size(),
                                    arena.keep_array(slice.axes),
                                    arena.keep_each(slice.starts),
                                    arena.keep_each(slice.counts),
                                    arena.keep_each(slice.steps),
                                    slice.shape.size(),
                                    arena.keep_each(slice.shape),
                                    slice.requirements.size(),
                                    arena.keep_each(slice.requirements)};
  return owned.release();
}

DynamicSlice slice_of(const sw_dynamic_slice& given) {
  const auto bounds = [&](const char* const* list, const char* name) {
    return texts<DimSpec>(list, given.count, name);
  };
  switch (given.dialect) {
    case SW_DIALECT_ONNX:
      return OnnxSlice{bounds(given.starts, "starts"),
                       bounds(given.ends, "ends"),
                       {given.axes, given.axes + (given.axes ? given.count : 0)},
                       given.steps ? bounds(given.steps, "steps") : std::vector<DimSpec>()};
    case SW_DIALECT_NUMPY: return NumpySlice{text(given.index, "index")};
    case SW_DIALECT_TENSORFLOW:
      return StridedSlice{bounds(given.starts, "starts"),
                          bounds(given.ends, "ends"),
                          bounds(given.steps, "steps"),
                          given.begin_mask,
                          given.end_mask,
                          given.ellipsis_mask,
                          given.new_axis_mask,
                          given.shrink_axis_mask};
    case SW_DIALECT_SIZED: return SizedSlice{bounds(given.starts, "starts"), bounds(given.ends, "ends")};
    default: throw Error(std::to_string(given.dialect) + " is not a dialect");
  }
}

}  // namespace

sw_status* sw_dim_text(sw_dim dim, const char** text) {
  return guarded([&] { required(text, "text") = required(dim.expression, "dim.expression").text; });
}

sw_status* sw_dim_evaluate(sw_dim dim, const sw_size* sizes, size_t count, int64_t* value) {
  return guarded([&] {
    Sizes given;
    for (const sw_size& size : array(sizes, count, "sizes"))
      given[text(size.name, "a size's name")] = size.value;
    required(value, "value") = dim_of(dim).evaluate(given);
  });
}

sw_status* sw_dim_apply(sw_dim a, const char* operation, sw_dim b, sw_dim* result) {
  return guarded([&] {
    const auto* found = std::ranges::find(kOperations, text(operation, "operation"), &Operation::name);
    if (found == kOperations.end())
      throw Error(std::string("'") + operation + "' is not an operation on sizes");
    const Dim made = found->apply(dim_of(a), dim_of(b));
    const sw_expression* operand = a.expression ? a.expression : b.expression;
    required(result, "result") = operand ? operand->arena->keep(made) : sw_dim{nullptr, made.evaluate({})};
  });
}

sw_status* sw_graph_dim(const sw_graph* graph, const char* text, sw_dim* dim) {
  return guarded([&] {
    const Dim parsed = required(graph, "graph").graph.dim(c::text(text, "text"));
    required(dim, "dim") = graph->arena->keep(parsed);
  });
}

sw_status* sw_graph_assume(sw_graph* graph, sw_dim condition) {
  return guarded([&] { required(graph, "graph").graph.assume(dim_of(condition)); });
}

sw_status* sw_graph_prove(const sw_graph* graph, sw_dim claim, sw_proof* proof) {
  return guarded([&] {
    const auto [verdict, sizes] = required(graph, "graph").graph.prove(dim_of(claim));
    const int answer = verdict == Proof::proved    ? SW_PROVED
                       : verdict == Proof::refuted ? SW_REFUTED
                                                   : SW_UNKNOWN;
    write_sized(proof, {0, answer, graph->arena->keep_each(sizes), sizes.size()}, "proof");
  });
}

sw_status* sw_graph_simplify(const sw_graph* graph, sw_dim size, sw_dim* result) {
  return guarded([&] {
    const Dim simple = required(graph, "graph").graph.simplify(dim_of(size));
    required(result, "result") = graph->arena->keep(simple);
  });
}

sw_status* sw_graph_requirements(const sw_graph* graph, const sw_requirement** list, size_t* count) {
  return guarded([&] {
    std::vector<sw_requirement> kept;
    for (const auto& [condition, origin] : required(graph, "graph").graph.requirements())
      kept.push_back({graph->arena->keep(condition), graph->arena->keep(origin)});
    required(list, "list") = graph->arena->keep_array(kept);
    required(count, "count") = kept.size();
  });
}

sw_status* sw_make_static(const sw_dynamic_slice* dynamic, sw_slice** slice) {
  return guarded([&] {
    sw_slice*& result = required(slice, "slice");
    const sw_dynamic_slice given = read_sized(&required(dynamic, "dynamic"), "dynamic");
    result = new_slice(make_static(
        texts<DimSpec>(given.shape, given.rank, "shape"), slice_of(given),
        {texts(given.assume, given.assume_count, "assume"), texts(given.sizes, given.size_count, "sizes")}));
  });
}

sw_status* sw_node_slice(const sw_node* node, sw_slice** slice) {
  return guarded([&] {
    sw_slice*& result = required(slice, "slice");
    const auto found = required(node, "node").node.slice();
    result = found ? new_slice(*found) : nullptr;
  });
}

void sw_slice_free(sw_slice* slice) { delete static_cast<OwnedSlice*>(slice); }
