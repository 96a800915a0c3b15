// A model compiled for running: what holds at all sizes. Any number of executors, on any threads, share one.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "engine/ir/model.h"
#include "engine/ops/concrete/datum.h"

namespace shapewright::exec {

/// Where a run finds a symbol that is not an input's dimension.
struct SymbolSource {
  const Atom* symbol;
  const Value* value;
  size_t index;
  bool is_element;  // of the value's data, or else one of its dimensions
};

/// A node that must run.
struct Task {
  const Node* node;
  int64_t opset;
  /// Rises along a region. See `Plan::is_needed_after`.
  uint32_t time;
  /// For the expressions in the node's attributes.
  std::vector<SymbolSource> symbols;
};

class Plan {
 public:
  /// A node that nothing reads runs, as in other runtimes, since it may be a check. With `all`, so does one
  /// whose result inference knows.
  enum class Nodes : uint8_t { needed, all };

  /// Inference must have run on `model`, which must outlive the plan and not change. Inlines its function
  /// calls. Throws Error, naming them all, if ops that must run have no kernel.
  explicit Plan(Model& model, Nodes nodes = Nodes::needed);

  const Model& model() const { return model_; }
  /// Without the nodes that only feed constants, shapes or nothing.
  std::span<const Task> tasks(const Region& region) const { return tasks_[region.id]; }

  /// The data that the model holds for a value that no run can change, perhaps unaligned; or null.
  const Tensor* constant(const Value& value) const { return values_[value.id].constant; }
  /// The same, or the default of an input, aligned. A weight that needs a copy for this gets one, once.
  const Datum& aligned_data(const Value& value) const;
  /// Whether the value is a constant, or computed from constants alone.
  bool is_weight(const Value& value) const { return values_[value.id].is_weight; }
  /// The data of such a value, perhaps unaligned. Plain kernels compute it on each call. Throws Error.
  Tensor evaluate_weight(const Value& value) const;
  /// What `make` returned the first time that the node's id came with this key. It lives as long as the plan.
  template <class T, class Make>
  const T& kept(uint32_t node, std::string key, const Make& make) const {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const void>& slot = kept_[{node, std::move(key)}];
    if (!slot) slot.reset(new T(make()));
    return *static_cast<const T*>(slot.get());
  }

  /// Whether every element is an integer expression of the inputs' dimensions.
  bool follows_from_sizes(const Value& value) const { return values_[value.id].follows_from_sizes; }
  /// Whether a later task of the value's region, or that region's end, reads it.
  bool is_needed_after(const Value& value, const Task& task) const {
    return values_[value.id].last_use > task.time;
  }

 private:
  struct ValueFacts {
    const Tensor* constant = nullptr;
    bool is_weight = false;
    bool follows_from_sizes = false;
    bool is_of_sizes = false;  // computed from shapes and constants alone
    uint32_t evaluations = 0;  // of ops, to compute a weight
    uint32_t last_use = 0;
  };

  bool makes_weights(const Node& node) const;
  void classify(const Value& value);
  void classify(const Region& region);
  void schedule(const Region& region);
  void need(const Value* value);
  std::vector<SymbolSource> symbols_of(const Node& node) const;
  void check_kernels() const;

  const Model& model_;
  Nodes nodes_;
  std::vector<ValueFacts> values_;        // by id
  std::vector<std::vector<Task>> tasks_;  // by region id
  std::vector<const Atom*> input_sizes_;
  std::unordered_map<const Atom*, SymbolSource> sources_;
  uint32_t time_ = UINT32_MAX;
  mutable std::recursive_mutex mutex_;
  mutable std::map<std::pair<uint32_t, std::string>, std::shared_ptr<const void>> kept_;
  mutable std::unordered_map<uint32_t, Datum> aligned_;  // by value id
};

/// `If`, `Loop`, `Scan` or `SequenceMap`.
bool is_control_flow(const Node& node);

}  // namespace shapewright::exec
