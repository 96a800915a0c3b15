// The start of a run: checks the inputs against their declared types and the model's requirements.
#pragma once

#include "engine/ops/concrete/named_datum.h"
#include "engine/runtime/frame.h"

namespace shapewright::exec {

class InputBinder {
 public:
  explicit InputBinder(Frame& frame);

  /// Sets the frame's inputs and sizes. Throws Error if the inputs are not those that the model takes.
  void bind(std::span<const NamedDatum> inputs);

 private:
  void match_names(std::span<const NamedDatum> inputs);
  void take(const Value& input, const Datum* given);
  void check_dims(const Value& input) const;
  void check_requirements() const;

  Frame& frame_;
  const Model& model_;
  std::unordered_map<std::string_view, size_t> places_;
  std::vector<const Datum*> given_;
};

}  // namespace shapewright::exec
