// The C++ API from several threads at once. `make test-threads` runs this folder under the thread sanitizer.
#include <atomic>
#include <catch2/catch.hpp>
#include <future>
#include <numeric>

#include "shapewright/optimize.h"
#include "shapewright/run.h"

namespace {

constexpr int64_t kThreads = 4;

sw::Graph parse(const std::string& graph, const sw::Context& context = {}) {
  return sw::Graph::from_bytes("shapewright graph 1 opset 18 graph " + graph, {.context = context});
}

/// The results of `work(0)`, `work(1)` and so on, each in a thread of its own.
template <class Work>
auto in_threads(const Work& work) {
  std::array<std::future<decltype(work(0))>, kThreads> runs;
  for (int64_t index = 0; index < kThreads; ++index)
    runs[index] = std::async(std::launch::async, work, index);
  std::array<decltype(work(0)), kThreads> results;
  for (int64_t index = 0; index < kThreads; ++index) results[index] = runs[index].get();
  return results;
}

sw::Tensor counting(int64_t rows, int64_t columns) {
  std::vector<float> values(rows * columns);
  std::iota(values.begin(), values.end(), 0.0F);
  return sw::Tensor::of_floats({rows, columns}, values);
}

}  // namespace

TEST_CASE("Separate contexts prove rules, optimize and run in separate threads") {
  const auto results = in_threads([](int64_t index) {
    sw::Context context;
    context.add_rules(R"(shapewright rules 1
      rule my-tile
        match    Tile(x, repeats)
        when     repeats == 1
        replace  x
        fires    (x: float32[n]) y = Tile(x, [1])
        stays    (x: float32[n]) y = Tile(x, [2]))");
    const sw::Graph graph = parse(R"((x: float32[n, m]) {
      same = Tile(x, [1, 1]); width = Shape(same, start=1); end = Sub(width, [1])
      cut = Slice(same, [0], end, [1]); last = Slice(cut, [-1], [9223372036854775807], [0])
      return last })",
                                  context);
    const sw::Graph better = sw::optimize(graph, {.disable = {"drop-tile"}}).graph;
    const sw::Graph reloaded = sw::Graph::from_bytes(better.to_bytes());
    return sw::Executor(reloaded).run({{"x", counting(index + 1, 3)}})[0].second.reals();
  });
  CHECK(results == std::array<std::vector<double>, kThreads>{{{0, 1}, {3, 4}, {6, 7}, {9, 10}}});
}

TEST_CASE("Forks run at once, each sharing large kernels among threads of its own") {
  const sw::Graph graph = parse(R"((x: float32[n, 512]) {
    turned = Transpose(x); product = MatMul(x, float32[512, 64]{0.5}); soft = Softmax(product)
    normal = LayerNormalization(x, float32[512]{2}); sums = ReduceSum(normal, [1])
    odd = Slice(x, [1], [512], [1], [2]); best, places = TopK(x, [3]); both = Concat(x, normal, axis=1)
    image = Reshape(x, [1, 8, -1, 64]); blurred = Conv(image, float32[8, 8, 3, 3]{1})
    pooled = MaxPool(image, kernel_shape=[2, 2]); twice = Add(x, x)
    return turned, soft, sums, odd, places, both, blurred, pooled, twice })");
  const auto run = [](sw::Executor executor, int64_t index) {
    std::vector<std::vector<std::byte>> outputs;
    for (const int64_t rows : {512 + index, int64_t{3}, 512 + index}) {
      for (const auto& [name, tensor] : executor.run({{"x", counting(rows, 512)}}))
        outputs.emplace_back(tensor.bytes.begin(), tensor.bytes.end());
    }
    return outputs;
  };
  const sw::Executor shared(graph, {.threads = 2});
  const auto results = in_threads([&](int64_t index) { return run(shared.fork(), index); });
  for (int64_t index = 0; index < kThreads; ++index)
    CHECK((results[index] == run(sw::Executor(graph, {.threads = 2}), index)));
}

TEST_CASE("A graph and its optimized copy go to different threads") {
  const sw::Graph graph =
      parse("(x: float32[n, 2]) { same = Identity(x); y = Add(same, [1.0, 2.0]) return y }");
  std::vector<sw::Graph> graphs{graph};
  while (graphs.size() < kThreads) graphs.push_back(sw::optimize(graph).graph);
  const auto results = in_threads([&](int64_t index) {
    const sw::Graph own = std::move(graphs[index]);
    return sw::Executor(sw::optimize(own).graph).run({{"x", counting(1, 2)}})[0].second.reals();
  });
  for (const std::vector<double>& result : results) CHECK(result == std::vector<double>{1, 3});
}

TEST_CASE("Another thread cancels an endless run, and the executor goes on working") {
  const sw::Graph graph = parse(R"((trips: int64[]) {
    y = Loop(trips, _, 0, body=graph (i: int64[], go: bool[], sum: int64[]) { more = Add(sum, i) return go, more })
    return y })");
  std::atomic<int> calls = 0;
  std::atomic<bool> is_wanted = true;
  sw::Executor executor(graph, {.progress = [&](const char*, size_t, size_t) {
                          ++calls;
                          return is_wanted.load();
                        }});
  const auto sum = [&](int64_t trips) {
    return executor.run({{"trips", sw::Tensor::of_integers({}, {trips})}})[0].second.integers();
  };
  auto endless = std::async(std::launch::async, sum, INT64_MAX);
  while (calls < 100 && endless.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) continue;
  is_wanted = false;
  CHECK_THROWS_AS(endless.get(), sw::Cancelled);
  is_wanted = true;
  CHECK(sum(5) == std::vector<int64_t>{10});
}
