#include "engine/rewrite/tensor_rules/writer.h"

#include <algorithm>
#include <cstring>

#include "engine/rewrite/passes/sizes/reshape_forms.h"
#include "engine/rewrite/passes/sizes/shape_builder.h"
#include "engine/rewrite/tensor_rules/cost.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::terms {
namespace {

constexpr const char* kNeedsComputing = "a parameter of it cannot be computed from the sizes of its operands";

template <class Bits>
bool is_finite(const Tensor& tensor, Bits exponent) {
  size_t others = 0;
  for (size_t at = 0; at < tensor.bytes.size(); at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, tensor.bytes.data() + at, sizeof(Bits));
    others += (bits & exponent) == exponent ? 1 : 0;
  }
  return others == 0;
}

class Writer {
 public:
  Writer(Editor& editor, Node& root, const Instance& instance)
      : editor_(editor),
        root_(root),
        instance_(instance),
        scope_(*editor.analysis().scope(*root.region)),
        computer_(instance.rule().is_rounding) {}

  std::vector<Node*> run() try {
    replace(instance_.replacement);
    return std::move(made_);
  } catch (...) {
    std::for_each(made_.rbegin(), made_.rend(), [&](Node* node) { editor_.discard(*node); });
    if (sizes_) sizes_->discard_unused();
    throw;
  }

 private:
  void replace(const TensorRef& replacement) {
    if (replacement->value || is_constant(*replacement)) {
      Value& value = *value_of(replacement);
      if (is_output(*root_.outputs[0]) && !editor_.can_write("Identity", value.type))
        throw CannotRun{kCannotBeWritten};
      editor_.drop_spare_outputs(root_);
      editor_.bypass(root_, value);
      return;
    }
    Operation operation = operation_of(*replacement);
    if (instance_.pattern->op->form == OpTerm::all_outputs)
      return editor_.set_operation(root_, std::move(operation));
    if (root_.outputs.size() > 1 || !editor_.can_write(operation, &root_)) throw CannotRun{kCannotBeWritten};
    if (!editor_.replace(root_, std::move(operation)))
      throw CannotRun{"its replacement is not proved to keep a static dimension"};
  }

  Operation operation_of(const TermTensor& tensor) {
    if (tensor.op->form == OpTerm::reshaping) return reshape_of(tensor);
    if (tensor.op->name == "Slice") return slice_of(tensor);
    WrittenNode written = computer_.write(tensor, editor_.model().opset(""));
    Operation operation{std::move(written.op), {}, std::move(written.attributes), std::move(written.domain)};
    for (const TensorRef& input : written.inputs)
      operation.inputs.push_back(input ? value_of(input) : nullptr);
    // The graph had this op on this type, or the proof would not have let the type change.
    operation.is_copy =
        tensor.node && (tensor.op->name == kPointwise ||
                        (tensor.node->op == operation.op && !operation.op.starts_with("Cast") &&
                         tensor.type == type_number(tensor.node->inputs[0]->type.element)));
    return operation;
  }

  bool are_equal(const Shape& a, const Shape& b) const {
    return std::ranges::equal(a, b,
                              [&](Expr left, Expr right) { return scope_.proves_quickly(eq(left, right)); });
  }

  /// As the node that was matched, if that does the same job. Otherwise with constant operands, which may
  /// be possible only from before an earlier reshape.
  Operation reshape_of(const TermTensor& tensor) {
    Value* source = value_of(tensor.operands[0]);
    if (const Node* old = tensor.node; old &&
                                       are_equal(*old->inputs[0]->type.shape, tensor.operands[0]->shape) &&
                                       are_equal(*old->outputs[0]->type.shape, tensor.shape)) {
      Operation copy{old->op, old->inputs, old->attributes, old->domain};
      copy.is_copy = source->type.element == old->inputs[0]->type.element;
      copy.inputs[0] = source;
      return copy;
    }
    for (; source->type.shape; source = source->producer->inputs[0]) {
      if (const auto form = reshape_form(scope_, *source, tensor.shape, editor_.model().opset(""))) {
        editor_.claim(*root_.region, form->condition, "that the new target gives the same shape");
        return editor_.operation_of(form->recipe, {source});
      }
      if (!source->producer || !stands_for(*tensor.op, *source->producer) || editor_.is_protected(*source))
        break;
    }
    throw CannotRun{"its Reshape would need a computed target"};
  }

  Operation slice_of(const TermTensor& tensor) {
    if (editor_.model().opset("") < tensor.op->since) throw CannotRun{kCannotBeWritten};
    const std::vector<int64_t> axes = computer_.numbers(std::get<Index>(tensor.parameter("axes")));
    const auto operand = [&](const char* name, size_t place) {
      const Index& bounds = std::get<Index>(tensor.parameter(name));
      Value* old = tensor.node ? tensor.node->inputs[place] : nullptr;
      if (old && old->type.element == ElementType::int64 && old->contents &&
          integers_of(*old->contents) == bounds)
        return old;
      return list_of(written_bounds(scope_, tensor, name));
    };
    return {
        "Slice",
        {value_of(tensor.operands[0]), operand("starts", 1), operand("ends", 2), &editor_.integers(axes)}};
  }

  Value* list_of(const Index& list) {
    if (!sizes_) {
      sizes_.emplace(editor_).enter_region();
      for (const TensorRef& tensor : tensors_of(instance_.pattern)) {
        if (!tensor->op && tensor->value && editor_.can_write("Shape", tensor->value->type))
          sizes_->offer_dimensions(*tensor->value);
      }
    }
    Value* built = sizes_->vector(list, root_);
    if (!built) throw CannotRun{kNeedsComputing};
    return built;
  }

  Value* value_of(const TensorRef& tensor) {
    if (tensor->value) return tensor->value;
    if (const auto found = values_.find(tensor); found != values_.end()) return found->second;
    if (is_constant(*tensor)) return values_[tensor] = &store(computer_.compute(tensor));
    Value* result = editor_.try_insert(root_, operation_of(*tensor), first_output(root_)->name + "_");
    if (!result) throw CannotRun{kCannotBeWritten};
    result->producer->unparsed = root_.unparsed;
    made_.push_back(result->producer);
    return values_[tensor] = result;
  }

  Value& store(Tensor data) {
    if (!is_float(data.element)) return editor_.constant(std::move(data));
    if (instance_.rule().is_rounding &&
        !(data.element == ElementType::float32 ? is_finite<uint32_t>(data, 0xFFU << 23)
                                               : is_finite<uint64_t>(data, uint64_t{0x7FF} << 52)))
      throw CannotRun{"a constant of its replacement is not finite"};
    return editor_.new_constant(std::move(data), first_output(root_)->name + "_constant");
  }

  Editor& editor_;
  Node& root_;
  const Instance& instance_;
  Scope& scope_;
  Computer computer_;
  std::optional<ShapeBuilder> sizes_;
  std::vector<Node*> made_;
  std::unordered_map<TensorRef, Value*> values_;
};

}  // namespace

Index written_bounds(Scope& scope, const TermTensor& slice, const char* name) {
  Index bounds = std::get<Index>(slice.parameter(name));
  for (size_t at = 0; at < bounds.size(); ++at) {
    Expr& bound = bounds[at] = scope.simplify(bounds[at]);
    if (bound.is_constant() || !scope.proves_quickly(ge(bound, 0))) continue;
    const auto axis = static_cast<size_t>(known(std::get<Index>(slice.parameter("axes"))[at]));
    const Expr from_end = scope.simplify(bound - slice.operands[0]->shape[axis]);
    if (from_end.is_constant()) bound = from_end.offset() < 0 ? from_end : kInt64Max;
  }
  return bounds;
}

std::vector<Node*> write_replacement(Editor& editor, Node& root, const Instance& instance) {
  return Writer(editor, root, instance).run();
}

}  // namespace shapewright::terms
