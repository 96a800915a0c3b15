#include <algorithm>
#include <unordered_set>
#include <utility>

#include "engine/formats/onnx/onnx_type.h"
#include "engine/formats/text/text.h"
#include "engine/formats/text/text_number.h"
#include "engine/formats/text/text_syntax.h"
#include "engine/formats/written_names.h"
#include "solver/expr/spelled.h"
#include "solver/expr/syntax.h"

namespace shapewright {
namespace {

constexpr int64_t kLargestInline = 8;
constexpr size_t kMostInputsOnALine = 3;

std::string spell_op(const std::string& domain, const std::string& op, const std::string& overload) {
  std::string text = domain.empty() ? op : domain + "." + op;
  if (spell_name(text) != text || op.find('.') != std::string::npos) {
    text = domain.empty() ? quote(op) : quote(domain) + "." + quote(op);
  }
  return overload.empty() ? text : text + ": " + spell_name(overload);
}

std::string spell_kind(int32_t kind) {
  const bool has_name = kind >= 0 && kind < std::ssize(kAttributeKinds);
  return ": " + (has_name ? std::string(kAttributeKinds[kind]) : std::to_string(kind));
}

/// Whether the names of the inputs' dimensions could say anything as declarations.
bool names_relate_axes(const Region& graph) {
  std::unordered_set<std::string_view> seen;
  return std::ranges::any_of(graph.inputs, [&](const Value* input) {
    const Annotation& type = input->annotation.inner.empty() ? input->annotation : input->annotation.inner[0];
    return type.dims && std::ranges::any_of(*type.dims, [&](const AnnotatedDim& dim) {
             return !dim.name.empty() && (!is_plain_name(dim.name) || !seen.insert(dim.name).second);
           });
  });
}

std::string spell_contents(const Contents& contents) {
  std::string text;
  for (const Element& element : contents) {
    if (!text.empty()) text += ", ";
    const std::string numerator = element.known() ? to_string(spelled(element.numerator)) : "?";
    if (element.rounded) text += "about ";
    text +=
        element.denominator > 1 ? "(" + numerator + ") / " + std::to_string(element.denominator) : numerator;
  }
  return "[" + text + "]";
}

/// The tensor of an initializer or of a Constant node.
std::shared_ptr<const Tensor> stored_tensor(const Value& value) {
  if (!value.producer || !value.producer->is("Constant")) return value.initializer;
  const auto* tensor = value.producer->attribute<std::shared_ptr<const Tensor>>("value");
  return tensor ? *tensor : nullptr;
}

class TextPrinter {
 public:
  TextPrinter(const Model& model, TextOptions options)
      : model_(model),
        options_(options),
        names_(model),
        is_input_(model.value_ids()),
        is_inline_(model.value_ids()) {}

  std::string print_model() && {
    out_ = "shapewright graph " + std::to_string(kTextVersion);
    if (model_.ir_version != kDefaultIrVersion) line() += "ir_version " + std::to_string(model_.ir_version);
    print_opsets(model_.opsets);
    if (model_.names_are_hints && names_relate_axes(*model_.graph))
      line() += "metadata " + spell_name(kNamesKey) + " " + quote(kNamesAreHints);
    for (const auto& [key, value] : model_.metadata)
      line() += "metadata " + spell_name(key) + " " + quote(value);
    if (const std::string rest = unparsed(model_.unparsed); !rest.empty()) line() += rest.substr(1);
    out_ += "\n\n";
    print_graph(*model_.graph);
    for (const Function& function : model_.functions) print_function(function);
    out_ += '\n';
    return std::move(out_);
  }

 private:
  std::string& line() { return out_.append("\n").append(2 * depth_, ' '); }
  std::string unparsed(const std::string& bytes) const {
    return options_.elide_weights ? "" : spell_unparsed(bytes);
  }
  std::string name_of(const Value* value) const { return value ? spell_name(names_(value)) : "_"; }

  /// Calls `print` on each item, with commas between them.
  template <class Items, class Print>
  void print_each(const Items& items, const Print& print, bool is_first = true) {
    for (const auto& item : items) {
      if (!std::exchange(is_first, false)) out_ += ", ";
      print(item);
    }
  }

  void print_opsets(const std::vector<Opset>& opsets) {
    for (const Opset& opset : opsets) {
      line() += "opset " + (opset.domain.empty() ? "" : spell_name(opset.domain) + " ");
      out_ += std::to_string(opset.version);
    }
  }

  void print_graph(const Region& region) {
    out_ += region.name.empty() ? "graph" : "graph " + spell_name(region.name);
    if (region.name.empty() && !region.inputs.empty()) out_ += ' ';
    print_inputs(region);
    out_ += unparsed(region.unparsed);
    print_body(region, {});
  }

  void print_function(const Function& function) {
    out_ += "\n\nfunction " + spell_op(function.domain, function.name, function.overload);
    if (!function.parameters.empty() || !function.defaults.empty()) {
      out_ += '<';
      print_each(function.parameters, [&](const std::string& name) { out_ += spell_name(name); });
      print_attributes(function.defaults, function.parameters.empty());
      out_ += '>';
    }
    print_inputs(*function.body);
    out_ += unparsed(function.unparsed);
    print_body(*function.body, function.opsets);
  }

  void print_inputs(const Region& region) {
    if (region.inputs.empty()) return;
    const bool one_a_line = region.inputs.size() > kMostInputsOnALine;
    out_ += '(';
    for (const Value* input : region.inputs) {
      if (input != region.inputs[0]) out_ += one_a_line ? "," : ", ";
      if (one_a_line) line() += "    ";
      print_declaration(input);
      is_input_[input->id] = true;
    }
    out_ += ')';
  }

  void print_body(const Region& region, const std::vector<Opset>& opsets) {
    out_ += " {";
    ++depth_;
    print_opsets(opsets);
    for (const Value* value : region.initializers) {
      if (!is_inline(value)) print_initializer(*value);
    }
    for (const Node* node : region.nodes) {
      if (node->outputs.size() != 1 || !is_inline(node->outputs[0])) print_node(*node);
    }
    if (!region.outputs().empty()) line() += "return ";
    print_each(region.outputs(), [&](const Value* output) { out_ += name_of(output); });
    --depth_;
    line() += '}';
  }

  void print_declaration(const Value* value) {
    out_ += name_of(value);
    if (!value) return;
    out_ += unparsed(value->unparsed);
    if (!is_blank(value->annotation)) out_ += ": " + print_type(value->annotation, !options_.elide_weights);
  }

  /// Whether the value is written as a tensor where it is used.
  bool is_inline(const Value* value) {
    if (!value) return false;
    std::optional<bool>& known = is_inline_[value->id];
    if (!known) known = can_inline(value);
    return *known;
  }

  bool can_inline(const Value* value) const {
    if (value->uses.empty() || is_input_[value->id] || value->sparse) return false;
    const std::shared_ptr<const Tensor> tensor = stored_tensor(*value);
    if (!tensor || tensor->size() > kLargestInline || is_output(*value)) return false;
    if (options_.inline_constants) return true;
    const Use use = value->uses[0];
    return value->initializer && value->uses.size() == 1 && use.node->region == value->region &&
           is_blank(value->annotation) && value->unparsed.empty() &&
           value->name == operand_name(*use.node, use.index);
  }

  void print_tensor(const Literal& literal, const Annotation& declared) {
    const bool is_plain = !literal.sparse && is_blank(declared) && unparsed(literal.dense->unparsed).empty();
    const std::optional<std::string> brief = is_plain ? print_short_literal(*literal.dense) : std::nullopt;
    out_ += brief ? *brief : print_literal(literal, options_.elide_weights, declared);
  }

  void print_initializer(const Value& value) {
    line();
    if (is_input_[value.id]) {
      out_ += name_of(&value);
    } else {
      print_declaration(&value);
    }
    out_ += " = ";
    print_tensor({value.initializer, value.sparse}, is_input_[value.id] ? Annotation{} : value.annotation);
  }

  void print_node(const Node& node) {
    line();
    print_each(node.outputs, [&](const Value* output) { print_declaration(output); });
    out_ += (node.outputs.empty() ? "= " : " = ") + spell_op(node.domain, node.op, node.overload) + "(";
    print_each(node.inputs, [&](const Value* input) {
      if (is_inline(input)) return print_tensor({stored_tensor(*input)}, {});
      out_ += name_of(input);
    });
    print_attributes(node.attributes, node.inputs.empty());
    out_ += ')';
    if (!node.name.empty()) out_ += " as " + spell_name(node.name);
    out_ += unparsed(node.unparsed);
    if (!options_.show_contents || node.is("Constant")) return;
    for (const Value* output : node.outputs) {
      if (output && output->contents) out_ += "  # " + spell_contents(*output->contents);
    }
  }

  void print_attributes(const std::vector<Attribute>& attributes, bool is_first) {
    const auto print = [&](const Attribute& attribute) {
      out_ += spell_name(attribute.name) + unparsed(attribute.unparsed) + "=";
      std::visit([&](const auto& data) { print_data(data, attribute); }, attribute.data);
    };
    print_each(attributes, print, is_first);
  }

  void print_data(std::monostate /*none*/, const Attribute& attribute) {
    out_ += attribute.reference.empty() ? "_" : "@" + spell_name(attribute.reference);
    out_ += spell_kind(attribute.stated_kind);
  }
  void print_data(int64_t integer, const Attribute& /*attribute*/) { out_ += std::to_string(integer); }
  void print_data(float real, const Attribute& /*attribute*/) { out_ += print_float(real); }
  void print_data(const std::string& text, const Attribute& /*attribute*/) { out_ += quote(text); }
  void print_data(Expr expression, const Attribute& /*attribute*/) { out_ += quote(to_string(expression)); }
  void print_data(const Region* region, const Attribute& /*attribute*/) { print_graph(*region); }
  void print_data(const Annotation& type, const Attribute& /*attribute*/) {
    out_ += "type " + print_type(type, !options_.elide_weights);
  }
  void print_data(const std::shared_ptr<const Tensor>& tensor, const Attribute& attribute) {
    out_ += print_literal({tensor, attribute.sparse}, options_.elide_weights);
  }
  template <class T>
  void print_data(const std::vector<T>& list, const Attribute& attribute) {
    out_ += '[';
    print_each(list, [&](const T& item) { print_data(item, attribute); });
    out_ += ']';
    if (!list.empty() || std::is_same_v<T, int64_t>) return;
    out_ += std::is_same_v<T, float> ? ": floats" : std::is_same_v<T, Region*> ? ": graphs" : ": strings";
  }

  const Model& model_;
  TextOptions options_;
  WrittenNames names_;
  std::vector<bool> is_input_;                  // by value id, for the regions printed so far
  std::vector<std::optional<bool>> is_inline_;  // by value id; deciding takes a look at every use
  std::string out_;
  size_t depth_ = 0;
};

}  // namespace

std::string print_text(const Model& model, TextOptions options) {
  return TextPrinter(model, options).print_model();
}

}  // namespace shapewright
