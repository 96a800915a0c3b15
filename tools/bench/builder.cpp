// Times adding an op through the public builder, inference included, as the graph grows.
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "shapewright/graph.h"

namespace {

/// Each block adds this many ops, all of which keep the shape [batch, seq, 64].
constexpr long kOpsInBlock = 8;

sw::Value add_block(sw::Graph& graph, const sw::Value& x, const sw::Value& weight, const sw::Value& bias) {
  sw::Value y = graph.op("MatMul", {x, weight});
  y = graph.op("Add", {y, bias});
  y = graph.op("Relu", {y});
  y = graph.op("Transpose", {y}, {{"perm", {0, 2, 1}}});
  y = graph.op("Softmax", {y}, {{"axis", -1}});
  y = graph.op("Transpose", {y}, {{"perm", {0, 2, 1}}});
  y = graph.op("Mul", {y, x});
  return graph.op("Tanh", {y});
}

}  // namespace

int main(int argc, char** argv) try {
  const long most = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1'000'000;
  sw::Graph graph;
  sw::Value x = graph.input("x", sw::ElementType::float32, {"batch", "seq", 64});
  const sw::Value weight = graph.constant(sw::Tensor::of_floats({64, 64}, std::vector<float>(4096)));
  const sw::Value bias = graph.constant(sw::Tensor::of_floats({64}, std::vector<float>(64)));
  std::printf("%10s %10s  CPU microseconds an op\n", "from op", "to op");
  for (long done = 0, end = 1000; end <= most; end *= 10) {
    const long first = done;
    const std::clock_t start = std::clock();
    for (; done < end; done += kOpsInBlock) x = add_block(graph, x, weight, bias);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    std::printf("%10ld %10ld  %.2f\n", first, done, 1e6 * seconds / static_cast<double>(done - first));
  }
  std::printf("the last value is %s\n", x.type().c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
