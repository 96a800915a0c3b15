// Runs constant nodes within limits on work and memory, and remembers what came of it. A rewrite may be tried
// several times, and no weight is then computed twice.
#pragma once

#include <unordered_map>

#include "engine/rewrite/passes/folding/plan.h"
#include "engine/rewrite/passes/rounding.h"

namespace shapewright {

/// One op on certain constants, whichever node asks for it.
struct Computation {
  size_t number = 0;
  /// Those that are known by their address, which must therefore stay taken.
  std::vector<std::shared_ptr<const Tensor>> weights = {};
  std::vector<Bulk> bulks = {};  // by output, once it has run
  bool is_exact = true;
  std::vector<Estimate> results = {};  // empty unless the caller has put them here
  std::string refusal = {};            // why it is not to be folded, if so
  /// Whether the last digits of its inputs may matter, so that the runtime must compute those too.
  bool needs_runtime_inputs = false;
};

class ConstantRunner {
 public:
  /// The limits follow from the bytes of the model's weights, and those that it may grow by.
  ConstantRunner(int64_t weights, int64_t growth);

  /// `makers` has the computation of each node whose result `node` reads, but for constants.
  Computation& computation_of(const Node& node, const std::unordered_map<const Node*, Computation*>& makers);
  /// One result for each output, or else none and a refusal. `held` bytes of earlier results are in memory.
  std::vector<Estimate> run(Computation& computation, const Node& node, int64_t opset,
                            std::span<const Estimate* const> inputs, int64_t held);

 private:
  std::string charge(const Node& node, int64_t opset, std::span<const Estimate* const> inputs, int64_t held);

  int64_t most_held_;
  int64_t most_work_;
  double work_ = 0;
  std::unordered_map<std::string, Computation> computations_;
};

}  // namespace shapewright
