#include "engine/rewrite/passes/sizes/shape_builder.h"

#include <algorithm>

#include "engine/rewrite/passes/sizes/size_formula.h"

namespace shapewright {
namespace {

constexpr size_t kMostSources = 8;
// The opsets from which these ops do what is asked of them here, on int64.
constexpr int64_t kSinceBroadcast = 7;
constexpr int64_t kSinceWhere = 9;
constexpr int64_t kSinceMod = 10;
constexpr int64_t kSinceMinMax = 12;
constexpr int64_t kSinceShapeRange = 15;

Expr without_offset(Expr e) { return {e.sum(), 0}; }

}  // namespace

bool ShapeBuilder::Order::operator()(const std::vector<Expr>& a, const std::vector<Expr>& b) const {
  return std::ranges::lexicographical_compare(a, b, precedes);
}

template <class Table, class Key>
Value* ShapeBuilder::find(Table Level::*table, const Key& key) const {
  for (const Level& level : levels_) {
    const auto found = (level.*table).find(key);
    if (found != (level.*table).end() && (!found->second->producer || found->second->producer->region))
      return found->second;
  }
  return nullptr;
}

std::pair<Value*, std::vector<int64_t>> ShapeBuilder::vector_with(std::span<const Expr> sizes) const {
  for (const Level& level : levels_) {
    const auto found = level.elements.find(*std::ranges::find_if(sizes, &Expr::sum));
    if (found == level.elements.end()) continue;
    for (const Source source : found->second) {
      const Contents& held = *source.value->contents;
      std::vector<int64_t> places;
      for (const Expr size : sizes)
        places.push_back(std::ranges::find(held, size, &Element::numerator) - held.begin());
      if (std::ranges::count(places, std::ssize(held)) == 0) return {source.value, std::move(places)};
    }
  }
  return {};
}

void ShapeBuilder::discard_unused() {
  for (; !made_.empty(); made_.pop_back()) editor_.discard(*made_.back());
}

void ShapeBuilder::offer_dimensions(Value& value) {
  if (value.type.kind != TypeKind::tensor || !value.type.shape) return;
  const Shape& shape = *value.type.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_constant()) continue;
    std::vector<Source>& sources = levels_.back().dimensions[without_offset(shape[axis])];
    const auto has_same_shape = [&](const Source& source) { return *source.value->type.shape == shape; };
    if (sources.size() < kMostSources && std::ranges::none_of(sources, has_same_shape)) {
      sources.push_back({&value, static_cast<int64_t>(axis)});
    }
  }
}

void ShapeBuilder::offer_contents(Value& value) {
  const std::vector<Expr> sizes = integers_of(*value.contents).value();
  Level& level = levels_.back();
  if (value.type.shape->empty()) {
    if (!find(&Level::scalars, sizes[0])) level.scalars[sizes[0]] = &value;
    return;
  }
  for (int64_t index = 0; const Expr size : sizes) {
    if (!size.is_constant() && level.elements[size].size() < kMostSources)
      level.elements[size].push_back({&value, index});
    ++index;
  }
  if (!find(&Level::vectors, sizes)) level.vectors[sizes] = &value;
}

std::vector<ShapeBuilder::Source> ShapeBuilder::dimensions_like(Expr size) const {
  std::vector<Source> all;
  for (const Level& level : levels_) {
    const auto found = level.dimensions.find(without_offset(size));
    if (found != level.dimensions.end()) all.insert(all.end(), found->second.begin(), found->second.end());
  }
  return all;
}

std::pair<ShapeBuilder::Source, size_t> ShapeBuilder::longest_run(std::span<const Expr> sizes) const {
  std::pair<Source, size_t> best{};
  for (const Source source : dimensions_like(sizes[0])) {
    const auto dims = std::span(*source.value->type.shape).subspan(static_cast<size_t>(source.index));
    const auto length = static_cast<size_t>(std::ranges::mismatch(sizes, dims).in1 - sizes.begin());
    if (length > best.second) best = {source, length};
  }
  return best;
}

Value* ShapeBuilder::emit(const char* op, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
  if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
  Value* result = editor_.try_insert(*before_, {op, std::move(inputs), std::move(attributes)});
  if (result) made_.push_back(result->producer);
  return result;
}

Value* ShapeBuilder::vector(std::span<const Expr> sizes, Node& before) {
  before_ = &before;
  return list(sizes);
}

Value* ShapeBuilder::scalar(Expr size, Node& before) {
  before_ = &before;
  if (Value* found = find(&Level::scalars, size)) return found;
  const auto pick = [&](Value* from, int64_t index) {
    return emit("Gather",
                {from, &editor_.constant(make_integer_tensor(ElementType::int64, {}, {&index, 1}))});
  };
  if (size.is_constant())
    return style_ == scalars
               ? &editor_.constant(make_integer_tensor(ElementType::int64, {}, std::array{size.offset()}))
               : nullptr;
  const auto [source, length] = longest_run({&size, 1});
  const auto [held, places] = vector_with({&size, 1});
  Value* result = held                ? pick(held, places[0])
                  : length == 1       ? pick(shape_of(*source.value), source.index)
                  : style_ == scalars ? arithmetic(size)
                                      : as_scalar(one(size));
  return result ? levels_.back().scalars[size] = result : nullptr;
}

Value* ShapeBuilder::sum(Expr first, Expr second, Node& before) {
  before_ = &before;
  Value* total = emit("Add", {one(first), one(second)});
  return style_ == scalars ? as_list(total) : total;
}

/// Before its axes became an operand, some importers cannot do without them.
Value* ShapeBuilder::as_scalar(Value* list) {
  if (opset_ >= kSinceListOperands) return emit("Squeeze", {list});
  return emit("Squeeze", {list}, {{"axes", std::vector<int64_t>{0}}});
}

Value* ShapeBuilder::as_list(Value* number) {
  if (!number) return nullptr;
  Operation operation = editor_.with_list("Unsqueeze", *number, "axes", {0});
  return emit("Unsqueeze", std::move(operation.inputs), std::move(operation.attributes));
}

Value* ShapeBuilder::list(std::span<const Expr> sizes) try {
  if (const auto numbers = constants_of(sizes)) return &editor_.integers(*numbers);
  std::vector<Expr> key(sizes.begin(), sizes.end());
  if (Value* found = find(&Level::vectors, key)) return found;
  const auto [held, places] = vector_with(sizes);
  const bool is_a_shape = longest_run(sizes).second == sizes.size() &&
                          longest_run(sizes).first.value->type.shape->size() == sizes.size();
  Value* result = held && !is_a_shape && style_ != scalars ? emit("Gather", {held, &editor_.integers(places)})
                                                           : from_one_tensor(sizes);
  if (!result)
    result = sizes.size() > 1    ? in_pieces(sizes)
             : style_ == scalars ? as_list(one(sizes[0]))
                                 : arithmetic(sizes[0]);
  return result ? levels_.back().vectors[std::move(key)] = result : nullptr;
} catch (const ExprOverflow&) {
  return nullptr;
}

Value* ShapeBuilder::shape_of(Value& tensor) {
  if (Value* found = find(&Level::vectors, *tensor.type.shape)) return found;
  return levels_.back().vectors[*tensor.type.shape] = emit("Shape", {&tensor});
}

Value* ShapeBuilder::from_one_tensor(std::span<const Expr> sizes) {
  const std::vector<Source> sources = dimensions_like(*std::ranges::find_if(sizes, &Expr::sum));
  for (const Source source : sources) {
    if (std::ranges::equal(*source.value->type.shape, sizes)) return emit("Shape", {source.value});
  }
  for (const Source source : opset_ >= kSinceShapeRange ? sources : std::vector<Source>{}) {
    const Shape& shape = *source.value->type.shape;
    const int64_t start = std::search(shape.begin(), shape.end(), sizes.begin(), sizes.end()) - shape.begin();
    if (start == std::ssize(shape)) continue;
    return emit("Shape", {source.value}, {{"start", start}, {"end", start + std::ssize(sizes)}});
  }
  if (style_ == scalars) return nullptr;
  for (const Source source : sources) {
    const Shape& shape = *source.value->type.shape;
    std::vector<int64_t> axes;
    for (const Expr size : sizes) axes.push_back(std::ranges::find(shape, size) - shape.begin());
    if (std::ranges::count(axes, std::ssize(shape)) == 0)
      return emit("Gather", {shape_of(*source.value), &editor_.integers(axes)});
  }
  return nullptr;
}

Value* ShapeBuilder::in_pieces(std::span<const Expr> sizes) {
  std::vector<Value*> pieces;
  while (!sizes.empty()) {
    auto length = static_cast<size_t>(std::ranges::find_if(sizes, &Expr::sum) - sizes.begin());
    if (length == 0) {
      // Sizes that are there already cost nothing more; otherwise a run of dimensions costs one node.
      const auto [source, run] = longest_run(sizes);
      const bool is_one_node =
          style_ != scalars || opset_ >= kSinceShapeRange ||
          (run > 0 && run == source.value->type.shape->size() && !sizes[run - 1].is_constant());
      length = is_one_node ? std::max<size_t>(run, 1) : 1;
      while (sizes[length - 1].is_constant()) --length;
      const auto is_built = [&](Expr size) {
        return size.is_constant() || find(&Level::vectors, std::vector{size});
      };
      if (std::ranges::all_of(sizes.first(length), is_built)) length = 1;
    }
    pieces.push_back(list(sizes.first(length)));
    sizes = sizes.subspan(length);
  }
  return emit("Concat", std::move(pieces), {{"axis", int64_t{0}}});
}

Value* ShapeBuilder::arithmetic(Expr size) {
  if (Value* found = find(&Level::scalars, size)) return emit("Reshape", {found, one(1)});
  if (const auto sources = dimensions_like(size); !sources.empty()) {
    const Expr dim = (*sources[0].value->type.shape)[static_cast<size_t>(sources[0].index)];
    return emit("Add", {one(dim), one(size - dim)});
  }
  if (const Atom* atom = size.atom()) return operation(*atom);
  if (Value* result = remainder(size)) return result;
  // The normal form may hold `(b - a) // 3` as `-((a - b + 2) // 3)`, whose dividend is negative.
  if (const Atom* atom = (-size).atom(); atom && atom->kind == AtomKind::floor_div) {
    const Expr divisor = atom->operands[1];
    const Expr mirrored = divisor - 1 - atom->operands[0];
    if (divisor.is_constant() && fits_in_int64(mirrored) &&
        editor_.analysis().scope(*before_->region)->proves_quickly(ge(mirrored, 0)))
      return quotient(mirrored, divisor);
  }
  Expr added = 0;
  for (const auto& [coefficient, atom] : size.terms())
    added += std::max<int64_t>(coefficient, 0) * Expr(*atom);
  const Expr taken = added - without_offset(size);
  if (added == 0) return emit("Sub", {one(size.offset()), one(taken)});
  if (size.offset() != 0) return emit("Add", {one(without_offset(size)), one(size.offset())});
  if (taken != 0) return emit("Sub", {one(added), one(taken)});
  const Term last = size.terms().back();
  const Expr term = last.coefficient * Expr(*last.atom);
  return size == term ? emit("Mul", {one(Expr(*last.atom)), one(last.coefficient)})
                      : emit("Add", {one(size - term), one(term)});
}

/// The normal form has no remainders: `n % 4` is `n - 4 * (n // 4)`.
Value* ShapeBuilder::remainder(Expr size) {
  for (const auto& [coefficient, atom] : opset_ >= kSinceMod ? size.terms() : std::span<const Term>{}) {
    if (atom->kind != AtomKind::floor_div) continue;
    const Expr divisor = atom->operands[1];
    if (divisor != coefficient && divisor != -coefficient) continue;
    const Expr dividend = size - coefficient * Expr(*atom);
    if (floor_mod(dividend, divisor) == size && fits_in_int64(dividend) &&
        (style_ == fewest || editor_.analysis().scope(*before_->region)->proves_quickly(ge(dividend, 0))))
      return emit("Mod", {one(dividend), one(divisor)});
  }
  return nullptr;
}

Value* ShapeBuilder::by_formula(std::span<const Expr> sizes, Value& tensor, Node& before) {
  before_ = &before;
  if (style_ == scalars || tensor.type.kind != TypeKind::tensor || !tensor.type.shape ||
      constants_of(*tensor.type.shape))
    return nullptr;
  Scope& scope = *editor_.analysis().scope(*before.region);
  auto formula =
      opset_ >= kSinceBroadcast ? fit_formula(scope, *tensor.type.shape, sizes, false) : std::nullopt;
  if (!formula && opset_ >= kSinceMod) formula = fit_formula(scope, *tensor.type.shape, sizes, true);
  if (!formula) return nullptr;
  Shape picked;
  for (const int64_t axis : formula->axes) picked.push_back((*tensor.type.shape)[static_cast<size_t>(axis)]);
  Value* result = list(picked);
  const auto then = [&](const char* op, const std::vector<int64_t>& operand, int64_t neutral) {
    if (std::ranges::count(operand, neutral) < std::ssize(operand))
      result = emit(op, {result, &editor_.integers(operand)});
  };
  then("Add", formula->shifts, 0);
  then(formula->is_remainder ? "Mod" : "Div", formula->divisors, formula->is_remainder ? 0 : 1);
  then("Mul", formula->factors, 1);
  then("Add", formula->offsets, 0);
  // It must be seen to hold the sizes, or what follows would be inferred otherwise on a second reading.
  const auto built = result && result->contents ? integers_of(*result->contents) : std::nullopt;
  const auto are_equal = [&](Expr a, Expr b) { return scope.proves_quickly(eq(a, b)); };
  if (!built || !std::ranges::equal(*built, sizes, are_equal)) return nullptr;
  for (size_t index = 0; index < sizes.size(); ++index) (*result->contents)[index].numerator = sizes[index];
  return result;
}

/// Sums and products come out right even if they wrap on the way. Divisions and comparisons do not.
bool ShapeBuilder::fits_in_int64(Expr e) const {
  const Interval range = editor_.analysis().scope(*before_->region)->range(e);
  return (range.has_low() && range.has_high()) || e.is_symbol() || longest_run({&e, 1}).second == 1;
}

Value* ShapeBuilder::operation(const Atom& atom) {
  const auto& operands = atom.operands;
  const auto fits = [&](Expr operand) { return fits_in_int64(operand); };
  if (atom.kind >= AtomKind::floor_div && atom.kind <= AtomKind::max && !std::ranges::all_of(operands, fits))
    return nullptr;
  if (style_ == scalars && atom.kind >= AtomKind::min) return without_cases(atom);
  std::vector<Value*> inputs;
  switch (atom.kind) {
    case AtomKind::symbol: return nullptr;
    case AtomKind::product:
      return emit("Mul",
                  {one(product(std::span(operands).first(operands.size() - 1))), one(operands.back())});
    case AtomKind::floor_div: return quotient(operands[0], operands[1]);
    case AtomKind::min:
    case AtomKind::max:
      if (opset_ < kSinceMinMax) {
        const Expr rest = rebuild(atom.kind, std::span(operands).subspan(1));
        Value* first_wins =
            condition(atom.kind == AtomKind::min ? le(operands[0], rest) : ge(operands[0], rest));
        return emit("Where", {first_wins, one(operands[0]), one(rest)});
      }
      for (const Expr operand : operands) inputs.push_back(one(operand));
      return emit(atom.kind == AtomKind::min ? "Min" : "Max", std::move(inputs));
    case AtomKind::select: return emit("Where", {condition(operands[0]), one(operands[1]), one(operands[2])});
    default: return emit("Cast", {condition(Expr(atom))}, {{"to", static_cast<int64_t>(ElementType::int64)}});
  }
}

/// An importer that follows scalars has no comparison of them, so a condition becomes a quotient of 0 or 1.
Value* ShapeBuilder::without_cases(const Atom& atom) {
  constexpr int64_t kBound = int64_t{1} << 40;
  const auto& operands = atom.operands;
  const auto choose = [&](Expr test, Expr yes, Expr no) {
    return emit("Add", {one(no), emit("Mul", {one(test), one(yes - no)})});
  };
  if (atom.kind == AtomKind::select) return choose(operands[0], operands[1], operands[2]);
  if (atom.kind == AtomKind::min || atom.kind == AtomKind::max) {
    const Expr rest = rebuild(atom.kind, std::span(operands).subspan(1));
    return choose(atom.kind == AtomKind::min ? le(operands[0], rest) : ge(operands[0], rest), operands[0],
                  rest);
  }
  const Interval range = editor_.analysis().scope(*before_->region)->range(operands[0]);
  if (atom.kind != AtomKind::nonnegative || range.low < -kBound || range.high >= kBound) return nullptr;
  return emit("Div", {one(operands[0] + kBound), one(kBound)});
}

Value* ShapeBuilder::quotient(Expr dividend, Expr divisor) {
  // Both sides of a Where are computed, so no conditional can guard a division here.
  Scope& scope = *editor_.analysis().scope(*before_->region);
  if (!scope.proves(gt(divisor, 0))) return nullptr;
  if (scope.proves(ge(dividend, 0))) return emit("Div", {one(dividend), one(divisor)});
  if (opset_ < kSinceMod) return nullptr;
  Value* multiple = emit("Sub", {one(dividend), emit("Mod", {one(dividend), one(divisor)})});
  return emit("Div", {multiple, one(divisor)});
}

Value* ShapeBuilder::condition(Expr test) {
  if (opset_ < kSinceWhere || test.is_constant()) return nullptr;
  if (Value* found = find(&Level::conditions, test)) return found;
  const Atom& atom = *test.atom();
  const Expr subject = atom.operands[0];
  if (!fits_in_int64(without_offset(subject)) && !fits_in_int64(-without_offset(subject))) return nullptr;
  Value* result = nullptr;
  if (atom.kind == AtomKind::all || atom.kind == AtomKind::any) {
    result = condition(subject);
    for (const Expr part : std::span(atom.operands).subspan(1)) {
      result = emit(atom.kind == AtomKind::all ? "And" : "Or", {result, condition(part)});
    }
  } else if (atom.kind == AtomKind::nonzero) {
    result = emit("Not", {condition(!test)});
  } else if (atom.kind == AtomKind::zero) {
    if (opset_ > kSinceWhere) result = emit("Equal", {one(without_offset(subject)), one(-subject.offset())});
  } else if (subject.terms()[0].coefficient > 0) {
    result = emit("Greater", {one(without_offset(subject)), one(-1 - Expr(subject.offset()))});
  } else {
    result = emit("Less", {one(-without_offset(subject)), one(Expr(subject.offset()) + 1)});
  }
  return result ? levels_.back().conditions[test] = result : nullptr;
}

}  // namespace shapewright
