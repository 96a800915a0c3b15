#include "shapewright/verify.h"

#include <catch2/catch.hpp>

namespace {

sw::Graph graph_of(const std::string& body) {
  return sw::Graph::from_bytes("shapewright graph 1 opset 18 graph (x: float32[n, 2]) {\n" + body +
                               "\nreturn y\n}");
}

TEST_CASE("an assertion passes only for graphs that are proved equal") {
  const sw::Graph plain = graph_of("y = Relu(x)");
  CHECK_NOTHROW(sw::assert_equal(plain, graph_of("t = Transpose(x); r = Relu(t); y = Transpose(r)")));
  CHECK_THROWS_WITH(sw::assert_equal(plain, graph_of("y = Abs(x)")),
                    Catch::StartsWith("different with x: float32[1, 2]"));
}

}  // namespace
