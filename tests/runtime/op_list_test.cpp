// The manual lists every op, and marks those that have neither a plain nor a tuned kernel.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "engine/ops/concrete/kernel.h"
#include "engine/ops/op.h"
#include "engine/runtime/cpu/kernels.h"

namespace shapewright {
namespace {

constexpr std::string_view kMarker = "<!-- Generated from the table of ops. -->\n";

std::string op_lists() {
  std::string text;
  std::map<std::string_view, std::map<std::string_view, bool>> domains;
  for (const Op& op : builtin_ops()) {
    Node node;
    node.domain = op.domain;
    node.op = op.name;
    domains[op.domain][op.name] = has_kernel(op.domain, op.name) || exec::find_tuned_kernel(node);
  }
  for (const auto& [domain, ops] : domains) {
    text += fmt::format("\n### {} ({})\n", domain.empty() ? "ai.onnx" : domain, ops.size());
    size_t column = SIZE_MAX / 2;
    for (const auto& [name, runs] : ops) {
      const std::string entry = fmt::format("`{}`{}", name, runs ? "" : "†");
      const bool wraps = column + entry.size() + 1 > 120;
      column = (wraps ? 0 : column + 1) + entry.size();
      text += (wraps ? "\n" : " ") + entry;
    }
    text += '\n';
  }
  return text;
}

TEST_CASE("the manual lists the ops") {
  const auto path = std::filesystem::path(SHAPEWRIGHT_SOURCE_DIR) / "docs/ops.md";
  std::stringstream page;
  page << std::ifstream(path).rdbuf();
  const size_t marker = page.str().find(kMarker);
  REQUIRE(marker != std::string::npos);
  const std::string current = page.str().substr(0, marker + kMarker.size()) + op_lists();
  if (std::getenv("SHAPEWRIGHT_REGENERATE")) std::ofstream(path) << current;
  INFO("run this test with SHAPEWRIGHT_REGENERATE=1 to rewrite the page");
  CHECK((page.str() == current));
}

}  // namespace
}  // namespace shapewright
