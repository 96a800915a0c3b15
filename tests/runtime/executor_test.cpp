#include "engine/runtime/executor.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <future>
#include <map>

#include "engine/ir/error.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "tests/runtime/allocation_count.h"
#include "tests/runtime/compiled.h"
#include "tests/runtime/portable_target.h"

namespace shapewright::exec {
namespace {

using Catch::Contains;

Numbers first_output(Executor& executor, const Inputs& inputs) {
  return numbers(executor.run(inputs)[0].datum.tensor);
}

constexpr const char* kWindowedLoop = R"((x: float32[n], trips: int64[]) {
  sum, parts = Loop(trips, _, [0.0, 0.0], body=graph (i: int64[], go: bool[], before: float32[2]) {
    start = Unsqueeze(i, [0]); end = Add(start, [2]); window = Slice(x, start, end); after = Add(before, window)
    return go, after, window
  })
  return sum, parts
})";

TEST_CASE("shape subgraphs and views cost no step") {
  Compiled graph(R"((x: float32[batch, seq, 4]) {
    shape = Shape(x); batch = Gather(shape, [0]); rest = Sub(batch, [1])
    tail = Slice(x, rest, batch); turned = Transpose(tail, perm=[0, 2, 1]); back = Transpose(turned, perm=[0, 2, 1])
    flat = Reshape(back, [-1]); y = Neg(flat)
    return y
  })");
  CHECK(first_output(graph.executor, {floats("x", {3, 1, 4})}) == Numbers{-8, -9, -10, -11});
  CHECK(graph.executor.profile().steps == 1);
  CHECK(graph.executor.profile().arena_bytes == 0);
}

TEST_CASE("a chain of ops needs room for two of its tensors") {
  Compiled graph(
      "(x: float32[n]) { a = Softmax(x); b = Softmax(a); c = Softmax(b); d = Softmax(c); e = Softmax(d); "
      "return e }");
  graph.executor.run(Inputs{floats("x", {1024})});
  CHECK(graph.executor.profile().arena_bytes <= 2 * 4096);
}

TEST_CASE("pointwise ops after a product cost no step, and no room for their tensors") {
  Compiled graph(
      "(x: float32[n, 8]) { a = MatMul(x, float32[8, 8]{1}); b = Neg(a); c = Mul(a, b); return c }");
  graph.executor.run(Inputs{floats("x", {100000, 8})});
  CHECK(graph.executor.profile().steps == 1);
  CHECK(graph.executor.profile().arena_bytes < 100000 * 8);
}

TEST_CASE("a repeated run allocates nothing") {
  const auto [text, inputs] = GENERATE(table<const char*, Inputs>({
      {R"((x: float32[b, 2, h, 8]) {
         c = Conv(x, float32[4, 2, 1, 1]{0.1}, pads=[1, 1, 1, 1]); t = Transpose(c, perm=[0, 1, 3, 2])
         m = MatMul(c, t); s = Softmax(m); plain = Sin(s); y, _ = TopK(plain, [2])
         return y })",
       {floats("x", {2, 2, 5, 8})}},
      {"(x: float32[n]) { found = NonZero(x); y = Gather(x, found); return y }", {floats("x", {9})}},
      {kWindowedLoop, {floats("x", {9}), integers("trips", {}, {5})}},
      {R"((x: float32[n, 3], trips: int64[]) {
         none = SequenceEmpty()
         grown = Loop(trips, _, none, body=graph (i: int64[], go: bool[], before: sequence<float32[n, 3]>) {
           step = Cast(i, to=1); member = Add(x, step); after = SequenceInsert(before, member, 0)
           return go, after
         })
         shorter = SequenceErase(grown, -2); joined = ConcatFromSequence(shorter, axis=1)
         pieces = SplitToSequence(joined, 4, axis=1); count = SequenceLength(pieces)
         negated = SequenceMap(pieces, body=graph (piece: float32[?, ?]) { minus = Neg(piece); return minus })
         held = Optional(negated); has = OptionalHasElement(held); back = OptionalGetElement(held)
         last = SequenceAt(back, -1); pair = SequenceConstruct(last, x)
         return pair, count, has, held })",
       {floats("x", {2, 3}), integers("trips", {}, {7})}},
  }));
  Compiled graph(text);
  const size_t at_start = allocation_count();
  graph.executor.run(inputs);
  const size_t after_first = allocation_count();
  graph.executor.run(inputs);
  const size_t after_second = allocation_count();
  CHECK(after_first > at_start);
  CHECK(after_second == after_first);
}

TEST_CASE("a size is right even if the terms of its expression leave int64") {
  Compiled graph(R"((a: float32[n, 0], b: float32[m, 0]) {
    rows = Shape(a, end=1); others = Shape(b, end=1); gap = Sub(rows, others)
    square = Mul(gap, gap); fourth = Mul(square, square); fifth = Mul(fourth, gap); y = Div(fifth, [2])
    return y })");
  CHECK(first_output(graph.executor, {floats("a", {2'000'000'003, 0}), floats("b", {2'000'000'000, 0})}) ==
        Numbers{121});
}

TEST_CASE("a prepared segment serves only the data that decided its shapes") {
  Compiled graph("(x: float32[n], k: int64[1]) { twice = Mul(k, [2]); y, _ = TopK(x, twice); return y }");
  CHECK(first_output(graph.executor, {floats("x", {5}), integers("k", {1}, {1})}) == Numbers{4, 3});
  CHECK(first_output(graph.executor, {floats("x", {5}), integers("k", {1}, {2})}) == Numbers{4, 3, 2, 1});
  CHECK(first_output(graph.executor, {floats("x", {4}), integers("k", {1}, {1})}) == Numbers{3, 2});
  CHECK(first_output(graph.executor, {floats("x", {5}, [](double i) { return -i; }),
                                      integers("k", {1}, {1})}) == Numbers{0, -1});
  CHECK(graph.executor.profile().prepared_segments == 0);
}

TEST_CASE("a loop may have more windows than the executor keeps prepared") {
  Compiled graph(kWindowedLoop);
  CHECK(first_output(graph.executor, {floats("x", {301}), integers("trips", {}, {300})}) ==
        Numbers{44850, 45150});
  CHECK(graph.executor.run(Inputs{floats("x", {301}), integers("trips", {}, {0})})[1].datum.tensor.size() ==
        0);
}

TEST_CASE("an output that the caller keeps, or feeds back, is not overwritten") {
  Compiled graph("(x: float32[n]) { back = Slice(x, [-1], [-99], [0], [-1]); y = Add(back, 1.0); return y }");
  const Tensor kept = graph.executor.run(Inputs{floats("x", {3})})[0].datum.tensor;
  Inputs state{{"x", Datum::of(kept)}};
  for (int round = 0; round < 5; ++round) state[0].datum = graph.executor.run(state)[0].datum;
  CHECK(numbers(kept) == Numbers{3, 2, 1});
  CHECK(numbers(state[0].datum.tensor) == Numbers{6, 7, 8});
}

TEST_CASE("a run that repeats the last one still sees new data, and still checks its inputs") {
  Compiled graph("(a: float32[n, m], b: float32[n, m]) { y = Sub(a, b); return y }");
  const auto twice = [](double i) { return 2 * i; };
  CHECK(first_output(graph.executor, {floats("a", {1, 2}, twice), floats("b", {1, 2})}) == Numbers{0, 1});
  const Inputs other{floats("a", {1, 2}), floats("b", {1, 2}, twice)};
  const Tensor kept = graph.executor.run(other)[0].datum.tensor;
  CHECK(first_output(graph.executor, {floats("a", {1, 2}), floats("b", {1, 2})}) == Numbers{0, 0});
  CHECK(numbers(kept) == Numbers{0, -1});
  CHECK(first_output(graph.executor, {floats("b", {1, 2}), floats("a", {1, 2}, twice)}) == Numbers{0, 1});
  CHECK_THROWS_WITH(graph.executor.run(Inputs{floats("b", {1, 2}), floats("a", {2, 1})}),
                    Contains("must be"));
  graph.executor.run(other);
  CHECK_THROWS_WITH(graph.executor.run(Inputs{other[0], other[0]}), Contains("twice"));
}

TEST_CASE("a contiguous slice shares an input's bytes only if they have an owner") {
  Compiled graph("(x: float32[n]) { y = Slice(x, [1], [3]); return y }");
  const NamedDatum x = floats("x", {4});
  Inputs inputs{x};
  const std::byte* second = x.datum.tensor.bytes.data() + sizeof(float);
  CHECK(graph.executor.run(inputs)[0].datum.tensor.bytes.data() == second);
  inputs[0].datum.tensor.owner.reset();
  CHECK(graph.executor.run(inputs)[0].datum.tensor.bytes.data() != second);
  CHECK(first_output(graph.executor, inputs) == Numbers{1, 2});
  const NamedDatum other = floats("x", {4}, [](double i) { return -i; });
  inputs[0].datum.tensor.bytes = other.datum.tensor.bytes;
  CHECK(first_output(graph.executor, inputs) == Numbers{-1, -2});
  CHECK(graph.executor.run(Inputs{x})[0].datum.tensor.bytes.data() == second);
}

TEST_CASE("threads run one plan at their own sizes") {
  const Compiled graph(kWindowedLoop);
  const auto sums_are_right = [&](int64_t first) {
    Executor executor(graph.plan);
    bool right = true;
    for (int64_t trips = first; trips < first + 20; ++trips) {
      const Numbers sum = first_output(executor, {floats("x", {trips + 1}), integers("trips", {}, {trips})});
      right = right && static_cast<int64_t>(2 * sum[1]) == trips * (trips + 1);
    }
    return right;
  };
  std::array runs{std::async(std::launch::async, sums_are_right, 1),
                  std::async(std::launch::async, sums_are_right, 9)};
  for (auto& run : runs) CHECK(run.get());
}

TEST_CASE("a static slice takes its windows from the sizes, and is refused rather than clamped") {
  Compiled graph(R"((x: float32[n]) {
    y = shapewright.StaticSlice(x, axes=[0], starts=["n - 1"], counts=["3"], steps=["-2"])
    return y })");
  CHECK(first_output(graph.executor, {floats("x", {6})}) == Numbers{5, 3, 1});
  CHECK_THROWS_WITH(graph.executor.run(Inputs{floats("x", {4})}), Contains("n >= 5") && Contains("n = 4"));
}

TEST_CASE("an index out of range names the node and the values, and the executor goes on working") {
  Compiled graph(R"((x: float32[n], at: int64[m]) { y = Gather(x, at) as pick; return y })");
  CHECK_THROWS_WITH(graph.executor.run(Inputs{floats("x", {3}), integers("at", {2}, {0, -4})}),
                    "node 'pick' (Gather): index -4 is out of range for axis 0 of length 3");
  CHECK(first_output(graph.executor, {floats("x", {3}), integers("at", {2}, {0, -1})}) == Numbers{0, 2});
}

TEST_CASE("function calls, branches and sequences run") {
  Compiled graph(R"((x: float32[n]) {
    size = Size(x); long = Greater(size, 2)
    y = If(long, then_branch=graph { parts = SplitToSequence(x); last = SequenceAt(parts, -1); return last },
                 else_branch=graph { twice = local.Twice(x); return twice })
    return y
  }
  function local.Twice(a) { b = Add(a, a); return b })");
  CHECK(first_output(graph.executor, {floats("x", {4})}) == Numbers{3});
  CHECK(first_output(graph.executor, {floats("x", {2})}) == Numbers{0, 2});
}

TEST_CASE("the ops on sequences agree with their plain kernels") {
  const std::string split = GENERATE("x", "x, axis=1, keepdims=0", "x, 2, axis=-1", "x, [0, 3, 2], axis=2",
                                     "x, [1, 1]", "x, 1, keepdims=0");
  const std::string next = GENERATE(
      "ConcatFromSequence(s, axis=-1)", "ConcatFromSequence(s, axis=1, new_axis=1)", "SequenceAt(s, -2)",
      "SequenceAt(s, 7)", "SequenceErase(s, 1)", "SequenceInsert(s, x, -1)", "SequenceInsert(s, x)");
  CAPTURE(split, next);
  const Inputs inputs{floats("x", {2, 3, 5})};
  const auto flat = [](const Datum& datum) {
    Numbers all = datum.kind == TypeKind::tensor ? numbers(datum.tensor) : Numbers{};
    for (const Datum& member : datum.inner)
      std::ranges::copy(numbers(member.tensor), std::back_inserter(all));
    return std::pair(to_string(type_of(datum)), all);
  };
  const std::string text =
      "(x: float32[a, b, c]) { s = SplitToSequence(" + split + "); y = " + next + " return y }";
  std::map<std::string, Datum> plain{{"x", inputs[0].datum}};
  try {
    const auto model = parse_text("shapewright graph 1 opset 20 graph " + text);
    for (const Node* node : model->graph->nodes) {
      std::vector<const Datum*> operands;
      for (const Value* input : node->inputs) {
        if (input->initializer) plain[input->name] = Datum::of(*input->initializer);
        operands.push_back(&plain[input->name]);
      }
      plain[node->outputs[0]->name] = evaluate_node(*node, 20, operands)[0];
    }
  } catch (const CannotRun&) {
    CHECK_THROWS_AS(Compiled(text).executor.run(inputs), Error);
    return;
  }
  CHECK(flat(Compiled(text).executor.run(inputs)[0].datum) == flat(plain["y"]));
}

// kernels_test.py holds the kernels of this CPU to ONNX Runtime; this reaches the portable ones too.
TEST_CASE("tuned kernels agree with the plain ones on every target") {
  const PortableTarget portable(GENERATE(false, true));
  const std::string call =
      GENERATE("Erf(x)", "Gelu(x)", "Tanh(x)", "Sigmoid(x)", "Exp(x)", "Elu(x)", "Max(x, 0.5)", "Softmax(x)",
               "LogSoftmax(x, axis=1)", "ReduceMean(x, [2])", "ReduceMin(x, [1])", "TopK(x, [3])",
               "LayerNormalization(x, float32[301]{2})", "Conv(x, float32[2, 1, 3]{0.5}, group=2)", "Sin(x)",
               "Round(x)", "MatMul(x, float32[301, 21]{0.01})", "Cast(x, to=10)", "QuantizeLinear(x, 0.04)");
  CAPTURE(call);
  Compiled graph("(x: float32[1, 2, 301]) { y" + std::string(call.starts_with("TopK") ? ", at = " : " = ") +
                 call + " return y }");
  const Inputs inputs{floats("x", {1, 2, 301}, [](double i) { return 6 * std::sin(i); })};
  const Node& node = *graph.model->graph->nodes.front();
  std::vector<const Tensor*> operands{&inputs[0].datum.tensor};
  if (node.input(1)) operands.push_back(node.input(1)->initializer.get());
  CHECK_THAT(first_output(graph.executor, inputs),
             Catch::Approx(numbers(evaluate_node(node, 20, operands)[0])).margin(1e-5));
}

}  // namespace
}  // namespace shapewright::exec
