#include "engine/verify/models/proof/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace shapewright::proof {
namespace {

constexpr size_t kMostMonomials = 64;
constexpr size_t kLargestCoefficient = 2000;
constexpr size_t kHighestDegree = 12;
constexpr double kLargestCancelled = 10;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A formula of numbers and of elements of constants.
struct Formula;
using Coefficient = std::shared_ptr<const Formula>;
struct Formula {
  enum Kind : uint8_t { number, element, plus, times, inverse, root };
  Kind kind = number;
  double value = 0;  // for an element, the `rounding_scale` of its tensor
  const Tensor* data = nullptr;
  Index index = {};
  Coefficient left = {};
  Coefficient right = {};
  size_t size = 1;
};

/// `scale` is what the value would be if nothing in it cancelled, and so what its rounding error goes by.
struct Amount {
  double value;
  double scale;
};

Coefficient number(double value) { return std::make_shared<Formula>(Formula{.value = value}); }

Coefficient combine(Formula::Kind kind, Coefficient left, Coefficient right = nullptr) {
  const size_t size = 1 + left->size + (right ? right->size : 0);
  if (size > kLargestCoefficient) throw ExprOverflow();
  return std::make_shared<Formula>(
      Formula{.kind = kind, .left = std::move(left), .right = std::move(right), .size = size});
}

Amount amount_of(const Formula& formula, const Assignment& positions) {
  if (formula.kind == Formula::number) return {formula.value, std::abs(formula.value)};
  if (formula.kind == Formula::element) {
    const auto offset = offset_in(*formula.data, formula.index, positions);
    const double value = offset ? formula.data->real(*offset) : std::nan("");
    return {value, std::max(std::abs(value), formula.value)};
  }
  const Amount left = amount_of(*formula.left, positions);
  if (!formula.right) {
    const double value = formula.kind == Formula::root ? std::sqrt(left.value) : 1 / left.value;
    return {value, std::abs(value)};
  }
  const Amount right = amount_of(*formula.right, positions);
  if (formula.kind == Formula::plus) return {left.value + right.value, left.scale + right.scale};
  return {left.value * right.value, left.scale * right.scale};
}

void add_indices(const Formula& formula, Index& indices) {
  indices.insert(indices.end(), formula.index.begin(), formula.index.end());
  if (formula.left) add_indices(*formula.left, indices);
  if (formula.right) add_indices(*formula.right, indices);
}

/// By the sorted numbers of the unknowns that are multiplied.
using Polynomial = std::map<std::vector<size_t>, Coefficient>;

Polynomial constant(const Coefficient& coefficient) { return {{{}, coefficient}}; }

Coefficient as_constant(const Polynomial& polynomial) {
  return polynomial.size() == 1 && polynomial.begin()->first.empty() ? polynomial.begin()->second : nullptr;
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [unknowns, coefficient] : b) {
    Coefficient& sum = a[unknowns];
    sum = sum ? combine(Formula::plus, sum, coefficient) : coefficient;
  }
  if (a.size() > kMostMonomials) throw ExprOverflow();
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      std::vector<size_t> unknowns;
      std::ranges::merge(left, right, std::back_inserter(unknowns));
      if (unknowns.size() > kHighestDegree) throw ExprOverflow();
      product = std::move(product) +
                Polynomial{{unknowns, combine(Formula::times, left_coefficient, right_coefficient)}};
    }
  }
  return product;
}

Polynomial operator-(const Polynomial& a) { return constant(number(-1)) * a; }

/// Which operand of a `Min` or a `Max` is a number.
std::optional<size_t> bound_in(const ElementTerm& term) {
  if (term.kind != ElementTerm::apply || term.operands.size() != 2 ||
      (term.function != "Min" && term.function != "Max"))
    return std::nullopt;
  for (const size_t side : {1, 0}) {
    if (terms::value_of(term.operands[side], {}) ||
        (term.operands[side].kind == ElementTerm::read && form_of(term.operands[side]).number))
      return side;
  }
  return std::nullopt;
}

}  // namespace

bool is_arithmetic(const ElementTerm& term) {
  static constexpr std::array<std::string_view, 7> kOps{"Add", "Sub", "Mul", "Div", "Neg", "Sqrt", "Relu"};
  return (term.kind == ElementTerm::apply && std::ranges::count(kOps, term.function) > 0) || bound_in(term);
}

class Difference {
 public:
  explicit Difference(Sameness& sameness) : sameness_(sameness) {}

  bool vanishes(const ElementTerm& a, const ElementTerm& b) {
    type_ = a.type != 0 ? a.type : b.type;
    Polynomial left = of(a);
    Polynomial right = of(b);
    while (sameness_.fuel_ > 0) {
      Polynomial rest = left;
      rest.insert(right.begin(), right.end());
      std::erase_if(rest, [&](const auto& monomial) {
        const auto in = [&](const Polynomial& side) {
          return side.contains(monomial.first) ? side.at(monomial.first) : number(0);
        };
        return agree(*in(left), *in(right)) && left.erase(monomial.first) + right.erase(monomial.first) > 0;
      });
      if (rest.empty()) return true;
      const auto latest = latest_read(rest);
      if (!latest || !sameness_.can_write_out(unknowns_[*latest])) return false;
      const Polynomial meaning = of(sameness_.written_out(ElementTerm(unknowns_[*latest])));
      left = substituted(left, *latest, meaning);
      right = substituted(right, *latest, meaning);
    }
    return false;
  }

 private:
  /// What is left of large terms that cancel is held to their size only if it is small in itself.
  bool agree(const Formula& left, const Formula& right) {
    Index indices;
    add_indices(left, indices);
    add_indices(right, indices);
    return sameness_.for_each_position(indices, [&](const Assignment& positions) {
      const Amount a = amount_of(left, positions);
      const Amount b = amount_of(right, positions);
      const double scale = std::max(a.scale, b.scale);
      return std::isfinite(a.scale + b.scale) &&
             are_close(a.value, b.value, std::min(scale, kLargestCancelled));
    });
  }

  /// The read that is written out next. A later one that has no term could cancel only against itself.
  std::optional<size_t> latest_read(const Polynomial& polynomial) const {
    std::optional<size_t> latest;
    const auto rank = [&](size_t unknown) {
      return std::pair(sameness_.can_write_out(unknowns_[unknown]), form_of(unknowns_[unknown]).id);
    };
    for (const auto& [unknowns, coefficient] : polynomial) {
      for (const size_t unknown : unknowns) {
        if (unknowns_[unknown].kind == ElementTerm::read && (!latest || rank(unknown) > rank(*latest)))
          latest = unknown;
      }
    }
    return latest;
  }

  static Polynomial substituted(const Polynomial& polynomial, size_t unknown, const Polynomial& meaning) {
    Polynomial result;
    for (const auto& [unknowns, coefficient] : polynomial) {
      std::vector<size_t> others = unknowns;
      size_t power = std::erase(others, unknown);
      Polynomial part{{others, coefficient}};
      for (; power > 0; --power) part = part * meaning;
      result = std::move(result) + part;
    }
    return result;
  }

  bool is_same_unknown(const ElementTerm& a, const ElementTerm& b) {
    if (a.kind != b.kind) return false;
    if (a.kind == ElementTerm::read)
      return &form_of(a) == &form_of(b) && sameness_.are_equal(a.index, b.index);
    return a.kind == ElementTerm::select ? sameness_.are_same(a, b) : sameness_.are_same_alike(a, b);
  }

  Polynomial unknown(ElementTerm term) {
    size_t at = 0;
    while (at < unknowns_.size() && !is_same_unknown(unknowns_[at], term)) ++at;
    if (at == unknowns_.size()) unknowns_.push_back(std::move(term));
    return {{{at}, number(1)}};
  }

  Polynomial of_function(const char* function, ElementTerm operand) {
    return unknown(terms::apply(function, {std::move(operand)}, type_));
  }

  /// Bounds in a row are one pair. Between two, the result is a multiple of a clamp to [0, 1].
  Polynomial clamped(ElementTerm term) {
    double low = -kInfinity;
    double high = kInfinity;
    for (ElementTerm inner = term; true;) {
      const auto side = bound_in(inner);
      if (side || (inner.kind == ElementTerm::apply && inner.function == "Relu")) {
        const ElementTerm* limit = side ? &inner.operands[*side] : nullptr;
        const auto stored = limit && limit->kind == ElementTerm::read ? form_of(*limit).number : std::nullopt;
        const double bound = !limit ? 0 : stored ? *stored : terms::value_of(*limit, {}).value();
        if (std::isnan(bound)) throw ExprOverflow();
        (inner.function == "Min" ? high : low) = std::clamp(bound, low, high);
        inner = term = ElementTerm(inner.operands[side ? 1 - *side : 0]);
      } else if (inner.kind == ElementTerm::read && form_of(inner).argument() && form_of(inner).element) {
        inner = form_of(inner).element(inner.index);
      } else {
        break;
      }
    }
    const auto literal = [&](double value) { return ElementTerm{.type = type_, .number = value}; };
    if (low == high) return constant(number(low));
    if (std::isfinite(low) && std::isfinite(high))
      return constant(number(low)) +
             constant(number(high - low)) * of_function("unit", (term - literal(low)) / literal(high - low));
    if (std::isfinite(low))
      return constant(number(low)) + of_function("positive", low == 0 ? term : term - literal(low));
    return std::isfinite(high) ? constant(number(high)) + -of_function("positive", literal(high) - term)
                               : of(term);
  }

  Polynomial of(const ElementTerm& given) {
    ElementTerm term = sameness_.resolved(given);
    if (term.kind == ElementTerm::constant) return constant(number(term.number));
    if (const Tensor* data = term.kind == ElementTerm::read ? data_of(form_of(term)) : nullptr)
      return constant(std::make_shared<Formula>(Formula{.kind = Formula::element,
                                                        .value = rounding_scale(form_of(term)),
                                                        .data = data,
                                                        .index = term.index}));
    if (!is_arithmetic(term)) return unknown(std::move(term));
    if (term.function == "Relu" || term.function == "Min" || term.function == "Max")
      return clamped(std::move(term));
    const Polynomial left = of(term.operands[0]);
    if (term.function == "Neg") return -left;
    if (term.function == "Sqrt")
      return as_constant(left) ? constant(combine(Formula::root, as_constant(left)))
                               : of_function("root", term.operands[0]);
    const Polynomial right = of(term.operands[1]);
    if (term.function == "Div") {
      return left * (as_constant(right) ? constant(combine(Formula::inverse, as_constant(right)))
                                        : of_function("inverse", term.operands[1]));
    }
    return term.function == "Mul" ? left * right : left + (term.function == "Sub" ? -right : right);
  }

  Sameness& sameness_;
  Expr type_ = 0;
  std::deque<ElementTerm> unknowns_;
};

bool are_same_over_reals(Sameness& sameness, const ElementTerm& a, const ElementTerm& b) try {
  return Difference(sameness).vanishes(a, b);
} catch (const ExprOverflow&) {
  return false;
}

}  // namespace shapewright::proof
