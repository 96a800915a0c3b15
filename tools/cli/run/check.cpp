// `optimize --check`: runs the graph before and after, and compares the results and the refusals.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "engine/runtime/executor.h"
#include "engine/runtime/cpu/blas.h"
#include "engine/formats/text/text.h"
#include "tools/cli/run.h"
#include "tools/cli/run/random_inputs.h"
#include "tools/cli/run/trial_sizes.h"

namespace shapewright {
namespace {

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

bool has_values(const Datum& datum) {
  return datum.kind == TypeKind::tensor ? datum.tensor.size() > 0
                                        : std::ranges::any_of(datum.inner, has_values);
}

/// Runs a model as another runtime would: every node of it, and no check but the nodes' own.
class PlainRunner {
 public:
  explicit PlainRunner(Model& model) : plan_(model, exec::Plan::Nodes::all) { model.requirements.clear(); }

  struct Outcome {
    std::span<const exec::NamedDatum> outputs;  // until the next run
    std::optional<std::string> failure;
  };
  Outcome run(std::span<const exec::NamedDatum> inputs) try {
    return {executor_.run(inputs), std::nullopt};
  } catch (const Error& error) {
    return {{}, error.what()};
  }

 private:
  exec::Plan plan_;
  exec::Executor executor_{plan_};
};

std::string describe_inputs(std::span<const exec::NamedDatum> inputs) {
  std::string text;
  for (const auto& [name, datum] : inputs)
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", printable(name), to_string(type_of(datum)));
  return text;
}

class Comparison {
 public:
  Comparison(Model& before, Model& after) : original_(before), before_(before), after_(after) {}

  /// Throws Error where the two differ.
  void add(const TrialSizes& trial) {
    const std::vector<exec::NamedDatum> inputs = inputs_at(original_, trial.sizes);
    const std::string where = describe_inputs(inputs);
    if (!tried_.insert(where).second) return;
    const auto wanted = before_.run(inputs);
    if (!wanted.failure && trial.breaks_stored_fact) return;
    const auto got = after_.run(inputs);
    if (!wanted.failure) {
      compare_results(wanted.outputs, got, where);
      checked_.same.push_back(where);
    } else if (std::ranges::none_of(got.outputs, has_values, &exec::NamedDatum::datum)) {
      checked_.refused.push_back(where);
    } else if (fails_for_sizes(trial)) {
      throw Error(fmt::format("the optimized graph gives values with {}, where the original fails: {}", where,
                              *wanted.failure));
    }
  }

  const Checked& checked() const { return checked_; }

 private:
  static void compare_results(std::span<const exec::NamedDatum> wanted, const PlainRunner::Outcome& got,
                              const std::string& where) {
    if (got.failure) throw Error(fmt::format("the optimized graph fails with {}: {}", where, *got.failure));
    for (size_t index = 0; index < wanted.size(); ++index) {
      if (!same(wanted[index].datum, got.outputs[index].datum))
        throw Error(fmt::format("output '{}' changes with {}", printable(wanted[index].name), where));
    }
  }

  /// A failure for the data, such as an index past its table, carries no promise.
  bool fails_for_sizes(const TrialSizes& trial) {
    const auto fails = [&](Fill fill) {
      return before_.run(inputs_at(original_, trial.sizes, fill)).failure.has_value();
    };
    return !trial.data_may_decide && fails(Fill::zeros) && fails(Fill::ones);
  }

  const Model& original_;
  PlainRunner before_;
  PlainRunner after_;
  std::set<std::string> tried_;
  Checked checked_;
};

Checked compare(const Analysis& original, const Model& optimized) {
  const std::vector<TrialSizes> trials = trial_sizes(original);
  // Read back, so that nothing that the rewrite believed is taken over.
  const auto written = parse_text(print_text(optimized));
  std::erase_if(written->metadata, [](const auto& entry) { return entry.first == kRequiresKey; });
  const Analysis fresh(*written);

  Comparison comparison(original.model(), *written);
  for (const TrialSizes& trial : trials) comparison.add(trial);
  if (comparison.checked().same.empty())
    throw Error("the original runs on none of the random inputs, so nothing was compared");
  return comparison.checked();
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
