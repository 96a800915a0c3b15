// TOSA's integer profile from a graph in QDQ form.
//
// Every op is first lowered for floats. A `QuantizeLinear` then looks at the TOSA ops that make its operand,
// back to each `DequantizeLinear`, and writes them again for integers, with the arithmetic of LiteRT's
// reference kernels. The float ops are left unused, and so are not printed. Where there is no integer form,
// they stay.
#pragma once

#include <set>

#include "engine/formats/tosa/integers/quantised.h"

namespace shapewright::convert {

class Quantiser {
 public:
  explicit Quantiser(TosaFunction& to) : to_(to) {}

  /// The scale and the zero point broadcast to `x`. The zero point has the type of the integers.
  Result dequantise(Result x, Result scale, Result zero);
  Result quantise(Result x, Result scale, Result zero);
  /// `x`, which has whole numbers, as int32; or null.
  Result quantise_exactly(Result x) { return on_levels(x, {sw::ElementType::int32, 1, 0}); }
  /// `equal`, `greater` or `greater_equal`, in integers if both operands are dequantised.
  Result compare(const std::string& name, Result a, Result b);
  /// Whether `op` is where `quantise` found no integer form.
  bool rounds_floats(Result op) const { return roundings_.contains(op); }

  /// The integers that `x` was dequantised from, moved as it was since.
  std::optional<Quantised> integers_of(Result x);
  /// The elements of a constant, which may be dequantised.
  std::optional<std::vector<double>> reals_of(Result x);

 private:
  // Each gives null or nothing where there is no such form.

  // quantiser.cpp
  std::optional<Quantised> moved_integers(Result x);
  /// `x`, quantised.
  Result on_levels(Result x, const Levels& levels);
  Result find_on_levels(Result x, const Levels& levels);
  Result through_order(Result x, const Levels& levels);
  Result by_sign(Result x, const Levels& levels);
  Result selected(Result x, const Levels& levels);
  /// The same op on other data, which comes first among its operands.
  Result again(Result x, const Results& data);

  // arithmetic.cpp
  /// `x` in integers, mostly wide ones, that are not yet rounded to any levels.
  std::optional<Quantised> accumulated(Result x);
  /// Integers of 8 or 16 bits with one scale.
  std::optional<Quantised> narrow(Result x);
  std::optional<Quantised> filtered(Result x, Result more_bias);
  std::optional<Quantised> biased(Result x);
  /// Both on a common scale that is finer by `headroom` bits; with 0, by as many as LiteRT takes for a sum.
  std::optional<std::pair<Quantised, Quantised>> aligned(Result first, Result second, int headroom);
  std::optional<Quantised> summed(Result x, int headroom);
  std::optional<Quantised> multiplied(Result x);
  std::optional<Quantised> totalled(Result x);
  Result resized(Result x, const Levels& levels);
  Result averaged(Result x, const Levels& levels);
  Result summed_windows(Result x, const Quantised& input, const Levels& levels);

  // tables.cpp
  /// Any function of the single elements of one tensor.
  Result tabulated(Result x, const Levels& levels);
  Result look_up(Result keys, const Integers& entries, sw::ElementType element);
  std::optional<Quantised> softmax(Result x);

  TosaFunction& to_;
  std::unordered_map<Result, std::optional<Quantised>> integers_;
  std::map<std::pair<Result, Levels>, Result> on_levels_;
  std::set<Result> roundings_;
  /// Of the searches under way, which is bounded so that a long chain of float ops cannot fill the stack.
  int depth_ = 0;
};

}  // namespace shapewright::convert
