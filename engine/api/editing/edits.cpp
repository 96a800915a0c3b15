#include "engine/api/editing/edits.h"

#include <fmt/core.h>

#include <algorithm>

namespace sw::detail {
namespace {

std::string quoted(const ir::Value& value) { return "'" + ir::printable(value.name) + "'"; }

bool is_input(const ir::Value& value) {
  return !value.producer && std::ranges::count(value.region->inputs, &value) > 0;
}

}  // namespace

void Edits::begin(const std::string& name) {
  if (is_open_) throw Error("the graph has an open step already; commit or cancel that first");
  if (name.empty()) throw Error("a step needs a name");
  upkeep_.note_begin();
  editor_.start_trial();
  editor_.begin(ir::Author(*names_.insert(name).first), {});
  is_open_ = true;
  has_edited_ = false;
  first_node_ = model_.node_ids();
  first_value_ = model_.value_ids();
  first_region_ = model_.region_ids();
  imports_ = model_.opsets.size();
  made_.clear();
}

/// Moves the nodes that `value` comes of before the first of `uses`. A use among those nodes would close a
/// cycle. With `spares_new_nodes`, one by a node of this step is taken off the list instead.
void Edits::bring_before(const ir::Value& value, std::vector<ir::Use>& uses, bool spares_new_nodes) {
  const ir::Region& region = *value.region;
  const auto first_reader = [&] {
    ir::Node* first = region.exit;
    for (const ir::Use use : uses) {
      ir::Node* reader = lifted(use.node, region);
      if (reader && places_.of(*reader) < places_.of(*first)) first = reader;
    }
    return first;
  };
  const uint64_t limit = places_.of(*first_reader());
  std::vector<ir::Node*> sources;
  std::unordered_set<const ir::Node*> is_source;
  const auto reach = [&](const ir::Value& operand) {
    ir::Node* node = operand.region == &region ? operand.producer : nullptr;
    if (node && places_.of(*node) >= limit && is_source.insert(node).second) sources.push_back(node);
  };
  reach(value);
  for (size_t next = 0; next < sources.size();) for_each_read(*sources[next++], reach);
  std::erase_if(uses, [&](ir::Use use) {
    const ir::Node* reader = lifted(use.node, region);
    if (!is_source.contains(reader) || (spares_new_nodes && reader->id >= first_node_))
      return is_source.contains(reader);
    throw Error(fmt::format("{} cannot read {}, which is computed from it: that would be a cycle",
                            describe(*reader), quoted(value)));
  });
  ir::Node& first = *first_reader();
  std::ranges::sort(sources, {}, [&](const ir::Node* node) { return places_.of(*node); });
  std::erase_if(sources, [&](const ir::Node* node) { return places_.of(*node) < places_.of(first); });
  for (ir::Node* node : sources) {
    editor_.move(*node, first);
    places_.note_move(*node);
  }
}

/// ONNX names an output by its value, which a node of the region must make.
ir::Value& Edits::as_output(ir::Value& value, ir::Region& region, bool may_stay) {
  if (may_stay && value.producer && value.region == &region) return value;
  return Access::target(Access::handle(state_, &region).op("Identity", {Access::handle(state_, &value)}));
}

void Edits::rename(ir::Value& value, std::string name) {
  if (!state_.names.empty()) state_.names.emplace(name, &value);
  editor_.rename(value, std::move(name));
}

void Edits::replace(ir::Value& old, ir::Value& value) {
  if (&old == &value) return;
  if (editor_.is_protected(old))
    throw Error(quoted(old) + " cannot be replaced, since a part of the file that is kept as bytes names it");
  std::vector<ir::Use> uses = old.uses;
  for (const ir::Use use : uses) {
    require_visible(state_, value, *use.node->region);
    if (use.node == model_.graph->exit && is_input(old))
      throw Error(quoted(old) +
                  " is an input and an output, and the two cannot share that name; use set_outputs");
  }
  bring_before(value, uses, true);
  std::map<ir::Node*, ir::Value*> outputs;  // by exit
  for (const ir::Use use : uses) {
    if (is_output(use) && !outputs.contains(use.node))
      outputs[use.node] = &as_output(value, *use.node->region, value.id >= first_value_ && !is_output(value));
  }
  for (const ir::Use use : uses)
    editor_.set_input(*use.node, use.index, is_output(use) ? outputs[use.node] : &value);
  for (const auto& [exit, output] : outputs) {
    state_.interface.clear();
    if (exit == model_.graph->exit) {
      rename(*output, old.name);
      rename(old, model_.unique_name(old.name));
    } else if (output->type == old.type) {  // it says what a loop without trips gives
      editor_.set_annotation(*output, old.annotation);
    }
  }
  loose_.push_back(&old);
  has_edited_ = true;
  upkeep_.note_rewiring(old, value, uses);
}

void Edits::set_input(ir::Node& node, size_t index, ir::Value* value) {
  if (index > node.inputs.size())
    throw Error(fmt::format("{} has {} operands, so there is no operand {}", describe(node),
                            node.inputs.size(), index));
  ir::Value* old = node.input(index);
  if (old == value && index < node.inputs.size()) return;
  std::vector<ir::Use> uses{{&node, static_cast<uint32_t>(index)}};
  if (value) {
    require_visible(state_, *value, *node.region);
    bring_before(*value, uses, false);
  }
  if (index < node.inputs.size()) {
    editor_.set_input(node, index, value);
  } else {
    std::vector<ir::Value*> inputs = node.inputs;
    inputs.push_back(value);
    editor_.set_inputs(node, inputs);
  }
  if (old) loose_.push_back(old);
  has_edited_ = true;
  old&& value ? upkeep_.note_rewiring(*old, *value, uses) : upkeep_.note_change();
}

void Edits::remove(ir::Node& node) {
  for (const ir::Value* output : node.outputs) {
    if (!output || output->uses.empty()) continue;
    const ir::Use use = output->uses.front();
    throw Error(fmt::format("{} cannot be removed: {} is {}", describe(node), quoted(*output),
                            is_output(use) ? "an output" : "read by " + describe(*use.node)));
  }
  if (editor_.is_kept(node))
    throw Error(describe(node) +
                " cannot be removed, since a part of the file that is kept as bytes names it");
  erase(node);
  has_edited_ = true;
}

void Edits::set_outputs(ir::Region& region, std::vector<ir::Value*> values) {
  const bool is_main = &region == model_.graph;
  if (values.empty()) throw Error("a graph needs at least one output");
  if (region.parent && values.size() != region.outputs().size())
    throw Error(fmt::format("{} takes {} outputs from this subgraph, not {}", describe(*region.parent),
                            region.outputs().size(), values.size()));
  std::unordered_map<std::string_view, const ir::Value*> inputs;
  for (const ir::Value* input : region.inputs) inputs.emplace(input->name, input);
  std::unordered_set<std::string_view> names;
  for (const ir::Value* value : values) {
    require_visible(state_, *value, region);
    const auto input = inputs.find(value->name);
    if (is_main && (!names.insert(value->name).second || (input != inputs.end() && input->second != value)))
      throw Error("the graph would have two inputs or outputs named " + quoted(*value));
    std::vector<ir::Use> uses{{region.exit, 0}};
    if (value->region != &region) bring_before(*value, uses, false);
  }
  const std::vector<ir::Value*> given = values;
  for (auto next = values.begin(); next != values.end(); ++next) {
    if (!is_main || !is_input(**next))
      *next = &as_output(**next, region, is_main || std::find(values.begin(), next, *next) == next);
  }
  for (size_t index = 0; is_main && index < values.size(); ++index) {
    if (values[index] == given[index]) continue;
    rename(*values[index], given[index]->name);
    rename(*given[index], model_.unique_name(given[index]->name));
  }
  std::ranges::copy(region.outputs(), std::back_inserter(loose_));
  editor_.set_inputs(*region.exit, values);
  state_.interface.clear();
  has_edited_ = true;
  upkeep_.note_change();
}

void Edits::admit(ir::Node& node) {
  std::vector<const ir::Value*> outer;
  for_each_read(node, [&](const ir::Value& operand) {
    if (operand.region != node.region && lifted(&node, *operand.region)) outer.push_back(&operand);
  });
  for (const ir::Value* operand : outer) {
    std::vector<ir::Use> uses{{&node, 0}};
    bring_before(*operand, uses, false);
  }
  upkeep_.extend(node);
}

void Edits::note_new(ir::Value& value) {
  if (is_open_ && value.id >= first_value_) made_.push_back(&value);
}

void Edits::erase(ir::Node& node) {
  for_each_read(node, [&](ir::Value& operand) { loose_.push_back(&operand); });
  upkeep_.note_removal(node);
  editor_.erase(node);
}

void Edits::remove_unused() {
  loose_.insert(loose_.end(), made_.begin(), made_.end());
  while (!loose_.empty()) {
    ir::Value* value = loose_.back();
    loose_.pop_back();
    // A subgraph that no node holds yet is still being built.
    if (!value || !value->region || !value->uses.empty() || editor_.is_protected(*value) ||
        !lifted(value->region->exit, *model_.graph))
      continue;
    if (ir::Node* node = value->producer) {
      if (!is_used(*node) && !editor_.is_kept(*node)) erase(*node);
    } else if (!is_input(*value)) {
      editor_.erase_initializer(*value);
    }
  }
}

void Edits::commit() {
  if (!has_edited_) return cancel();
  try {
    remove_unused();
    upkeep_.check_that_it_runs();
  } catch (...) {
    cancel();
    throw;
  }
  editor_.finish();
  editor_.end_trial(true);
  upkeep_.note_end(false);
  is_open_ = false;
}

void Edits::cancel() {
  const bool has_changed = editor_.finish();
  editor_.end_trial(false);
  upkeep_.note_end(has_changed);
  is_open_ = false;
  loose_.clear();
  if (has_changed) {
    places_.forget();
    state_.interface.clear();
    state_.names.clear();
  }
  ir::Author nobody("");
  nobody.is_repeat = true;
  editor_.step(nobody, std::span<ir::Node* const>(), [&] {
    std::erase_if(state_.open_regions, [&](const auto& entry) {
      const ir::Region& region = *entry.first;
      if (region.id < first_region_) return false;
      editor_.set_inputs(*region.exit, {});
      while (!region.nodes.empty()) erase(*region.nodes.back());
      return true;
    });
    // Only what the step made goes, and not an older node that it was the one to read.
    for (size_t left = made_.size(); left > 0; --left) {
      ir::Value& value = *made_[left - 1];
      if (!value.region || !value.uses.empty() || is_input(value)) continue;
      if (!value.producer) editor_.erase_initializer(value);
      if (value.producer && !is_used(*value.producer)) erase(*value.producer);
    }
  });
  loose_.clear();
  if (model_.opsets.size() == imports_) return;
  const auto is_unused = [&](const ir::Opset& opset) {
    return std::ranges::none_of(made_, [&](const ir::Value* value) {
      return value->region && value->producer && value->producer->domain == opset.domain;
    });
  };
  model_.opsets.erase(std::remove_if(model_.opsets.begin() + static_cast<ptrdiff_t>(imports_),
                                     model_.opsets.end(), is_unused),
                      model_.opsets.end());
}

}  // namespace sw::detail
