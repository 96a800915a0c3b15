#include "engine/report/steps/replay.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

namespace shapewright::dump {
namespace {

constexpr size_t kMostChanged = 12;
constexpr size_t kMostUnused = 6;
constexpr size_t kMostProducers = 4;
constexpr size_t kMostReaders = 2;
/// A node with more is no help as context, and would be copied for each of its operands that changes.
constexpr size_t kMostOperands = 32;

using Nodes = std::vector<const NodeView*>;

bool is_fold(const NodeSketch& node) {
  return node.op == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1 &&
         node.inputs[0].is_constant && !node.outputs[0].is_constant;
}

/// Which stored constant stands for a folded tensor is of no interest, and its value is.
NodeSketch as_constant(NodeSketch node) {
  node.op = "Constant";
  node.outputs[0].is_constant = true;
  node.outputs[0].constant = node.inputs[0].constant;
  node.inputs.clear();
  return node;
}

void mark_changed(Picture& before, Picture& after) {
  for (auto& [was, old_mark] : before.nodes) {
    for (auto& [is, new_mark] : after.nodes) {
      if (old_mark == Mark::removed && new_mark == Mark::added && was->id == is->id && was->op == is->op)
        old_mark = new_mark = Mark::changed;
    }
  }
}

/// One claim for all axes of which the same was proved.
std::vector<Claim> condensed(std::span<const Claim> claims) {
  constexpr std::string_view kAxis = " on axis ";
  struct Group {
    Claim claim;     // without the axis in `about`
    size_t axis_at;  // where that was
    std::set<int> axes;
  };
  std::vector<Group> groups;
  for (Claim claim : claims) {
    const size_t at = claim.about.rfind(kAxis);
    int axis = -1;
    if (at != std::string::npos) {
      const char* start = claim.about.data() + at;
      const char* end =
          std::from_chars(start + kAxis.size(), claim.about.data() + claim.about.size(), axis).ptr;
      if (axis >= 0) claim.about.erase(at, end - start);
    }
    auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.claim.condition == claim.condition && other.claim.about == claim.about;
    });
    if (group == groups.end()) group = groups.insert(group, {std::move(claim), at, {}});
    if (axis >= 0) group->axes.insert(axis);
  }
  std::vector<Claim> result;
  for (auto& [claim, at, axes] : groups) {
    if (!axes.empty() && at <= claim.about.size())
      claim.about.insert(at,
                         fmt::format(" on {} {}", axes.size() == 1 ? "axis" : "axes", fmt::join(axes, ", ")));
    result.push_back(std::move(claim));
  }
  return result;
}

class Replay {
 public:
  Replay(Catalog& catalog, const RegionView& original, const RegionView& result) : catalog_(catalog) {
    // What the result still has was never given up, whether an output, `--keep` or a later step holds it.
    for (const NodeView* node : all_nodes(result)) {
      for (const TensorView* output : node->outputs) values_[output->id].stays = true;
    }
    for (const TensorView* output : original.outputs) values_[output->id].stays = true;
    const Nodes nodes = all_nodes(original);
    for (const NodeView* node : nodes) define(*node);
    settle(nodes);
  }

  StepView play(const Step& step, std::string number) {
    StepView view{std::move(number), &step, {}, {}, {}, {}, condensed(step.claims), {}, {}};
    for (const NodeSketch& node : step.before) view.before.push_back(catalog_.add(node));
    for (const NodeSketch& node : step.after)
      view.after.push_back(catalog_.add(is_fold(node) ? as_constant(node) : node));
    const Nodes readers = readers_of(view.after.empty() ? view.before : view.after, view);
    view.unused = apply(view.after);
    std::erase_if(view.unused, [&](const NodeView* node) {
      return stands_in(*node) || std::ranges::count(view.before, node->id, &NodeView::id) > 0;
    });
    for (const NodeView*& node : view.unused) node = as_it_reads(*node);

    Nodes removed;
    for (const NodeView* node : view.before)
      (is_kept(*node, view.after) ? view.kept : removed).push_back(node);
    add(view.picture_before, removed, Mark::removed, kMostChanged);
    add(view.picture_before, view.kept, Mark::context, kMostChanged);
    add(view.picture_before, view.unused, Mark::unused, kMostUnused);
    if (view.before.empty() && view.after.size() == 1 && view.after[0]->is("Identity"))
      add_constant(view.picture_before, view.after[0]->outputs[0], Mark::removed);
    add_producers(view.picture_before);
    add_readers(view.picture_before, readers);

    for (const NodeView* node : view.after) note_stand_in(*node);
    Nodes added = view.after;
    std::erase_if(added, [&](const NodeView* node) { return is_bypass(*node); });
    add(view.picture_after, added, Mark::added, kMostChanged);
    add(view.picture_after, view.kept, Mark::context, kMostChanged);
    add_producers(view.picture_after);
    for (const NodeView* node : std::span(view.after).first(std::min(view.after.size(), kMostChanged))) {
      if (!is_bypass(*node)) continue;
      add_producer(view.picture_after, node->inputs[0]);
      add_constant(view.picture_after, node->inputs[0], Mark::context);
    }
    add_readers(view.picture_after, readers);
    mark_changed(view.picture_before, view.picture_after);
    return view;
  }

 private:
  struct State {
    const NodeView* producer = nullptr;
    Nodes readers;  // some are no longer live
    int64_t needs = 0;
    bool stays = false;
    const TensorView* stand_in = nullptr;  // what its readers read since it was bypassed or folded
  };

  /// Gives the nodes that made these results so far.
  Nodes define(const NodeView& node) {
    Nodes replaced;
    for (const TensorView* output : node.outputs) {
      State& state = values_[output->id];
      if (state.producer) replaced.push_back(state.producer);
      state.producer = &node;
      state.stand_in = nullptr;
    }
    return replaced;
  }

  /// Gives the nodes that are no longer needed, the nearest first.
  Nodes apply(const Nodes& after) {
    Nodes replaced;
    for (const NodeView* node : after) std::ranges::copy(define(*node), std::back_inserter(replaced));
    settle(after);  // first, so that what the old and the new nodes both read is never given up
    return settle(replaced);
  }

  /// Counts the uses of nodes that have come to be needed or ceased to be. Gives the latter.
  Nodes settle(Nodes pending) {
    Nodes dropped;
    for (size_t next = 0; next < pending.size(); ++next) {
      const NodeView* node = pending[next];
      const bool is_needed = std::ranges::any_of(node->outputs, [&](const TensorView* output) {
        const State& state = values_[output->id];
        return state.producer == node && (state.needs > 0 || state.stays);
      });
      if (is_needed ? !live_.insert(node).second : live_.erase(node) == 0) continue;
      if (!is_needed) dropped.push_back(node);
      for (const TensorView* operand : operands_of(*node)) {
        State& state = values_[operand->id];
        state.needs += is_needed ? 1 : -1;
        if (is_needed) state.readers.push_back(node);
        if (state.producer && state.needs == (is_needed ? 1 : 0)) pending.push_back(state.producer);
      }
    }
    return dropped;
  }

  bool is_kept(const NodeView& node, const Nodes& after) {
    return std::ranges::any_of(node.outputs, [&](const TensorView* output) {
      const NodeView* producer = values_[output->id].producer;
      return live_.contains(producer) && std::ranges::count(after, producer) == 0;
    });
  }

  /// The record has an `Identity` or a `Constant` where the graph has only readers of another tensor.
  void note_stand_in(const NodeView& node) {
    if (node.outputs.size() != 1) return;
    State& state = values_[node.outputs[0]->id];
    if (node.is("Constant") && node.outputs[0]->is_constant) state.stand_in = node.outputs[0];
    if (node.is("Identity") && node.inputs.size() == 1 && node.inputs[0] && !state.stays &&
        resolve(node.inputs[0])->id != node.outputs[0]->id)
      state.stand_in = node.inputs[0];
  }

  bool stands_in(const NodeView& node) {
    if (node.outputs.size() != 1) return false;
    const State& state = values_[node.outputs[0]->id];
    return state.producer == &node && state.stand_in;
  }

  bool is_bypass(const NodeView& node) { return node.is("Identity") && stands_in(node); }

  const TensorView* resolve(const TensorView* tensor) {
    while (const TensorView* other = tensor ? values_[tensor->id].stand_in : nullptr) {
      if (std::exchange(tensor, other)->id == other->id) break;  // folded
    }
    return tensor;
  }

  const NodeView* as_it_reads(const NodeView& node) {
    const NodeView*& current = current_.emplace(&node, &node).first->second;
    std::vector<const TensorView*> inputs = node.inputs;
    for (const TensorView*& input : inputs) input = resolve(input);
    if (inputs == current->inputs) return current;
    NodeView copy = node;
    copy.inputs = std::move(inputs);
    return current = catalog_.keep(std::move(copy));
  }

  /// A few nodes outside the step that read what `nodes` make.
  Nodes readers_of(const Nodes& nodes, const StepView& view) {
    std::vector<uint32_t> pending;
    for (const NodeView* node : std::span(nodes).first(std::min(nodes.size(), kMostChanged))) {
      for (const TensorView* output : node->outputs) pending.push_back(output->id);
    }
    Nodes found;
    for (size_t next = 0; next < std::min(pending.size(), kMostOperands); ++next) {
      Nodes& readers = values_[pending[next]].readers;
      std::erase_if(readers, [&](const NodeView* reader) { return !live_.contains(reader); });
      for (const NodeView* reader : readers) {
        if (found.size() == kMostReaders) return found;
        if (stands_in(*reader)) {
          pending.push_back(reader->outputs[0]->id);
        } else if (reader->inputs.size() <= kMostOperands && std::ranges::count(found, reader) == 0 &&
                   std::ranges::count(view.before, reader->id, &NodeView::id) == 0) {
          found.push_back(reader);
        }
      }
    }
    return found;
  }

  static void add(Picture& picture, const Nodes& nodes, Mark mark, size_t most) {
    for (const NodeView* node : std::span(nodes).first(std::min(nodes.size(), most)))
      picture.nodes.emplace_back(node, mark);
    picture.left_out += nodes.size() - std::min(nodes.size(), most);
  }

  void add_producer(Picture& picture, const TensorView* tensor) {
    tensor = resolve(tensor);
    if (!tensor || tensor->is_constant) return;
    const NodeView* producer = values_[tensor->id].producer;
    if (!producer || !live_.contains(producer) || producer->inputs.size() > kMostOperands) return;
    const bool is_drawn = std::ranges::any_of(picture.nodes, [&](const auto& entry) {
      return std::ranges::count(entry.first->outputs, tensor->id, &TensorView::id) > 0;
    });
    if (!is_drawn) picture.nodes.emplace_back(as_it_reads(*producer), Mark::context);
  }

  /// A constant is drawn inside its readers, unless the step is about it.
  void add_constant(Picture& picture, const TensorView* tensor, Mark mark) {
    if (tensor->is_constant)
      picture.nodes.emplace_back(catalog_.keep({UINT32_MAX, "Constant", "", "", {}, {tensor}, {}, {}}), mark);
  }

  void add_producers(Picture& picture) {
    const size_t changed = picture.nodes.size();
    for (size_t index = 0; index < changed; ++index) {
      for (const TensorView* input : picture.nodes[index].first->inputs) {
        if (picture.nodes.size() < changed + kMostProducers) add_producer(picture, input);
      }
    }
  }

  void add_readers(Picture& picture, const Nodes& readers) {
    for (const NodeView* reader : readers) {
      const bool is_drawn = std::ranges::any_of(
          picture.nodes, [&](const auto& entry) { return entry.first->id == reader->id; });
      if (!is_drawn) picture.nodes.emplace_back(as_it_reads(*reader), Mark::context);
    }
  }

  Catalog& catalog_;
  std::unordered_map<uint32_t, State> values_;  // by id
  std::unordered_set<const NodeView*> live_;
  std::unordered_map<const NodeView*, const NodeView*> current_;  // the last answer of `as_it_reads`
};

}  // namespace

std::vector<StepView> replay(Catalog& catalog, const RegionView& original, const RegionView& result,
                             std::span<const Step> steps) {
  Replay state(catalog, original, result);
  std::vector<StepView> views;
  views.reserve(steps.size());
  size_t counted = 0;
  size_t since = 0;
  for (const Step& step : steps) {
    counted = std::max(counted, step.number);
    since = step.number == 0 ? since + 1 : 0;
    views.push_back(
        state.play(step, std::to_string(counted) + (since == 0 ? "" : "." + std::to_string(since))));
  }
  return views;
}

}  // namespace shapewright::dump
