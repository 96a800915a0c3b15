// The sizes at which `optimize --check` and `verify` run both graphs.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

struct TrialSizes {
  Assignment sizes;
  /// An earlier run may have stored the fact from `--assume`, so results outside it may differ.
  bool breaks_stored_fact = false;
  /// Whether a failure here may come of a size that is read from the data, and not of the inputs' sizes.
  bool data_may_decide = false;
};

/// Sizes at the edges inside the facts, just outside each fact, and with each axis moved alone. None of them
/// goes against the user's word.
std::vector<TrialSizes> trial_sizes(const Analysis& analysis);

/// At most so many sizes at which the model may run, the smallest first, but those with a 0 last. Those that
/// meet one of `suspects`, which may have other symbols too, are the last to be left out.
/// Once it has any, it looks for more only while `has_time` says so.
std::vector<Assignment> telling_sizes(const Analysis& analysis, std::span<const Expr> suspects, size_t most,
                                      const std::function<bool()>& has_time);

}  // namespace shapewright
