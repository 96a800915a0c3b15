// Converts the nodes of one graph or body, one after another.
#pragma once

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {

bool can_convert(const SourceNode& node);

class Translation {
 public:
  /// `nodes` of each body must be those that are needed, each after those that it reads.
  Translation(const SourceGraph& source, Builder& builder) : source_(source), to_(builder) {}

  /// Gives the outputs, once all checks have passed.
  Values run(const SourceBody& body, std::vector<Operand> inputs);

 private:
  void add(const SourceNode& node, bool is_read);
  Values convert(Call& call, const Conversion& conversion);
  Values run_inner(Builder& inner, const SourceBody& body, std::vector<Operand> inputs);
  Operand* hold(Operand operand) { return &store_.emplace_back(std::move(operand)); }
  Operand* operand(int tensor, bool keeps_packed = false);
  bool widen(Call& call);

  const SourceGraph& source_;
  Builder& to_;
  Checks checks_{to_};
  std::deque<Operand> store_;
  std::unordered_map<int, Operand*> operands_;  // by tensor
  std::unordered_map<const Operand*, Operand*> unpacked_;
  /// How often each body was converted, by its first output.
  std::shared_ptr<std::map<int, int>> attempts_ = std::make_shared<std::map<int, int>>();
};

}  // namespace shapewright::convert
