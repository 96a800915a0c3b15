// The library as a guest in another program: it does not hold on to that program's files or take its signals.
#include <unistd.h>

#include <array>
#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <future>

#include "shapewright/c.h"
#include "shapewright/graph.h"

namespace {

namespace fs = std::filesystem;

sw::Graph parse(const std::string& graph) {
  return sw::Graph::from_bytes("shapewright graph 1 opset 18 graph " + graph);
}

struct ModelFile {
  ModelFile() { std::ofstream(path, std::ios::binary) << bytes; }
  ~ModelFile() { ::unlink(path.c_str()); }

  std::string bytes = parse("(x: float32[1]) { y = Add(x, float32[100000]{7}) return y }").to_bytes();
  fs::path path = fs::temp_directory_path() / ("shapewright-host-" + std::to_string(::getpid()) + ".onnx");
};

/// A claim that only Z3 proves.
bool asks_z3() {
  const sw::Graph graph = parse("(x: float32[n, m, k]) { y = Neg(x) return y }");
  return graph.prove("n > m or n * k <= m * k").verdict == sw::Proof::proved;
}

auto interrupt_handler() {
  struct sigaction action {};
  ::sigaction(SIGINT, nullptr, &action);
  return action.sa_handler;
}

}  // namespace

TEST_CASE_METHOD(ModelFile, "A loaded graph outlives the contents of its file") {
  const sw::Graph graph = sw::Graph::load(path);
  sw_graph* from_c = nullptr;
  REQUIRE(sw_graph_load(path.c_str(), nullptr, &from_c) == nullptr);
  fs::resize_file(path, 0);
  CHECK((graph.to_bytes() == bytes));
  CHECK(sw_graph_save(from_c, path.c_str()) == nullptr);
  sw_graph_free(from_c);
  CHECK((sw::Graph::load(path).to_bytes() == bytes));
}

TEST_CASE_METHOD(ModelFile, "A graph is not saved under the extension of another format") {
  const fs::path json = fs::path(path).replace_extension(".json");
  CHECK_THROWS_WITH(sw::Graph::load(path).save(json), Catch::Contains("stands for JSON"));
  CHECK(!fs::exists(json));
}

TEST_CASE("The handler of Ctrl-C stays the host's during and after proofs in two threads") {
  const auto own = interrupt_handler();
  const auto prove = [] {
    bool proved = true;
    for (int round = 0; round < 20; ++round) proved = asks_z3() && proved;
    return proved;
  };
  std::array proofs{std::async(std::launch::async, prove), std::async(std::launch::async, prove)};
  bool was_replaced = false;
  for (auto& proof : proofs) {
    while (proof.wait_for(std::chrono::microseconds(50)) != std::future_status::ready)
      was_replaced = was_replaced || interrupt_handler() != own;
    CHECK(proof.get());
  }
  CHECK(!was_replaced);
  CHECK(interrupt_handler() == own);
}
