#include "engine/report/graph/catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/formats/text/text_number.h"
#include "engine/formats/text/text_scanner.h"
#include "engine/ir/absent_data.h"
#include "engine/ops/symbolic/contents.h"

namespace shapewright::dump {
namespace {

constexpr int64_t kLargestShapeTensor = 32;
constexpr size_t kLongestString = 80;

/// Bounds, axes, pads and lone factors are shown. A longer list of numbers may be a weight.
size_t most_shown(ElementType element) {
  if (element == ElementType::int64 || element == ElementType::boolean) return 16;
  return element == ElementType::int32 ? 8 : 1;
}

bool may_show(const Contents& contents, ElementType element) {
  const auto numbers = std::ranges::count_if(
      contents, [](const Element& entry) { return entry.known() && entry.numerator.is_constant(); });
  return static_cast<size_t>(numbers) <= most_shown(element) &&
         (contents.empty() || std::ranges::any_of(contents, &Element::known));
}

void add_element(Phrase& phrase, const Element& element, ElementType type) {
  if (element.rounded) phrase << "about ";
  const auto real = is_float(type) ? real_of(element) : std::nullopt;
  if (!element.known()) {
    phrase << "?";
  } else if (real) {
    phrase << (type == ElementType::float64 ? fmt::format("{}", *real)
                                            : print_float(static_cast<float>(*real)));
  } else if (type == ElementType::boolean && element.numerator.is_constant()) {
    phrase << (element.numerator == 0 ? "false" : "true");
  } else if (element.is_integer()) {
    phrase << element.numerator;
  } else {
    phrase << "(" << element.numerator << ") / " << element.denominator;
  }
}

Phrase value_of(const std::optional<Contents>& contents, const Type& type, const Tensor* constant) {
  Phrase elements;
  if (constant && constant->size() == 1 && is_float(constant->element) && is_readable(constant->element)) {
    elements << print_number(*constant, 0);
  } else if (contents) {
    add_each(elements, *contents, [&](const Element& entry) { add_element(elements, entry, type.element); });
  } else {
    return {};
  }
  return type.shape && type.shape->empty() ? elements : Phrase{} << "[" << elements << "]";
}

struct AttributeWriter {
  bool holds_data;  // the op's lists of floats are a tensor's elements, or a model's coefficients
  Phrase text = {};
  bool is_whole = true;

  void operator()(int64_t integer) { text << integer; }
  void operator()(float real) { text << print_float(real); }
  void operator()(Expr size) { text << size; }
  void operator()(const std::string& bytes) {
    if (bytes.size() > kLongestString) return sum_up(fmt::format("({} bytes)", bytes.size()));
    text << quote(bytes);
  }
  void operator()(const std::shared_ptr<const Tensor>& tensor) {
    text << phrase_of(Type::tensor(tensor->element, Shape(tensor->dims.begin(), tensor->dims.end())));
    sum_up(tensor->size() == 1 && is_readable(tensor->element) && !is_absent(*tensor)
               ? "{" + print_number(*tensor, 0) + "}"
               : "{...}");
  }
  template <class T>
  void operator()(const std::vector<T>& list) {
    const size_t most = !std::is_same_v<T, float> ? most_shown(ElementType::int64) : holds_data ? 1 : 4;
    if (list.size() > most) return sum_up(fmt::format("({} values)", list.size()));
    add_each(text << "[", list, [&](const T& item) { (*this)(item); });
    text << "]";
  }
  template <class Other>
  void operator()(const Other& /*other*/) {
    sum_up("...");
  }

  void sum_up(const std::string& words) {
    text << words;
    is_whole = false;
  }
};

AttributeView attribute_view(const Attribute& attribute, bool holds_data) {
  if (!attribute.reference.empty())
    return {attribute.name, {}, Phrase{} << "@" << spell_name(attribute.reference)};
  AttributeWriter writer{holds_data};
  std::visit(writer, attribute.data);
  return {attribute.name, writer.is_whole ? attribute.data : Attribute::Data{}, std::move(writer.text)};
}

bool is_small(const TensorView* tensor) {
  if (!tensor->type.shape) return false;
  const auto dims = small_dims(*tensor->type.shape);
  return dims && product(*tensor->type.shape).offset() <= kLargestShapeTensor;
}

void collect_nodes(const RegionView& region, std::vector<const NodeView*>& nodes) {
  for (const NodeView* node : region.nodes) {
    nodes.push_back(node);
    for (const RegionView& inner : node->regions) collect_nodes(inner, nodes);
  }
}

}  // namespace

std::vector<const TensorView*> operands_of(const NodeView& node) {
  std::vector<const TensorView*> operands = node.inputs;
  std::erase(operands, nullptr);
  for (const RegionView& region : node.regions)
    operands.insert(operands.end(), region.outputs.begin(), region.outputs.end());
  return operands;
}

std::vector<const TensorView*> results_of(const NodeView& node) {
  std::vector<const TensorView*> results = node.outputs;
  for (const RegionView& region : node.regions)
    results.insert(results.end(), region.inputs.begin(), region.inputs.end());
  return results;
}

std::vector<const NodeView*> all_nodes(const RegionView& region) {
  std::vector<const NodeView*> nodes;
  collect_nodes(region, nodes);
  return nodes;
}

std::string full_op(const NodeView& node) {
  return node.domain.empty() || node.domain == kOwnDomain ? node.op : node.domain + "." + node.op;
}

RegionView Catalog::add_graph(const Region& region, std::string name) {
  shape_tensors_.clear();
  return add_region(region, std::move(name));
}

void Catalog::return_to(const RegionView& graph) {
  shape_tensors_.clear();
  for (const NodeView* node : all_nodes(graph)) note_shape_tensors(*node);
}

void Catalog::note_shape_tensors(const NodeView& node) {
  for (const TensorView* output : node.outputs) {
    if (node.is_shape) shape_tensors_.insert(output->id);
  }
}

RegionView Catalog::add_region(const Region& region, std::string name) {
  RegionView view{std::move(name), {}, {}, {}};
  for (const Value* input : region.inputs) {
    if (!input->constant) view.inputs.push_back(add(sketch(*input)));
  }
  for (const Node* node : region.nodes) {
    if (node->is("Constant") && node->outputs.size() == 1 && node->outputs[0] && node->outputs[0]->constant)
      continue;
    NodeView copy = view_of(sketch(*node));
    for (const Attribute& attribute : node->attributes) {
      if (const auto* inner = std::get_if<Region*>(&attribute.data))
        copy.regions.push_back(add_region(**inner, attribute.name));
      if (const auto* list = std::get_if<std::vector<Region*>>(&attribute.data)) {
        for (const Region* inner : *list) copy.regions.push_back(add_region(*inner, attribute.name));
      }
    }
    view.nodes.push_back(keep(std::move(copy)));
  }
  for (const Value* output : region.outputs()) {
    if (output) view.outputs.push_back(add(sketch(*output)));
  }
  return view;
}

const NodeView* Catalog::add(const NodeSketch& node) { return keep(view_of(node)); }

NodeView Catalog::view_of(const NodeSketch& node) {
  NodeView view{node.id, node.op, node.domain, node.name, {}, {}, {}, {}};
  for (const ValueSketch& input : node.inputs)
    view.inputs.push_back(input.name.empty() ? nullptr : add(input));
  for (const ValueSketch& output : node.outputs) {
    if (!output.name.empty()) view.outputs.push_back(add(output));
  }
  const bool holds_data = view.is("Constant") || node.domain == "ai.onnx.ml";
  for (const Attribute& attribute : node.attributes)
    view.attributes.push_back(attribute_view(attribute, holds_data));

  for (AttributeView& attribute : view.attributes) {
    const auto* code = std::get_if<int64_t>(&attribute.data);
    if (code && view.is("Cast") && attribute.name == "to")
      attribute.text = Phrase{} << to_string(static_cast<ElementType>(*code));
  }

  const auto is_known = [&](const TensorView* input) {
    return !input || input->is_constant || shape_tensors_.contains(input->id);
  };
  view.is_shape = view.is("Shape") || view.is("Size") ||
                  (!view.is("Constant") && std::ranges::all_of(view.inputs, is_known) &&
                   std::ranges::all_of(view.outputs, is_small));
  note_shape_tensors(view);
  return view;
}

const TensorView* Catalog::add(const ValueSketch& value) {
  const std::optional<Contents> none;
  const auto& contents =
      value.contents && may_show(*value.contents, value.type.element) ? value.contents : none;
  const TensorView*& latest = latest_[value.id];
  if (!latest || latest->is_constant != value.is_constant || latest->name != value.name ||
      latest->type != value.type || latest->contents != contents) {
    latest = &tensors_.emplace_back(TensorView{value.id, value.name, value.type, value.is_constant, contents,
                                               value_of(contents, value.type, value.constant.get())});
  }
  return latest;
}

}  // namespace shapewright::dump
