#include "engine/analysis/regions/control_flow.h"

#include <algorithm>

namespace shapewright {

Type join_types(const Type& a, const Type& b, const std::function<Expr(Expr, Expr)>& merge) {
  if (a.kind != b.kind) return {};
  Type joined;
  joined.kind = a.kind;
  joined.element = a.element == ElementType::unknown ? b.element : a.element;
  const auto merged = [&](Expr x, Expr y) {
    return x == y ? x : x == kVaries || y == kVaries ? kVaries : merge(x, y);
  };
  if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
    joined.shape.emplace();
    for (size_t axis = 0; axis < a.shape->size(); ++axis)
      joined.shape->push_back(merged((*a.shape)[axis], (*b.shape)[axis]));
  }
  if (a.length && b.length && merged(*a.length, *b.length) != kVaries)
    joined.length = merged(*a.length, *b.length);
  // An empty sequence or optional says nothing about what may be in one.
  if (a.length == Expr(0) || b.length == Expr(0)) {
    joined.inner = b.length == Expr(0) ? a.inner : b.inner;
  } else if (!a.inner.empty() && !b.inner.empty()) {
    joined.inner = {join_types(a.inner[0], b.inner[0], merge)};
  }
  if (a.members == b.members) joined.members = a.members;
  return joined;
}

bool ControlFlow::handles(const Node& node) {
  return node.is("If") || node.is("Loop") || node.is("Scan") || node.is("SequenceMap");
}

ControlFlow::ControlFlow(Analysis& analysis, Node& node, const Analysis::Frame& frame)
    : analysis_(analysis),
      node_(node),
      frame_(frame),
      op_(analysis, node, frame),
      mark_(analysis.symbols().mark()) {}

void ControlFlow::infer() {
  for (const Region* inner : node_.regions()) analysis_.region_scopes_.erase(inner);
  try {
    if (node_.is("If")) infer_if();
    if (node_.is("Loop")) infer_loop();
    if (node_.is("Scan")) infer_scan();
    if (node_.is("SequenceMap")) infer_sequence_map();
  } catch (const CannotRun& failure) {
    throw Analysis::NeverRuns(describe(node_) + ": " + failure.reason + op_.conflict());
  } catch (const Undetermined& gap) {
    analysis_.stops_.push_back({&node_, gap.reason});
  } catch (const ExprOverflow& overflow) {
    // What an unfinished attempt found in a region holds only under that attempt's hypothesis.
    for (const Region* inner : node_.regions()) analysis_.region_scopes_.erase(inner);
    analysis_.stops_.push_back({&node_, overflow.what()});
  }
}

Region& ControlFlow::region(std::string_view attribute) const {
  Region* const* found = node_.attribute<Region*>(attribute);
  if (!found) throw CannotRun{"attribute '" + std::string(attribute) + "' must be a graph"};
  return **found;
}

bool ControlFlow::try_region(Region& body, Scope& scope) {
  const size_t stops = analysis_.stops_.size();
  try {
    analysis_.infer_region(body, {&scope, frame_.opsets, true, frame_.depth + 1});
    return true;
  } catch (const Analysis::NeverRuns& error) {
    analysis_.region_scopes_.erase(&body);
    analysis_.stops_.resize(stops);
    analysis_.stops_.push_back({&node_, std::string("one of its regions can never run: ") + error.what()});
    return false;
  }
}

void ControlFlow::name_sizes(Type& type, const Value& value, SymbolKind kind) {
  if (type.kind == TypeKind::optional && !type.inner.empty()) name_sizes(type.inner[0], value, kind);
  if (type.kind == TypeKind::sequence && !type.length)
    type.length = analysis_.symbols_.add_size(kind, value, &node_);
  if (!type.shape) return;
  for (Expr& dim : *type.shape) {
    if (dim == kVaries) dim = analysis_.symbols_.add_size(kind, value, &node_);
  }
}

Type ControlFlow::outside_trip(Type type) const {
  const auto is_local = [&](Expr e) { return analysis_.symbols().mentions_since(e, mark_); };
  if (type.shape) {
    for (Expr& dim : *type.shape) dim = is_local(dim) ? kVaries : dim;
  }
  if (type.length && is_local(*type.length)) type.length.reset();
  for (Type& inner : type.inner) inner = outside_trip(std::move(inner));
  if (type.members && std::ranges::any_of(*type.members, [&](const Type& member) {
        return outside_trip(member) != member;
      })) {
    type.members.reset();
  }
  return type;
}

void ControlFlow::set_output(size_t index, Type type, std::optional<Contents> contents) {
  if (!op_.has_output(index)) return;
  Value& output = *node_.outputs[index];
  name_sizes(type, output, node_.is("If") ? SymbolKind::data : SymbolKind::loop);
  analysis_.store(output, {std::move(type), std::move(contents), std::nullopt, nullptr}, frame_);
}

}  // namespace shapewright
