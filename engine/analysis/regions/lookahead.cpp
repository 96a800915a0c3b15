// Follows one branch of an If through the nodes after it, to see whether one of them refuses what it gives.
#include <algorithm>
#include <array>
#include <set>

#include "engine/analysis/regions/control_flow.h"
#include "engine/analysis/scalar.h"
#include "engine/ops/custom_op.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

constexpr size_t kMostNodesAhead = 256;

// A definition also refuses what only the spec forbids: ONNX Runtime takes an empty tensor through a Softmax
// along any axis. These lists have the refusals that the two are tested to share.
constexpr auto kShareAllRefusals = std::to_array<std::string_view>(
    {"Add", "Concat", "Div", "Gemm", "MatMul", "Mul", "Reshape", "Squeeze", "Sub", "Where"});
/// Of the data, and of a recurrent op's states.
constexpr auto kShareRefusalsOfRank =
    std::to_array<std::string_view>({"AveragePool",   "BatchNormalization",
                                     "Conv",          "ConvTranspose",
                                     "DepthToSpace",  "Einsum",
                                     "Flatten",       "GRU",
                                     "Gather",        "GlobalAveragePool",
                                     "GlobalMaxPool", "InstanceNormalization",
                                     "LSTM",          "LayerNormalization",
                                     "MaxPool",       "Pad",
                                     "RNN",           "ReduceMean",
                                     "ReduceSum",     "Resize",
                                     "Slice",         "Split",
                                     "Tile",          "Transpose",
                                     "Unsqueeze"});
constexpr size_t kFirstState = 5;

void forget_outputs(const Node& node) {
  for (Value* output : node.outputs) {
    if (!output) continue;
    output->type = {};
    output->contents.reset();
    output->constant.reset();
  }
}

}  // namespace

/// It learns no fact, so a refusal rests on nothing but the nodes that lead to it. The types that it leaves
/// on later values are replaced when inference gets there.
class ControlFlow::Lookahead {
 public:
  Lookahead(Analysis& analysis, const Analysis::Frame& frame) : analysis_(analysis), frame_(frame) {}

  std::optional<Refusal> follow(const Region& branch) {
    for (const Value* output : branch.outputs()) sources_.try_emplace(output);
    std::vector<const Node*> holders;
    for (const Region* taken = &branch; taken->parent && taken->parent->is("If") && taken->parent->region;
         taken = taken->parent->region) {
      const Node& holder = *holders.emplace_back(taken->parent);
      if (!pass_on(*taken) || !walk(std::next(holder.position), holder.region->nodes.end())) break;
    }
    for (const Node* holder : holders) forget_outputs(*holder);
    return std::move(refusal_);
  }

 private:
  using Place = std::list<Node*>::const_iterator;

  /// These return whether to go on.
  bool walk(Place place, Place end) {
    for (; place != end; ++place) {
      Node& node = **place;
      if (!analysis_.infers_demands_ && analysis_.dead_[node.id]) continue;
      if (++visited_ > kMostNodesAhead || !(node.is("If") ? enter(node) : infer(node))) return false;
    }
    return true;
  }

  bool infer(Node& node) {
    forget_outputs(node);
    if (!definition_of(node)) return true;
    const std::vector<const Value*> read = sources_among(node.inputs);
    try {
      analysis_.infer_node(node, frame_);
    } catch (const Analysis::NeverRuns&) {
      if (!read.empty() && is_refused_by_both(node)) refusal_ = trace(node, read);
      return false;
    }
    for (const Value* output : node.outputs) {
      if (output && !read.empty()) sources_[output] = read;
    }
    return true;
  }

  bool enter(const Node& node) {
    forget_outputs(node);
    const auto known = scalar_of(node.input(0));
    if (!known || !known->is_constant()) return true;
    Region* const* branch = node.attribute<Region*>(*known == 0 ? "else_branch" : "then_branch");
    if (!branch) return false;
    for (Value* value : (*branch)->initializers) {
      if (value->initializer) Analysis::adopt_constant(*value, value->initializer);
    }
    conditions_.push_back(node.inputs[0]);
    const bool goes_on = walk((*branch)->nodes.begin(), (*branch)->nodes.end()) && pass_on(**branch);
    conditions_.pop_back();
    return goes_on;
  }

  bool pass_on(const Region& branch) {
    const std::vector<Value*>& outputs = branch.parent->outputs;
    if (outputs.size() != branch.outputs().size()) return false;
    for (size_t index = 0; index < outputs.size(); ++index) {
      Value* given = branch.outputs()[index];
      if (!outputs[index]) continue;
      outputs[index]->type = given->type;
      outputs[index]->contents = given->contents;
      if (auto read = sources_among({given}); !read.empty()) sources_[outputs[index]] = std::move(read);
    }
    return true;
  }

  /// Those of `values`, and of the conditions that lead here, that come from the branch.
  std::vector<const Value*> sources_among(const std::vector<Value*>& values) const {
    std::vector<const Value*> found = conditions_;
    found.insert(found.end(), values.begin(), values.end());
    std::erase_if(found, [&](const Value* value) { return !sources_.contains(value); });
    return found;
  }

  /// ONNX Runtime's `Concat` passes over an empty operand, whatever its rank.
  bool may_skip_other_rank(const Node& concat) const {
    std::set<size_t> ranks;
    std::set<size_t> ranks_with_elements;
    for (const Value* input : concat.inputs) {
      if (!input || !input->type.shape) continue;
      ranks.insert(input->type.shape->size());
      if (frame_.scope->proves(!is_empty(*input->type.shape)))
        ranks_with_elements.insert(input->type.shape->size());
    }
    return ranks.size() > 1 && ranks_with_elements.size() <= 1;
  }

  bool is_refused_by_both(Node& node) {
    if (!node.domain.empty()) return false;
    if (node.is("Concat") && may_skip_other_rank(node)) return false;
    if (std::ranges::count(kShareAllRefusals, node.op) > 0) return true;
    if (std::ranges::count(kShareRefusalsOfRank, node.op) == 0) return false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if ((index == 0 || index >= kFirstState) && refuses_rank(node, node.inputs[index])) return true;
    }
    return false;
  }

  /// Whether it fails even if all that is known of what comes from the branch is the rank of `operand`.
  bool refuses_rank(Node& node, Value* operand) {
    if (!sources_.contains(operand) || !operand->type.shape) return false;
    Shape sizes = *operand->type.shape;
    for (Expr& size : sizes) size = analysis_.symbols_.add_size(SymbolKind::unknown, *operand, &node);
    std::vector<Value> stand_ins(node.inputs.size());
    std::vector<Value*> inputs = node.inputs;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      if (!sources_.contains(input)) continue;
      stand_ins[index].type = Type::tensor(input->type.element);
      if (input == operand) stand_ins[index].type.shape = sizes;
      inputs[index] = &stand_ins[index];
    }
    std::swap(node.inputs, inputs);
    bool fails = false;
    try {
      analysis_.infer_node(node, frame_);
    } catch (const Error&) {
      fails = true;
    }
    std::swap(node.inputs, inputs);
    return fails;
  }

  Refusal trace(const Node& node, std::vector<const Value*> pending) const {
    Refusal refusal{{&node}};
    std::unordered_set<const Value*> seen;
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      if (!seen.insert(value).second) continue;
      if (value->producer) refusal.path.push_back(value->producer);
      refusal.reads_contents = refusal.reads_contents || value->contents;
      std::ranges::copy(sources_.at(value), std::back_inserter(pending));
    }
    return refusal;
  }

  Analysis& analysis_;
  Analysis::Frame frame_;
  /// For each value that comes from the branch, the others of that kind from which it is made.
  std::unordered_map<const Value*, std::vector<const Value*>> sources_;
  std::vector<const Value*> conditions_;  // of the later Ifs that the walk is in
  size_t visited_ = 0;
  std::optional<Refusal> refusal_;
};

std::optional<ControlFlow::Refusal> ControlFlow::later_refusal(const Region& branch) {
  Analysis& all = analysis_;
  const auto state = [&] {
    return std::tie(all.stops_, all.abbreviations_, all.facts_at_first_gap_, all.notes_varying_axes_);
  };
  const auto saved = std::apply([](const auto&... parts) { return std::tuple(parts...); }, state());
  const size_t symbols = all.symbols().mark();
  all.notes_varying_axes_ = false;
  auto refusal = Lookahead(all, {all.scope(branch), frame_.opsets, false, frame_.depth}).follow(branch);
  all.symbols_.release_names_since(symbols);
  state() = saved;
  return refusal;
}

}  // namespace shapewright
