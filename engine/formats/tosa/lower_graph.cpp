// Walks an optimized graph, and lowers one node after another.
#include <algorithm>
#include <unordered_map>

#include "engine/formats/tosa/lowering.h"
#include "engine/formats/tosa/text.h"
#include "engine/formats/tosa/tosa.h"
#include "engine/ir/error.h"

namespace shapewright::convert {
namespace {

std::string describe(const sw::Node& node) {
  std::string name = node.name();
  for (const sw::Value& output : node.outputs()) {
    if (name.empty() && output) name = output.name();
  }
  return "node '" + printable(name) + "' (" + printable(node.op()) + ")";
}

const Lowering* find_lowering(std::string_view op) {
  for (const auto table : {indexing_lowerings, movement_lowerings, pointwise_lowerings, product_lowerings,
                           quantisation_lowerings, recurrent_lowerings, reduction_lowerings, resize_lowerings,
                           window_lowerings}) {
    const auto found = std::ranges::find(table(), op, &Lowering::op);
    if (found != table().end()) return &*found;
  }
  return nullptr;
}

std::string why_not_lowered(std::string_view op) {
  if (op == "If" || op == "Loop")
    return "its course is set by data or by a size that is not fixed, or is too long to unroll";
  if (op == "NonZero" || op == "NonMaxSuppression" || op == "Compress" || op == "Unique")
    return "the size of its result is set by data, and TOSA has no such op";
  return "the op has no lowering";
}

/// TOSA has no empty tensors, so the function is for the sizes at which no input and no slice is empty. The
/// inputs' types say the first. Gives the conditions for the second.
std::vector<std::string> assume_no_empty_tensors(sw::Graph& graph) {
  const auto assume = [&](const sw::Dim& size) {
    if (graph.prove(ge(size, 1)).verdict != sw::Proof::refuted ||
        graph.prove(lt(size, 1)).verdict != sw::Proof::refuted)
      return false;
    graph.assume(ge(size, 1));
    return true;
  };
  for (const sw::Value& input : graph.inputs())
    std::ranges::for_each(input.has_shape() ? input.shape() : sw::Shape{}, assume);
  std::vector<std::string> conditions;
  for (const sw::Node& node : graph.nodes()) {
    const auto slice = node.slice();
    if (!slice || slice->kind != sw::StaticSlice::symbolic) continue;
    for (const sw::Dim& count : slice->counts) {
      const std::string condition = graph.simplify(ge(count, 1)).to_string();
      if (assume(count)) conditions.push_back(condition + ", or else " + describe(node) + " is empty");
    }
  }
  return conditions;
}

bool is_empty(const sw::Value& value) {
  return value.has_shape() && std::ranges::count(value.shape(), sw::Dim(0)) > 0;
}

/// An empty output has no result, unless the function would then have none.
bool is_left_out(const sw::Graph& graph, const sw::Value& output) {
  return is_empty(output) && !std::ranges::all_of(graph.outputs(), is_empty);
}

/// Whether an int64 is an input, or is computed from data.
bool has_int64_data(const sw::Graph& graph) {
  const auto is_wide = [](const sw::Value& value) {
    return value && value.element() == sw::ElementType::int64;
  };
  const auto is_data = [&](const sw::Value& value) { return is_wide(value) && !value.constant(); };
  return std::ranges::any_of(graph.inputs(), is_wide) ||
         std::ranges::any_of(graph.nodes(), [&](const sw::Node& node) {
           return node.op() != "Shape" && std::ranges::any_of(node.outputs(), is_data);
         });
}

class GraphLowering {
 public:
  GraphLowering(const sw::Graph& graph, bool rounds_as_litert)
      : graph_(graph), to_(graph, rounds_as_litert), quantiser_(to_) {}

  /// Appends to the comments in `text`.
  void run(std::string& text) {
    for (const sw::Value& input : graph_.inputs()) {
      to_.begin("input '" + printable(input.name()) + "'");
      // An empty input, such as a cache at the first step, has no argument.
      const Result argument =
          stand_in(is_empty(input) ? "absent" : "", input, {},
                   input.has_shape() ? "" : "its rank is not known; give it with --shape");
      results_[input.id()] = at_border(to_, argument, true);
    }
    for (const sw::Node& node : graph_.nodes()) lower(node);
    Results outputs;
    for (const sw::Value& output : graph_.outputs()) {
      if (is_left_out(graph_, output)) continue;
      to_.begin("output '" + printable(output.name()) + "'");
      Result result = at_border(to_, result_of(output), false);
      // A TOSA file names each result after its place, so each needs an op of its own.
      while (result->name.empty() || result->name == "const" || std::ranges::count(outputs, result) > 0)
        result = to_.add({"identity", {result}, "", result->element, result->shape});
      outputs.push_back(result);
    }
    if (outputs.empty()) throw sw::Error("the graph has no outputs");
    const Results ops = needed_ops(to_, outputs);
    text += "// TOSA 1.0: " + target_of(ops) + "\n" + notes(ops);
    print_function(ops, outputs, text);
  }

 private:
  /// What keeps the function from a back end that takes only fixed sizes, or only integers.
  std::string notes(const Results& ops) const {
    std::string text;
    sw::Shape sizes;
    for (const Result op : ops) {
      if (op->name.empty()) sizes.insert(sizes.end(), op->shape.begin(), op->shape.end());
      if (quantiser_.rounds_floats(op)) text += "// " + op->node + " quantises a float\n";
    }
    if (dynamic_count(sizes) > 0) text += "// strict TOSA has no '?'" + to_.shape_advice(sizes) + "\n";
    return text;
  }

  Result stand_in(const char* name, const sw::Value& value, Results operands, std::string refusal) {
    TosaOp op{name, std::move(operands), "", value.element(),
              value.has_shape() ? value.shape() : sw::Shape{}};
    op.refusal = std::move(refusal);
    return to_.add(std::move(op));
  }

  Result result_of(const sw::Value& value) {
    Result& result = results_[value.id()];
    if (result) return result;
    const auto data = value.constant();
    return result = data ? to_.constant(*data) : stand_in("refused", value, {}, "it has no data");
  }

  /// Throws sw::Error.
  Results lowered(Site& site) {
    if (const std::string unknown = site.node.why_opaque(); !unknown.empty()) throw sw::Error(unknown);
    const Lowering* lowering = find_lowering(site.node.op());
    const sw::Value first = site.node.outputs().empty() ? sw::Value() : site.node.outputs()[0];
    const bool reads_sizes = site.node.op() == "Shape" || site.node.op() == "Size";
    if (const auto sizes = reads_sizes ? known_integers(first) : std::nullopt)
      return {to_.integers(sw::ElementType::int32, static_dims(first.shape()), *sizes)};
    if (reads_sizes)
      throw sw::Error("no TOSA op reads a dimension" +
                      to_.shape_advice(first.contents().value_or(sw::Shape{})));
    if (!lowering && site.node.op() != "Scan") throw sw::Error(why_not_lowered(site.node.op()));
    for (const auto& values : {site.node.inputs(), site.node.outputs()}) {
      for (const sw::Value& value : values) {
        if (value && !value.has_shape())
          throw sw::Error("the rank of '" + printable(value.name()) + "' is not known");
      }
    }
    if (!lowering) return scan(site);
    site.target = lowering->target;
    return lowering->lower(site);
  }

  /// Lowers the body once for each step.
  Results scan(const Site& site) {
    constexpr int64_t kMostNodes = 1 << 18;
    if (site.opset() < 9) throw sw::Error("it is lowered from opset 9 on");
    const sw::Graph body = find_attribute<sw::Graph>(site.node.attributes(), "body").value();
    const size_t states = site.operands.size() - site.attribute<int64_t>("num_scan_inputs", 1);
    const auto entry = [&](const char* name, size_t index) {
      const Integers list = site.attribute(name, Integers{});
      return index - states < list.size() ? list[index - states] : 0;
    };
    const auto axis_of = [&](const char* name, size_t index, size_t rank) {
      return static_cast<size_t>(entry(name, index) + static_cast<int64_t>(rank)) % rank;
    };
    const Result first = site.operands.at(states);
    const int64_t steps =
        to_.fixed(first->shape[axis_of("scan_input_axes", states, first->rank())], "the number of its steps");
    if (steps < 1 || (unrolled_ += steps * (std::ssize(body.nodes()) + 1)) > kMostNodes)
      throw sw::Error("it has no steps, or too many to unroll");
    std::vector<Results> made(body.outputs().size());
    for (int64_t step = 0; step < steps; ++step) {
      for (size_t index = 0; const sw::Value& input : body.inputs()) {
        Result value = index < states && step > 0 ? made[index].back() : site.operands[index];
        if (index >= states) {
          const int64_t place = entry("scan_input_directions", index) != 0 ? steps - 1 - step : step;
          value = to_.reshape(to_.cut(value, axis_of("scan_input_axes", index, value->rank()), place, 1),
                              input.shape());
        }
        results_[input.id()] = value;
        ++index;
      }
      for (const sw::Node& node : body.nodes()) lower(node);
      for (size_t index = 0; const sw::Value& output : body.outputs())
        made[index++].push_back(result_of(output));
    }
    to_.begin(describe(site.node));
    Results results;
    for (size_t index = 0; index < made.size(); ++index) {
      const size_t axis = index < states ? 0 : axis_of("scan_output_axes", index, made[index][0]->rank() + 1);
      if (index >= states && entry("scan_output_directions", index) != 0) std::ranges::reverse(made[index]);
      results.push_back(index < states ? made[index].back() : stacked(made[index], axis));
    }
    return results;
  }

  Result stacked(Results parts, size_t axis) {
    sw::Shape shape = parts[0]->shape;
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
    for (Result& part : parts) part = to_.reshape(part, shape);
    return to_.concat(parts, axis);
  }

  /// A refusal counts only if an output needs the node: most nodes that compute sizes are not needed.
  void lower(const sw::Node& node) {
    const std::vector<sw::Value> outputs = node.outputs();
    if (node.op() == "Constant" && node.why_opaque().empty()) return;
    to_.begin(describe(node));
    Site site{to_, quantiser_, node, {}, ""};
    Results data;  // the operands other than lists of sizes, whose own refusals would add nothing
    for (const sw::Value& input : node.inputs()) {
      site.operands.push_back(input ? result_of(input) : nullptr);
      if (input && !input.contents()) data.push_back(site.operands.back());
    }
    Results results;
    std::string refusal;
    try {
      results = lowered(site);
    } catch (const sw::Error& error) {
      refusal = error.what();
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (!outputs[index]) continue;
      results_[outputs[index].id()] =
          index < results.size() ? results[index] : stand_in("refused", outputs[index], data, refusal);
    }
  }

  sw::Graph graph_;
  TosaFunction to_;
  Quantiser quantiser_;
  int64_t unrolled_ = 0;                        // nodes
  std::unordered_map<size_t, Result> results_;  // by the id of the value
};

}  // namespace

std::optional<std::vector<int64_t>> Site::known(size_t index) const {
  const sw::Value value = node.inputs().at(index);
  if (const auto data = value.constant()) return data->integers();
  std::vector<int64_t> values;
  const auto contents = value.contents();
  for (const sw::Dim& element : contents.value_or(sw::Shape{})) {
    if (const auto number = to.facts().settled(element).constant()) values.push_back(*number);
  }
  return contents && values.size() == contents->size() ? std::optional(values) : std::nullopt;
}

std::vector<int64_t> Site::constants(size_t index, std::string_view name) const {
  if (!has(index)) return attribute(name, std::vector<int64_t>{});
  if (auto values = known(index)) return std::move(*values);
  throw sw::Error("its " + std::string(name) + " must be constant" +
                  to.shape_advice(node.inputs()[index].contents().value_or(sw::Shape{})));
}

std::vector<double> Site::reals(size_t index, std::string_view what) const {
  if (const auto data = node.inputs().at(index).constant()) return data->reals();
  throw sw::Error("its " + std::string(what) + " must be constant");
}

Result Site::weights() const {
  const bool is_hybrid = !operands[1]->data && operands[1]->element == sw::ElementType::float32 &&
                         !quantiser.integers_of(operands[0]);
  const auto values = is_hybrid ? quantiser.reals_of(operands[1]) : std::nullopt;
  if (!values) return operands[1];
  return to.constant(
      sw::Tensor::of_floats(static_dims(operands[1]->shape), {values->begin(), values->end()}));
}

size_t Site::axis_at(int64_t stated) const {
  const auto rank = static_cast<int64_t>(operands[0]->rank());
  if (stated < -rank || stated >= rank) throw sw::Error("its axis is out of range");
  return static_cast<size_t>(stated < 0 ? stated + rank : stated);
}

sw::Lowered lower_to_tosa(sw::Graph optimized, bool rounds_as_litert) {
  sw::Lowered tosa;
  for (const auto& [condition, origin] : optimized.requirements())
    tosa.requirements.push_back(condition.to_string() + ", from " + origin);
  std::ranges::move(assume_no_empty_tensors(optimized), std::back_inserter(tosa.requirements));
  if (has_int64_data(optimized))
    tosa.requirements.emplace_back("that each int64 fits in int32, as which TOSA holds it");
  const auto comment = [&](const std::string& line) { tosa.text += "// " + printable(line) + "\n"; };
  for (const sw::Value& input : optimized.inputs())
    comment((is_empty(input) ? "no argument for the empty " : "input ") + input.name() + ": " + input.type());
  for (const sw::Value& output : optimized.outputs())
    comment((is_left_out(optimized, output) ? "no result for the empty " : "output ") + output.name() + ": " +
            output.type());
  for (const std::string& requirement : tosa.requirements) comment("requires " + requirement);
  GraphLowering(optimized, rounds_as_litert).run(tosa.text);
  return tosa;
}

}  // namespace shapewright::convert
