// Finds tensors of the second model that equal one of the first. Each spares all later comparisons the way
// back past it. Names and places only say which pairs to try.
#include <algorithm>

#include "engine/verify/models/proof/walk.h"

namespace shapewright::proof {
namespace {

constexpr size_t kMostGuesses = 6;
constexpr size_t kFarthestGuess = 200;
constexpr size_t kMostAncestors = 400;

bool may_be_equal(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](Expr left, Expr right) {
    return left == right || (!left.is_constant() && !right.is_constant() && !(left - right).is_constant());
  });
}

}  // namespace

bool Walk::is_twin(Form& other, Form& form) {
  if (!sameness_.are_equal(other, form, true)) return false;
  for (size_t axis = 0; axis < form.shape.size() && !form.value->region->parent; ++axis)
    second_.respell(form.shape[axis], other.shape[axis]);
  return true;
}

void Walk::guess_twin(Form& form) {
  const Value* namesake = first_.named(form.value->name);
  if (namesake && may_be_equal(first_.form(namesake)->shape, form.shape) &&
      is_twin(*first_.form(namesake), form))
    return;
  const auto found = terms_.find(form.anchor);
  if (found == terms_.end()) return;
  auto& [all, last] = found->second;
  for (const bool is_spelled_alike : {true, false}) {
    size_t guesses = 0;
    for (size_t step = 0; step < std::min(all.size(), kFarthestGuess) && guesses < kMostGuesses; ++step) {
      const size_t at = (last + step) % all.size();
      Form& other = *all[at];
      if (!other.is_in_reach || other.type != form.type || (other.shape == form.shape) != is_spelled_alike ||
          !may_be_equal(other.shape, form.shape))
        continue;
      ++guesses;
      if (!is_twin(other, form)) continue;
      last = at + 1;
      return;
    }
  }
}

/// Tries to prove each tensor that `values` of the second model come from equal to the first model's tensor
/// of that name, the earliest first. Returns whether that joined any.
bool Walk::join_namesakes(std::span<const Value* const> values) {
  std::vector<const Value*> ancestors;
  const auto add = [&](const Value* value) {
    const bool is_open = value && value->producer && second_.has_form(*value) &&
                         second_.form(value)->id > forms_of_first_ && ancestors.size() < kMostAncestors;
    if (is_open && tried_by_name_.insert(value).second) ancestors.push_back(value);
  };
  std::ranges::for_each(values, add);
  // NOLINTNEXTLINE(modernize-loop-convert): it grows
  for (size_t at = 0; at < ancestors.size(); ++at)
    std::ranges::for_each(ancestors[at]->producer->inputs, add);
  std::ranges::stable_sort(ancestors, {}, [&](const Value* value) { return second_.form(value)->id; });

  const std::vector<Doubt> doubts = sameness_.doubts;
  if (!ancestors.empty()) first_apart_.reset();
  bool has_joined = false;
  for (const Value* own : ancestors) {
    const Value* theirs = first_.named(own->name);
    if (!theirs || first_.form(theirs) == second_.form(own)) continue;
    if (sameness_.are_equal(*first_.form(theirs), *second_.form(own))) {
      has_joined = true;
    } else if (!first_apart_) {
      first_apart_ = {theirs, own};
    }
  }
  sameness_.doubts = doubts;
  return has_joined;
}

}  // namespace shapewright::proof
