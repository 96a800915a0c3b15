// Runs If, Loop, Scan and SequenceMap. Values pass in and out of a region without a copy.
#pragma once

#include <functional>

#include "engine/runtime/frame.h"
#include "engine/runtime/plan/layout.h"

namespace shapewright::exec {

class ControlFlow {
 public:
  /// `run_region` runs a region whose inputs are set in `frame`.
  ControlFlow(Frame& frame, std::function<void(const Region&)> run_region)
      : frame_(frame), run_region_(std::move(run_region)) {}

  /// Throws CannotRun for a fault of the node itself.
  void run(const Node& node);

 private:
  /// One output of every iteration so far.
  struct Stack {
    ElementType element = ElementType::unknown;
    Dims dims;
    int64_t count = 0;
    std::vector<std::byte> bytes;

    void push(const Datum& datum);
  };
  /// Kept from run to run for its memory.
  struct State {
    std::vector<Datum> carried;
    std::vector<Stack> stacks;
  };

  void run_if(const Node& node);
  void run_loop(const Node& node);
  void run_scan(const Node& node);
  void run_sequence_map(const Node& node);

  /// The carried values are the node's inputs from `first`, and the body's inputs from the same place.
  State& begin(const Node& node, size_t first, size_t carried, size_t stacks);
  void iterate(const Region& body, size_t first, State& state);
  void set_carried_outputs(const Node& node, State& state);
  void set_stacked_output(const Value& output, const Value& item, Stack& stack, int64_t axis, bool reversed);
  void set_slice(const Value& input, const Tensor& whole, size_t axis, int64_t index);
  template <class T>
  void set_scalar(const Value& input, ElementType element, T value);
  int64_t scalar(const Value* value, const char* what);
  const Datum& input(const Node& node, size_t index);

  Frame& frame_;
  std::function<void(const Region&)> run_region_;
  std::unordered_map<const Node*, State> states_;
  Dims dims_;
};

}  // namespace shapewright::exec
