#include "engine/rewrite/shape_builder.h"

#include <algorithm>

namespace shapewright {
namespace {

constexpr size_t kMostSources = 8;
// The opsets from which these ops do what is asked of them here, on int64.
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
const typename Table::mapped_type* ShapeBuilder::find(Table Level::*table, const Key& key) const {
  for (const Level& level : levels_) {
    if (const auto found = (level.*table).find(key); found != (level.*table).end()) return &found->second;
  }
  return nullptr;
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
    level.scalars.emplace(sizes[0], &value);
    return;
  }
  for (int64_t index = 0; const Expr size : sizes) level.elements.emplace(size, Source{&value, index++});
  level.vectors.emplace(sizes, &value);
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
  return &editor_.insert(*before_, {op, std::move(inputs), std::move(attributes)});
}

Value* ShapeBuilder::vector(std::span<const Expr> sizes, Node& before) {
  before_ = &before;
  return list(sizes);
}

Value* ShapeBuilder::scalar(Expr size, Node& before) {
  before_ = &before;
  if (const auto* found = find(&Level::scalars, size)) return *found;
  const auto [source, length] = longest_run({&size, 1});
  Value* result = nullptr;
  if (length == 1 && !find(&Level::vectors, std::vector{size})) {
    Value& index = editor_.constant(make_integer_tensor(ElementType::int64, {}, {&source.index, 1}));
    result = emit("Gather", {shape_of(*source.value), &index});
  } else {
    result = emit("Squeeze", {one(size)});
  }
  return result ? levels_.back().scalars[size] = result : nullptr;
}

Value* ShapeBuilder::list(std::span<const Expr> sizes) {
  if (const auto numbers = constants_of(sizes)) return &editor_.integers(*numbers);
  std::vector<Expr> key(sizes.begin(), sizes.end());
  if (const auto* found = find(&Level::vectors, key)) return *found;
  Value* result = from_one_tensor(sizes);
  if (!result) result = sizes.size() == 1 ? arithmetic(sizes[0]) : in_pieces(sizes);
  return result ? levels_.back().vectors[std::move(key)] = result : nullptr;
}

Value* ShapeBuilder::shape_of(Value& tensor) {
  if (const auto* found = find(&Level::vectors, *tensor.type.shape)) return *found;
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
      length = std::max<size_t>(longest_run(sizes).second, 1);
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
  if (const auto* found = find(&Level::scalars, size)) return emit("Reshape", {*found, one(1)});
  if (const Source* found = find(&Level::elements, size))
    return emit("Gather", {found->value, one(found->index)});
  if (const auto sources = dimensions_like(size); !sources.empty()) {
    const Expr dim = (*sources[0].value->type.shape)[static_cast<size_t>(sources[0].index)];
    return emit("Add", {one(dim), one(size - dim)});
  }
  if (const Atom* atom = size.atom()) return operation(*atom);
  const Term last = size.terms().back();
  const Expr term = last.coefficient * Expr(*last.atom);
  if (size == term) return emit("Mul", {one(Expr(*last.atom)), one(last.coefficient)});
  if (size.offset() != 0 && size.terms().size() > 1)
    return emit("Add", {one(without_offset(size)), one(size.offset())});
  return last.coefficient < 0 ? emit("Sub", {one(size - term), one(-term)})
                              : emit("Add", {one(size - term), one(term)});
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
  if (const auto* found = find(&Level::conditions, test)) return *found;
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
