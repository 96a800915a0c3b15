// What callers of the plain kernels rely on, and the edges at which ONNX Runtime cannot be asked.
#include "engine/ops/concrete/kernel.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "engine/formats/text/text.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/numbers/convert.h"

namespace shapewright {
namespace {

using Integers = std::vector<int64_t>;

/// One node, written in the text form with literal operands.
class OneNode {
 public:
  explicit OneNode(const std::string& call)
      : model_(parse_text("shapewright graph 1\nopset 21\ngraph () {\n y = " + call + "\n return y\n}")) {
    for (const Value* input : node().inputs) inputs.push_back(input ? input->initializer.get() : nullptr);
  }

  const Node& node() const { return *model_->graph->nodes.front(); }
  Tensor evaluate() const { return evaluate_node(node(), 21, inputs).at(0); }

  std::vector<const Tensor*> inputs;

 private:
  std::unique_ptr<Model> model_;
};

Integers integers_in(const Tensor& tensor) {
  Integers values;
  for (int64_t index = 0; index < tensor.size(); ++index) values.push_back(tensor.integer(index));
  return values;
}

Integers result_of(const std::string& call) { return integers_in(OneNode(call).evaluate()); }

std::string refusal_of(const std::string& call) try {
  OneNode(call).evaluate();
  return "it ran";
} catch (const CannotRun& refusal) {
  return refusal.reason;
}

TEST_CASE("an index out of range is refused with its value") {
  using Catch::Contains;
  CHECK(refusal_of("Gather([1, 2, 3], [0, 3])") == "index 3 is out of range for axis 0 of length 3");
  CHECK_THAT(refusal_of("GatherElements([1, 2, 3], [0, -4])"), Contains("index -4"));
  CHECK_THAT(refusal_of("GatherND(int64[2, 2]{1, 2, 3, 4}, [1, 2])"),
             Contains("index 2") && Contains("axis 1"));
  CHECK_THAT(refusal_of("ScatterElements([1, 2], [9223372036854775807], [5])"),
             Contains("index 9223372036854775807"));
  CHECK_THAT(refusal_of("ScatterND([1, 2], int64[1, 1]{2}, [5])"), Contains("index 2"));
}

TEST_CASE("integer arithmetic wraps, and a division by 0 is refused") {
  CHECK(result_of("Div([-9223372036854775808, 7], [-1, -2])") == Integers{INT64_MIN, -3});
  CHECK(result_of("Div(int32[1]{-2147483648}, int32[1]{-1})") == Integers{INT32_MIN});
  CHECK(result_of("Mod([-9223372036854775808, 7], [-1, -2])") == Integers{0, -1});
  CHECK(result_of("Abs([-9223372036854775808])") == Integers{INT64_MIN});
  CHECK(refusal_of("Div([1], [0])") == "an integer is divided by 0");
  CHECK(refusal_of("Mod([1], [0])") == "an integer is divided by 0");
}

TEST_CASE("a tensor that cannot exist is refused") {
  CHECK_THAT(refusal_of("Expand([1], [4611686018427387904, 4])"),
             Catch::Contains("no tensor can have shape"));
}

TEST_CASE("an operand of the wrong type is refused") {
  CHECK(refusal_of("Pad([1, 2], [1, 1], [0], [0.5])") != "it ran");
  CHECK(refusal_of("Pad([1, 2], [1, 1], [0.5])") == "its element types differ: float32 and int64");
}

TEST_CASE("an empty result costs nothing, however long its other axes") {
  CHECK(OneNode("Tile(int64[1, 0]{}, [1099511627776, 1])").evaluate().dims == Integers{int64_t{1} << 40, 0});
}

TEST_CASE("inputs need not be aligned") {
  OneNode sum("Add([0, 0], [10, 20])");
  const Integers values{1, 2};
  alignas(8) std::array<std::byte, 17> storage{};
  std::ranges::copy(std::as_bytes(std::span(values)), storage.begin() + 1);
  Tensor shifted = *sum.inputs[0];
  shifted.bytes = std::span(storage).subspan(1);
  sum.inputs[0] = &shifted;
  CHECK(reinterpret_cast<uintptr_t>(aligned(shifted).bytes.data()) % 8 == 0);
  CHECK(integers_in(sum.evaluate()) == Integers{11, 22});
}

TEST_CASE("elements narrower than a byte move as whole elements") {
  OneNode gather("Gather([0, 0, 0], [2, 0, 1])");
  const Tensor packed = make_tensor(ElementType::int4, {3}, std::array{std::byte{0x21}, std::byte{0x0F}});
  gather.inputs[0] = &packed;
  CHECK(std::ranges::equal(gather.evaluate().bytes, std::array{std::byte{0x1F}, std::byte{0x02}}));
}

TEST_CASE("a kernel is prepared from shapes, outlives its context, and runs on any data") {
  const OneNode sum("Add(int32[2]{0}, int32[1]{0})");
  const Kernel kernel = [&] {
    ConcreteContext op(sum.node(), 21);
    op.set_input(0, ElementType::int32, Integers{2});
    op.set_input(1, ElementType::int32, Integers{1});
    op.define();
    return prepare_kernel(op);
  }();
  Integers scratch(kernel.scratch_bytes / 8, -1);
  for (const int32_t added : {5, -1}) {
    const std::array<int32_t, 2> left{1, 2};
    std::array<int32_t, 2> result{};
    kernel.run(
        {std::array{reinterpret_cast<const std::byte*>(&left), reinterpret_cast<const std::byte*>(&added)},
         std::array{reinterpret_cast<std::byte*>(&result)}, reinterpret_cast<std::byte*>(scratch.data())});
    CHECK(result == std::array{1 + added, 2 + added});
  }
}

TEST_CASE("planning tells which data it needs") {
  const OneNode reshape("Reshape([1, 2, 3, 4], [2, -1])");
  ConcreteContext blind(reshape.node(), 21);
  blind.set_input(0, ElementType::int64, Integers{4});
  blind.set_input(1, ElementType::int64, Integers{2});
  CHECK_THROWS_AS(blind.define(), Undetermined);

  const OneNode resize("Resize([1.0, 2.0], _, _, [4])");
  ConcreteContext sizeless(resize.node(), 21);
  sizeless.set_input(0, ElementType::float32, Integers{2});
  sizeless.set_input(3, ElementType::int64, Integers{1});
  CHECK_THROWS_AS(sizeless.define(), Undetermined);

  ConcreteContext informed(reshape.node(), 21);
  for (size_t index = 0; index < 2; ++index) informed.set_input(index, *reshape.inputs[index]);
  informed.define();
  CHECK(informed.output_dims(0) == Integers{2, 2});
  CHECK_FALSE(informed.used_data(0));
  CHECK(informed.used_data(1));
}

TEST_CASE("a static slice takes its symbols from the assignment") {
  Model model;
  const Expr length = model.pool.new_symbol("n");
  Region& region = model.new_region(nullptr);
  Node& node = model.new_node(region, nullptr, std::string(kStaticSlice), std::string(kOwnDomain));
  add_input(node, &model.new_value(region, "x"));
  model.new_output(node, "y");
  node.attributes = {{"axes", Integers{0}},
                     {"starts", Shape{length - 1}},
                     {"counts", Shape{length - 2}},
                     {"steps", Shape{-1}}};
  const Tensor data = make_integer_tensor(ElementType::int64, {4}, Integers{10, 11, 12, 13});
  const std::array inputs{&data};
  Assignment sizes;
  CHECK_THROWS_AS(evaluate_node(node, 1, inputs, &sizes), CannotRun);
  sizes.set(*length.atom(), 4);
  CHECK(integers_in(evaluate_node(node, 1, inputs, &sizes)[0]) == Integers{13, 12});
  sizes.set(*length.atom(), 5);
  CHECK_THROWS_AS(evaluate_node(node, 1, inputs, &sizes), CannotRun);
}

TEST_CASE("the lookup knows which types an op takes") {
  CHECK(has_kernel("", "Add", std::array{ElementType::bfloat16}));
  CHECK(has_kernel("", "Transpose", std::array{ElementType::complex128}));
  CHECK_FALSE(has_kernel("", "Add", std::array{ElementType::complex64}));
  CHECK_FALSE(has_kernel("", "Gather", std::array{ElementType::string, ElementType::int64}));
  CHECK_FALSE(has_kernel("elsewhere", "Add"));
}

TEST_CASE("every float16 survives a round trip through double") {
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const double value = decode_small_float(ElementType::float16, bits);
    const bool is_nan = (bits & 0x7FFF) > 0x7C00;
    if (is_nan ? !std::isnan(value) : encode_small_float(ElementType::float16, value, {}) != bits) FAIL(bits);
  }
  CHECK(encode_small_float(ElementType::float16, 65520, {}) == 0x7C00);  // a tie, to infinity
  CHECK(encode_small_float(ElementType::float16, 0x1p-25, {}) == 0);     // a tie, to zero
}

}  // namespace
}  // namespace shapewright
