#include "engine/api/editing/upkeep.h"

#include <algorithm>

#include "engine/analysis/any_size.h"
#include "engine/ir/order.h"
#include "engine/ir/values.h"

namespace sw::detail {
namespace {

/// Of an annotation.
enum class Outdated { nothing, shape, all };

Outdated difference(const ir::Analysis& analysis, const ir::Value& value, const ir::Type& was) {
  const ir::Type& is = value.type;
  const auto differ = []<class T>(T a, T b) { return a != b && a != T::unknown && b != T::unknown; };
  if (differ(was.kind, is.kind) || differ(was.element, is.element)) return Outdated::all;
  ir::Scope* scope = analysis.scope(*value.region);
  const auto still_holds = [&](Expr before, Expr now) {
    return before == now || !analysis.symbols().only_inputs(before) || scope->proves_quickly(eq(before, now));
  };
  const bool is_same =
      !scope || !was.shape || (is.shape && std::ranges::equal(*was.shape, *is.shape, still_holds));
  return is_same ? Outdated::nothing : Outdated::shape;
}

bool is_believed(const ir::Model& model, const ir::Node& node) {
  return !definition_of(node) && node.regions().empty() && !model.callee(node);
}

/// Subgraphs that no node holds yet are not reached from the main graph.
void infer_open_regions(State& state) {
  std::vector<std::pair<const ir::Region*, ir::Region*>> open(state.open_regions.begin(),
                                                              state.open_regions.end());
  std::ranges::sort(open, {}, [](const auto& entry) { return entry.first->id; });
  for (const auto& [region, outer] : open) {
    if (region->parent || !state.analysis->scope(*outer)) continue;
    state.analysis->open_region(*region, *outer);
    for (ir::Value* input : region->inputs) state.analysis->declare_region_input(*input);
    for (ir::Node* node : region->nodes) state.analysis->extend(*node);
  }
}

}  // namespace

void Upkeep::make_current() {
  if (doubt_ == Doubt::none) return;
  const Doubt earlier = std::exchange(doubt_, Doubt::none);  // a shape function may ask the graph something
  const bool was_changing = std::exchange(state_.is_changing, true);
  has_inferred_in_step_ = true;
  try {
    infer();
  } catch (...) {
    state_.is_changing = was_changing;
    doubt_ = std::max(earlier, Doubt::types);
    throw;
  }
  state_.is_changing = was_changing;
}

void Upkeep::check_that_it_runs() {
  if (doubt_ == Doubt::types) make_current();
}

void Upkeep::infer() {
  ir::Model& model = *state_.model;
  if (!std::exchange(are_types_of_undone_graph_, false))
    for_each_value(*model.graph,
                   [&](const ir::Value& value) { earlier_types_.try_emplace(&value, value.type); });
  do {
    owners_read_ = analysis_.owners().size();
    try {
      analysis_.infer_edited();
    } catch (const ir::Error&) {  // an outdated annotation may be all that is wrong
      if (!forget_outdated_annotations(true)) throw;
      continue;
    }
    if (!forget_outdated_annotations(false)) break;
  } while (true);
  infer_open_regions(state_);
  const std::vector<ir::Node*> dead = dead_nodes(model, *model.graph);
  dead_ = {dead.begin(), dead.end()};
  teachers_.clear();
  stands_for_.clear();
  earlier_types_.clear();
  earlier_operands_.clear();
  inferred_values_ = model.value_ids();
  are_calls_teachers_ = false;
  has_inferred_ = true;
}

/// The annotation on the output of an unknown op is believed, but it was written for the operands of that
/// time. Returns whether inference had read one that is now gone.
bool Upkeep::forget_outdated_annotations(bool has_failed) {
  const auto outdated = [&](const ir::Value& value, const ir::Type* was) {
    if (!was && earlier_types_.contains(&value)) was = &earlier_types_.at(&value);
    return !was || (has_failed && !value.type.shape) ? Outdated::nothing : difference(analysis_, value, *was);
  };
  bool was_read = false;
  std::unordered_map<const ir::Value*, Outdated> tainted;  // what comes of such an output
  for_each_node(*state_.model->graph, [&](const ir::Node& node) {
    const bool believes = is_believed(*state_.model, node);
    Outdated taint = Outdated::nothing;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const ir::Value* input = node.inputs[index];
      if (const auto found = tainted.find(input); found != tainted.end())
        taint = std::max(taint, found->second);
      if (!input || !believes) continue;
      const auto rewired = earlier_operands_.find({&node, index});
      taint =
          std::max(taint, outdated(*input, rewired == earlier_operands_.end() ? nullptr : &rewired->second));
    }
    for (ir::Value* output : node.outputs) {
      if (!output) continue;
      if (taint != Outdated::nothing) tainted[output] = taint;
      const Outdated what = believes || has_failed ? taint : std::max(taint, outdated(*output, nullptr));
      if (what == Outdated::nothing) continue;
      ir::Annotation rest = what == Outdated::all ? ir::Annotation{} : output->annotation;
      rest.dims.reset();
      if (rest == output->annotation) continue;
      was_read = was_read || believes || node.region->parent;
      if (is_in_step_) editor_.set_annotation(*output, rest);
      if (!is_in_step_) output->annotation = rest;
    }
  });
  return was_read;
}

void Upkeep::extend(ir::Node& node) {
  check_that_it_runs();
  const auto attempt = [&] {
    dead_.erase(&node);
    for_each_read(node, [&](const ir::Value& operand) { revive(operand); });
    analysis_.extend(node);
  };
  try {
    attempt();
  } catch (const ir::Error&) {  // it may clash only with a fact that is gone
    if (doubt_ == Doubt::none) throw;
    make_current();
    attempt();
  }
  if (state_.model->callee(node)) teachers_.insert(&node);
}

/// Lets the unused nodes that `value` comes of teach what they demand, now that they are needed.
void Upkeep::revive(const ir::Value& value) {
  std::vector<ir::Node*> found;
  const auto reach = [&](const ir::Value& operand) {
    if (dead_.erase(operand.producer) > 0) found.push_back(operand.producer);
  };
  reach(value);
  for (size_t next = 0; next < found.size();) for_each_read(*found[next++], reach);
  // An outer region is older than those in it.
  std::ranges::sort(found, {},
                    [&](const ir::Node* node) { return std::pair(node->region->id, places_.of(*node)); });
  try {
    for (ir::Node* node : found) {
      if (analysis_.scope(*node->region)) analysis_.extend(*node);
    }
  } catch (const ir::Error&) {
    doubt(Doubt::types);
  }
}

void Upkeep::note_rewiring(const ir::Value& old, ir::Value& value, std::span<const ir::Use> uses) {
  for (const ir::Use use : uses) {
    if (is_believed(*state_.model, *use.node) && !is_output(use))
      earlier_operands_.try_emplace({use.node, use.index}, old.type);
  }
  if (!has_inferred_) doubt(Doubt::facts);
  if (doubt_ != Doubt::types) revive(value);
  std::vector<ir::Use> readers;  // those whose results may depend on data that is not the same
  for (const ir::Use use : uses) {
    if (doubt_ == Doubt::types) return;
    ir::Scope* scope = analysis_.scope(*use.node->region);
    if (!scope || use.node == state_.model->graph->exit) continue;
    // What a subgraph gives has a say in the types of its node, and of a loop's next trip.
    if (is_output(use) || !are_alike(*scope, old.type, value.type)) return doubt(Doubt::types);
    const bool has_same_data =
        !old.constant && !value.constant && are_alike(*scope, old.contents, value.contents);
    if (has_same_data || is_believed(*state_.model, *use.node)) continue;
    if (!keeps_its_results(*use.node)) return doubt(Doubt::types);
    readers.push_back(use);
  }
  if (doubt_ == Doubt::none && !keeps_later_facts(old, value, uses, readers)) doubt(Doubt::facts);
  if (doubt_ == Doubt::none && value.id >= inferred_values_ && readers.empty())
    stands_for_.emplace(&value, stands_for_.contains(&old) ? stands_for_.at(&old) : &old);
}

/// Infers a node whose operand has the type that it had, but other data.
bool Upkeep::keeps_its_results(ir::Node& reader) {
  if (!definition_of(reader)) return false;
  note_removal(reader);  // it may demand less than it did
  const auto results = [](ir::Value& output) {
    return std::tie(output.type, output.contents, output.constant);
  };
  std::vector<ir::Value*> outputs = reader.outputs;
  std::erase(outputs, nullptr);
  std::vector<std::tuple<ir::Type, std::optional<ir::Contents>, std::shared_ptr<const ir::Tensor>>> saved;
  saved.reserve(outputs.size());
  for (ir::Value* output : outputs) saved.emplace_back(results(*output));
  bool is_same = true;
  state_.is_changing = true;
  try {
    dead_.contains(&reader) ? analysis_.update(reader) : analysis_.extend(reader);
  } catch (...) {  // the next inference says why
    is_same = false;
  }
  state_.is_changing = false;
  ir::Scope& scope = *analysis_.scope(*reader.region);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const auto& [type, contents, constant] = saved[index];
    is_same = is_same && are_alike(scope, type, outputs[index]->type) &&
              are_alike(scope, contents, outputs[index]->contents) && constant == outputs[index]->constant;
    results(*outputs[index]) = saved[index];
  }
  return is_same;
}

/// The two have one type under the facts. But a later node may have taught one only because it read `old`.
bool Upkeep::keeps_later_facts(const ir::Value& old, const ir::Value& value, std::span<const ir::Use> uses,
                               std::span<const ir::Use> readers) {
  const ir::Region& graph = *state_.model->graph;
  const auto place = [&](const ir::Node* node, uint64_t otherwise) {
    const ir::Node* top = lifted(const_cast<ir::Node*>(node), graph);
    return top ? places_.of(*top) : otherwise;
  };
  uint64_t first = UINT64_MAX;
  for (const ir::Use use : uses) first = std::min(first, place(use.node, 0));
  find_teachers();
  if (std::ranges::none_of(teachers_, [&](const ir::Node* node) { return place(node, first) >= first; }))
    return true;
  const auto teachers =
      alike_at_any_size(*state_.model, old, value, readers,
                        [&](const ir::Value& source, size_t axis) { return is_fixed(source, axis); });
  if (teachers) teachers_.insert(teachers->begin(), teachers->end());
  return teachers.has_value();
}

bool Upkeep::is_fixed(const ir::Value& value, size_t axis) const {
  const ir::Value& known = stands_for_.contains(&value) ? *stands_for_.at(&value) : value;
  if (!known.producer) return known.region == state_.model->graph;
  return known.id < inferred_values_ && definition_of(*known.producer) &&
         !analysis_.varies_before_checks(known, axis);
}

void Upkeep::find_teachers() {
  ir::Model& model = *state_.model;
  for (const ir::FactOwner& owner : analysis_.owners().subspan(owners_read_)) {
    if (!owner.node || owner.kind == ir::FactOwner::definition) continue;
    if (owner.node->region) teachers_.insert(owner.node);
    // Inference has discarded its copy of a function's body, and with it the way to the call.
    if (owner.node->region || model.functions.empty() || std::exchange(are_calls_teachers_, true)) continue;
    for_each_node(*model.graph, [&](const ir::Node& node) {
      if (model.callee(node)) teachers_.insert(&node);
    });
  }
  owners_read_ = analysis_.owners().size();
}

void Upkeep::note_removal(const ir::Node& node) {
  if (has_inferred_) find_teachers();
  if (!has_inferred_ || teachers_.contains(&node) || !node.regions().empty()) doubt(Doubt::facts);
}

void Upkeep::note_begin() {
  check_that_it_runs();
  is_in_step_ = true;
  has_inferred_in_step_ = false;
}

void Upkeep::note_end(bool is_undone) {
  is_in_step_ = false;
  if (doubt_ == Doubt::none || is_undone) earlier_operands_.clear();
  if (!is_undone) return;
  earlier_types_.clear();
  are_types_of_undone_graph_ = has_inferred_in_step_;
  doubt_ = has_inferred_in_step_ ? Doubt::types : Doubt::facts;
}

}  // namespace sw::detail
