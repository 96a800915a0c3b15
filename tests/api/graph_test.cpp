// The C++ API, through the shared libraries. tests/python covers the same ground against ONNX Runtime.
#include <catch2/catch.hpp>
#include <thread>

#include "shapewright/optimize.h"
#include "shapewright/run.h"

using Catch::Contains;
using sw::ElementType;

namespace {

/// `x[:, :width - 1]` as an exporter writes it.
sw::Graph all_but_last_column(const sw::Context& context = {}) {
  sw::Graph graph({.context = context});
  const sw::Value x = graph.input("x", ElementType::float32, {"n", "width"});
  const sw::Value width = graph.op("Shape", {x}, {{"start", 1}});
  const sw::Value end = graph.op("Sub", {width, graph.integers({1})});
  graph.output(graph.op("Slice", {x, graph.integers({0}), end, graph.integers({1})}), "y");
  return graph;
}

sw::Context with_twice() {
  sw::Context context;
  context.add_op(
      "test.Twice",
      [](sw::ShapeCall& call) { call.set_output(0, call.element(0), {call.shape(0).at(0) * 2}); },
      [](sw::KernelCall& call) {
        const auto from = call.inputs()[0].bytes;
        std::ranges::copy(from, std::ranges::copy(from, call.output(0).bytes.begin()).out);
      });
  return context;
}

}  // namespace

TEST_CASE("A graph is optimized into another, whose values know their origin") {
  const sw::Graph graph = all_but_last_column();
  const auto [better, report] = sw::optimize(graph);
  CHECK(graph.nodes().size() == 3);
  CHECK(report.before.dynamic_slices == 1);
  CHECK(report.after.dynamic_slices == 0);
  REQUIRE(better.nodes().size() == 1);
  CHECK(better.outputs()[0].origin() == graph.outputs()[0]);
  const sw::StaticSlice slice = better.nodes()[0].slice().value();
  CHECK(slice.axes == std::vector<int64_t>{1});
  CHECK(slice.counts[0].evaluate({{"width", 5}}) == 4);
  CHECK(slice.counts[0].evaluate({{"width", 0}}) == 0);

  const auto outputs = sw::Executor(better).run({{"x", sw::Tensor::of_floats({2, 3}, {1, 2, 3, 4, 5, 6})}});
  CHECK(outputs.at(0).second.reals() == std::vector<double>{1, 2, 4, 5});
}

TEST_CASE("A handle keeps its graph alive") {
  const sw::Value y = all_but_last_column().outputs()[0];
  CHECK(y.producer().op() == "Slice");
  const sw::Dim rows = all_but_last_column().outputs()[0].shape()[0];
  CHECK((rows + 1).to_string() == "n + 1");
}

TEST_CASE("A borrowed constant is not copied") {
  const std::vector<float> weights(1000, 1);
  sw::Graph graph;
  const sw::Value w = graph.constant({ElementType::float32, {1000}, std::as_bytes(std::span(weights))}, "w");
  graph.output(graph.op("Add", {graph.input("x", ElementType::float32, {1000}), w}));
  const void* kept = sw::optimize(graph).graph.find("w").constant().value().bytes.data();
  CHECK(kept == weights.data());
}

TEST_CASE("Misuse is an error") {
  sw::Graph graph = all_but_last_column();
  const sw::Graph other = all_but_last_column();
  CHECK_THROWS_WITH(sw::Value().shape(), Contains("null"));
  CHECK_THROWS_WITH(sw::Node().inputs(), Contains("null"));
  CHECK_THROWS_WITH(graph.op("Relu", {sw::Value()}), Contains("input 0 is missing"));
  CHECK_THROWS_WITH(graph.op("Relu", other.inputs()), Contains("another graph"));
  CHECK_THROWS_WITH(graph.dim("n") + other.dim("n"), Contains("another graph"));
  CHECK_THROWS_WITH(graph.op("Transpose", graph.inputs(), {{"perm", "yes"}}), Contains("list of integers"));
  CHECK_THROWS_AS(graph.constant({ElementType::float32, {4}}), sw::Error);
  CHECK_THROWS_AS(sw::Tensor::of_floats({1}, {1}).integers(), sw::Error);
  CHECK_THROWS_AS(sw::Executor(graph).run({{"x", {ElementType::float32, {2, 2}}}}), sw::Error);
  CHECK(graph.to_text() == other.to_text());
}

TEST_CASE("Work can be cancelled at any point, and the graph stays as it was") {
  const sw::Graph graph = all_but_last_column();
  const std::string before = graph.to_text();
  size_t calls = 0;
  sw::optimize(graph, {.progress = [&](const char*, size_t, size_t) { return ++calls > 0; }});
  REQUIRE(calls >= 3);
  for (size_t allowed = 0; allowed < calls; ++allowed) {
    const auto progress = [left = allowed](const char*, size_t, size_t) mutable { return left-- > 0; };
    CHECK_THROWS_AS(sw::optimize(graph, {.progress = progress}), sw::Cancelled);
  }
  CHECK(graph.to_text() == before);
}

TEST_CASE("Separate graphs and forks work in separate threads") {
  const sw::Context context = with_twice();
  const std::string expected = sw::optimize(all_but_last_column()).graph.to_bytes();
  sw::Graph graph({.context = context});
  graph.output(graph.op("test.Twice", {graph.input("x", ElementType::int64, {"n"})}));
  const sw::Executor executor(graph);
  std::array<int, 4> right{};
  std::vector<std::jthread> threads;
  threads.reserve(right.size());
  for (int& count : right) {
    threads.emplace_back([&, &total = count] {
      sw::Executor own = executor.fork();
      for (int64_t round = 0; round < 10; ++round) {
        total += sw::optimize(all_but_last_column(context)).graph.to_bytes() == expected &&
                 own.run({{"x", sw::Tensor::of_integers({1}, {round})}})[0].second.integers() ==
                     std::vector{round, round};
      }
    });
  }
  threads.clear();
  CHECK(right == std::array{10, 10, 10, 10});
}

TEST_CASE("A second thread on one graph gets an error") {
  sw::Value held;
  std::string message;
  sw::Context context;
  context.add_op("test.Slow", [&](sw::ShapeCall& call) {
    std::jthread([&] {
      try {
        held.name();
      } catch (const sw::Error& error) {
        message = error.what();
      }
    }).join();
    call.set_output(0, ElementType::float32, {});
  });
  sw::Graph graph({.context = context});
  held = graph.input("x", ElementType::float32, {});
  graph.op("test.Slow", {held});
  CHECK_THAT(message, Contains("another thread"));
}
