#include "engine/rewrite/passes/sizes/slice_forms.h"

#include <algorithm>

#include "engine/analysis/disputes/disputed_slices.h"
#include "engine/analysis/inference_context.h"
#include "engine/rewrite/passes/sizes/large_sizes.h"

namespace shapewright {
namespace {

/// A failed proof adds its counterexample to the samples, which sharpens the next guess.
constexpr int kMostGuesses = 8;

/// Bounds that need no clamping. They are right whenever the window is in bounds.
Bounds plain_bounds(Expr extent, const Window& window) {
  const Expr start = select(eq(window.count, 0), 0, window.start);
  const Expr last = window.start + (window.count - 1) * window.step;
  // Going down, the end is counted from the back, where "before index 0" has a number.
  const Expr end = select(gt(window.step, 0), last + 1, last - 1 - extent);
  return {start, select(eq(window.count, 0), 0, end), window.step};
}

Bounds undisputed(Bounds bounds) {
  if (is_disputed_end(bounds.end, bounds.step)) bounds.end = kInt64Min;
  return bounds;
}

bool has_ranks(const Node& slice) {
  return slice.input(0) && slice.input(0)->type.shape && slice.outputs.size() == 1 && slice.outputs[0] &&
         slice.outputs[0]->type.shape;
}

/// The bounds of a window that takes so many elements off each end, as a chain of fused slices does. To find
/// them so spares the work of simplifying the plain bounds.
std::optional<Bounds> trimming_bounds(Scope& scope, Expr extent, const Window& window) try {
  constexpr int64_t kMostTrimmed = 1 << 24;
  if (window.step != 1 || !window.count.has_cases() || extent.symbols().size() != 1) return std::nullopt;
  const auto front = at_large_sizes(window.start);
  const auto back = at_large_sizes(extent - window.start - window.count);
  const auto is_few = [&](std::optional<int64_t> count) { return count >= 0 && count < kMostTrimmed; };
  if (!is_few(front) || !is_few(back)) return std::nullopt;
  const Bounds bounds{*front, *back == 0 ? kInt64Max : -*back, 1};
  const bool is_proved = scope.proves_quickly(same_indices(clamp_bounds(extent, bounds), window));
  return is_proved ? std::optional(bounds) : std::nullopt;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

/// Guesses constant bounds from what the window is at sample sizes, and proves the guess.
class ConstantSearch {
 public:
  ConstantSearch(Scope& scope, Expr extent, const Window& window, const Bounds& given)
      : scope_(scope), extent_(extent), window_(window), given_(given) {}

  Bounds run() {
    for (int guess = 0; guess < kMostGuesses; ++guess) {
      observe();
      const auto candidate = next_candidate();
      if (!candidate) break;
      if (scope_.proves(same_indices(clamp_bounds(extent_, *candidate), window_))) return *candidate;
      rejected_.push_back(*candidate);
    }
    return given_;
  }

 private:
  struct Observation {
    int64_t extent;
    Window window;
    Bounds given;
  };

  static void offer(std::vector<Expr>& list, Expr value) {
    if (value.is_constant() && std::ranges::count(list, value) == 0) list.push_back(value);
  }

  void observe() {
    const bool forward = given_.step.offset() > 0;
    starts_ = {forward ? 0 : -1};
    ends_ = {forward ? kInt64Max : kInt64Min};
    for (const Expr relative : {Expr(0), extent_}) {
      offer(starts_, given_.start - relative);
      offer(ends_, given_.end - relative);
    }
    offer(ends_, 0);
    seen_.clear();
    const std::array parts{extent_, window_.start, window_.count, given_.start, given_.end};
    for (const Expr part : parts) scope_.samples(part);
    for (const Assignment& sample : scope_.samples(0)) {
      std::array<int64_t, parts.size()> values{};
      if (!std::ranges::all_of(parts, [&, index = size_t{0}](Expr part) mutable {
            const auto value = evaluate(part, sample);
            values[index++] = value.value_or(0);
            return value.has_value();
          })) {
        continue;
      }
      const auto [extent, start, count, given_start, given_end] = values;
      seen_.push_back({extent, {start, count, given_.step}, {given_start, given_end, given_.step}});
      if (count <= 0) continue;
      const Expr end = start + (count - 1) * given_.step + (forward ? 1 : -1);
      for (const int64_t relative : {int64_t{0}, extent}) {
        offer(starts_, start - relative);
        offer(ends_, end - relative);
      }
    }
  }

  bool fits(const Bounds& bounds) const {
    return std::ranges::count(rejected_, bounds) == 0 &&
           std::ranges::all_of(seen_, [&](const Observation& at) {
             const Bounds concrete{bounds.start.is_constant() ? bounds.start : at.given.start,
                                   bounds.end.is_constant() ? bounds.end : at.given.end, bounds.step};
             return same_indices(clamp_bounds(at.extent, concrete), at.window) == 1;
           });
  }

  /// Both constant if possible, and otherwise one constant beside the given other.
  std::optional<Bounds> next_candidate() const {
    for (const Expr start : starts_) {
      for (const Expr end : ends_) {
        if (fits({start, end, given_.step})) return Bounds{start, end, given_.step};
      }
    }
    if (given_.start.is_constant() || given_.end.is_constant()) return std::nullopt;
    for (const Expr start : starts_) {
      if (fits({start, given_.end, given_.step})) return Bounds{start, given_.end, given_.step};
    }
    for (const Expr end : ends_) {
      if (fits({given_.start, end, given_.step})) return Bounds{given_.start, end, given_.step};
    }
    return std::nullopt;
  }

  Scope& scope_;
  Expr extent_;
  Window window_;
  Bounds given_;
  std::vector<Expr> starts_;
  std::vector<Expr> ends_;
  std::vector<Observation> seen_;
  std::vector<Bounds> rejected_;
};

}  // namespace

bool is_constant(const Bounds& bounds) {
  return bounds.start.is_constant() && bounds.end.is_constant() && bounds.step.is_constant();
}

bool has_computed_operand(const Node& node) {
  return std::any_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Value* input) { return input && !input->constant; });
}

bool has_constant_form(Scope& scope, Expr extent, const Bounds& bounds) {
  return is_constant(ConstantSearch(scope, extent, clamp_bounds(extent, bounds), bounds).run());
}

size_t SliceForms::KeyHash::operator()(const Key& key) const {
  const ExprHash hash;
  return hash(key.extent) + 31 * hash(key.window.start) + 961 * hash(key.window.count);
}

void SliceForms::remember(const Node& slice) {
  if (windows(slice)) originals_[&slice] = Operands(slice.inputs.begin() + 1, slice.inputs.end());
}

const SliceForms::Operands* SliceForms::original(const Node& node) const {
  const auto found = originals_.find(&node);
  return found == originals_.end() ? nullptr : &found->second;
}

std::optional<std::vector<AxisCut<Bounds>>> SliceForms::given_bounds(const Node& node) const {
  return node.is("Slice") && has_ranks(node) ? slice_bounds(InferenceContext(analysis_, node)) : std::nullopt;
}

std::optional<std::vector<AxisCut<Window>>> SliceForms::windows(const Node& slice) try {
  if (!has_ranks(slice)) return std::nullopt;
  const Shape& shape = *slice.inputs[0]->type.shape;
  std::vector<AxisCut<Window>> found;
  if (slice.is("Slice")) {
    const auto cuts = given_bounds(slice);
    if (!cuts) return std::nullopt;
    Scope& scope = *analysis_.scope(*slice.region);
    for (const auto& [axis, bounds] : *cuts) {
      const Window raw = clamp_bounds(shape[axis], bounds);
      const Window window{scope.simplify(raw.start), scope.simplify(raw.count), scope.simplify(raw.step)};
      Form& form = forms_[{&scope, shape[axis], window}];
      if (!form.given || is_constant(bounds)) form.given = undisputed(bounds);
      found.push_back({axis, window});
    }
  } else {
    found = static_slice_windows(slice, shape.size());
  }
  std::ranges::sort(found, {}, &AxisCut<Window>::axis);
  return found;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

Bounds SliceForms::written(Scope& scope, Expr extent, const Window& window) {
  Form& form = forms_[{&scope, extent, window}];
  if (form.best) return *form.best;
  if (!form.given) form.given = trimming_bounds(scope, extent, window);
  if (!form.given) {
    const Bounds plain = plain_bounds(extent, window);
    form.given = {scope.simplify(plain.start), scope.simplify(plain.end), plain.step};
  }
  form.best = form.given;
  if (is_constant(*form.given) || !form.given->step.is_constant()) return *form.best;
  try {
    form.best = ConstantSearch(scope, extent, window, *form.given).run();
  } catch (const ExprOverflow&) {  // the given bounds stand
  }
  return *form.best;
}

}  // namespace shapewright
