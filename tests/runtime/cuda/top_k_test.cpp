// TopK with its `k` on the device, and the slices that join it.
#include "tests/runtime/cuda/compared.h"

namespace shapewright::exec {
namespace {

double spread(double i) { return std::sin(i * i); }

TEST_CASE("a slice of the values and one of the indices are made by the launch of TopK") {
  const int64_t length = GENERATE(9, 700);
  Compared graph(R"((x: float32[2, n], k: int64[1], from: int64[1]) {
    best, at = TopK(x, k); some = Slice(best, from, k, [1]); others = Slice(at, [1], [-1], [1])
    return some, others })");
  const auto inputs = [&](int64_t k, int64_t from) {
    return Inputs{floats("x", {2, length}, wave), integers("k", {1}, {k}), integers("from", {1}, {from})};
  };
  CHECK(graph.run(inputs(0, 0)).launches == 1);
  for (const int64_t k : {int64_t{1}, int64_t{5}, length, length + 1, int64_t{-1}}) {
    for (const int64_t from : {0, 2, -3, 1000}) graph.run(inputs(k, from));
  }
}

TEST_CASE("a slice joins TopK although its bounds are computed after that") {
  Compared graph(R"((x: float32[b, n, 4], k: int64[1], skip: int64[1]) {
    best, at = TopK(x, k, axis=1); leading = Shape(x, end=1); starts = Concat([0], skip, [0], axis=0)
    ends = Concat(leading, k, [4], axis=0); y = Slice(best, starts, ends); return y })");
  graph.run({floats("x", {2, 30, 4}, wave), integers("k", {1}, {7}), integers("skip", {1}, {2})});
  CHECK(graph.executor.profile().steps == 9);  // six parts of the lists, and TopK between two transposes
}

TEST_CASE("any k of a long row is selected, with ties and without, and sliced", "[long]") {
  const auto values = GENERATE(
      as<double (*)(double)>{}, spread, wave, +[](double) { return 0.0; });
  Compared graph(R"((x: float32[2, n], k: int64[1]) {
    best, at = TopK(x, k); some = Slice(at, [2], [-1], [1]); return best, at, some })");
  for (const int64_t k : {0, 1, 50, 1024, 1025, 2049, 17000, 33001, 33002, 3})
    graph.run({floats("x", {2, 33001}, values), integers("k", {1}, {k})});
}

TEST_CASE("a k of which nothing is proved gets room for what it has been, and not for whole rows") {
  Compared graph("(x: float32[n], k: int64[1]) { best, _ = TopK(x, k); y = Neg(best); return y }");
  const auto run = [&](int64_t k) {
    return graph.run({floats("x", {30000}, spread), integers("k", {1}, {k})}).waits;
  };
  run(50);
  CHECK(graph.executor.profile().device_arena_bytes == 1024 * (sizeof(float) + sizeof(int64_t)));
  CHECK(std::array{run(1024), run(1025), run(8192)} == std::array<size_t, 3>{1, 2, 1});
}

TEST_CASE("a padded run never waits, and its shapes say whether the data was good") {
  Compared graph("(x: float32[2, 6], k: int64[1]) { y, _ = TopK(x, k); return y }");
  for (const int64_t k : {2, 7, 6, 0}) {
    const Inputs inputs = graph.put_all({floats("x", {2, 6}), integers("k", {1}, {k})});
    const Datum y = graph.executor.run(inputs, {.outputs_on_device = true, .is_padded = true})[0].datum;
    CHECK(graph.executor.profile().device.waits == 0);
    const Numbers shape = numbers(graph.get({TypeKind::tensor, graph.executor.shapes()[0], {}, true}));
    CHECK(shape == (k == 7 ? Numbers{-1, -1} : Numbers{2, static_cast<double>(k)}));
    const Numbers all = numbers(graph.get(y));
    REQUIRE(y.tensor.dims == Dims{2, 6});
    if (k == 2) CHECK(Numbers{all[0], all[1], all[6], all[7]} == Numbers{5, 4, 11, 10});
  }
}

}  // namespace
}  // namespace shapewright::exec
