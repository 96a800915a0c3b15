#include "engine/rewrite/targets/proposal.h"

#include <algorithm>

#include "engine/analysis/names/lookalikes.h"
#include "engine/ops/op.h"
#include "engine/rewrite/targets/quantised.h"

namespace shapewright {
namespace {

constexpr int64_t kSinceSliceOperands = 10;
constexpr int64_t kSinceAllowZero = 14;

Value* present(Value* value) {
  fit_if(value != nullptr);
  return value;
}

}  // namespace

void Proposal::require(Expr claim, const char* about) {
  fit_if(scope().proves(claim));
  if (claim != 1) claims_.emplace_back(claim, about);
}

Value* Proposal::input(size_t index) const { return present(node_.input(index)); }

const Shape& Proposal::shape_of(const Value* value) {
  if (!value || value->type.kind != TypeKind::tensor || !value->type.shape) throw Unfit{};
  return *value->type.shape;
}

Value* Proposal::op(Operation operation) {
  // What is computed from constants alone is folded.
  const bool is_folded =
      std::ranges::all_of(operation.inputs, [&](const Value* value) { return !value || value->constant; });
  fit_if(is_folded || operation.is_copy || target_.has_op(operation.op));
  const auto named = std::ranges::find_if(node_.outputs, std::identity());
  Value* result = present(editor_.try_insert(node_, std::move(operation), (*named)->name + "_"));
  result->producer->unparsed = node_.unparsed;
  made_.push_back(result->producer);
  return result;
}

Value* Proposal::copy(std::vector<Value*> inputs) {
  return op({node_.op, std::move(inputs), node_.attributes, node_.domain, true});
}

Value* Proposal::list(const Shape& sizes) { return present(sizes_.vector(sizes, node_)); }

Value* Proposal::sizes_of(Value* data, const Shape& sizes) {
  if (!editor_.can_write("Shape", data->type) ||
      (data->producer && !Limits(editor_.analysis(), target_).sees_sizes_of(*data->producer)))
    return list(sizes);
  ShapeBuilder own(editor_, sizes_.style());
  own.enter_region();
  own.offer_dimensions(*data);
  Value* built = own.vector(sizes, node_);
  return built ? built : list(sizes);
}

Value* Proposal::scalar(Expr size) {
  return size.is_constant() ? integers({}, std::array{size.offset()}) : present(sizes_.scalar(size, node_));
}

Value* Proposal::integers(std::vector<int64_t> dims, std::span<const int64_t> values, ElementType element) {
  return &editor_.constant(make_integer_tensor(element, std::move(dims), values));
}

Value* Proposal::filled(Value* fill, const Shape& shape) {
  const ElementType element = input(0)->type.element;
  if (!fill) {
    fit_if(is_readable(element));
    const std::vector<std::byte> zero(static_cast<size_t>(bit_width(element) / 8));
    fill = &editor_.constant(make_tensor(element, {}, zero));
  }
  return op("Expand", {fill, list(shape)});
}

Value* Proposal::restate(Value* data, const Shape& shape, Value* sizes) {
  // A 0 in a target copies the operand's size, unless the opset lets the node say otherwise.
  const Shape& from = shape_of(data);
  Expr means_itself = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    means_itself = means_itself && (gt(shape[axis], 0) || (axis < from.size() ? eq(from[axis], 0) : 0));
  Shape target = shape;
  std::vector<Attribute> attributes;
  const bool may_copy = !scope().proves(means_itself);
  if (may_copy && opset() >= kSinceAllowZero) {
    attributes = {{"allowzero", int64_t{1}}};
  } else if (may_copy) {
    for (Expr& size : target) size = size.is_constant() ? size : -1;
    fit_if(!sizes && std::ranges::count(target, Expr(-1)) == 1 && std::ranges::count(target, Expr(0)) == 0);
  }
  Value* result = op({"Reshape", {data, sizes ? sizes : sizes_of(data, target)}, std::move(attributes)});
  // No annotation can tell ONNX Runtime that two inputs' axes of one name are two sizes.
  for (const Namesake& namesake : namesakes_in_target(*result->producer))
    fit_if(data->producer || namesake.tensor->producer);
  result->type.shape = shape;
  return result;
}

Value* Proposal::reshape(Value* data, const Shape& shape) {
  while (shape_of(data) != shape && data->producer && has_trait(*data->producer, Trait::reshape) &&
         constants_of(shape_of(data)) && !editor_.is_protected(*data))
    data = data->producer->inputs[0];
  return shape_of(data) == shape ? data : restate(data, shape);
}

Value* Proposal::transpose(Value* data, const std::vector<int64_t>& order) {
  return std::ranges::is_sorted(order) ? data : op({"Transpose", {data}, {{"perm", order}}});
}

Value* Proposal::slice(Value* data, size_t axis, Expr start, Expr count, int64_t step) {
  Shape shape = shape_of(data);
  if (start == 0 && count == shape[axis] && step == 1) return data;
  if (opset() < kSinceSliceOperands) {
    fit_if(step == 1 && start.is_constant() && count.is_constant());
    return op({"Slice",
               {data},
               {{"starts", std::vector{start.offset()}},
                {"ends", std::vector{(start + count).offset()}},
                {"axes", std::vector{static_cast<int64_t>(axis)}}}});
  }
  Expr end = start + count * step;
  if (step < 0 && end == -1) end = kInt64Min;
  Value* starts = list({start});
  // The importer then sees the count itself as the difference of the bounds.
  const bool is_sum = step == 1 && start != 0 && !count.is_constant();
  Value* ends = is_sum ? present(sizes_.sum(start, count, node_)) : list({end});
  Value* result = op("Slice", {data, starts, ends, list({static_cast<int64_t>(axis)}), list({step})});
  shape[axis] = count;
  result->type.shape = std::move(shape);
  return result;
}

Value* Proposal::concat(std::vector<Value*> parts, size_t axis) {
  fit_if(!parts.empty());
  return parts.size() == 1 ? parts[0]
                           : op({"Concat", std::move(parts), {{"axis", static_cast<int64_t>(axis)}}});
}

Value* Proposal::gather(Value* data, Value* indices, size_t axis) {
  fit_if(data->type.element != ElementType::string);  // ONNX Runtime copies only the first string of each row
  return op({"Gather", {data, indices}, {{"axis", static_cast<int64_t>(axis)}}});
}

Value* Proposal::cast(Value* data, ElementType to) {
  return op({"Cast", {data}, {{"to", static_cast<int64_t>(to)}}});
}

Operation Proposal::last_operation(Value* result) const {
  const Node* last = result->producer;
  if (std::ranges::count(made_, last) == 0 || !result->uses.empty()) return {"Identity", {result}};
  return {last->op, last->inputs, last->attributes, last->domain};
}

bool Proposal::keeps_checks() const {
  return results_.empty() || (!made_.empty() && made_[0]->op == node_.op && made_[0]->inputs == node_.inputs);
}

bool Proposal::parts_quantisation() const {
  if (made_.size() == 1 && made_[0]->op == node_.op && made_[0]->input(0) == node_.input(0)) return false;
  for (const Node* node : made_) {
    if (moves_data(*node) && std::ranges::any_of(node->inputs, follows_dequantize)) return true;
  }
  for (size_t index = 0; index < std::min(results_.size(), node_.outputs.size()); ++index) {
    const Value* result = results_[index];
    if (follows_dequantize(result)) return true;
    if (result && result->producer && moves_data(*result->producer) &&
        precedes_quantize(node_.outputs[index]))
      return true;
  }
  return false;
}

void Proposal::finish() {
  for (const auto& [claim, about] : claims_) editor_.claim(*node_.region, claim, about);
  std::vector<Value*> inputs = node_.inputs;
  for (const auto& [index, value] : operands_) {
    inputs.resize(std::max(inputs.size(), index + 1));
    inputs[index] = value;
  }
  if (!operands_.empty()) editor_.set_inputs(node_, inputs);
  if (node_.outputs.size() == 1 && !results_.empty())
    return editor_.set_operation(node_, last_operation(results_[0]));
  for (size_t index = 0; index < std::min(results_.size(), node_.outputs.size()); ++index) {
    if (node_.outputs[index]) editor_.hand_over(*node_.outputs[index], last_operation(results_[index]));
  }
}

void Proposal::discard() {
  for (; !made_.empty(); made_.pop_back()) editor_.discard(*made_.back());
  sizes_.discard_unused();
}

}  // namespace shapewright
