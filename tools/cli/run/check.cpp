// `optimize --check`: runs the graph before and after, at sizes that the solver picks at the edges.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "engine/analysis/edge_cases.h"
#include "engine/exec/executor.h"
#include "engine/exec/kernels/blas.h"
#include "engine/io/text.h"
#include "tools/cli/run.h"
#include "tools/cli/run/random_inputs.h"

namespace shapewright {
namespace {

constexpr size_t kMostRuns = 64;
constexpr size_t kMostAttempts = 512;
/// An edge farther out than this is left out: the run could take minutes.
constexpr int64_t kLargestSize = 2048;

bool same(const Tensor& a, const Tensor& b) {
  if (a.element != b.element || a.dims != b.dims || a.strings != b.strings) return false;
  if (!is_float(a.element) || !is_readable(a.element)) return std::ranges::equal(a.bytes, b.bytes);
  // A view and a copy of the same values may be summed in different orders.
  constexpr double kTolerance = 1e-4;
  for (int64_t index = 0, count = a.size(); index < count; ++index) {
    const double x = a.real(index);
    const double y = b.real(index);
    const bool near = std::isfinite(x) && std::abs(x - y) <= kTolerance * (1 + std::abs(x));
    if (x != y && !near && !(std::isnan(x) && std::isnan(y))) return false;
  }
  return true;
}

bool same(const Datum& a, const Datum& b) {
  return a.kind == b.kind && (a.kind != TypeKind::tensor || same(a.tensor, b.tensor)) &&
         std::ranges::equal(a.inner, b.inner, [](const Datum& x, const Datum& y) { return same(x, y); });
}

class Comparison {
 public:
  Comparison(Model& before, Model& after) : plan_before_(before), plan_after_(after) {}

  /// False if the original does not run, so that there is nothing to compare.
  bool check(std::span<const exec::NamedDatum> inputs, const std::string& where) {
    std::span<const exec::NamedDatum> wanted;
    try {
      wanted = before_.run(inputs);
    } catch (const Error&) {
      return false;
    }
    std::span<const exec::NamedDatum> got;
    try {
      got = after_.run(inputs);
    } catch (const Error& error) {
      throw Error(fmt::format("the optimized graph fails with {}: {}", where, error.what()));
    }
    for (size_t index = 0; index < wanted.size(); ++index) {
      if (!same(wanted[index].datum, got[index].datum))
        throw Error(fmt::format("output '{}' changes with {}", printable(wanted[index].name), where));
    }
    return true;
  }

 private:
  exec::Plan plan_before_;
  exec::Plan plan_after_;
  exec::Executor before_{plan_before_};
  exec::Executor after_{plan_after_};
};

std::vector<std::string> compare(const Analysis& original, const Model& optimized) {
  // Read back, so that nothing that the rewrite believed is taken over.
  const auto written = parse_text(print_text(optimized));
  const Analysis fresh(*written);
  Comparison comparison(original.model(), *written);

  Expr small = 1;
  for (const SymbolOrigin& origin : original.symbols().all()) {
    if (origin.kind == SymbolKind::input) small = small && le(origin.symbol, kLargestSize);
  }
  Scope& scope = *original.scope(*original.model().graph);
  std::vector<Expr> cases = edge_cases(original);
  cases.resize(std::min(cases.size(), kMostAttempts));
  cases.insert(cases.begin(), 1);
  std::set<std::string> tried;
  std::vector<std::string> compared;
  for (const Expr edge : cases) {
    if (compared.size() == kMostRuns || (edge != 1 && !scope.example(edge && small))) continue;
    const std::vector<exec::NamedDatum> inputs = random_inputs(original, edge == 1 ? edge : edge && small);
    std::string where;
    for (const auto& [name, datum] : inputs)
      where += fmt::format("{}{}: {}", where.empty() ? "" : ", ", printable(name), to_string(type_of(datum)));
    if (tried.insert(where).second && comparison.check(inputs, where)) compared.push_back(where);
  }
  if (compared.empty())
    throw Error("the original runs on none of the random inputs, so nothing was compared");
  return compared;
}

}  // namespace

void optimize_and_check_command(const OptimizeFlags& flags, char** arguments) {
  exec::restart_if_blas_is_mistuned(arguments);
  const OpenModel original(flags);
  optimize_command(flags, [&](const Model& optimized) {
    try {
      return compare(*original.analysis, optimized);
    } catch (const Error& error) {
      throw Error(std::string("--check: ") + error.what());
    }
  });
}

}  // namespace shapewright
