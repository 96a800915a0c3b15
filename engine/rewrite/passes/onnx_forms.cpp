#include "engine/rewrite/passes/onnx_forms.h"

#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/analysis/scalar.h"
#include "engine/ops/movement/slice_dialects.h"
#include "engine/ops/schema.h"

namespace shapewright {
namespace {

constexpr int64_t kLeastOpset = 11;  // negative axes, and `Equal` of integers

/// One axis of a `Slice`. Each bound is an int64 vector of one element.
struct Cut {
  int64_t axis;
  Value* start;
  Value* end;
  Value* step;
};

std::optional<int64_t> known(const Value* value) {
  const auto size = scalar_of(value);
  return size ? size->constant() : std::nullopt;
}

/// Rewrites one node. No form needs the rank of the data: axes after an ellipsis count from the back.
class Expansion {
 public:
  Expansion(Editor& editor, Node& node)
      : editor_(editor), node_(node), scope_(*editor.analysis().scope(*node.region)) {}

  void run() {
    if (editor_.model().opset("") < kLeastOpset) fail("as ONNX it needs opset 11 or later");
    if (const std::string unknown = what_is_unknown("", "Slice", editor_.model().opset(""), {});
        !unknown.empty())
      fail("it cannot be written as ONNX: " + unknown);
    node_.op == kStridedSlice ? strided_slice() : node_.op == kSizedSlice ? sized_slice() : unravel_index();
    finish();
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const { throw Error(describe(node_) + ": " + reason); }

  Value* number(int64_t value) { return &editor_.integers({&value, 1}); }
  Value* emit(Operation operation) {
    const std::string suffix = "/" + operation.op;
    Value& value = editor_.insert(node_, std::move(operation), node_.outputs[0]->name + "/");
    if (!node_.name.empty()) value.producer->name = editor_.model().unique_name(node_.name + suffix);
    return &value;
  }
  Value* emit(const char* op, Value* a, Value* b) { return emit({op, {a, b}}); }
  Value* cast(Value* value, ElementType to) {
    return value->type.element == to ? value : emit({"Cast", {value}, {{"to", static_cast<int64_t>(to)}}});
  }

  size_t length(size_t operand) const {
    const auto& shape = node_.inputs[operand]->type.shape;
    if (!shape || shape->size() != 1 || !shape->front().is_constant() ||
        shape->front().offset() > kLargestContents) {
      fail("as ONNX it needs the length of '" + printable(node_.inputs[operand]->name) +
           "' to be a small constant; declaring the inputs' shapes may fix it");
    }
    return static_cast<size_t>(shape->front().offset());
  }
  Value* operand(size_t index) {
    if (!operands_.at(index)) operands_[index] = cast(node_.inputs[index], ElementType::int64);
    return operands_[index];
  }
  Value* entry(size_t index, size_t position) {
    const auto& contents = node_.inputs[index]->contents;
    if (contents && contents->at(position).is_integer() && (*contents)[position].numerator.is_constant())
      return number((*contents)[position].numerator.offset());
    if (length(index) == 1) return operand(index);
    return emit("Gather", operand(index), number(static_cast<int64_t>(position)));
  }
  Value* extent(int64_t axis) {
    if (!shape_) shape_ = emit({"Shape", {node_.inputs[0]}});
    return emit("Gather", shape_, number(axis));
  }
  bool is_run_time(const Value* bound) const {
    const auto size = scalar_of(bound);
    return !size || !editor_.analysis().symbols().only_inputs(*size);
  }
  bool is_always(const Value* condition, bool truth) {
    const auto claim = scalar_of(condition);
    return claim && scope_.proves(truth ? *claim : !*claim);
  }
  Value* choose(Value* condition, Value* yes, Value* no) {
    if (is_always(condition, true)) return yes;
    return is_always(condition, false) ? no : emit({"Where", {condition, yes, no}});
  }

  Value* joined(const std::vector<Cut>& cuts, Value* Cut::*bound) {
    std::vector<Value*> parts;
    std::vector<int64_t> numbers;
    Contents contents;
    for (const Cut& cut : cuts) {
      parts.push_back(cut.*bound);
      if (const auto value = known(cut.*bound)) numbers.push_back(*value);
      if (const auto size = scalar_of(cut.*bound)) contents.push_back(Element::integer(*size));
    }
    if (numbers.size() == cuts.size()) return &editor_.integers(numbers);
    for (Value* whole : operands_) {
      if (whole && contents.size() == cuts.size() && whole->contents == contents) return whole;
    }
    return parts.size() == 1 ? parts[0] : emit({"Concat", parts, {{"axis", int64_t{0}}}});
  }

  /// The result so far. The last operation is held back, because the node itself becomes it.
  Value* result() {
    if (last_) result_ = emit(*std::exchange(last_, std::nullopt));
    if (std::exchange(is_check_, false)) editor_.keep(std::array{result_->producer});
    return result_;
  }
  void slice(const std::vector<Cut>& cuts) {
    if (cuts.empty()) return;
    std::vector<int64_t> axes(cuts.size());
    std::ranges::transform(cuts, axes.begin(), &Cut::axis);
    last_ = Operation{"Slice",
                      {result(), joined(cuts, &Cut::start), joined(cuts, &Cut::end), &editor_.integers(axes),
                       joined(cuts, &Cut::step)}};
  }

  Cut single_index(int64_t axis, Value* index) {
    if (const auto at = known(index))
      return {axis, index, number(*at == -1 || *at == kInt64Max ? kInt64Max : *at + 1), number(1)};
    // With the extent added, an index below `-extent` would wrap a second time, and so escape the check.
    if (is_run_time(index)) {
      Value* is_last = emit("Equal", index, number(-1));
      return {axis, index, choose(is_last, extent(axis), emit("Add", index, number(1))), number(1)};
    }
    Value* start = choose(emit("Less", index, number(0)), emit("Add", index, extent(axis)), index);
    return {axis, start, emit("Add", start, number(1)), number(1)};
  }

  /// Going down, NumPy picks nothing from a start below `-extent` or to the greatest end. ONNX Runtime
  /// clamps the first to index 0, and reads the second as "no end".
  void mend_constant_descent(Cut& cut, int64_t start, int64_t end, std::vector<Cut>& earlier) {
    if (end == INT32_MAX || end == kInt64Max) {
      cut.start = cut.end = number(0);
      return;
    }
    if (start >= -1) return;
    const auto size = scalar_of(extent(cut.axis));
    if (size && scope_.proves(gt(*size, -(start + 1)))) return;
    // A slice that goes up has no such fault, so one of those drops all that follows the start.
    earlier.push_back({cut.axis, number(0), number(start + 1), number(1)});
    cut.start = number(-1);
    cut.end = number(end >= 0 ? end : end < start ? end - (start + 1) : -1);
  }

  void mend_computed_descent(Cut& cut) {
    Value* descends = emit("Less", cut.step, number(0));
    if (is_always(descends, false)) return;
    Value* size = extent(cut.axis);
    std::vector<Value*> faults;
    if (known(cut.start).value_or(kInt64Min) < -1)
      faults.push_back(emit("Less", cut.start, emit("Sub", number(0), size)));
    if (known(cut.end).value_or(kInt64Max) >= INT32_MAX)
      faults.push_back(emit("Greater", cut.end, number(INT32_MAX - 1)));
    std::erase_if(faults, [&](const Value* fault) { return is_always(fault, false); });
    if (faults.empty()) return;
    Value* empty = faults.size() == 1 ? faults[0] : emit("Or", faults[0], faults[1]);
    if (!is_always(descends, true)) empty = emit("And", descends, empty);
    // No element lies after the last one, wherever the start is.
    cut.end = choose(empty, number(-1), cut.end);
  }

  void add_range(const OpContext& op, size_t position, int64_t axis, std::vector<Cut>& cuts,
                 std::vector<Cut>& earlier) {
    Cut cut{axis, entry(1, position), entry(2, position), entry(3, position)};
    const bool open_start = has_mask_bit(op, "begin_mask", position);
    const bool open_end = has_mask_bit(op, "end_mask", position);
    if (const auto step = known(cut.step)) {
      if (open_start) cut.start = number(*step > 0 ? 0 : -1);
      if (open_end) cut.end = number(*step > 0 ? kInt64Max : kInt64Min);
    } else {
      Value* ascends = emit("Greater", cut.step, number(0));
      if (open_start) cut.start = choose(ascends, number(0), number(-1));
      if (open_end) cut.end = choose(ascends, extent(axis), emit("Sub", number(-1), extent(axis)));
    }
    const std::array bounds{known(cut.start), known(cut.end), known(cut.step)};
    if (bounds[0] == 0 && bounds[1] == kInt64Max && bounds[2] == 1) return;
    if (bounds[0] && bounds[1] && bounds[2]) {
      if (*bounds[2] < 0) mend_constant_descent(cut, *bounds[0], *bounds[1], earlier);
    } else if (!open_start || !open_end) {
      mend_computed_descent(cut);
    }
    cuts.push_back(cut);
  }

  void strided_slice() {
    const InferenceContext op(editor_.analysis(), node_);
    const size_t count = length(1);
    if (length(2) != count || length(3) != count) fail("its begins, ends and strides differ in number");
    const std::vector<IndexEntry> entries = index_entries(op, count);
    std::vector<Cut> earlier;
    std::vector<Cut> cuts;
    std::vector<int64_t> shrunk;
    std::vector<int64_t> added;
    bool has_run_time_index = false;
    int64_t input_axis = 0;
    int64_t output_axis = 0;
    for (size_t position = 0; position < entries.size(); ++position) {
      const IndexEntry kind = entries[position];
      if (kind == IndexEntry::ellipsis) {
        const auto rest = std::span(entries).subspan(position + 1);
        input_axis = std::ranges::count(rest, IndexEntry::new_axis) - std::ssize(rest);
        output_axis = std::ranges::count(rest, IndexEntry::shrink) - std::ssize(rest);
      } else if (kind == IndexEntry::new_axis) {
        added.push_back(output_axis++);
      } else if (kind == IndexEntry::shrink) {
        cuts.push_back(single_index(input_axis, entry(1, position)));
        has_run_time_index = has_run_time_index || is_run_time(cuts.back().start);
        shrunk.push_back(input_axis++);
      } else {
        add_range(op, position, input_axis++, cuts, earlier);
        ++output_axis;
      }
    }
    slice(earlier);
    slice(cuts);
    if (!shrunk.empty()) last_ = editor_.with_list("Squeeze", *result(), "axes", shrunk);
    is_check_ = has_run_time_index;
    if (!added.empty()) last_ = editor_.with_list("Unsqueeze", *result(), "axes", added);
    is_check_ = has_run_time_index;  // or else the two could cancel
  }

  void sized_slice() {
    if (length(1) != length(2)) fail("its begins and sizes differ in number");
    std::vector<Cut> cuts;
    for (size_t position = 0; position < length(1); ++position) {
      const auto axis = static_cast<int64_t>(position);
      Value* begin = entry(1, position);
      Value* size = entry(2, position);
      if (known(size) == -1) {
        if (known(begin) != 0) cuts.push_back({axis, begin, number(kInt64Max), number(1)});
      } else {
        Value* end = choose(emit("Equal", size, number(-1)), extent(axis), emit("Add", begin, size));
        cuts.push_back({axis, begin, end, number(1)});
      }
    }
    slice(cuts);
    // `Slice` clamps where the node would fail. A `Split` into one part checks the size, and so states it.
    for (const Cut& cut : cuts) {
      const auto size = known(entry(2, static_cast<size_t>(cut.axis)));
      if (size.value_or(-1) < 0 || !is_run_time(cut.start)) continue;
      last_ = editor_.with_list("Split", *result(), "split", {*size});
      last_->attributes.push_back({"axis", cut.axis});
      is_check_ = true;
    }
  }

  void unravel_index() {
    const ElementType element = node_.inputs[0]->type.element;
    std::vector<Value*> rows(length(1));
    if (rows.empty()) fail("it has no dimensions to unravel into");
    Value* rest =
        emit(editor_.with_list("Unsqueeze", *cast(node_.inputs[0], ElementType::int64), "axes", {0}));
    for (size_t axis = rows.size() - 1; axis > 0; --axis) {
      Value* size = entry(1, axis);
      rows[axis] = emit("Mod", rest, size);
      rest = emit("Div", rest, size);
    }
    rows[0] = rest;
    last_ = Operation{"Concat", rows, {{"axis", int64_t{0}}}};
    if (element != ElementType::int64)
      last_ = Operation{"Cast", {result()}, {{"to", static_cast<int64_t>(element)}}};
  }

  void finish() {
    if (last_ && editor_.replace(node_, *last_)) {
      if (is_check_) editor_.keep(std::array{&node_});
    } else if (!editor_.bypass(node_, *result())) {
      fail("as ONNX it needs an Identity, which this opset lacks for " + to_string(result_->type));
    }
  }

  Editor& editor_;
  Node& node_;
  Scope& scope_;
  std::array<Value*, 4> operands_{};  // as int64
  Value* shape_ = nullptr;
  Value* result_ = node_.inputs[0];
  std::optional<Operation> last_;
  /// `last_` checks run-time data. The file cannot carry that as a fact, so no rule may remove it.
  bool is_check_ = false;
};

bool is_expandable(const Node& node) {
  const size_t operands = node.op == kStridedSlice    ? 4
                          : node.op == kSizedSlice    ? 3
                          : node.op == "UnravelIndex" ? 2
                                                      : 0;
  return node.domain == kOwnDomain && operands > 0 && node.inputs.size() == operands &&
         std::ranges::count(node.inputs, nullptr) == 0 && node.outputs.size() == 1 && node.outputs[0];
}

bool is_sized_slice(const SymbolTable& symbols, const Node& node) {
  const auto is_of_sizes = [&](const Value* operand) {
    return operand->contents && std::ranges::all_of(*operand->contents, [&](const Element& element) {
             return element.is_integer() && !symbols.mentions(element.numerator, SymbolKind::element);
           });
  };
  return node.op != "UnravelIndex" && std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_of_sizes);
}

}  // namespace

void update_own_opset(Model& model) {
  bool is_used = false;
  const auto look = [&](const Node& node) { is_used = is_used || node.domain == kOwnDomain; };
  for_each_node(*model.graph, look);
  for (const Function& function : model.functions) for_each_node(*function.body, look);
  if (!is_used) std::erase_if(model.opsets, [](const Opset& opset) { return opset.domain == kOwnDomain; });
  if (is_used && model.opset(kOwnDomain) == 0) model.opsets.push_back({std::string(kOwnDomain), 1});
}

void expand_own_ops(Editor& editor, bool only_sized) {
  for (Node* node : editor.nodes()) {
    if (!is_expandable(*node)) continue;
    if (only_sized && (editor.is_kept(*node) || !is_sized_slice(editor.analysis().symbols(), *node)))
      continue;
    try {
      editor.step(kWriteOwnOp, *node, [&] { Expansion(editor, *node).run(); });
    } catch (const CannotRun& failure) {
      throw Error(describe(*node) + ": " + failure.reason);
    }
  }
}

void expand_own_ops(Analysis& analysis) {
  Journal journal;
  Editor editor(analysis, journal);
  expand_own_ops(editor, false);
  editor.discard_all();  // the model's own dead code is not ours to remove
  update_own_opset(analysis.model());
}

}  // namespace shapewright
