#include "engine/formats/text/text.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>

#include "engine/formats/onnx/onnx.h"

namespace shapewright {
namespace {

using Catch::Contains;

std::string with_header(const std::string& rest) { return "shapewright graph 1\nopset 18\n\n" + rest; }

/// The statements start on line 5.
std::unique_ptr<Model> parse_body(const std::string& statements) {
  return parse_text(with_header("graph (x: float32[n]) {\n" + statements + "\n}"));
}

Tensor parse_tensor(const std::string& statement) {
  return *parse_body(statement)->graph->initializers.at(0)->initializer;
}

std::unique_ptr<Model> from_onnx(const std::string& bytes) {
  const auto copy = std::make_shared<const std::vector<char>>(bytes.begin(), bytes.end());
  TensorSource source{{{copy->data(), copy->size()}, copy}, DataReader("")};
  return read_onnx(source);
}

std::string to_onnx(const Model& model) { return write_onnx(model, nullptr).joined(); }

constexpr std::string_view kEverything = R"text(shapewright graph 1
ir_version 9
opset 18
opset local 1
metadata shapewright.requires "n >= 2\nn <= 512"
~"\x12\x04mine"

graph main(
    x ~"\x1a\x03doc": float32[n, ?, -1, max(n - 1, 0), dim("a, b") + 1, "7", 3 ~"\x1a\x01C"] ~"2\x05IMAGE",
    "größe": map<string, sequence<optional<float16>>>,
    "return": bool[],
    k: int64[1]) ~"R\x03doc" {
  k = [3]
  w: float32[2, 2] = {1.0, -0.0, inf, 0x7fc00001}
  words = string[2]{"a\"b", "\xff"}
  packed = int4[3]{"2103"}
  zeros = float16[512, 8]{0.0}
  few = sparse float32[2, 3]{float32[2]{1.5, 2.5}, int64[2]{1, 5}}
  a, _, /b/c.0: sparse<int8[2]> = local.F(x, _, onnx::Add_1, alpha=2.0, none=[]: floats) as "my node"
  onnx::Add_1: int8 = "odd.domain"."odd.op": fast(t=type float32[2], list=_: tensors, s=["a", "b"])
  = local.Print(a, "type"=[1, 2], scale=[0.5, 1e-07])
  y = If("return", then_branch=graph yes {
    x = Neg(w)
    return x
  }, else_branch=graph no {
    return a
  })
  return y, x
}

function local.F<beta, alpha=1.0>(p, q, r) {
  opset 17
  s: float32[2] = LeakyRelu(p, alpha=@alpha: float)
  return s, p, r
}
)text";

/// kEverything with its nodes in order.
std::string everything() {
  std::string text(kEverything);
  const size_t first = text.find("  a, _");
  const size_t second = text.find("  onnx::Add_1:");
  std::rotate(&text[first], &text[second], &text[text.find("  = local.Print")]);
  return text;
}

TEST_CASE("every construct prints as it was written, also by way of ONNX") {
  const auto model = parse_text(kEverything);
  CHECK(print_text(*model) == everything());
  std::string hinted = everything();
  hinted.insert(hinted.find("metadata"), "metadata shapewright.names \"hints\"\n");
  CHECK(print_text(*from_onnx(to_onnx(*model))) == hinted);
}

TEST_CASE("line ends, tabs, comments and a byte order mark change nothing") {
  const auto replaced = [](char old_character, const std::string& replacement) {
    std::string text;
    for (const char c : kEverything) text += c == old_character ? replacement : std::string(1, c);
    return text;
  };
  for (const std::string& text :
       {replaced('\n', "\r\n"), replaced('\n', "\r"), replaced('\n', " \t# a \"note\n\t"),
        "\xef\xbb\xbf" + everything(), everything().substr(0, kEverything.size() - 1)}) {
    CHECK(is_text_form(text));
    CHECK(print_text(*parse_text(text)) == everything());
  }
}

TEST_CASE("a tensor written as an operand is an initializer with a name of its own") {
  const auto model = parse_body("y = Slice(x, [1], [-1, 2], 0.5, true)\n y.in1 = Neg(y)");
  const Node& slice = *model->graph->nodes.front();
  CHECK(slice.inputs[1]->name == "y.in1_1");
  CHECK(slice.inputs[2]->initializer->dims == std::vector<int64_t>{2});
  CHECK(slice.inputs[2]->initializer->integer(0) == -1);
  CHECK(slice.inputs[3]->initializer->dims.empty());
  CHECK(slice.inputs[3]->initializer->real(0) == 0.5);
  CHECK(slice.inputs[4]->initializer->element == ElementType::boolean);
  CHECK_THAT(print_text(*model), Contains("y = Slice(x, y.in1_1, [-1, 2], 0.5, true)"));
}

TEST_CASE("a declared type gives a literal its element type") {
  CHECK(parse_tensor("k: int32[] = 3").element == ElementType::int32);
  CHECK(parse_tensor("k = [1, 2.5]").real(0) == 1.0);
  CHECK(parse_tensor("k: uint8[2, 3] = {7}").integer(5) == 7);
}

TEST_CASE("16-bit floats round to the nearest, and ties to even") {
  const Tensor halves = parse_tensor("k = float16[5]{2049, 2051, 65519, 6e-8, -0.1}");
  const std::vector<double> expected{2048, 2052, 65504, 0x1p-24, -0.0999755859375};
  for (int64_t index = 0; index < 5; ++index) CHECK(halves.real(index) == expected[index]);
  CHECK(parse_tensor("k = bfloat16[]{259}").real(0) == 260);
}

TEST_CASE("any bits in a tensor survive printing") {
  std::mt19937 random(1);
  for (int code = 1; code <= static_cast<int>(ElementType::float6e3m2); ++code) {
    const auto element = static_cast<ElementType>(code);
    if (element == ElementType::string) continue;
    std::vector<std::byte> bytes(256 * bit_width(element) / 8);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    const auto model = parse_body("k = 0");
    model->graph->initializers[0]->initializer = std::make_shared<Tensor>(make_tensor(element, {256}, bytes));
    const auto again = parse_text(print_text(*model));
    CHECK(as_chars(again->graph->initializers[0]->initializer->bytes) == as_chars(bytes));
  }
}

TEST_CASE("any bytes in a name or a dimension survive printing") {
  constexpr std::string_view kAlphabet = "a1_./:\"\\ ,;()[]#~?-\n\t\xc3\xa9\xff";
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string name(1 + random() % 4, ' ');
    for (char& c : name) c = kAlphabet[random() % kAlphabet.size()];
    const auto model = parse_body("y = local.F(x, k=1)");
    Node& node = *model->graph->nodes.front();
    node.name = node.op = node.overload = node.attributes[0].name = node.inputs[0]->name = name;
    node.inputs[0]->annotation.dims->at(0).name = name;
    const std::string text = print_text(*model);
    INFO(text);
    REQUIRE(to_onnx(*parse_text(text)) == to_onnx(*model));
  }
}

TEST_CASE("a sparse tensor is dense to the engine") {
  for (const std::string indices : {"[1, 5]", "int64[2, 2]{0, 1, 1, 2}"}) {
    const Tensor dense = parse_tensor("k = sparse int32[2, 3]{[7, 9], " + indices + "}");
    const std::vector<int64_t> expected{0, 7, 0, 0, 0, 9};
    for (int64_t index = 0; index < 6; ++index) CHECK(dense.integer(index) == expected[index]);
  }
}

TEST_CASE("a name means the value of the innermost region that defines it, earlier or later") {
  const auto model = parse_body("y = If(x, body=graph (x) { z = Add(x, late) return z })\n late = Neg(x)");
  const Region& body = *model->graph->nodes.back()->regions().at(0);
  CHECK(body.nodes.front()->inputs[0] == body.inputs[0]);
  CHECK(body.nodes.front()->inputs[1] == model->graph->nodes.front()->outputs[0]);

  SECTION("and a value that comes to hide another is written under a new name") {
    set_input(*body.nodes.front(), 1, model->graph->inputs[0]);
    CHECK_THAT(print_text(*model), Contains("graph (x_1) {") && Contains("z = Add(x_1, x)"));
    CHECK_THAT(print_text(*from_onnx(to_onnx(*model))), Contains("z = Add(x_1, x)"));
  }
}

TEST_CASE("an initializer becomes a Constant node or an input where ONNX has no other place for it") {
  const auto model = parse_text(with_header(R"(ir_version 3
      graph { y = Neg(1.0)  z = If(y, body=graph { t = Neg(2.0) }) }
      function local.F(p) { q = Add(p, 3.0) return q })"));
  CHECK_THAT(print_text(*from_onnx(to_onnx(*model))),
             Contains("(y.in0: float32[])") && Contains("t.in0 = Constant(value=float32[]{2.0})") &&
                 Contains("opset 18\n  q.in1 = Constant(value=float32[]{3.0})"));
}

TEST_CASE("the options for reading elide weights, inline constants and show contents") {
  const auto model = parse_body("w = uint8[17]{\"" + std::string(33, '0') + R"(1"}
      one = Constant(value=int64[1]{1})
      y = Gather(w, one) ~"2\x03doc")");
  model->graph->nodes.back()->outputs[0]->contents = Contents{Element::integer(4), {}, {1, 2, false}};
  const std::string text = print_text(*model, {true, true, true});
  CHECK_THAT(text, Contains("  w = uint8[17]{...}\n  y = Gather(w, [1])  # [4, ?, (1) / 2]\n"));
  CHECK_THROWS_WITH(parse_text(text), Contains("was left out"));
}

TEST_CASE("expressions in an attribute print as strings, and ONNX refuses them") {
  const auto model = parse_body("y = shapewright.StaticSlice(x)");
  model->graph->nodes.front()->attributes.push_back({"starts", std::vector<Expr>{1, -2}});
  CHECK_THAT(print_text(*model), Contains(R"(StaticSlice(x, starts=["1", "-2"]))"));
  CHECK_THROWS_WITH(to_onnx(*model), Contains("'starts' holds expressions"));
}

TEST_CASE("an error in the text gives its place and its cause") {
  const auto [statements, message] = GENERATE(table<std::string, std::string>({
      {"y = Neg(z)", "line 5, column 9: node for 'y' (Neg) uses 'z', which nothing defines"},
      {"return z", "line 5, column 8: the graph has the output 'z', which nothing defines"},
      {"\r\n x = Neg(x)", "line 6, column 2: 'x' is defined twice: as an input and by node"},
      {"k = 1 k = 2", "'k' is defined twice"},
      {"a = Neg(b) b = Neg(a)", "the graph has a cycle"},
      {"\"é\" = Neg(x x)", "line 5, column 13: expected ',' or ')', but found 'x'"},
      {"y: flaot32[2] = Neg(x)", "column 4: expected a type such as float32 or int64, but found 'flaot32'"},
      {"y: float32[max(n] = Neg(x)", "column 12: expected a dimension"},
      {"y = Pad(x, mode=edge)", "a string in double quotes"},
      {"y = Pad(x, mode=\"edge)", "column 17: this string is not closed"},
      {"k = int8[2]{1, 128}", "column 16: 128 is no value of int8"},
      {"k = float16[]{65520}", "65520 is no value of float16"},
      {"k = [9223372036854775808]", "is no value of int64"},
      {"k = int32[3]{1, 2}", "column 5: int32[3] needs 12 bytes of data, but has 8"},
      {"k = int32[n]{1}", "constant dimensions"},
      {"k = int32[-1]{1}", "negative dimension"},
      {"k = int32[1000000, 1000000]{1}", "would expand to more than 2 GiB"},
      {"k = int32[4294967296, 4294967296]{}", "too many elements"},
      {"k = sparse int32[2]{[1], [2]}", "the sparse index 2 lies outside int32[2]"},
  }));
  CHECK_THROWS_WITH(parse_body(statements), Contains(message));
}

TEST_CASE("the first line and the opset are required") {
  CHECK_THROWS_WITH(parse_text("graph {}"), Contains("'shapewright graph 1'"));
  CHECK_THROWS_WITH(parse_text("shapewright graph 2 @"), Contains("version 2") && Contains("newer release"));
  CHECK_THROWS_WITH(parse_text("shapewright graph 1 graph (x) { y = Neg(x) }"), Contains("imports no opset"));
}

TEST_CASE("nesting has a limit") {
  const auto nested = [](int depth, const std::string& open, const std::string& core,
                         const std::string& close) {
    std::string text;
    for (int level = 0; level < depth; ++level) text += open;
    text += core;
    for (int level = 0; level < depth; ++level) text += close;
    return text;
  };
  const auto deepest = parse_body(nested(100, "y = If(x, body=graph {", "", "})"));
  CHECK(from_onnx(to_onnx(*deepest))->region_ids() == 101);
  CHECK_THROWS_WITH(parse_body(nested(101, "y = If(x, body=graph {", "", "})")), Contains("100 deep"));
  CHECK_THROWS_WITH(parse_body("y: " + nested(101, "sequence<", "bool", ">")), Contains("100 deep"));

  Node* innermost = nullptr;
  for_each_node(*deepest->graph, [&](Node& node) { innermost = &node; });
  Node& extra = deepest->new_node(*innermost->regions()[0], nullptr, "If");
  extra.attributes.push_back({"body", &deepest->new_region(&extra)});
  CHECK_THROWS_WITH(from_onnx(to_onnx(*deepest)), Contains("100 deep"));
}

TEST_CASE("a damaged file is refused with an Error, or read as a model that can be written") {
  std::mt19937 random(3);
  const bool is_text = GENERATE(false, true);
  const std::string sound = is_text ? everything() : to_onnx(*parse_text(kEverything));
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string bytes = sound;
    bytes[random() % bytes.size()] =
        round % 2 == 0 ? static_cast<char>(random()) : sound[random() % sound.size()];
    if (round % 8 == 0) bytes.resize(random() % bytes.size());
    std::unique_ptr<Model> model;
    try {
      model = is_text ? parse_text(bytes) : from_onnx(bytes);
    } catch (const Error&) {
      ++refused;
      continue;
    }
    const std::string text = print_text(*model);
    INFO(text);
    const auto again = parse_text(text);
    REQUIRE(print_text(*again) == text);
    REQUIRE(to_onnx(*again) == to_onnx(*model));
  }
  CHECK(refused > 100);
  CHECK(refused < 1400);
}

}  // namespace
}  // namespace shapewright
