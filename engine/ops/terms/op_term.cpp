#include "engine/ops/terms/op_term.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "engine/ops/op.h"

namespace shapewright::terms {
namespace {

template <class T>
const T& value_as(const Parameter& parameter) {
  const T* value = std::get_if<T>(&parameter.value);
  if (!value) throw CannotRun{fmt::format("'{}' is missing or of the wrong kind", parameter.name)};
  return *value;
}

Index index_of(const std::vector<size_t>& axes) { return {axes.begin(), axes.end()}; }

std::vector<size_t> all_axes(size_t rank) {
  std::vector<size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::vector<size_t> axes_in(const Index& list, size_t rank) {
  std::vector<size_t> axes;
  for (const Expr entry : list) {
    const size_t axis = OpContext::axis(known(entry), rank);
    if (std::ranges::count(axes, axis) > 0) throw CannotRun{"an axis is listed twice"};
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace

int64_t known(Expr number) {
  if (!number.is_constant()) throw Undetermined{fmt::format("{} is not a known number", to_string(number))};
  return number.offset();
}

void TermContext::define() {
  made_.op->define(*this);
  for (size_t index = 0; index < made_.operands.size(); ++index) {
    TensorRef& tensor = made_.operands[index];
    if (tensor && tensor->state == TermTensor::open && !tensor->number) tensor->state = TermTensor::absent;
    if (tensor && tensor->state == TermTensor::absent) tensor = nullptr;
    if (tensor && index >= operands_read_) throw CannotRun{op_name() + " has too many operands"};
  }
  while (!made_.operands.empty() && !made_.operands.back()) made_.operands.pop_back();
  for (const Parameter& given : made_.parameters) {
    // What a rule gives an op must be read, or the proof would not speak of it.
    if (!given.is_read && !(made_.has_other_attributes && given.is_stated))
      throw CannotRun{fmt::format("the term of {} does not cover '{}'", op_name(), given.name)};
  }
  if (setting_.is_pattern && made_.shape.size() > kMostAxes) throw CannotRun{"the rank is too high"};
}

std::string TermContext::op_name() const { return std::string(made_.op->name); }

bool TermContext::proves(Expr condition) const {
  return condition == 1 || (condition != 0 && setting_.proves && setting_.proves(condition));
}

bool TermContext::is_case(Expr condition) {
  if (!setting_.unknowns || condition.is_constant()) return proves(condition);
  const bool holds = setting_.unknowns->choose(2) == 0;
  limit(holds ? condition : !condition);
  return holds;
}

void TermContext::require(Expr condition) {
  if (condition == 0 && setting_.is_pattern) throw CannotRun{op_name() + " never runs"};
  if (condition != 1) conditions_.required.push_back(condition);
}

void TermContext::limit(Expr condition) {
  if (condition == 0 && setting_.is_pattern)
    throw CannotRun{fmt::format("the term of {} does not cover this node", op_name())};
  if (condition != 1) conditions_.limits.push_back(condition);
}

bool TermContext::has_input(size_t index) {
  if (index >= made_.operands.size() || !made_.operands[index]) return false;
  TermTensor& tensor = *made_.operands[index];
  if (tensor.state == TermTensor::open && !tensor.number && setting_.unknowns->choose(2) == 1)
    tensor.state = TermTensor::absent;
  return tensor.state != TermTensor::absent;
}

Expr TermContext::common_type(bool (*takes)(ElementType)) {
  Expr type = 0;
  for (const TensorRef& tensor : made_.operands) type = type == 0 && tensor ? tensor->type : type;
  const auto is_open = [](const TensorRef& tensor) { return tensor && tensor->state == TermTensor::open; };
  if (type == 0 && std::ranges::any_of(made_.operands, is_open)) type = setting_.unknowns->type(made_.name);
  if (takes && type != 0 && type.is_constant()) limit(takes(static_cast<ElementType>(type.offset())));
  return type;
}

TensorRef& TermContext::operand(size_t index) {
  if (index >= made_.operands.size() || !made_.operands[index] ||
      made_.operands[index]->state == TermTensor::absent)
    throw CannotRun{op_name() + " lacks an operand"};
  operands_read_ = std::max(operands_read_, index + 1);
  return made_.operands[index];
}

void TermContext::give_type(TensorRef& tensor, Expr type) {
  if (type == 0) return;
  if (tensor->type != 0) return limit(eq(tensor->type, type));
  if (tensor->number && type.is_constant() &&
      !can_hold(static_cast<ElementType>(type.offset()), *tensor->number))
    throw CannotRun{"the type does not hold the number"};
  // A number may have another type where it is used next.
  if (tensor->state == TermTensor::known) tensor = std::make_shared<TermTensor>(*tensor);
  tensor->type = type;
}

TensorRef TermContext::input(size_t index, Expr type, size_t least, size_t most) {
  TensorRef& tensor = operand(index);
  if (tensor->state == TermTensor::open) {
    Unknowns& unknowns = *setting_.unknowns;
    // Axes are named from the last, so that the questions about one rank come up again at the next.
    for (size_t back = least + unknowns.choose(most - least + 1); back > 0; --back)
      tensor->shape.push_back(unknowns.integer(fmt::format("shape({})[-{}]", tensor->name, back), 0));
    give_type(tensor, type == 0 ? unknowns.type(tensor->name) : type);
    tensor->state = TermTensor::known;
  }
  give_type(tensor, type);
  if (tensor->shape.size() < least || tensor->shape.size() > most)
    throw CannotRun{fmt::format("the term of {} does not cover rank {}", op_name(), tensor->shape.size())};
  return tensor;
}

TensorRef TermContext::input(size_t index, Expr type, const Shape& shape) {
  if (TensorRef& tensor = operand(index); tensor->state == TermTensor::open) {
    tensor->shape = shape;
    give_type(tensor, type);
    tensor->state = TermTensor::known;
  }
  TensorRef tensor = input(index, type, shape.size(), shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) limit(eq(tensor->shape[axis], shape[axis]));
  return tensor;
}

TensorRef TermContext::input_or_zeros(size_t index, Expr type, const Shape& shape) {
  if (has_input(index)) return input(index, type, shape);
  TensorRef zeros = literal(0);
  zeros->type = type;
  zeros->shape = shape;
  return zeros;
}

Parameter* TermContext::find(std::string_view name) {
  const auto found = std::ranges::find(made_.parameters, name, &Parameter::name);
  return found == made_.parameters.end() ? nullptr : &*found;
}

std::string TermContext::name_of(std::string_view parameter) const {
  return fmt::format("{}.{}", made_.name, parameter);
}

Parameter& TermContext::parameter(const char* name, const Item& fallback,
                                  const std::function<Item()>& invent) {
  Parameter* found = find(name);
  if (!found) found = &made_.parameters.emplace_back(name, setting_.unknowns ? invent() : fallback);
  found->is_read = true;
  found->is_default = found->value == fallback;
  return *found;
}

Expr TermContext::integer(const char* name, std::optional<int64_t> fallback, int64_t least) {
  const auto invent = [&] { return setting_.unknowns->integer(name_of(name), least); };
  const Expr value = value_as<Expr>(parameter(name, fallback ? Item(Expr(*fallback)) : Item(), invent));
  limit(ge(value, least));
  return value;
}

bool TermContext::flag(const char* name, bool fallback) {
  const auto invent = [&] { return Expr(static_cast<int64_t>(setting_.unknowns->choose(2))); };
  const int64_t value = known(value_as<Expr>(parameter(name, Expr(fallback), invent)));
  if (value != 0 && value != 1) throw CannotRun{fmt::format("'{}' is neither 0 nor 1", name)};
  return value == 1;
}

std::string TermContext::word(const char* name, std::initializer_list<const char*> words) {
  const auto invent = [&] { return std::string(words.begin()[setting_.unknowns->choose(words.size())]); };
  std::string value = value_as<std::string>(parameter(name, std::string(*words.begin()), invent));
  if (std::ranges::count(words, value) == 0)
    throw CannotRun{fmt::format("the term of {} does not cover this '{}'", op_name(), name)};
  return value;
}

Expr TermContext::type(const char* name) {
  return value_as<Expr>(parameter(name, {}, [&] { return setting_.unknowns->type(name_of(name)); }));
}

TensorRef TermContext::real(const char* name, Expr type, std::optional<double> fallback) {
  Parameter& found = parameter(name, {}, [&]() -> Item {
    if (!fallback && setting_.unknowns->choose(2) == 1) return {};
    return std::make_shared<TermTensor>(TermTensor{.name = name_of(name), .type = type});
  });
  if (found.is_default && !fallback) return nullptr;
  if (found.is_default) found.value = literal(*fallback);
  if (const Expr* whole = std::get_if<Expr>(&found.value))
    found.value = literal(static_cast<double>(known(*whole)));
  TensorRef value = value_as<TensorRef>(found);
  if (!value->shape.empty()) throw CannotRun{fmt::format("'{}' is not of rank 0", name)};
  give_type(value, type);
  found.value = value;
  found.is_default = value->number && value->number == fallback && *fallback != 0;  // 0 may be -0
  return value;
}

size_t TermContext::length(const char* name, std::initializer_list<size_t> lengths) {
  const Parameter* found = find(name);
  if (!found && setting_.unknowns) return lengths.begin()[setting_.unknowns->choose(lengths.size())];
  const size_t count = found ? value_as<Index>(*found).size() : 0;
  if (std::ranges::count(lengths, count) == 0)
    throw CannotRun{fmt::format("'{}' has the wrong length", name)};
  return count;
}

Index TermContext::integers(const char* name, size_t count, std::optional<int64_t> fallback, int64_t least) {
  const auto invent = [&] {
    Index list;
    for (size_t back = count; back > 0; --back)
      list.push_back(setting_.unknowns->integer(fmt::format("{}[-{}]", name_of(name), back), least));
    return list;
  };
  Index list = value_as<Index>(parameter(name, fallback ? Item(Index(count, *fallback)) : Item(), invent));
  if (list.size() != count) throw CannotRun{fmt::format("'{}' has the wrong length", name)};
  for (const Expr entry : list) limit(least == kInt64Min ? 1 : ge(entry, least));
  return list;
}

size_t TermContext::axis(const char* name, size_t rank, int64_t fallback) {
  const auto invent = [&] { return Expr(static_cast<int64_t>(setting_.unknowns->choose(rank))); };
  Parameter& found = parameter(name, Expr(fallback), invent);
  const size_t axis = OpContext::axis(known(value_as<Expr>(found)), rank);
  found.value = Expr(static_cast<int64_t>(axis));
  found.is_default = false;
  return axis;
}

std::vector<size_t> TermContext::axes(const char* name, size_t rank) {
  Parameter& found = parameter(name, Index(), [&] {
    std::vector<size_t> some = all_axes(rank);
    const size_t left_out = setting_.unknowns->choose((size_t{1} << rank) - 1);
    std::erase_if(some, [&](size_t axis) { return (left_out >> axis & 1) != 0; });
    return index_of(some);
  });
  std::vector<size_t> axes = found.is_default ? all_axes(rank) : axes_in(value_as<Index>(found), rank);
  std::ranges::sort(axes);
  found.value = index_of(axes);
  found.is_default = false;
  return axes;
}

std::vector<size_t> TermContext::some_axes(const char* name, size_t count, size_t rank) {
  if (count > rank) throw CannotRun{fmt::format("'{}' has the wrong length", name)};
  Parameter& found = parameter(name, Index(), [&] {
    std::vector<size_t> some;
    for (size_t next = 0; some.size() < count; next = some.back() + 1)
      some.push_back(next + setting_.unknowns->choose(rank - next - (count - some.size()) + 1));
    return index_of(some);
  });
  std::vector<size_t> axes = axes_in(value_as<Index>(found), rank);
  if (axes.size() != count || !std::ranges::is_sorted(axes))
    throw CannotRun{fmt::format("'{}' does not list axes in their order", name)};
  found.value = index_of(axes);
  return axes;
}

std::vector<size_t> TermContext::permutation(const char* name, size_t rank) {
  std::vector<size_t> order = all_axes(rank);
  std::ranges::reverse(order);
  Parameter& found = parameter(name, index_of(order), [&] {
    for (size_t at = 0; at < rank; ++at)
      std::swap(order[at], order[at + setting_.unknowns->choose(rank - at)]);
    return index_of(order);
  });
  found.is_default = false;
  order = axes_in(value_as<Index>(found), rank);
  if (order.size() != rank || index_of(order) != value_as<Index>(found))
    throw CannotRun{fmt::format("'{}' is no order of the axes", name)};
  return order;
}

void TermContext::only_default(const char* name, const Item& fallback) {
  const auto as_list = [](const Item& item) {
    const Expr* one = std::get_if<Expr>(&item);
    return one ? Index{*one} : value_as<Index>({"a parameter", item});
  };
  const Index value = as_list(parameter(name, fallback, [&] { return fallback; }).value);
  const Index wanted = as_list(fallback);
  if (value.size() != wanted.size()) throw CannotRun{fmt::format("'{}' has the wrong length", name)};
  for (size_t at = 0; at < value.size(); ++at) limit(eq(value[at], wanted[at]));
}

Item TermContext::take(const char* name) {
  Parameter* found = find(name);
  if (!found) return {};
  Item value = std::move(found->value);
  made_.parameters.erase(made_.parameters.begin() + (found - made_.parameters.data()));
  return value;
}

void TermContext::restate(const char* name, Item value) {
  take(name);
  made_.parameters.emplace_back(name, std::move(value), true);
}

std::string TermContext::own_function() {
  made_.has_other_attributes = true;
  return fmt::format("{} as {}", op_name(), made_.name);
}

Expr TermContext::own_type() {
  if (made_.type != 0) return made_.type;
  if (!setting_.unknowns) throw CannotRun{"the type of a result is not known"};
  return setting_.unknowns->type(made_.name);
}

void TermContext::set_result(Expr type, Shape shape, std::function<ElementTerm(const Index&)> element) {
  made_.type = type;
  made_.shape = std::move(shape);
  made_.element = std::move(element);
}

std::vector<const OpTerm*> terms_named(std::string_view name) {
  std::vector<const OpTerm*> found;
  for (const auto family : {pointwise_terms, movement_terms, index_terms, linear_terms, spatial_terms,
                            network_terms, reduction_terms}) {
    for (const OpTerm& term : family()) {
      if ((name.starts_with(term.name[0]) && term.name == name) ||
          (family == reduction_terms && name == "Reduction"))
        found.push_back(&term);
    }
  }
  return found;
}

bool stands_for(const OpTerm& op, const Node& node) {
  if (op.name == kPointwise) return has_trait(node, Trait::pointwise);
  if (op.form == OpTerm::reshaping) return has_trait(node, Trait::reshape) && !node.is("Identity");
  // Element by element, they pick a window as the ops for tuples do.
  if (op.form == OpTerm::indexed && node.op.ends_with("Elements"))
    return op.name.ends_with("ND") && op.name[0] == node.op[0] && has_trait(node, Trait::indexed);
  return node.op.starts_with(op.name[0]) && node.is(op.name);
}

Expr fits(const Shape& shape, const Shape& whole) {
  if (shape.size() > whole.size()) return 0;
  Index each;
  for (size_t back = 1; back <= shape.size(); ++back)
    each.push_back(eq(shape.end()[-back], 1) || eq(shape.end()[-back], whole.end()[-back]));
  return all_of(each);
}

Shape broadcast(TermContext& op, const Shape& a, const Shape& b) {
  Shape shape = a.size() > b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Expr left = a.end()[-back];
    const Expr right = b.end()[-back];
    Expr& both = shape.end()[-back];
    if (op.proves(fits({left}, {right}))) {
      both = right;
    } else if (op.proves(fits({right}, {left}))) {
      both = left;
    } else {
      op.require(eq(left, right) || eq(left, 1) || eq(right, 1));
      both = select(eq(left, 1), right, left);
    }
  }
  return shape;
}

ElementTerm read_broadcast(const TensorRef& tensor, const Shape& whole, const Index& index) {
  const size_t added = index.size() - tensor->shape.size();
  Index own;
  for (size_t axis = added; axis < index.size(); ++axis) {
    const Expr extent = tensor->shape[axis - added];
    own.push_back(extent == whole[axis] ? index[axis] : select(eq(extent, 1), 0, index[axis]));
  }
  return read(tensor, std::move(own));
}

}  // namespace shapewright::terms
