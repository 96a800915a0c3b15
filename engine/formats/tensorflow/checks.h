// Makes the graph fail where TensorFlow's op fails and ONNX's would answer.
//
// A check is a `GatherND` from a table of one row, at the count of the elements that break a condition. What
// it reads is the index by which each output is picked from a stack of one. So it is on the data path, and
// since it teaches no fact, nothing can be folded by assuming that it passes.
#pragma once

#include "engine/formats/tensorflow/builder.h"

namespace shapewright::convert {

struct Axis {
  sw::Value tensor;
  int64_t index;
};

/// `what` completes "it needs": "a true condition". The nodes of the check are named after it, since that
/// name is all that a runtime's error says. A demand that the facts prove adds no check.
class Checks {
 public:
  explicit Checks(Builder& builder) : to_(builder) {}

  /// That all elements are true. Throws sw::Error if one is false in every run.
  void demand(std::string_view what, const sw::Value& condition);
  void demand_at_most(std::string_view what, const sw::Value& lesser, const sw::Value& greater);
  void demand_equal(std::string_view what, const sw::Value& a, const sw::Value& b);
  void demand_not_negative(std::string_view what, const sw::Value& integers);
  void demand_at_least(std::string_view what, const Axis& axis, int64_t extent);
  void demand_same_extent(std::string_view what, const Axis& a, const Axis& b);
  /// Operands of different ranks pass: there the op allows a scalar.
  void demand_same_shape(std::string_view what, const sw::Value& a, const sw::Value& b);

  /// Adds the checks. Call it after the last op, as the success of any may prove one.
  void conclude();
  bool has_any() const { return static_cast<bool>(passed_); }
  /// The same tensor, once all checks have passed.
  sw::Value guarded(const sw::Value& output);

 private:
  struct Demand {
    std::string node;
    std::string what;
    sw::Value condition;
  };

  bool proves_each(sw::Dim (*relation)(const sw::Dim&, const sw::Dim&), const sw::Value& a,
                   const sw::Value& b);

  Builder& to_;
  std::vector<Demand> demands_;
  sw::Value passed_;  // [0], or null without checks
};

/// Adds a check at once, proved or not. Gives `[0]`, which the caller must put on the data path.
sw::Value check(Builder& to, std::string_view what, const sw::Value& condition);

/// The same tensor, through a `Split` into one part. That fails unless the axis has `length`, a vector of
/// one. Unlike a check it teaches the length, and `optimize` keeps what enforces a fact.
sw::Value of_length(Builder& to, const sw::Value& tensor, int64_t axis, const sw::Value& length);

/// Whether it reads the elements of an input, and not just sizes and constants.
bool is_of_data(const sw::Value& value);

/// Whether the facts, or the ops that make these integers, show that.
bool is_never_negative(Builder& to, const sw::Value& integers);

}  // namespace shapewright::convert
