// The context in which an op's definition runs during inference: symbolic sizes, with a prover behind them.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

class InferenceContext final : public OpContext {
 public:
  InferenceContext(Analysis& analysis, const Node& node, const Analysis::Frame& frame);
  /// For reading a node of a region that runs, after inference. It teaches no facts.
  InferenceContext(Analysis& analysis, const Node& node);

  const Contents* contents(size_t index) const override;
  const Tensor* constant(size_t index) const override;
  Expr simplify(Expr e) override { return frame_.scope->simplify(e); }
  Expr fresh_size(Freshness why, Expr low, std::optional<Expr> high) override;
  Expr abbreviate(Expr size, Expr high) override;
  void limit_to_precision(Expr size, int bits) override;

  /// Why the last requirement could not be learned, as lines for an error; or empty.
  const std::string& conflict() const { return conflict_; }

 private:
  const Type& input_type(size_t index) const override { return node().inputs[index]->type; }
  bool learn(Expr condition) override;
  bool prove(Expr condition) override { return frame_.scope->proves(condition); }
  bool is_plain(Expr condition) const;
  const Value& first_output() const;
  void bound(Expr size, Expr low, std::optional<Expr> high);

  Analysis& analysis_;
  Analysis::Frame frame_;
  std::string conflict_;
};

}  // namespace shapewright
