// Running a graph as another runtime would, and comparing what two graphs give.
#pragma once

#include "engine/api/runtime.h"

namespace shapewright {

/// A float `y` passes for `x` if `|x - y| <= atol + rtol * |x|`. A view and a copy of the same values may be
/// summed in different orders.
struct Tolerance {
  /// Throws sw::BadOptions.
  Tolerance(double relative, double absolute);
  double rtol;
  double atol;
};

/// How `b` differs from `a`, if it does.
std::optional<std::string> difference(const Datum& a, const Datum& b, const Tolerance& tolerance);
/// "x: float32[2, 3], mask: int64[2]"
std::string describe_inputs(std::span<const NamedDatum> inputs);

/// It runs every node, and makes no check but the nodes' own.
class PlainRunner {
 public:
  PlainRunner(Model& model, const sw::Progress& progress,
              sw::detail::Runner::Mode mode = sw::detail::Runner::Mode::every_node);

  struct Outcome {
    std::span<const NamedDatum> outputs;  // until the next run
    std::optional<std::string> failure;
  };
  Outcome run(std::span<const NamedDatum> inputs);

 private:
  std::unique_ptr<sw::detail::Runner> runner_;
};

}  // namespace shapewright
