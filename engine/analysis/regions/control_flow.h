// Inference of the ops whose meaning is their regions': If, Loop, Scan and SequenceMap.
#pragma once

#include "engine/analysis/inference_context.h"

namespace shapewright {

/// A condition under which the Loop runs its body at least once.
Expr makes_a_trip(const Node& loop);

class ControlFlow {
 public:
  static bool handles(const Node& node);

  ControlFlow(Analysis& analysis, Node& node, const Analysis::Frame& frame);
  void infer();

 private:
  /// A number that each trip may change by the same step. Only `count_trips` proves that.
  struct Counter {
    Expr start;
    int64_t step;
    Expr after(Expr trips) const { return start + step * trips; }
  };
  /// A value that goes round a loop, as far as it is the same on every trip.
  struct Carried {
    Type type;  // with kVaries for what changes
    std::optional<Contents> contents;
    std::optional<Counter> counter = {};
  };
  /// A later node that fails, by the spec and in ONNX Runtime, whenever a branch is taken.
  struct Refusal {
    std::vector<const Node*> path;  // that node, and then those that lead to it from the branch
    bool reads_contents = false;    // whether a value on the way could be folded
  };
  class Lookahead;
  /// Gives the body's inputs that are not carried their types, and the body's scope its first facts.
  using Entry = std::function<void(Scope&)>;

  Region& region(std::string_view attribute) const;
  /// Infers `body` in `scope`, which is its own. False if it can never run.
  bool try_region(Region& body, Scope& scope);
  void set_output(size_t index, Type type, std::optional<Contents> contents = std::nullopt);
  /// Turns each kVaries outside sequences into a new size of `value`.
  void name_sizes(Type& type, const Value& value, SymbolKind kind);
  /// `type` with kVaries for the sizes that belong to one trip.
  Type outside_trip(Type type) const;

  // if.cpp
  void infer_if();
  void take_branch(Region& branch);
  void take_forced_branch(Region& branch, Expr condition, const Refusal& refusal);

  // lookahead.cpp
  std::optional<Refusal> later_refusal(const Region& branch);

  // loop.cpp
  void infer_loop();
  void infer_scan();
  void infer_sequence_map();
  void start_value(Value& input, Type type, std::optional<Contents> contents = std::nullopt);
  /// Gives the body's inputs their types, and returns a new scope for it.
  Scope& start_trip(Region& body, const std::vector<Carried>& carried, size_t first_input,
                    const Entry& enter);
  /// Finds what stays the same of `carried`, which are the body's inputs and outputs from these positions
  /// on. Null if the body can never run.
  Scope* iterate(Region& body, std::vector<Carried>& carried, size_t first_input, size_t first_output,
                 const Entry& enter);
  Expr trip_count(const Region& body, Scope& inside);
  Type stacked(const Value& per_trip, Expr trips, int64_t axis);

  // trip_count.cpp
  /// For a Loop whose body is inferred, and had `stops` before it. If there is a count, the counters that are
  /// left in `carried` are proved.
  std::optional<Expr> count_trips(Region& body, std::vector<Carried>& carried, const Entry& enter,
                                  size_t stops);

  Analysis& analysis_;
  Node& node_;
  Analysis::Frame frame_;
  InferenceContext op_;
  size_t mark_;  // symbols from here on were made inside this node
};

/// What two types have in common. `merge` gives one size for two that differ.
Type join_types(const Type& a, const Type& b, const std::function<Expr(Expr, Expr)>& merge);

}  // namespace shapewright
