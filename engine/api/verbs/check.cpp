// Runs a graph and what was made of it, and compares the results and the refusals.
#include <fmt/core.h>

#include <set>

#include "engine/api/verbs/array_files.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/api/verbs/runs.h"
#include "engine/ops/op.h"
#include "engine/verify/models/random_inputs.h"
#include "engine/verify/models/trial_sizes.h"

namespace shapewright {
namespace {

using sw::CheckOptions;

bool has_values(const Datum& datum) {
  return datum.kind == TypeKind::tensor ? datum.tensor.size() > 0
                                        : std::ranges::any_of(datum.inner, has_values);
}

class Comparison {
 public:
  Comparison(Model& before, Model& after, const Tolerance& tolerance, const sw::Progress& progress)
      : original_(before), tolerance_(tolerance), before_(before, progress), after_(after, progress) {}

  // Both throw Error where the two graphs differ.
  void add_own(std::span<const NamedDatum> inputs) {
    const std::string where = describe_inputs(inputs);
    const auto wanted = before_.run(inputs);
    if (wanted.failure) throw Error("the original does not run on the given inputs: " + *wanted.failure);
    compare_results(wanted.outputs, after_.run(inputs), "the given " + where);
    checked_.same.push_back(where);
  }

  void add(const TrialSizes& trial) {
    const std::vector<NamedDatum> inputs = inputs_at(original_, trial.sizes);
    const std::string where = describe_inputs(inputs);
    if (!tried_.insert(where).second) return;
    const auto wanted = before_.run(inputs);
    if (!wanted.failure && trial.breaks_stored_fact) return;
    const auto got = after_.run(inputs);
    if (!wanted.failure) {
      compare_results(wanted.outputs, got, where);
      checked_.same.push_back(where);
    } else if (std::ranges::none_of(got.outputs, has_values, &NamedDatum::datum)) {
      checked_.refused.push_back(where);
    } else if (fails_for_sizes(trial)) {
      throw Error(fmt::format("the optimized graph gives values with {}, where the original fails: {}", where,
                              *wanted.failure));
    }
  }

  const sw::Report::Checked& checked() const { return checked_; }

 private:
  void compare_results(std::span<const NamedDatum> wanted, const PlainRunner::Outcome& got,
                       const std::string& where) const {
    if (got.failure) throw Error(fmt::format("the optimized graph fails with {}: {}", where, *got.failure));
    for (const auto& [name, datum] : wanted) {
      const auto same = std::ranges::find(got.outputs, name, &NamedDatum::name);
      if (same == got.outputs.end())
        throw Error(fmt::format("the result has no output '{}'", printable(name)));
      if (const auto found = difference(datum, same->datum, tolerance_))
        throw Error(fmt::format("output '{}' changes with {}\n  {}", printable(name), where, *found));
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
  Tolerance tolerance_;
  PlainRunner before_;
  PlainRunner after_;
  std::set<std::string> tried_;
  sw::Report::Checked checked_;
};

std::vector<std::vector<NamedDatum>> own_inputs(const CheckOptions& options, const Region& graph) {
  std::vector<std::vector<NamedDatum>> sets;
  if (!options.arrays.empty()) sets.emplace_back();
  for (const auto& [name, tensor] : options.arrays)
    sets[0].push_back({name, Datum::of(sw::detail::to_stored(tensor))});
  if (!options.files.empty()) sets.push_back(read_inputs(options.files, graph));
  return sets;
}

/// A `Dropout` runs only where it drops nothing.
void require_repeatable(const Model& model) {
  const auto check = [](const Node& node) {
    if (is_random(node) && !node.is("Dropout"))
      throw Error(describe(node) + " is random, so two runs cannot be compared");
  };
  for_each_node(*model.graph, check);
  for (const auto& function : model.functions) for_each_node(*function.body, check);
}

/// With inputs of the user's own, it does not matter if none can be made up.
std::vector<TrialSizes> possible_trials(const Analysis& original, bool has_own) try {
  std::vector<TrialSizes> trials = trial_sizes(original);
  if (!trials.empty()) inputs_at(original.model(), trials[0].sizes);
  return trials;
} catch (const Error&) {
  if (!has_own) throw;
  return {};
}

}  // namespace
}  // namespace shapewright

namespace sw {

using namespace detail;

Report::Checked detail::compare(State& original, State& result, const CheckOptions& options,
                                const Progress& progress, ir::ProofFiles* proofs) try {
  const ir::Tolerance tolerance(options.rtol, options.atol);
  const std::string grade = proved_grade(original, result, progress, proofs);
  original.infer(progress);
  // Nothing that the rewrite believed is taken over.
  std::erase_if(result.model->metadata, [](const auto& entry) { return entry.first == ir::kRequiresKey; });
  result.infer(progress);
  const auto own = ir::own_inputs(options, *original.model->graph);
  std::vector<ir::TrialSizes> trials;
  std::optional<ir::Comparison> comparison;
  try {
    ir::require_repeatable(*original.model);
    trials = ir::possible_trials(*original.analysis, !own.empty());
    comparison.emplace(*original.model, *result.model, tolerance, progress);
  } catch (const ir::Error&) {
    if (grade.empty() || !own.empty()) throw;
    return {.proved = grade};
  }
  for (const auto& inputs : own) comparison->add_own(inputs);
  for (const ir::TrialSizes& trial : trials) comparison->add(trial);
  Report::Checked checked = comparison->checked();
  if (checked.same.empty() && grade.empty())
    throw ir::Error(
        "the original runs on none of the random inputs, so nothing was compared; give --check-inputs");
  checked.proved = grade;
  return checked;
} catch (const ir::Error& error) {
  throw ir::Error(std::string("--check: ") + error.what());
}

Report::Checked check(const Graph& original, const Graph& result, const CheckOptions& options) {
  const auto before = copy_to_run(original);
  return in_file(*before, [&] { return compare(*before, *copy_to_run(result), options, options.progress); });
}

}  // namespace sw
