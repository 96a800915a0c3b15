#include "engine/adapt/opset/opset.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/adapt/opset/conversion.h"
#include "engine/ir/inline.h"
#include "engine/ops/opaque.h"
#include "engine/ops/schema.h"

namespace shapewright {
namespace {

constexpr int64_t kOldestOpset = 7;
/// ONNX Runtime loads no model of a later opset, so there the spec alone counts.
constexpr int64_t kNewestInRuntime = 28;
constexpr int64_t kSinceIntegerConstants = 9;

bool is_known(int64_t opset) { return what_is_unknown("", "Identity", opset, {}).empty(); }

/// That of the release of onnx which brought the opset. It is at least 4, so that no initializer need be an
/// input.
int64_t ir_version_for(int64_t opset) {
  constexpr std::array kFirstOpsets{10, 11, 12, 15, 19, 21, 23, 24, 25, 28};  // of IR version 5 and up
  return 4 + std::ranges::count_if(kFirstOpsets, [&](int first) { return first <= opset; });
}

/// The type by which the table of schemas has the op, or null.
const Type* data_of(const Node& node) {
  const Value* data = node.inputs.empty() && !node.outputs.empty() && node.op != "Constant"
                          ? node.outputs[0]
                          : node.input(node.op == "Where" ? 1 : 0);
  return data && node.domain.empty() ? &data->type : nullptr;
}

Support most_support(int64_t opset) {
  return opset > kNewestInRuntime ? Support::spec_only : Support::runtime;
}

bool loses_type(std::string_view op, const Type& data, int64_t from, int64_t to) {
  return support_of(op, to, data) < std::min(most_support(to), support_of(op, from, data));
}

void convert(Conversion& c, bool exact) {
  const Decomposition* parts = decomposition_of(c.node.op);
  const Type* data = data_of(c.node);
  const bool is_lost = data && loses_type(c.node.op, *data, c.from, c.to);
  // Only from opset 16 on does a `RoiAlign` have the coordinates that it takes by default.
  const bool lacks_mode = c.node.op == "RoiAlign" && c.from >= 16 && c.to < 16 &&
                          c.word("coordinate_transformation_mode", "") != "output_half_pixel";
  if (parts && (c.to < parts->since || is_lost || lacks_mode)) {
    if (exact && parts->rounds)
      throw Inexpressible{"written with other ops it rounds in another way, which --exact rules out"};
    if (!c.has_output(0)) throw Inexpressible{"it has no first output"};
    return parts->write(c);
  }
  if (is_lost) write_for_other_type(c);
  follow_versions(c);
}

/// Before opset 9 a `Constant` holds only floats, and an initializer anything.
void store_constants(Model& model) {
  std::vector<Node*> constants;
  for_each_node(*model.graph, [&](Node& node) {
    if (node.is("Constant") && node.outputs[0] && node.outputs[0]->constant) constants.push_back(&node);
  });
  for (Node* node : constants) {
    if (is_output(*node->outputs[0])) {
      Conversion output(model, *node, nullptr, 0, 0);
      output.replace_by(output.constant(*node->outputs[0]->constant));
      node = node->inputs[0]->producer;
    }
    Value& value = *std::exchange(node->outputs, {})[0];
    value.producer = nullptr;
    value.initializer = value.constant;
    value.region->initializers.push_back(&value);
    erase_node(*node);
  }
}

void set_version(std::vector<Opset>& opsets, int64_t version) {
  for (Opset& opset : opsets) {
    if (opset.domain.empty()) opset.version = version;
  }
}

void declare_opset(Model& model, int64_t opset) {
  const bool is_older = opset < model.opset("");
  if (model.opset("") == 0) model.opsets.push_back({});
  set_version(model.opsets, opset);
  for (Function& function : model.functions) set_version(function.opsets, opset);
  if (model.ir_version < 4)
    std::erase_if(model.graph->inputs, [](const Value* input) { return input->initializer; });
  // An old runtime looks at the IR version first. Types that are newer than the ops on them keep it up.
  const auto is_new = [](const Value* value) {
    return value->type.kind != TypeKind::tensor || value->type.element > ElementType::bfloat16;
  };
  const bool may_lower = is_older && model.functions.empty() &&
                         std::ranges::none_of(model.graph->inputs, is_new) &&
                         std::ranges::none_of(model.graph->initializers, is_new);
  model.ir_version = std::max(ir_version_for(opset), may_lower ? 0 : model.ir_version);
}

}  // namespace

void check_opset(int64_t opset) {
  int64_t newest = kOldestOpset;
  while (is_known(newest + 1)) ++newest;
  if (opset < kOldestOpset || opset > newest)
    throw Error(fmt::format("cannot write opset {}; choose one from {} to {}", opset, kOldestOpset, newest));
}

void inline_for_opset(Model& model, int64_t opset) {
  std::vector<const Function*> changing;
  const auto changes = [&](const Function& function) { return std::ranges::count(changing, &function) > 0; };
  for (size_t known = SIZE_MAX; std::exchange(known, changing.size()) != changing.size();) {
    for (const Function& function : model.functions) {
      const int64_t from = version_of(function.opsets, "");
      bool must = from > opset;
      for_each_node(*function.body, [&](const Node& node) {
        const Function* callee = model.callee(node);
        must = must || (callee ? changes(*callee)
                               : node.domain.empty() &&
                                     (has_changed(node.op, from, opset) ||
                                      !what_is_unknown("", node.op, opset, node.attributes).empty()));
      });
      if (must && !changes(function)) changing.push_back(&function);
    }
  }
  inline_calls(model, changes);
  std::vector<Function> kept;
  std::ranges::copy_if(model.functions, std::back_inserter(kept), std::not_fn(changes));
  for_each_node(*model.graph, [&](const Node& node) {
    if (model.callee(node) && changes(*model.callee(node)))
      throw Error(describe(node) + ": its function is nested too deep to be inlined");
  });
  model.functions = std::move(kept);
}

Obstacles convert_opset(Analysis& analysis, int64_t opset, bool exact) {
  Model& model = analysis.model();
  const int64_t from = model.opset("");
  if (from > 0 && from < kOldestOpset)
    throw Error(fmt::format("the model has opset {}, and only those from {} on can be converted", from,
                            kOldestOpset));
  std::vector<Node*> nodes;
  for_each_node(*model.graph, [&](Node& node) {
    if (node.domain.empty() && !model.callee(node)) nodes.push_back(&node);
  });
  Obstacles obstacles;
  for (Node* node : nodes) {
    const std::string name = describe(*node);
    const size_t first_new = model.node_ids();
    try {
      if (node->is_opaque) throw Inexpressible{why_opaque(*node, model.opsets)};
      Conversion conversion(model, *node, analysis.scope(*node->region), from, opset);
      convert(conversion, exact);
      auto written = node->position;
      while (written != node->region->nodes.begin() && (*std::prev(written))->id >= first_new) --written;
      for (; written != std::next(node->position); ++written) {
        const std::string lack = what_is_unknown("", (*written)->op, opset, (*written)->attributes);
        if (!lack.empty())
          throw Inexpressible{*written == node ? lack : "it would be written with other ops, but " + lack};
      }
    } catch (const Inexpressible& obstacle) {
      obstacles.emplace_back(name, obstacle.reason);
    } catch (const std::out_of_range&) {
      obstacles.emplace_back(name, "its attributes do not fit its operands");
    }
  }
  if (opset < kSinceIntegerConstants) store_constants(model);
  declare_opset(model, opset);
  return obstacles;
}

bool can_decompose(std::string_view op) { return decomposition_of(op) != nullptr; }

void decompose(Analysis& analysis, const std::function<bool(std::string_view)>& wanted) {
  Model& model = analysis.model();
  std::vector<Node*> nodes;
  for_each_node(*model.graph, [&](Node& node) {
    if (node.domain.empty() && !node.is_opaque && can_decompose(node.op) && wanted(node.op))
      nodes.push_back(&node);
  });
  for (Node* node : nodes) {
    Conversion conversion(model, *node, analysis.scope(*node->region), model.opset(""), model.opset(""));
    try {
      if (conversion.has_output(0)) decomposition_of(node->op)->write(conversion);
    } catch (const Inexpressible& obstacle) {
      throw Error(describe(*node) + ": " + obstacle.reason);
    } catch (const std::out_of_range&) {
      throw Error(describe(*node) + ": its attributes do not fit its operands");
    }
  }
}

Obstacles lost_types(const Analysis& converted, int64_t from,
                     const std::function<bool(const Value&)>& is_new) {
  const int64_t opset = converted.model().opset("");
  Obstacles obstacles;
  for_each_node(*converted.model().graph, [&](const Node& node) {
    const auto check = [&](std::string_view op, const Type& data, Support needed) {
      const Support found = support_of(op, opset, data);
      if (found >= std::min(needed, most_support(opset)) ||
          (data.element == ElementType::unknown && data.inner.empty()))
        return false;
      obstacles.emplace_back(
          describe(node),
          fmt::format("{} has no {} on {} there", found == Support::none ? "the spec" : "ONNX Runtime",
                      node.op, data.kind == TypeKind::tensor ? to_string(data.element) : to_string(data)));
      return true;
    };
    const Type* data = data_of(node);
    const bool is_added = !node.outputs.empty() && node.outputs[0] && is_new(*node.outputs[0]);
    if (!data || check(node.op, *data, is_added ? Support::runtime : support_of(node.op, from, *data)))
      return;
    // An opset that has a type at all has a Cast to it.
    for (const Value* output : node.outputs) {
      if (output)
        check("Cast", output->type,
              std::min(support_of("Cast", from, output->type),
                       node.is("Cast") ? Support::runtime : Support::spec_only));
    }
  });
  return obstacles;
}

std::string describe(const Obstacles& obstacles, int64_t opset) {
  std::string text = fmt::format("opset {} cannot express {} of the nodes", opset, obstacles.size());
  std::set<std::pair<std::string, std::string>> listed;
  const auto kind = [](const std::pair<std::string, std::string>& obstacle) {
    return std::pair(obstacle.first.substr(obstacle.first.rfind('(')), obstacle.second);
  };
  for (const auto& obstacle : obstacles) {
    if (!listed.insert(kind(obstacle)).second) continue;
    const auto others = std::ranges::count(obstacles, kind(obstacle), kind) - 1;
    text += fmt::format("\n  {}{}: {}", obstacle.first, others > 0 ? fmt::format(" and {} more", others) : "",
                        obstacle.second);
  }
  return text;
}

}  // namespace shapewright
