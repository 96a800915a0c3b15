// Inference of one node after another.
#include <algorithm>
#include <unordered_set>

#include "engine/analysis/facts/computed_scales.h"
#include "engine/analysis/facts/index_bounds.h"
#include "engine/analysis/facts/inputs.h"
#include "engine/analysis/inference_context.h"
#include "engine/analysis/names/spelling.h"
#include "engine/analysis/regions/control_flow.h"
#include "engine/ir/absent_data.h"
#include "engine/ir/inline.h"
#include "engine/ir/limits.h"
#include "engine/ops/custom_op.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/opaque.h"
#include "engine/ops/symbolic/contents.h"

namespace shapewright {
namespace {

/// An expression larger than this becomes a fresh symbol, so that nothing blows up.
constexpr uint32_t kLargestSize = 300;
/// A size over a greater denominator, as in `min(n, 0.1)`, would have a numerator that leaves int64.
constexpr int64_t kFinestFraction = int64_t{1} << 31;
/// Run-time elements get symbols in tensors that could be a shape, pads or bounds.
constexpr int64_t kMostNamedElements = 32;

/// Proofs about cases take time that grows with the power of the symbols in them.
constexpr size_t kMostSymbolsInCases = 6;

bool is_too_large(Expr size) {
  return size.size() > kLargestSize || std::ranges::any_of(size.terms(), [](const Term& term) {
           const Expr part(*term.atom);
           return part.has_cases() && part.symbols().size() > kMostSymbolsInCases;
         });
}

bool has_no_rank(const Value* value) { return value && lacks_rank(value->type); }

}  // namespace

void Analysis::adopt_constant(Value& value, std::shared_ptr<const Tensor> tensor) {
  value.type = Type::tensor(tensor->element, Shape(tensor->dims.begin(), tensor->dims.end()));
  const bool is_known = !value.is_trained && !is_absent(*tensor);
  value.contents = is_known && is_small(*value.type.shape) ? contents_of(*tensor) : std::nullopt;
  value.constant = is_known ? std::move(tensor) : nullptr;
}

void Analysis::infer_region(Region& region, const Frame& frame) {
  if (frame.depth > kDeepestCall) {
    throw Error(describe(*region.parent) + ": calls and regions are nested more than " +
                std::to_string(kDeepestCall) + " deep");
  }
  region_scopes_[&region] = frame.scope;
  const std::unordered_set<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  for (Value* value : region.initializers) {
    if (value->initializer && !inputs.contains(value)) adopt_constant(*value, value->initializer);
  }
  for (Node* node : region.nodes) {
    report_progress("infer", top_nodes_done_, model_.graph->nodes.size());
    if (&region == model_.graph) ++top_nodes_done_;
    Frame own = frame;
    // A static slice demands nothing that lasts: ONNX has only a Slice that clamps to write it as.
    own.teaches = frame.teaches && (infers_demands_ ? !is_static_slice(*node) : !dead_[node->id]);
    try {
      infer_node(*node, own);
    } catch (const NeverRuns& error) {
      if (!dead_[node->id] || (infers_demands_ && frame.scope != scope(*model_.graph))) throw;
      stops_.push_back({node, std::string("nothing uses it, and it can never run: ") + error.what(), true});
    }
  }
}

void Analysis::update(Node& node) { infer_node(node, {scope(*node.region), model_.opsets, false, 0}); }

void Analysis::infer_node(Node& node, const Frame& frame) {
  for (Value* output : node.outputs) {
    if (!output) continue;
    output->type = {};
    output->contents.reset();
    output->constant.reset();
    lost_.erase(output);
  }
  if (node.domain == kOwnDomain) bind_expressions(node);
  if (const OpDefinition definition = definition_of(node)) {
    infer_op(node, frame, definition);
  } else if (ControlFlow::handles(node)) {
    ControlFlow(*this, node, frame).infer();
  } else if (model_.callee(node)) {
    infer_call(node, frame);
  } else {
    believe_annotations(node);
    if (node.is_opaque) stops_.back().reason = why_opaque(node, frame.opsets);
  }
}

void Analysis::infer_op(Node& node, const Frame& frame, OpDefinition definition) {
  InferenceContext op(*this, node, frame);
  std::string reason;
  try {
    const Expr has_scales = scales_are_numbers(node, op.opset());
    if (has_scales != 1 && !op.proves(has_scales)) note_gap();  // the next pass will know the quotients
    op.require(has_scales, "a scale is 0 / 0");
    definition(op);
    if (node.is("Gather")) require_indices_in_range(op);
  } catch (const CannotRun& failure) {
    throw NeverRuns(describe(node) + ": " + failure.reason + op.conflict());
  } catch (const Undetermined& gap) {
    reason = gap.reason;
  } catch (const ExprOverflow& overflow) {
    reason = overflow.what();
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index]) store(*node.outputs[index], std::move(op.results()[index]), frame);
  }
  // Only the first node without a rank is a cause; those after it are effects.
  if (reason.empty() || std::ranges::any_of(node.inputs, has_no_rank)) return;
  stops_.push_back({&node, reason});
  note_gap();
}

void Analysis::store(Value& value, OpContext::Result result, const Frame& frame) {
  if (result.constant) return adopt_constant(value, std::move(result.constant));
  value.type = std::move(result.type);
  if (!value.type.shape) return;
  if (value.type.shape->size() > kLargestRank) {
    throw Error(describe(*value.producer) + ": its output has more than " + std::to_string(kLargestRank) +
                " axes");
  }
  for (Expr& dim : *value.type.shape) {
    dim = frame.scope->simplify(dim);
    if (is_too_large(dim)) dim = abbreviation(dim, SymbolKind::too_large, value);
  }
  for (size_t axis = 0;
       notes_varying_axes_ && value.id < varying_axes_.size() && axis < value.type.shape->size(); ++axis)
    varying_axes_[value.id] |= uint64_t{!(*value.type.shape)[axis].is_constant()} << axis;
  if (!is_small(*value.type.shape)) return;
  if (!result.contents && result.movement) {
    const Value& source = *value.producer->inputs[result.movement->input];
    if (result.movement->axes) {
      for (AxisMap& map : *result.movement->axes) map.start = frame.scope->simplify(map.start);
    }
    if (source.contents) {
      result.contents =
          move_contents(*source.contents, *source.type.shape, *result.movement, *value.type.shape);
    }
  }
  if (result.contents && product(*value.type.shape) == std::ssize(*result.contents)) {
    value.contents = std::move(result.contents);
    for (Element& element : *value.contents) {
      element.numerator = frame.scope->simplify(element.numerator);
      const bool is_too_fine = element.denominator > kFinestFraction && !element.numerator.is_constant();
      // Operands of mixed types, which no runtime takes, can put a fraction among integers.
      const bool is_misplaced = !is_float(value.type.element) && !element.is_integer();
      if (is_too_fine || is_misplaced || element.numerator.size() > kLargestSize) element = {};
    }
  }
  if (!value.contents || !std::ranges::all_of(*value.contents, &Element::known)) {
    const SymbolKind kind = kind_of_unknown_elements(*value.producer);
    if (kind != SymbolKind::element)
      lost_[&value] = is_float(value.type.element) ? SymbolKind::rounding : kind;
  }
  name_elements(value);
  // A size that comes out of float32 falls under the contract's limit, even where no formula matches it.
  const Node& node = *value.producer;
  if (!frame.teaches || !value.contents || !node.is("Cast") ||
      node.inputs[0]->type.element != ElementType::float32)
    return;
  for (const Element& element : *value.contents) {
    if (!element.numerator.is_symbol() ||
        symbols_.origin(*element.numerator.atom()).kind != SymbolKind::rounding)
      continue;
    assume(*frame.scope, lt(abs(element.numerator), 1 << std::numeric_limits<float>::digits),
           {FactOwner::limit, &node});
  }
}

/// Run-time data, unless all that the node reads comes from sizes and constants.
SymbolKind Analysis::kind_of_unknown_elements(const Node& node) const {
  SymbolKind kind = is_random(node) || !node.regions().empty() ? SymbolKind::element : SymbolKind::unknown;
  for (const Value* input : node.inputs) {
    if (!input || input->constant || kind == SymbolKind::element) continue;
    const auto lost = lost_.find(input);
    const auto is_of_sizes = [&](const Element& element) {
      return (element.known() || lost != lost_.end()) &&
             !symbols_.mentions(element.numerator, SymbolKind::element);
    };
    if (input->contents ? !std::ranges::all_of(*input->contents, is_of_sizes) : lost == lost_.end())
      return SymbolKind::element;
    if (is_float(input->type.element)) kind = SymbolKind::rounding;
  }
  return kind;
}

void Analysis::name_elements(Value& value) {
  const Type& type = value.type;
  if (!is_integer(type.element) && type.element != ElementType::boolean) return;
  if (type.kind != TypeKind::tensor || !type.shape || !is_small(*type.shape)) return;
  const bool is_index = type.element == ElementType::int64 || type.element == ElementType::int32;
  const int64_t count = product(*type.shape).offset();
  if (count > (is_index ? kMostNamedElements : 1) || type.element == ElementType::uint64) return;
  if (!value.contents) value.contents.emplace(static_cast<size_t>(count));
  const SymbolKind kind = lost_.contains(&value) ? lost_.at(&value) : SymbolKind::element;
  for (size_t index = 0; Element & element : *value.contents) {
    if (!element.known()) element = Element::integer(symbols_.add_element(value, index, kind));
    ++index;
  }
}

Expr Analysis::abbreviation(Expr size, SymbolKind kind, const Value& value) {
  const auto [entry, is_new] = abbreviations_.try_emplace(size);
  if (!is_new) return entry->second;
  entry->second = symbols_.add_size(kind, value, value.producer);
  // Many axes of one name make a large expression that still reads well.
  const auto is_hinted = [&](const Atom* symbol) { return spelling_->has_name(*symbol); };
  if (kind == SymbolKind::too_large && std::ranges::any_of(size.symbols(), is_hinted))
    spelling_->add(entry->second, size);
  return entry->second;
}

void Analysis::infer_call(Node& call, const Frame& frame) {
  const size_t first_id = model_.node_ids();
  Region& body = instantiate(model_, call);
  instantiated_nodes_ += model_.node_ids() - first_id;
  if (instantiated_nodes_ > kMostInstantiatedNodes) {
    throw Error(describe(call) + ": the calls expand to more than " + std::to_string(kMostInstantiatedNodes) +
                " nodes");
  }
  const std::vector<Value*> results = body.outputs();
  for (size_t index = 0; index < results.size(); ++index) {
    const Value* output = index < call.outputs.size() ? call.outputs[index] : nullptr;
    if (!output || output->uses.empty()) set_input(*body.exit, index, nullptr);
  }
  mark_dead_nodes(body);
  mark_opaque(body, model_.callee(call)->opsets);  // the call has supplied attributes
  try {
    infer_region(body, {frame.scope, model_.callee(call)->opsets, frame.teaches, frame.depth + 1});
  } catch (const Error&) {
    discard(body);
    throw;
  }
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    if (!call.outputs[index] || !results[index]) continue;
    call.outputs[index]->type = results[index]->type;
    call.outputs[index]->contents = results[index]->contents;
  }
  discard(body);
}

Type Analysis::believed_type(const Value& value) {
  return stated_type(value.annotation, [&](const std::string& name, size_t /*axis*/) {
    if (is_placeholder(name)) return symbols_.add_size(SymbolKind::believed, value, value.producer);
    auto size = parse_dimension(name, input_names_);
    const bool is_of_inputs = size.has_value();
    if (!size) {
      const auto [entry, is_new] = believed_names_.try_emplace(name);
      if (is_new)
        return entry->second =
                   symbols_.add(name, kAnySize, {{}, SymbolKind::believed, &value, value.producer});
      size = entry->second;
    }
    // A hint says something only if it picks out one axis of the inputs, for one axis of this tensor.
    const bool is_clear = is_of_inputs && size->is_symbol() && spelling_->for_each_axis(*size).size() == 1 &&
                          value.annotation.dims &&
                          std::ranges::count(*value.annotation.dims, name, &AnnotatedDim::name) == 1;
    if (!model_.names_are_hints || is_clear || size->is_constant()) return *size;
    const Expr own = symbols_.add_size(SymbolKind::believed, value, value.producer);
    spelling_->add(own, *size);
    return own;
  });
}

void Analysis::believe_annotations(Node& node) {
  for (Value* output : node.outputs) {
    if (!output) continue;
    output->type = believed_type(*output);
    name_elements(*output);
  }
  stops_.push_back({&node, std::ranges::any_of(node.outputs, has_no_rank)
                               ? "the op is not known, and the file gives no shape for its output"
                               : "the op is not known, so the file's annotation of its output is believed"});
}

/// The text form stores a static slice's expressions as strings.
void Analysis::bind_expressions(Node& node) const {
  for (Attribute& attribute : node.attributes) {
    if (attribute.name != "starts" && attribute.name != "counts" && attribute.name != "steps") continue;
    std::vector<Expr> bound;
    if (const auto* numbers = std::get_if<std::vector<int64_t>>(&attribute.data)) {
      bound.assign(numbers->begin(), numbers->end());
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.data)) {
      try {
        for (const std::string& text : *texts) bound.push_back(parse(text));
      } catch (const Error& error) {
        throw Error(describe(node) + ": " + error.what());
      }
    } else {
      continue;
    }
    attribute.data = std::move(bound);
  }
}

}  // namespace shapewright
