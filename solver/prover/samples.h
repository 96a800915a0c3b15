// A few sets of sizes that meet all the facts. Most false claims fail on one of them, at no cost.
#pragma once

#include "solver/prover/fact_set.h"

namespace shapewright {

class Samples {
 public:
  Samples();

  /// Gives the symbols of `e` a value in every sample.
  void cover(Expr e);
  /// The samples, whose symbols include all that have been covered.
  std::span<const Assignment> all() const { return samples_; }
  /// A sample at which `condition` is `truth`, or null.
  const Assignment* find(Expr condition, bool truth);
  /// The value of `e`, if it is the same at all samples.
  std::optional<int64_t> common_value(Expr e);

  /// Moves or drops the samples that break `condition`, the newest of `facts`.
  void restrict(Expr condition, const FactSet& facts);
  /// `witness` meets the facts and has all symbols covered.
  void add(Assignment witness);
  /// Values for all covered symbols. They meet the facts if there is any sample.
  const Assignment& base() const { return samples_.empty() ? last_dropped_ : samples_[0]; }

 private:
  bool repair(Assignment& sample, size_t index, Expr condition, const FactSet& facts) const;

  std::vector<Assignment> samples_;
  Assignment last_dropped_;
  size_t replaced_ = 0;
};

}  // namespace shapewright
