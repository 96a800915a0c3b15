#include "engine/verify/models/proof/sameness.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/verify/models/proof/difference.h"
#include "engine/verify/models/proof/integers.h"
#include "engine/verify/models/proof/tables.h"
#include "engine/verify/terms/plain_index.h"

namespace shapewright::proof {
namespace {

/// How many tensors one comparison may write out.
constexpr int kFuel = 3000;
constexpr int kFuelOfGuess = 200;
/// At how many positions, one by one, it may compare.
constexpr int64_t kMostPlaces = 1 << 18;
constexpr int kDeepest = 150;
constexpr size_t kMostDoubts = 32;
constexpr int64_t kMostPositions = int64_t{1} << 22;

bool is_one_of(const ElementTerm& term, std::initializer_list<std::string_view> functions) {
  return term.kind == ElementTerm::apply && std::ranges::count(functions, term.function) > 0;
}

std::optional<double> number_in(const ElementTerm& term) {
  if (term.kind == ElementTerm::constant) return term.number;
  return term.kind == ElementTerm::read ? form_of(term).number : std::nullopt;
}

/// The operand of an op that gives it back bit for bit, as `x * 1` does.
std::optional<size_t> unchanged_operand(const ElementTerm& term) {
  if (term.kind != ElementTerm::apply || term.operands.size() != 2) return std::nullopt;
  const bool adds_integers =
      term.function == "Add" && !is_float(static_cast<ElementType>(term.type.offset()));
  for (const size_t side : {0, 1}) {
    const auto other = number_in(term.operands[1 - side]);
    if (!other || term.operands[side].type != term.type) continue;
    const bool is_zero = *other == 0 && !std::signbit(*other);
    if (*other == 1 && (is_one_of(term, {"Mul", "And"}) || (side == 0 && is_one_of(term, {"Div", "Pow"}))))
      return side;
    if (is_zero && (adds_integers || term.function == "Or" || (side == 0 && term.function == "Sub")))
      return side;
  }
  return std::nullopt;
}

/// The operand that a `Where` takes, if its condition is a stored element.
std::optional<size_t> chosen_operand(const ElementTerm& term) {
  if (!is_one_of(term, {"Where"}) || term.operands.size() != 3 || term.operands[0].kind != ElementTerm::read)
    return std::nullopt;
  const ElementTerm& condition = term.operands[0];
  const Tensor* mask = constants_of(condition.index) ? data_of(form_of(condition)) : nullptr;
  const auto offset = mask ? offset_in(*mask, condition.index, {}) : std::nullopt;
  return offset ? std::optional<size_t>(mask->integer(*offset) != 0 ? 1 : 2) : std::nullopt;
}

/// The read of a tensor whose elements are known from sizes, as a size.
ElementTerm as_size(ElementTerm term) {
  if (term.kind != ElementTerm::read) return term;
  const auto& integers = form_of(term).integers;
  return integers && !integers->empty() ? listed_element(form_of(term).shape, *integers, term.index) : term;
}

bool reads_constant(const ElementTerm& term) {
  return term.kind == ElementTerm::read && data_of(form_of(term));
}

}  // namespace

bool are_close(double a, double b, double scale) {
  return a == b || (std::isfinite(a - b) &&
                    std::abs(a - b) <= kConstantTolerance * std::max({std::abs(a), std::abs(b), scale}));
}

std::optional<int64_t> offset_in(const Tensor& data, const Index& index, const Assignment& positions) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const int64_t at = evaluate(index[axis], positions).value_or(-1);
    if (at < 0 || at >= data.dims[axis]) return std::nullopt;
    offset = offset * data.dims[axis] + at;
  }
  return offset;
}

bool Sameness::may_round(Expr type) const {
  return is_over_reals_ && (type == terms::type_number(ElementType::float32) ||
                            type == terms::type_number(ElementType::float64));
}

bool Sameness::proves(Expr claim) {
  if (claim == 1) return true;
  const Expr whole = implies(all_of(premises_), claim);
  return is_guess_ ? facts_.proves_quickly(whole) : facts_.proves(whole);
}

bool Sameness::proves_or_doubts(Expr claim) {
  if (proves(claim)) return true;
  if (!is_guess_ && doubts.size() < kMostDoubts) doubts.push_back({all_of(premises_), claim});
  return false;
}

bool Sameness::are_equal(const Index& a, const Index& b) {
  return std::ranges::equal(a, b, [&](Expr left, Expr right) { return proves_or_doubts(eq(left, right)); });
}

Index Sameness::position(const Index& extents) {
  Index at;
  for (const Expr extent : extents) {
    if (extent == 1) {
      at.emplace_back(0);
      continue;
    }
    if (positions_.size() == extents_.size())
      positions_.push_back(pool_.new_symbol(fmt::format("position{}", positions_.size()), kAnySize));
    at.push_back(positions_[extents_.size()]);
    extents_.push_back(extent);
    premises_.push_back(lt(at.back(), extent));
  }
  return at;
}

bool Sameness::holds_at_each(Index at, const Index& extents, const std::function<bool(const Index&)>& holds) {
  const std::pair before{fuel_, depth_};
  size_t axis = 0;
  try {
    return holds(at);
  } catch (const NeedsPlace& need) {
    const auto is_needed = [&](Expr own) {
      return !own.is_constant() && std::ranges::count(need.position.symbols(), own.atom()) > 0;
    };
    axis = static_cast<size_t>(std::ranges::find_if(at, is_needed) - at.begin());
    if (axis == at.size()) throw;
  }
  if (!extents[axis].is_constant() || (places_left_ -= extents[axis].offset()) < 0) return false;
  for (int64_t place = 0; place < extents[axis].offset(); ++place) {
    std::tie(fuel_, depth_) = before;
    at[axis] = place;
    if (!holds_at_each(at, extents, holds)) return false;
  }
  return true;
}

bool Sameness::for_each_position(const Index& indices, const std::function<bool(const Assignment&)>& check) {
  std::vector<std::pair<const Atom*, int64_t>> ranges;  // each symbol, and one more than it can be
  int64_t count = 1;
  for (const Expr index : indices) {
    for (const Atom* symbol : index.symbols()) {
      if (std::ranges::count(ranges, symbol, &std::pair<const Atom*, int64_t>::first) > 0) continue;
      const auto place =
          static_cast<size_t>(std::ranges::find(positions_, Expr(*symbol)) - positions_.begin());
      const Interval range =
          facts_.scope->range(place < extents_.size() ? extents_[place] - 1 : Expr(*symbol));
      if ((place >= extents_.size() && range.low < 0) || range.high >= kMostPositions) return false;
      if (range.high < 0) return true;
      if ((count *= range.high + 1) > kMostPositions) return false;
      ranges.emplace_back(symbol, range.high + 1);
    }
  }
  Assignment values;
  for (int64_t number = 0; number < count; ++number) {
    for (int64_t rest = number; const auto& [symbol, end] : ranges) {
      values.set(*symbol, rest % end);
      rest /= end;
    }
    const auto rules_out = [&](Expr premise) { return evaluate(premise, values) == 0; };
    if (!check(values) && std::ranges::none_of(premises_, rules_out)) return false;
  }
  return true;
}

ElementTerm Sameness::resolved(ElementTerm term) {
  while (true) {
    std::optional<size_t> taken = unchanged_operand(term);
    if (!taken) taken = chosen_operand(term);
    if (term.kind == ElementTerm::select) {
      const Expr condition = term.index[0] =
          plain_index(term.index[0], [&](Expr claim) { return proves(claim); });
      if (condition != 0 && (std::ranges::count(premises_, condition) > 0 || proves(condition))) {
        taken = 0;
      } else if (std::ranges::count(premises_, !condition) > 0 || proves(!condition)) {
        taken = 1;
      }
    }
    if (!taken) break;
    term = ElementTerm(std::move(term.operands[*taken]));
  }
  if (term.kind == ElementTerm::size && term.index[0].is_constant() &&
      std::abs(term.index[0].offset()) < (1LL << 53))
    return {.type = term.type, .number = static_cast<double>(term.index[0].offset())};
  if (term.kind != ElementTerm::read) return term;
  Form& form = form_of(term);
  if (form.number || (data_of(form) && form.number)) return {.type = form.type, .number = *form.number};
  for (Expr& entry : term.index) entry = plain_index(entry, [&](Expr claim) { return proves(claim); });
  return term;
}

bool Sameness::can_write_out(const ElementTerm& term) const {
  if (term.kind != ElementTerm::read) return false;
  Form& form = form_of(term);
  return form.element && !data_of(form) && (!form.is_reached || form.id > floor_);
}

ElementTerm Sameness::written_out(const ElementTerm& read) {
  --fuel_;
  ElementTerm term = form_of(read).element(read.index);
  if (term.type == 0) term.type = read.type;
  return resolved(std::move(term));
}

bool Sameness::are_close(Form& first, Form& second) const {
  const Tensor& a = *first.data;
  const Tensor& b = *second.data;
  if (have_same_bytes(a, b)) return true;
  if (a.element != b.element || a.dims != b.dims || !rounds(first.type)) return false;
  const double scale = std::max(rounding_scale(first), rounding_scale(second));
  for (int64_t at = 0, count = a.size(); at < count; ++at) {
    if (!proof::are_close(a.real(at), b.real(at), scale)) return false;
  }
  return true;
}

bool Sameness::are_same_constants(const ElementTerm& a, const ElementTerm& b) {
  const Tensor& first = *data_of(form_of(a));
  const Tensor& second = *data_of(form_of(b));
  if (first.element != second.element) return false;
  if (are_close(form_of(a), form_of(b)) && are_equal(a.index, b.index)) return true;
  if (!is_readable(first.element)) return false;
  const double scale = std::max(rounding_scale(form_of(a)), rounding_scale(form_of(b)));
  Index indices = a.index;
  indices.insert(indices.end(), b.index.begin(), b.index.end());
  const auto width = static_cast<int64_t>(first.bytes.size()) / std::max<int64_t>(first.size(), 1);
  return for_each_position(indices, [&](const Assignment& positions) {
    const auto left = offset_in(first, a.index, positions);
    const auto right = offset_in(second, b.index, positions);
    if (!left || !right) return false;
    if (rounds(a.type)) return proof::are_close(first.real(*left), second.real(*right), scale);
    return std::memcmp(&first.bytes[*left * width], &second.bytes[*right * width], width) == 0;
  });
}

/// Whether the read of a constant gives just that number.
bool Sameness::reads_only(const ElementTerm& read, const ElementTerm& number) {
  const Tensor& data = *data_of(form_of(read));
  if (!is_readable(data.element) || (!is_float(data.element) && std::abs(number.number) >= 0x1p53))
    return false;
  return for_each_position(read.index, [&](const Assignment& positions) {
    const auto offset = offset_in(data, read.index, positions);
    return offset && are_same_alike({.type = read.type, .number = data.real(*offset)}, number);
  });
}

bool Sameness::are_same_in_each_case(const ElementTerm& choice, const ElementTerm& other) {
  const auto holds_if = [&](size_t branch) {
    const Within within(*this);
    premises_.push_back(branch == 0 ? choice.index[0] : !choice.index[0]);
    return are_same(choice.operands[branch], other);
  };
  return holds_if(0) && holds_if(1);
}

bool Sameness::are_same_integers(const ElementTerm& a, const ElementTerm& b) {
  const auto truth = [&](size_t number) {
    if (number == truths_.size()) truths_.push_back(pool_.new_symbol(fmt::format("truth{}", number), {0, 1}));
    return truths_[number];
  };
  IntegerReader reader([&](Expr claim) { return proves(claim); }, truth);
  const auto left = reader.of(a);
  const auto right = left ? reader.of(b) : std::nullopt;
  return right && proves(eq(*left, *right));
}

bool Sameness::are_same_operands(const ElementTerm& a, const ElementTerm& b) {
  const auto is_decisive = [](const ElementTerm& term) {
    return term.kind == ElementTerm::read && form_of(term).is_decisive;
  };
  const Within within(*this);
  is_strict_ = is_strict_ || is_decisive(a) || is_decisive(b);
  return are_same(a, b);
}

/// For two terms of one kind.
bool Sameness::are_same_alike(const ElementTerm& a, const ElementTerm& b) {
  if (a.kind == ElementTerm::constant) {
    return rounds(a.type) ? proof::are_close(a.number, b.number)
                          : std::bit_cast<uint64_t>(a.number) == std::bit_cast<uint64_t>(b.number);
  }
  if (a.kind == ElementTerm::size) return are_equal(a.index, b.index);
  if (a.kind == ElementTerm::read) return reads_constant(a) && reads_constant(b) && are_same_constants(a, b);
  if (a.function != b.function || a.operands.size() != b.operands.size()) return false;
  if (a.kind == ElementTerm::sum) {
    const Within within(*this);
    const auto holds = [&](const Index& at) { return are_same(a.summand(at), b.summand(at)); };
    return are_equal(a.index, b.index) && holds_at_each(position(a.index), a.index, holds);
  }
  const auto same = [&](const ElementTerm& left, const ElementTerm& right) {
    return are_same_operands(left, right);
  };
  if (std::ranges::equal(a.operands, b.operands, same)) return true;
  if (a.operands.size() == 3 && a.function == "Where") {
    return same(terms::apply("Not", {a.operands[0]}), b.operands[0]) && same(a.operands[1], b.operands[2]) &&
           same(a.operands[2], b.operands[1]);
  }
  return (a.operands.size() == 2 && is_one_of(a, {"Add", "Mul", "And", "Or", "Xor", "Equal"}) &&
          same(a.operands[0], b.operands[1]) && same(a.operands[1], b.operands[0]));
}

bool Sameness::are_same(ElementTerm a, ElementTerm b) {
  if (a.type != b.type && a.type != 0 && b.type != 0) return false;
  if (depth_ == kDeepest) return false;
  a = resolved(std::move(a));
  b = resolved(std::move(b));
  // A mask that is written out may be past the tensor which the other side casts to a number.
  const bool are_masks = a.type == terms::type_number(ElementType::boolean);
  const std::pair given = are_masks ? std::pair(a, b) : std::pair<ElementTerm, ElementTerm>();
  while (--fuel_ > 0) {
    const bool are_reads = a.kind == ElementTerm::read && b.kind == ElementTerm::read;
    if (are_reads && &form_of(a) == &form_of(b) && are_equal(a.index, b.index)) return true;
    if (a.kind == ElementTerm::size) b = as_size(std::move(b));
    if (b.kind == ElementTerm::size) a = as_size(std::move(a));
    if (can_write_out(b) && (!can_write_out(a) || form_of(b).id > form_of(a).id)) std::swap(a, b);
    // Arithmetic may cancel down to the other side as it stands.
    if (!can_write_out(a) || (rounds(a.type) && is_arithmetic(b))) break;
    a = written_out(a);
  }
  if (fuel_ <= 0) return false;
  if (a.kind == ElementTerm::constant) std::swap(a, b);
  if (b.kind == ElementTerm::constant && reads_constant(a)) return reads_only(a, b);
  ++depth_;
  if (b.kind == ElementTerm::select) std::swap(a, b);
  const bool is_same = a.kind == ElementTerm::select ? are_same_in_each_case(a, b)
                       : (rounds(a.type) || rounds(b.type)) && (is_arithmetic(a) || is_arithmetic(b))
                           ? are_same_over_reals(*this, a, b)
                           : a.kind == b.kind && are_same_alike(a, b);
  --depth_;
  return is_same ||
         (a.kind != ElementTerm::select && (a.kind == ElementTerm::apply || b.kind == ElementTerm::apply) &&
          (are_same_integers(a, b) || (are_masks && are_same_integers(given.first, given.second))));
}

bool Sameness::are_equal(Form& a, Form& b, bool is_guess) try {
  Form& first = current(a);
  Form& second = current(b);
  if (&first == &second) return true;
  if (first.members && second.members && first.type == second.type) {
    return std::ranges::equal(*first.members, *second.members,
                              [&](Form* left, Form* right) { return are_equal(*left, *right, is_guess); });
  }
  if (first.type != second.type || !first.has_shape || !second.has_shape) return false;
  const Within within(*this);
  is_guess_ = is_guess;
  is_strict_ = first.is_decisive || second.is_decisive;
  fuel_ = is_guess ? kFuelOfGuess : kFuel;
  depth_ = 0;
  floor_ = 0;
  places_left_ = is_guess ? 0 : kMostPlaces;
  if (!are_equal(first.shape, second.shape)) return false;
  bool is_equal = false;
  if (first.is_constant() && second.is_constant() && data_of(first) && data_of(second)) {
    is_equal = are_close(first, second);
  } else if (first.integers && second.integers && are_equal(*first.integers, *second.integers)) {
    is_equal = true;
  } else {
    const auto holds = [&](const Index& at) { return are_same(read(first, at), read(second, at)); };
    const Index at = position(first.shape);
    is_equal = holds_at_each(at, first.shape, holds);
    if (!is_equal && !is_guess && fuel_ <= 0) {  // it may have been spent behind a tensor that both have
      std::tie(fuel_, floor_) = std::pair(kFuel, std::min(first.id, second.id) - 1);
      is_equal = holds_at_each(at, first.shape, holds);
    }
    is_equal = is_equal || (!is_guess && proves(0));  // or it has no element
  }
  if (is_equal) forms_.join(first, second);
  return is_equal;
} catch (const ExprOverflow&) {
  return false;
} catch (const NeedsPlace&) {
  return false;
}

}  // namespace shapewright::proof
