// Loop, Scan and SequenceMap. A carried size is kept only if one trip is proved to preserve it.
#include <algorithm>

#include "engine/analysis/regions/control_flow.h"
#include "engine/analysis/scalar.h"

namespace shapewright {
namespace {

/// Each level of nesting multiplies the attempts, so deeper loops start from knowing no carried size.
constexpr int kDeepestOptimism = 5;

void forget_sizes(Type& type) {
  type.shape.reset();
  type.length.reset();
  type.members.reset();
  for (Type& inner : type.inner) forget_sizes(inner);
}

Type without_axis(Type type, size_t axis) {
  if (type.shape) type.shape->erase(type.shape->begin() + static_cast<ptrdiff_t>(axis));
  return type;
}

/// What a trip adds to `start`, if that is a constant other than 0.
std::optional<int64_t> step_from(Expr start, const Value& next, Scope& scope) try {
  const auto after = scalar_of(&next);
  const auto step = after ? scope.simplify(*after - start).constant() : std::nullopt;
  return step == 0 ? std::nullopt : step;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

}  // namespace

Expr makes_a_trip(const Node& loop) {
  const auto most = loop.input(0) ? scalar_of(loop.input(0)) : Expr(1);
  const auto starts = loop.input(1) ? scalar_of(loop.input(1)) : Expr(1);
  return most && starts ? *starts && gt(*most, 0) : 0;
}

void ControlFlow::start_value(Value& input, Type type, std::optional<Contents> contents) {
  name_sizes(type, input, SymbolKind::loop);
  input.type = std::move(type);
  input.contents = std::move(contents);
  analysis_.name_elements(input);
}

Scope& ControlFlow::start_trip(Region& body, const std::vector<Carried>& carried, size_t first_input,
                               const Entry& enter) {
  Scope& scope = analysis_.nest(*frame_.scope, &node_);
  for (size_t index = 0; index < carried.size(); ++index)
    start_value(*body.inputs[first_input + index], carried[index].type, carried[index].contents);
  enter(scope);
  return scope;
}

Scope* ControlFlow::iterate(Region& body, std::vector<Carried>& carried, size_t first_input,
                            size_t first_output, const Entry& enter) {
  const size_t stops = analysis_.stops_.size();
  for (Carried& entry : carried) {
    if (frame_.depth < kDeepestOptimism) break;
    forget_sizes(entry.type);
    entry.contents.reset();
  }
  // Every attempt but the last gives up something, so this ends.
  while (true) {
    const size_t attempt = analysis_.symbols().mark();
    Scope& scope = start_trip(body, carried, first_input, enter);
    // Each attempt covers the first trip, so if it fails there is no trip at all.
    if (!try_region(body, scope)) return nullptr;

    bool stable = true;
    const auto keep_if_equal = [&](Expr a, Expr b) { return scope.proves(eq(a, b)) ? a : kVaries; };
    for (size_t index = 0; index < carried.size(); ++index) {
      const Value& next = *body.outputs()[first_output + index];
      Carried& entry = carried[index];
      Type joined = outside_trip(join_types(entry.type, next.type, keep_if_equal));
      const bool same_contents = !entry.contents || (entry.contents == next.contents && joined == entry.type);
      stable = stable && joined == entry.type && same_contents;
      const auto start = same_contents ? std::nullopt : scalar_of(body.inputs[first_input + index]);
      if (const auto step = start ? step_from(*start, next, scope) : std::nullopt)
        entry.counter = {*start, *step};
      if (joined != entry.type) entry.counter.reset();
      entry.type = std::move(joined);
      if (!same_contents) entry.contents.reset();
    }
    if (stable) return &scope;
    analysis_.symbols_.release_names_since(attempt);
    analysis_.stops_.resize(stops);
  }
}

Expr ControlFlow::trip_count(const Region& body, Scope& inside) {
  const auto most = scalar_of(node_.input(0));
  const auto starts = op_.has_input(1) ? scalar_of(node_.input(1)) : Expr(1);
  const auto goes_on = scalar_of(body.outputs()[0]);
  if (most && starts && goes_on && inside.proves(*goes_on)) return select(*starts, max(*most, 0), 0);
  return op_.fresh_size(Freshness::data, op_.proves(makes_a_trip(node_)) ? 1 : 0,
                        most ? std::optional(max(*most, 0)) : std::nullopt);
}

/// The trips' values stacked along a new axis. After no trip at all ONNX Runtime has only the file's
/// annotation to go by, so then only a size that the annotation states is sure.
Type ControlFlow::stacked(const Value& per_trip, Expr trips, int64_t axis) {
  Type type = outside_trip(per_trip.type);
  const auto& stated = per_trip.annotation.dims;
  const bool may_be_empty = node_.is("Loop") && !op_.proves(gt(trips, 0));
  if (may_be_empty && type.shape && (!stated || stated->size() != type.shape->size())) type.shape.reset();
  if (!type.shape) return type;
  for (size_t index = 0; may_be_empty && index < stated->size(); ++index) {
    if (Expr& dim = (*type.shape)[index]; dim != (*stated)[index].value.value_or(-1)) dim = kVaries;
  }
  const size_t place = OpContext::axis(axis, type.shape->size() + 1);
  type.shape->insert(type.shape->begin() + static_cast<ptrdiff_t>(place), trips);
  return type;
}

void ControlFlow::infer_loop() {
  Region& body = region("body");
  const size_t count = std::max<size_t>(op_.input_count(), 2) - 2;
  if (body.inputs.size() != count + 2 || body.outputs().size() < std::max(count, node_.outputs.size()) + 1) {
    throw CannotRun{"its body's inputs and outputs do not match its own"};
  }
  std::vector<Carried> carried;
  carried.reserve(count);
  for (size_t index = 0; index < count; ++index)
    carried.push_back({op_.type(index + 2), node_.inputs[index + 2]->contents});
  // ONNX Runtime makes the trip number and the first condition with the ranks that the body declares.
  const auto declared_shape = [](const Value& input) {
    return !input.annotation.dims || input.annotation.dims->empty() ? Shape{} : Shape{1};
  };
  const Entry enter = [&](Scope& scope) {
    Value& trip = *body.inputs[0];
    Value& condition = *body.inputs[1];
    start_value(trip, Type::tensor(ElementType::int64, declared_shape(trip)));
    start_value(condition, Type::tensor(ElementType::boolean, declared_shape(condition)),
                Contents{Element::integer(1)});
    const Expr number = scalar_of(&trip).value();
    analysis_.assume(scope, ge(number, 0), {FactOwner::definition, &node_});
    if (const auto most = scalar_of(node_.input(0)))
      analysis_.assume(scope, lt(number, *most), {FactOwner::definition, &node_});
  };
  const size_t stops = analysis_.stops_.size();
  const auto counted =
      iterate(body, carried, 2, 1, enter) ? count_trips(body, carried, enter, stops) : std::nullopt;
  Scope* inside = analysis_.scope(body);
  for (size_t index = 0; index < count; ++index) {
    // What the last trip returns need not cover the initial value, and so may be known better.
    if (inside && lacks_rank(carried[index].type) && op_.proves(makes_a_trip(node_)))
      carried[index].type = outside_trip(body.outputs()[index + 1]->type);
    if (counted && carried[index].counter)
      carried[index].contents = Contents{Element::integer(carried[index].counter->after(*counted))};
    set_output(index, carried[index].type, carried[index].contents);
  }
  if (node_.outputs.size() <= count || !inside) return;
  const Expr trips = counted ? *counted : trip_count(body, *inside);
  for (size_t index = count; index < node_.outputs.size(); ++index) {
    set_output(index, stacked(*body.outputs()[index + 1], trips, 0));
    // Told a number, ONNX Runtime would fold a Shape of the stack, and drop the Loop with its checks.
    const Value* stack = node_.outputs[index];
    if (counted && stack && analysis_.notes_varying_axes_ && stack->id < analysis_.varying_axes_.size())
      analysis_.varying_axes_[stack->id] |= 1;
  }
}

void ControlFlow::infer_scan() {
  Region& body = region("body");
  // Before opset 9 the first input gives lengths, and every other value has a leading batch axis.
  const bool batched = op_.opset() < 9;
  const size_t first = batched ? 1 : 0;
  const int64_t scanned = op_.int_attribute("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(body.inputs) || body.inputs.size() + first != op_.input_count() ||
      body.outputs().size() <
          std::max(node_.outputs.size(), body.inputs.size() - static_cast<size_t>(scanned))) {
    throw CannotRun{"its body's inputs and outputs do not match its own"};
  }
  const size_t count = body.inputs.size() - static_cast<size_t>(scanned);
  const auto axis_in = [&](std::string_view name, size_t index) {
    const auto axes = op_.ints_attribute(name).value_or(std::vector<int64_t>{});
    return index < axes.size() ? axes[index] : 0;
  };
  std::optional<Expr> batch;
  std::optional<Expr> trips;
  std::vector<Carried> carried;
  std::vector<Type> slices;
  for (size_t index = 0; index < body.inputs.size(); ++index) {
    Type type = op_.type(first + index);
    if (batched) batch = op_.shape(first + index, 1, SIZE_MAX)[0];
    if (batched) type = without_axis(type, 0);
    if (index < count) {
      carried.push_back({type, std::nullopt});
      continue;
    }
    const size_t axis =
        type.shape ? OpContext::axis(axis_in("scan_input_axes", index - count), type.shape->size()) : 0;
    if (type.shape)
      trips =
          op_.require_equal(trips.value_or((*type.shape)[axis]), (*type.shape)[axis], "the scanned lengths");
    slices.push_back(without_axis(type, axis));
  }
  const bool runs = iterate(body, carried, 0, 0, [&](Scope& /*scope*/) {
    for (size_t index = 0; index < slices.size(); ++index)
      start_value(*body.inputs[count + index], slices[index]);
  });
  for (size_t index = 0; index < (runs ? node_.outputs.size() : count); ++index) {
    Type type = index < count ? carried[index].type
                              : stacked(*body.outputs()[index], trips.value_or(kVaries),
                                        axis_in("scan_output_axes", index - count));
    if (batch && type.shape) type.shape->insert(type.shape->begin(), *batch);
    set_output(index, std::move(type));
  }
}

void ControlFlow::infer_sequence_map() {
  Region& body = region("body");
  if (body.inputs.size() != op_.input_count() || body.outputs().size() < node_.outputs.size()) {
    throw CannotRun{"its body's inputs and outputs do not match its own"};
  }
  std::vector<Carried> nothing;
  const bool runs = iterate(body, nothing, 0, 0, [&](Scope& /*scope*/) {
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      const Type& given = op_.type(index);
      start_value(*body.inputs[index], given.kind != TypeKind::sequence ? given
                                       : given.inner.empty()            ? Type{}
                                                                        : given.inner[0]);
    }
  });
  for (size_t index = 0; runs && index < node_.outputs.size(); ++index) {
    Type sequence;
    sequence.kind = TypeKind::sequence;
    sequence.inner = {outside_trip(body.outputs()[index]->type)};
    sequence.length = op_.type(0).length;
    set_output(index, std::move(sequence));
  }
}

}  // namespace shapewright
