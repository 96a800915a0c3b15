#include "engine/rewrite/editor/editor.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/inline.h"
#include "engine/ir/order.h"
#include "engine/ir/values.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/schema.h"

namespace shapewright {
namespace {

/// Gives `node` the operation, and returns the one that it had.
Operation exchange(Node& node, Operation operation) {
  Operation old{std::move(node.op), node.inputs, std::move(node.attributes), std::move(node.domain)};
  node.op = std::move(operation.op);
  node.domain = std::move(operation.domain);
  node.attributes = std::move(operation.attributes);
  set_inputs(node, operation.inputs);
  return old;
}

/// Before it, every initializer is an input too.
constexpr int64_t kFirstWithPlainInitializers = 4;

/// A static slice is written as a `Slice` in the end.
std::string_view written_op(std::string_view op) { return op == kStaticSlice ? "Slice" : op; }

const Type& data_type(const Operation& operation) {
  return operation.inputs.at(operation.op == "Where" ? 1 : 0)->type;
}

Support support_of(const Operation& operation, int64_t opset) {
  if (operation.domain.empty() && !what_is_unknown("", operation.op, opset, operation.attributes).empty())
    return Support::none;
  Support support = support_of(written_op(operation.op), opset, data_type(operation));
  for (const Attribute& attribute : operation.attributes) {
    if (operation.op != "Cast" || attribute.name != "to") continue;
    const auto target = static_cast<ElementType>(std::get<int64_t>(attribute.data));
    support = std::min(support, support_of("Cast", opset, Type::tensor(target)));
  }
  return support;
}

Operation constant_operation(Tensor tensor) {
  return {"Constant", {}, {{"value", std::make_shared<const Tensor>(std::move(tensor))}}};
}

std::string key_of(const Tensor& tensor) {
  std::string key = std::to_string(static_cast<int>(tensor.element));
  for (const int64_t dim : tensor.dims) key += "," + std::to_string(dim);
  return key.append(":").append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
}

/// `const_0_m1` for [0, -1]: a reader of the graph sees the values, and the name does not depend on order.
std::string name_of(const Tensor& tensor) {
  constexpr int64_t kMostShown = 8;
  std::string name = "const";
  if (tensor.element != ElementType::int64) name += "_" + to_string(tensor.element);
  if (tensor.dims.size() != 1) name += "_rank" + std::to_string(tensor.dims.size());
  for (int64_t index = 0; !is_float(tensor.element) && index < std::min(tensor.size(), kMostShown); ++index) {
    const int64_t value = tensor.integer(index);
    name += value == kInt64Max ? "_max" : value == kInt64Min ? "_min" : "_" + std::to_string(value);
  }
  std::ranges::replace(name, '-', 'm');
  return name;
}

}  // namespace

bool is_used(const Node& node) {
  return std::ranges::any_of(node.outputs,
                             [](const Value* output) { return output && !output->uses.empty(); });
}

Author::Author(const NativePass& pass)
    : name(pass.name), is_optional(std::ranges::count(kNativePasses, pass.name, &NativePass::name) > 0) {}

Author::Author(const Rule& rule) : name(rule.name), is_proved(true), is_rounding(rule.is_rounding) {}

Editor::Editor(Analysis& analysis, Journal& journal, std::span<const std::string> keep)
    : analysis_(analysis), journal_(journal) {
  protect(keep);
}

void Editor::protect(std::span<const std::string> names) {
  std::unordered_multimap<std::string_view, const Value*> by_name;
  for_each_value(*model().graph, [&](const Value& value) {
    if (value.is_pinned) protect(value);
    if (!names.empty()) by_name.emplace(value.name, &value);
  });
  for (const std::string& name : names) {
    const auto [begin, end] = by_name.equal_range(name);
    if (begin == end) throw Error("there is no tensor named '" + printable(name) + "' to keep");
    std::for_each(begin, end, [&](const auto& entry) { protect(*entry.second); });
  }
}

void Editor::protect(const Value& value) {
  protected_.insert(&value);
  for (const Node* node = value.producer ? value.producer : value.region->parent; node;
       node = node->region->parent)
    kept_.insert(node);
}

void Editor::keep(std::span<Node* const> nodes) {
  for (const Node* node : nodes) {
    kept_.insert(node);
    only_checks_.erase(node);
  }
}

void Editor::keep_as_checks(std::span<Node* const> nodes, std::span<const std::string> user_names) {
  const auto must_stay = [&](const Value* output) {
    return output && (output->is_pinned || std::ranges::count(user_names, output->name) > 0);
  };
  for (const Node* node : nodes) {
    kept_.insert(node);
    if (std::ranges::none_of(node->outputs, must_stay)) only_checks_.insert(node);
  }
}

const char* Editor::why_match_is_protected(std::span<Node* const> nodes) const {
  const auto makes_protected = [&](const Node* node) {
    return std::ranges::any_of(node->outputs,
                               [&](const Value* output) { return protected_.contains(output); });
  };
  return std::ranges::any_of(nodes, makes_protected) ? "a tensor in it is to be kept" : nullptr;
}

bool Editor::begin(const Author& author, std::span<Node* const> nodes) {
  if (author_) throw std::logic_error("a step began within another");
  const bool is_held = !nodes.empty() && !(author.keeps_checks && only_checks_.contains(nodes.back())) &&
                       (is_kept(*nodes.back()) || (!protected_.empty() && why_match_is_protected(nodes)));
  if (author.is_optional && (is_held || !journal_.allows(author.name))) return false;
  author_ = author;
  has_changed_ = false;
  if (!author.is_repeat) journal_.begin(nodes);
  return true;
}

bool Editor::finish() {
  if (journal_.open_) journal_.open_->is_rounding = author_->is_rounding;
  if (has_changed_ && !author_->is_repeat)
    journal_.finish(author_->name, author_->is_proved, author_->is_optional);
  journal_.open_.reset();
  author_.reset();
  return has_changed_;
}

void Editor::note_change() {
  if (!author_) throw std::logic_error("the graph was changed outside a step");
  has_changed_ = true;
}

void Editor::note_change(const Node& node) {
  note_change();
  journal_.made(node);
}

void Editor::claim(const Region& region, Expr condition, std::string about) {
  journal_.claim(analysis_, region, condition, std::move(about));
}

void Editor::credit(std::span<Node* const> nodes) {
  for (const Node* node : nodes) journal_.made(*node);
}

size_t Editor::inline_functions(Model& model, Journal& journal,
                                const std::function<bool(const Function&)>& wanted) {
  return inline_calls(model, [&](const Function& callee) {
    if (!wanted(callee) || !journal.allows(kInlineCall.name)) return false;
    journal.begin({});
    journal.finish(kInlineCall.name, false, true);
    return true;
  });
}

void Editor::forget_misses(const Node* node) {
  std::vector<NearMiss>& misses = journal_.history().near_misses;
  while (!misses.empty() && (!node || misses.back().node == node->id)) misses.pop_back();
}

void Editor::note_miss(const Rule& rule, const Node& node, Mismatch why) {
  if (journal_.is_recording())
    journal_.near_miss(analysis_, node, {rule.name, node.id, std::move(why.reason), why.condition});
}

std::vector<Node*> Editor::nodes() const {
  if (listed_at_ != model().node_ids()) {
    listed_.clear();
    list_nodes(*model().graph);
    listed_at_ = model().node_ids();
  }
  return listed_;
}

void Editor::list_nodes(const Region& region) const {
  if (!analysis_.scope(region)) return;
  for (Node* node : region.nodes) {
    listed_.push_back(node);
    for (const Region* inner : node->regions()) list_nodes(*inner);
  }
}

void Editor::infer_again() {
  analysis_.infer_again();
  forget_order();
}

bool Editor::can_write(std::string_view op, const Type& data) const {
  return support_of(op, model().opset(""), data) == Support::runtime;
}

bool Editor::can_write(const Operation& operation, const Node* replaced) const {
  if (operation.is_copy) return true;
  const int64_t opset = model().opset("");
  // An op of our own has to become ONNX's, whichever runtime has that. A static one may have been a `Slice`.
  if (replaced && replaced->domain == kOwnDomain) {
    if (written_op(replaced->op) == written_op(operation.op) ||
        data_type(operation).kind == TypeKind::unknown)
      return opset > 0 && what_is_unknown("", "Slice", opset, {}).empty();
    if (replaced->op != kStaticSlice || operation.op == "Identity")
      return support_of(operation, opset) != Support::none;
  }
  const bool is_as_before = replaced && replaced->is(written_op(operation.op)) && replaced->input(0) &&
                            replaced->inputs[0]->type.element == operation.inputs.at(0)->type.element;
  return is_as_before || support_of(operation, opset) == Support::runtime;
}

bool Editor::can_store(const Value& value) const {
  return can_write("Constant", value.type) ||
         (!is_output(value) && (model().ir_version >= kFirstWithPlainInitializers || !value.region->parent));
}

bool Editor::replace(Node& node, Operation operation) {
  if (!can_write(operation, &node)) return false;
  Value& output = *node.outputs[0];
  Type type = std::move(output.type);
  std::optional<Contents> contents = std::move(output.contents);
  Operation old = exchange(node, std::move(operation));
  analysis_.update(node);
  Scope& scope = *analysis_.scope(*node.region);
  const bool keeps_static_dims =
      !type.shape || (output.type.shape && output.type.element == type.element &&
                      std::ranges::equal(*type.shape, *output.type.shape, [&](Expr was, Expr is) {
                        return !was.is_constant() || scope.proves(eq(was, is));
                      }));
  if (!keeps_static_dims) exchange(node, std::move(old));
  // It is the same tensor as before, and later values speak of it in these symbols.
  output.type = std::move(type);
  output.contents = std::move(contents);
  if (keeps_static_dims) note_change(node);
  return keeps_static_dims;
}

void Editor::set_operation(Node& node, Operation operation) {
  exchange(node, std::move(operation));
  note_change(node);
}

bool Editor::bypass(Node& node, Value& value) {
  if (is_output(*node.outputs[0]) && !can_write({"Identity", {&value}}, &node)) return false;
  exchange(node, {"Identity", {&value}});
  // The name of a region's output is part of its interface, so that use stays with the Identity.
  for (const Use use : std::vector(node.outputs[0]->uses)) {
    if (!is_output(use)) shapewright::set_input(*use.node, use.index, &value);
  }
  note_change(node);
  return true;
}

void Editor::drop_spare_outputs(Node& node) {
  if (node.outputs.size() == 1) return;
  for (Value* output : std::span(node.outputs).subspan(1)) {
    if (output) output->producer = nullptr;
  }
  node.outputs.resize(1);
  note_change();
}

void Editor::substitute(Value& value, Value& other) {
  const uint32_t id = value.producer ? value.producer->id : UINT32_MAX;
  if (journal_.is_recording()) journal_.made({id, "Identity", "", "", {sketch(other)}, {sketch(value)}, {}});
  replace_uses(value, other);
  note_change();
}

void Editor::fold(Value& value, Tensor tensor) {
  if (is_output(value)) return become_constant(value, std::move(tensor));
  substitute(value, constant(std::move(tensor)));
}

/// The producer's other outputs may still be needed, and this one cannot be left out, so it gets a stand-in.
void Editor::detach(Value& value) {
  Node& producer = *std::exchange(value.producer, nullptr);
  Value*& slot = *std::ranges::find(producer.outputs, &value);
  slot = nullptr;
  if (producer.outputs.size() == 1) return;
  slot = &model().new_value(*producer.region, model().unique_name(value.name));
  slot->producer = &producer;
  slot->type = value.type;
}

void Editor::become_constant(Value& value, Tensor tensor) {
  hand_over(value, constant_operation(std::move(tensor)));
  analysis_.update(*value.producer);
  journal_.made(*value.producer);
}

void Editor::store(Value& value, Tensor tensor) {
  if (is_output(value) ||
      (model().ir_version < kFirstWithPlainInitializers && can_write("Constant", value.type)))
    return become_constant(value, std::move(tensor));
  const uint32_t id = value.producer->id;
  detach(value);
  if (value.unparsed.empty()) value.annotation = {};  // the data says it all
  value.initializer = std::make_shared<const Tensor>(std::move(tensor));
  value.region->initializers.push_back(&value);
  Analysis::adopt_constant(value, value.initializer);
  note_change();
  if (journal_.is_recording()) journal_.made({id, "Constant", "", "", {}, {sketch(value)}, {}});
}

void Editor::merge(Node& before, Operation operation, std::span<Value* const> results) {
  Node& node = model().new_node(*before.region, &before, "");
  node.name = before.name;
  node.unparsed = before.unparsed;
  exchange(node, std::move(operation));
  for (size_t index = 0; index < results.size(); ++index)
    model().new_output(node, model().unique_name("unused_" + node.op));
  analysis_.update(node);
  for (size_t index = 0; index < results.size(); ++index) {
    if (!results[index]) continue;
    if (node.unparsed.empty()) node.unparsed = results[index]->producer->unparsed;
    erase_node(*std::exchange(results[index]->producer, &node));
    node.outputs[index] = results[index];
  }
  note_change(node);
}

void Editor::hand_over(Value& value, Operation operation) {
  Node& node = model().new_node(*value.region, value.producer, "");
  node.unparsed = value.producer->unparsed;
  detach(value);
  node.outputs = {&value};
  value.producer = &node;
  exchange(node, std::move(operation));
  note_change(node);
}

void Editor::rename_as_output(Node& identity) {
  Value& input = *identity.inputs[0];
  Value& output = *identity.outputs[0];
  erase_node(identity);
  forget_order();
  *std::ranges::find(input.producer->outputs, &input) = &output;
  output.producer = input.producer;
  output.constant = input.constant;
  replace_uses(input, output);
  note_change(*output.producer);
}

void Editor::take_branch(Node& node, Region& branch) {
  analysis_.absorb_facts(branch);
  Region& region = *node.region;
  const Node* before = &node == region.nodes.front() ? nullptr : *std::prev(node.position);
  const auto end = std::next(node.position);
  dissolve(model(), node, branch);
  forget_order();
  note_change();
  std::for_each(before ? std::next(before->position) : region.nodes.begin(), end,
                [&](const Node* moved) { journal_.made(*moved); });
}

Value* Editor::try_insert(Node& before, Operation operation, const std::string& prefix) {
  return can_write(operation) ? &add_node(before, std::move(operation), prefix) : nullptr;
}

Value& Editor::insert(Node& before, Operation operation, const std::string& prefix) {
  const int64_t opset = model().opset("");
  const Type& data = data_type(operation);
  // Where the type is not known, the user's own op is all that vouches for it.
  if (data.element != ElementType::unknown && support_of(operation, opset) == Support::none) {
    throw Error(fmt::format("{}: as ONNX it needs {} on {}, which opset {} is not known to have",
                            describe(before), written_op(operation.op), to_string(data.element), opset));
  }
  return add_node(before, std::move(operation), prefix);
}

Value& Editor::add_node(Node& before, Operation operation, const std::string& prefix) {
  Node& node = model().new_node(*before.region, &before, "");
  Value& output =
      model().new_output(node, model().unique_name(prefix + std::string(written_op(operation.op))));
  exchange(node, std::move(operation));
  analysis_.update(node);
  journal_.made(node);
  return output;
}

Operation Editor::operation_of(const Recipe& recipe, std::vector<Value*> tensors) {
  for (const Recipe::List& list : recipe.lists)
    tensors.push_back(&integers(constants_of(list.entries.value()).value()));
  tensors.insert(tensors.end(), recipe.values.begin(), recipe.values.end());
  return {recipe.op, std::move(tensors), recipe.attributes, recipe.domain, recipe.is_copy};
}

Operation Editor::with_list(const char* op, Value& data, const char* name, const std::vector<int64_t>& list) {
  if (model().opset("") < kSinceListOperands) return {op, {&data}, {{name, list}}};
  return {op, {&data, &integers(list)}};
}

Value& Editor::constant(Tensor tensor) {
  Value*& value = constants_[key_of(tensor)];
  if (value) return *value;
  const std::string name = name_of(tensor);
  return *(value = &new_constant(std::move(tensor), name));
}

Value& Editor::new_constant(Tensor tensor, const std::string& hint) {
  Region& graph = *model().graph;
  const std::string name = model().unique_name(hint);
  Value* value = nullptr;
  // An old model's initializer is an input too, so there it is the last resort.
  if (model().ir_version < kFirstWithPlainInitializers &&
      can_write("Constant", Type::tensor(tensor.element))) {
    Node& node = model().new_node(graph, graph.nodes.front(), "");
    value = &model().new_output(node, name);
    exchange(node, constant_operation(std::move(tensor)));
    analysis_.update(node);
  } else {
    value = graph.initializers.emplace_back(&model().new_value(graph, name));
    value->initializer = std::make_shared<const Tensor>(std::move(tensor));
    Analysis::adopt_constant(*value, value->initializer);
  }
  return *value;
}

Value& Editor::integers(std::span<const int64_t> values, ElementType element) {
  return constant(make_integer_tensor(element, {std::ssize(values)}, values));
}

std::vector<Node*> Editor::dead_code() const {
  return dead_nodes(model(), *model().graph, std::vector(kept_.begin(), kept_.end()));
}

void Editor::remove_dead_code() {
  for (Node* node : dead_code()) {
    if (node->region) erase_node(*node);
    forget_order();
    has_changed_ = true;
  }
  std::erase_if(constants_, [](const auto& entry) { return entry.second->uses.empty(); });
  remove_unused_initializers(*model().graph);
}

void Editor::remove_unused_initializers(Region& region) {
  // An old model lists its weights as inputs, though no caller can give them.
  if (model().ir_version < kFirstWithPlainInitializers && !region.parent) {
    std::erase_if(region.inputs, [&](const Value* value) {
      return value->initializer && value->uses.empty() && !is_protected(*value);
    });
  }
  const std::unordered_set<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  std::erase_if(region.initializers, [&](const Value* value) {
    return value->uses.empty() && !inputs.contains(value) && !is_protected(*value);
  });
  if (model().region_ids() == 1) return;
  for (const Node* node : region.nodes) {
    for (Region* inner : node->regions()) remove_unused_initializers(*inner);
  }
}

void Editor::erase_if_unused(Node& node) {
  const auto is_needed = [](const Value* output) {
    return output && (!output->uses.empty() || output->contents);
  };
  if (node.region && !is_kept(node) && std::ranges::none_of(node.outputs, is_needed)) {
    erase_node(node);
    forget_order();
  }
}

void Editor::discard(Node& node) {
  if (is_used(node)) return;
  erase_node(node);
  forget_order();
}

void Editor::discard_all() {
  const std::vector<Node*> all = nodes();
  std::for_each(all.rbegin(), all.rend(), [&](Node* node) {
    if (node->id >= first_node_) discard(*node);
  });
  std::erase_if(constants_, [](const auto& entry) { return entry.second->uses.empty(); });
  std::erase_if(model().graph->initializers,
                [&](const Value* value) { return value->id >= first_value_ && value->uses.empty(); });
}

}  // namespace shapewright
