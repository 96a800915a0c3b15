#include <fmt/core.h>

#include <algorithm>

#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx_schema.h"
#include "engine/formats/onnx/side_tables.h"
#include "engine/formats/text/text.h"
#include "engine/formats/text/text_syntax.h"

namespace shapewright {
namespace {

/// `Relu`, `com.microsoft.Gelu`, `"odd domain"."odd op"`, each perhaps with `:overload`.
void parse_op(Scanner& in, std::string& domain, std::string& op, std::string& overload) {
  const bool is_quoted = in.peek() == '"';
  op = in.name("an op or a tensor");
  if (is_quoted && in.accept('.')) {
    domain = canonical_domain(op);
    op = in.name("an op");
  } else if (const size_t dot = op.rfind('.'); !is_quoted && dot != std::string::npos) {
    domain = canonical_domain(op.substr(0, dot));
    op.erase(0, dot + 1);
  }
  if (op.empty()) in.fail_expecting("an op");
  if (in.accept(':')) overload = in.name("the name of an overload");
}

void parse_opset(Scanner& in, std::vector<Opset>& opsets) {
  const std::string_view domain = in.at_number() ? "" : in.name("a domain or a version");
  import_opset(opsets, domain, in.integer());
}

/// `name ~"..." : type`, where all but the name is optional. `_` has an empty name.
Declaration parse_declaration(Scanner& in) {
  Declaration declaration;
  declaration.offset = in.offset();
  if (in.accept_word("_")) return declaration;
  declaration.name = in.name("the name of a value");
  declaration.unparsed = in.unparsed();
  if (in.accept(':')) declaration.annotation = parse_type(in);
  return declaration;
}

/// `: kind`, by name or by ONNX's number.
int32_t parse_kind(Scanner& in) {
  if (!in.accept(':')) in.fail_expecting("the attribute's kind, as in ': float' or ': ints'");
  if (in.at_number()) return static_cast<int32_t>(in.integer());
  const auto* found = std::ranges::find(kAttributeKinds, in.peek_word());
  if (found == kAttributeKinds.end()) in.fail_expecting("a kind of attribute, such as float or ints");
  in.accept_word(*found);
  return static_cast<int32_t>(found - kAttributeKinds.begin());
}

Attribute::Data parse_empty_list(Scanner& in) {
  const size_t start = in.offset();
  switch (in.peek() == ':' ? parse_kind(in) : onnx::AttributeType::integers) {
    case onnx::AttributeType::integers: return std::vector<int64_t>();
    case onnx::AttributeType::reals: return std::vector<float>();
    case onnx::AttributeType::strings: return std::vector<std::string>();
    case onnx::AttributeType::graphs: return std::vector<Region*>();
    default: throw PlacedError("an empty list is of ints, floats, strings or graphs", start);
  }
}

/// A number, or a list of them.
Attribute::Data parse_numbers(Scanner& in) {
  const std::shared_ptr<const Tensor> numbers = parse_literal(in).dense;
  std::vector<float> reals(numbers->element == ElementType::float32 ? numbers->size() : 0);
  if (!reals.empty()) {
    std::ranges::copy(numbers->bytes, std::as_writable_bytes(std::span(reals)).begin());
    return numbers->dims.empty() ? Attribute::Data(reals[0]) : reals;
  }
  std::vector<int64_t> integers(numbers->size());
  for (int64_t index = 0; index < numbers->size(); ++index) integers[index] = numbers->integer(index);
  return numbers->dims.empty() ? Attribute::Data(integers[0]) : integers;
}

class TextParser {
 public:
  TextParser(Model& model, Scanner& in) : model_(model), in_(in), binder_(model) {}

  void parse_model() {
    parse_header();
    model_.ir_version = kDefaultIrVersion;
    bool has_graph = false;
    while (!in_.at_end()) {
      if (in_.accept_word("opset")) {
        parse_opset(in_, model_.opsets);
      } else if (in_.accept_word("ir_version")) {
        model_.ir_version = in_.integer();
      } else if (in_.accept_word("metadata")) {
        const std::string_view key = in_.name("a key");
        std::string value(in_.string());
        if (key == kNamesKey && value == kNamesAreHints) {
          model_.names_are_hints = true;
        } else {
          model_.metadata.emplace_back(key, std::move(value));
        }
      } else if (in_.peek() == '~') {
        model_.unparsed += in_.unparsed();
      } else if (in_.accept_word("function")) {
        parse_function();
      } else if (!has_graph && in_.accept_word("graph")) {
        parse_graph(*model_.graph);
        has_graph = true;
      } else {
        in_.fail_expecting(has_graph ? "a function" : "opset, ir_version, metadata, graph or function");
      }
    }
    if (!has_graph) in_.fail_expecting("a graph");
    pin_named_values(model_);
    // Only now are all the names known that these must avoid.
    for (const Use use : operands_) {
      use.node->inputs[use.index]->name = model_.unique_name(operand_name(*use.node, use.index));
    }
    binder_.finish();
  }

 private:
  void parse_header() {
    if (!in_.accept_word("shapewright") || !in_.accept_word("graph")) {
      in_.fail_expecting(fmt::format("the first line 'shapewright graph {}'", kTextVersion));
    }
    const size_t start = in_.offset();
    const int64_t version = in_.integer();
    if (version >= 1 && version <= kTextVersion) return;
    throw PlacedError(fmt::format("this is version {} of the text form, and this release reads version {}{}",
                                  version, kTextVersion, version > 0 ? "; a newer release is needed" : ""),
                      start);
  }

  void parse_graph(Region& region) {
    if (depth_++ > kDeepestNesting) in_.fail(nesting_message());
    if (in_.peek() == '"' || !in_.peek_word().empty()) region.name = in_.name("the graph's name");
    parse_inputs(region);
    region.unparsed = in_.unparsed();
    in_.expect('{');
    parse_statements(region);
    --depth_;
  }

  void parse_function() {
    Function function;
    function.body = &model_.new_region(nullptr);
    parse_op(in_, function.domain, function.name, function.overload);
    if (in_.accept('<')) {
      in_.list('>', [&] {
        if (at_attribute()) return function.defaults.push_back(parse_attribute(nullptr));
        function.parameters.emplace_back(in_.name("the name of an attribute"));
      });
    }
    parse_inputs(*function.body);
    function.unparsed = in_.unparsed();
    in_.expect('{');
    while (in_.accept_word("opset")) parse_opset(in_, function.opsets);
    parse_statements(*function.body);
    model_.functions.push_back(std::move(function));
  }

  void parse_inputs(Region& region) {
    if (!in_.accept('(')) return;
    in_.list(')', [&] {
      const Declaration input = parse_declaration(in_);
      binder_.define_input(region, input);
      if (in_.accept('=')) parse_initializer(region, input);
    });
  }

  void parse_initializer(Region& region, const Declaration& declaration) {
    const Literal literal = parse_literal(in_, declaration.annotation);
    binder_.define_initializer(region, declaration, literal.dense, literal.sparse);
  }

  /// Takes the closing brace too.
  void parse_statements(Region& region) {
    while (!in_.accept_word("return")) {
      if (in_.accept('}')) return;
      std::vector<Declaration> results;
      in_.list('=', [&] { results.push_back(parse_declaration(in_)); });
      if (results.size() == 1 && at_literal(in_)) {
        parse_initializer(region, results[0]);
      } else {
        parse_node(region, std::move(results));
      }
    }
    in_.list('}', [&] {
      Declaration output = parse_declaration(in_);
      binder_.use(*region.exit, output.name, output.offset);
      binder_.annotate(region, std::move(output));
    });
  }

  void parse_node(Region& region, std::vector<Declaration> results) {
    Node& node = model_.new_node(region, nullptr, "");
    parse_op(in_, node.domain, node.op, node.overload);
    for (Declaration& result : results) binder_.define_output(node, std::move(result));
    in_.expect('(');
    in_.list(')', [&] { parse_argument(node); });
    if (in_.accept_word("as")) node.name = in_.name("the node's name");
    node.unparsed = in_.unparsed();
  }

  void parse_argument(Node& node) {
    const size_t start = in_.offset();
    if (at_attribute()) return node.attributes.push_back(parse_attribute(&node));
    if (in_.accept_word("_")) return binder_.use(node, "");
    if (!at_literal(in_)) return binder_.use(node, in_.name("an input or an attribute"), start);
    Value& value = model_.new_value(*node.region, "");
    const Literal literal = parse_literal(in_);
    value.initializer = literal.dense;
    value.sparse = literal.sparse;
    node.region->initializers.push_back(&value);
    operands_.push_back({&node, static_cast<uint32_t>(node.inputs.size())});
    add_input(node, &value);
  }

  /// An attribute's name stands before `=`, so it may be a keyword.
  std::string parse_attribute_name() {
    if (in_.peek() == '"') return in_.string();
    const std::string_view word = in_.peek_word();
    in_.accept_word(word);
    return std::string(word);
  }

  bool at_attribute() {
    const size_t start = in_.offset();
    const bool is_keyword_literal = in_.at_number();
    parse_attribute_name();
    const bool found =
        in_.offset() != start && (in_.peek() == '=' || (in_.peek() == '~' && !is_keyword_literal));
    in_.rewind(start);
    return found;
  }

  /// `owner` is null for the default of a function's attribute.
  Attribute parse_attribute(Node* owner) {
    Attribute attribute;
    attribute.name = parse_attribute_name();
    attribute.unparsed = in_.unparsed();
    in_.expect('=');
    if (in_.accept('@')) {
      attribute.reference = in_.name("the name of the function's attribute");
      attribute.stated_kind = parse_kind(in_);
    } else if (in_.accept_word("_")) {
      attribute.stated_kind = parse_kind(in_);
    } else if (in_.peek() == '"') {
      attribute.data = in_.string();
    } else if (in_.accept_word("type")) {
      attribute.data = parse_type(in_);
    } else if (in_.peek_word() == "graph") {
      attribute.data = parse_region(owner);
    } else if (in_.peek() == '[') {
      attribute.data = parse_list(owner);
    } else if (in_.at_number()) {
      attribute.data = parse_numbers(in_);
    } else if (at_literal(in_)) {
      const Literal literal = parse_literal(in_);
      attribute.data = literal.dense;
      attribute.sparse = literal.sparse;
    } else {
      in_.fail_expecting("a number, a string in double quotes, a list, a tensor or a graph");
    }
    return attribute;
  }

  Attribute::Data parse_list(Node* owner) {
    const size_t start = in_.offset();
    in_.expect('[');
    if (in_.accept(']')) return parse_empty_list(in_);
    if (in_.peek() == '"') {
      std::vector<std::string> strings;
      in_.list(']', [&] { strings.push_back(in_.string()); });
      return strings;
    }
    if (in_.peek_word() == "graph") {
      std::vector<Region*> regions;
      in_.list(']', [&] { regions.push_back(parse_region(owner)); });
      return regions;
    }
    in_.rewind(start);
    return parse_numbers(in_);
  }

  Region* parse_region(Node* owner) {
    if (!in_.accept_word("graph")) in_.fail_expecting("a graph");
    Region& region = model_.new_region(owner);
    parse_graph(region);
    return &region;
  }

  Model& model_;
  Scanner& in_;
  Binder binder_;
  std::vector<Use> operands_;  // tensors written in place, whose initializers have no names yet
  int depth_ = 0;
};

}  // namespace

bool is_text_form(std::string_view bytes) { return Scanner(bytes).peek_word() == "shapewright"; }

std::unique_ptr<Model> parse_text(std::string_view text) {
  auto model = std::make_unique<Model>();
  Scanner in(text);
  try {
    TextParser(*model, in).parse_model();
  } catch (const PlacedError& error) {
    throw Error(in.describe(error.offset) + ": " + error.what());
  }
  return model;
}

}  // namespace shapewright
