// Proves two graphs equal, or else looks for inputs on which they differ.
#include "shapewright/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "engine/api/state.h"
#include "engine/api/verbs/array_files.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/api/verbs/runs.h"
#include "engine/formats/file_uses.h"
#include "engine/formats/files/output_file.h"
#include "engine/ir/inline.h"
#include "engine/ir/values.h"
#include "engine/ops/op.h"
#include "engine/report/verdict_page.h"
#include "engine/verify/models/equivalence.h"
#include "engine/verify/models/random_inputs.h"
#include "engine/verify/models/trial_sizes.h"

namespace shapewright {
namespace {

using sw::Verification;
using sw::detail::State;

/// Large models are run at fewer sizes, so that the weights are read about so many bytes in all.
constexpr size_t kBytesOfAllRuns = size_t{16} << 30;
constexpr size_t kFewestRuns = 8;
constexpr std::array kOddFills{Fill::halves, Fill::stated, Fill::large, Fill::binary, Fill::zeros};
constexpr size_t kOddRuns = 4;
/// Odd data magnifies rounding errors, so it gets so many times the tolerance.
constexpr double kCoarser = 100;
/// A loop need not end on inputs that were made up.
constexpr std::chrono::seconds kLongestSearch{20};

using Clock = std::chrono::steady_clock;
struct OutOfTime {};

/// Takes the calls, and the facts that an earlier run stored, out of a copy that is not yet inferred.
std::shared_ptr<State> bare(const std::shared_ptr<State>& state) {
  std::erase_if(state->model->metadata, [](const auto& entry) { return entry.first == kRequiresKey; });
  state->declared_metadata = state->model->metadata;
  in_file(*state, [&] { inline_calls(*state->model, [](const Function&) { return true; }); });
  return state;
}

std::shared_ptr<State> with_demands(State& source, const sw::Progress& progress) {
  auto state = source.copy();
  state->infer(progress);
  state->analysis->infer_demands();
  return state;
}

const char* grade_of(const Equivalence& proof) { return proof.rounds ? "rounding" : "exact"; }

using Names = dump::NamePairs;

Names names_of(std::span<const proof::Pair> pairs) {
  Names names;
  for (const auto& [first, second] : pairs) {
    if (first && second) names.emplace_back(first->name, second->name);
  }
  return names;
}

/// Both graphs, ready to run, with `watched` tensors as their outputs.
class Runners {
 public:
  Runners(State& first, State* second, const Names& inputs, Names watched, const sw::Progress& progress)
      : inputs_(inputs), watched_(std::move(watched)) {
    for (State* source : {&first, second}) {
      if (!source) break;
      const auto& state = states_.emplace_back(source->copy());
      Region& graph = *state->model->graph;
      std::unordered_map<std::string_view, Value*> values;
      for (const Node* node : graph.nodes) {
        for (Value* output : node->outputs) {
          if (output && !is_output(*output)) values.emplace(output->name, output);
        }
      }
      for (const auto& [a, b] : watched_) {
        if (auto entry = values.extract(source == &first ? a : b)) add_input(*graph.exit, entry.mapped());
      }
      state->infer(progress);
      const auto goes_on = [progress, end = Clock::now() + kLongestSearch](const auto&... report) {
        if (Clock::now() > end) throw OutOfTime();
        return !progress || progress(report...);
      };
      runners_.emplace_back(*state->model, goes_on, sw::detail::Runner::Mode::trial);
    }
  }

  struct Outcome {
    bool first_runs = false;
    std::optional<std::string> failure = {};
    const std::pair<std::string, std::string>* parted = nullptr;
    std::string how = {};
  };

  /// Inputs that need too much memory count as ones on which the first does not run.
  Outcome run(std::vector<NamedDatum> inputs, const Tolerance& tolerance) try {
    const auto wanted = runners_[0].run(inputs);
    if (wanted.failure || runners_.size() == 1) return {!wanted.failure};
    for (NamedDatum& input : inputs) {
      const auto partner = std::ranges::find(inputs_, input.name, &Names::value_type::first);
      if (partner == inputs_.end()) return {true, fmt::format("it has no input '{}'", printable(input.name))};
      input.name = partner->second;
    }
    const auto got = runners_[1].run(inputs);
    // ONNX Runtime lets an empty operand of a Concat disagree with the others, where our executor does not.
    const auto is_empty = [](const NamedDatum& input) { return input.datum.tensor.size() == 0; };
    if (got.failure && got.failure->find("(Concat)") != std::string::npos &&
        std::ranges::any_of(inputs, is_empty))
      return {};
    if (got.failure) return {true, got.failure};
    for (const auto& names : watched_) {
      const auto a = std::ranges::find(wanted.outputs, names.first, &NamedDatum::name);
      const auto b = std::ranges::find(got.outputs, names.second, &NamedDatum::name);
      if (a == wanted.outputs.end() || b == got.outputs.end()) continue;
      if (auto how = difference(a->datum, b->datum, tolerance)) return {true, {}, &names, std::move(*how)};
    }
    return {true};
  } catch (const std::bad_alloc&) {
    return {};
  }

 private:
  const Names& inputs_;
  Names watched_;
  std::vector<std::shared_ptr<State>> states_;
  std::vector<PlainRunner> runners_;
};

class Verifier {
 public:
  Verifier(const sw::Graph& first, const sw::Graph& second, const sw::VerifyOptions& options)
      : options_(options),
        tolerance_(options.rtol, options.atol),
        coarse_(kCoarser * options.rtol, kCoarser * options.atol),
        first_(bare(sw::detail::copy_to_run(first))),
        second_(bare(sw::detail::copy_to_run(second))) {}

  Verifier(const sw::Graph& first, const sw::BrokenGraph& second, const sw::VerifyOptions& options)
      : Verifier(first, sw::Graph(sw::GraphOptions()), options) {
    second_->path = second.path;
    second_->model->source_files = {second.path};
    result_.stopped = never_runs_ = second.what();
  }

  Verification run() {
    std::vector<FileUses> uses;
    for (const auto& state : {first_, second_}) {
      FileUses& files = uses.emplace_back(*state->model);
      files.writes(options_.output, "--output", FileFormat::npz);
      files.writes(options_.report, "--report", FileFormat::html);
      files.writes(options_.emit_proofs, "--emit-proofs");
    }
    std::optional<OutputFile> page;
    if (!options_.report.empty()) page.emplace(options_.report);
    prove();
    if (result_.verdict != Verification::equal) look_for_difference();

    ProofFiles proofs(options_.emit_proofs);
    if (!options_.emit_proofs.empty()) {
      proofs.add_obligations(proof_.obligations);
      for (const FileUses& files : uses) proofs.check_against(files);
      proofs.make_folder();
    }
    if (page) {
      page->write(html());
      page->close();
    }
    if (result_.difference && !options_.output.empty()) write_outputs(options_.output, witness_);
    if (page) page->commit();
    if (!options_.emit_proofs.empty()) proofs.write();
    return result_;
  }

 private:
  void prove() try {
    inferred_first_ = in_file(*first_, [&] { return with_demands(*first_, options_.progress); });
    if (!never_runs_.empty()) return;
    const Interface pairs = pair_interfaces(*first_->model, *second_->model, options_.by_position);
    inputs_ = names_of(pairs.inputs);
    outputs_ = names_of(pairs.outputs);
    for (const Value* input : inferred_first_->model->graph->inputs) {
      if (!input->constant && std::ranges::count(inputs_, input->name, &Names::value_type::first) == 0)
        lost_defaults_.push_back({input->name, Datum::of(*input->initializer)});
    }
    try {
      inferred_second_ = with_demands(*second_, options_.progress);
    } catch (const Error& error) {
      if (!second_->options.assumptions.empty() || !second_->options.shapes.empty()) throw;
      result_.stopped = never_runs_ = error.what();
      return;
    }
    proof_ = prove_equivalent(
        *inferred_first_->analysis, *inferred_second_->analysis,
        pair_interfaces(*inferred_first_->model, *inferred_second_->model, options_.by_position),
        {.exact = options_.exact, .records = !options_.emit_proofs.empty()});
    report(proof_);
  } catch (const ExprOverflow& overflow) {
    result_.stopped = overflow.what();
  }

  void look_for_difference() try { search(*inferred_first_->analysis, proof_); } catch (const Error& error) {
    result_.not_sampled = error.what();
  } catch (const ExprOverflow& overflow) {
    result_.not_sampled = overflow.what();
  } catch (const OutOfTime&) {
    if (result_.samples == 0 && !result_.difference) result_.not_sampled = "a run takes too long";
  }

  std::string html() const {
    Names partners;
    if (result_.difference && !result_.difference->how.empty())
      partners.emplace_back(result_.difference->first_tensor, result_.difference->second_tensor);
    for (const auto& [a, b] : proof_.stuck ? proof_.stuck->pairs : std::vector<proof::Pair>())
      partners.emplace_back(a ? a->name : "", b ? b->name : "");
    for (const Names* ports : {&outputs_, &inputs_})
      partners.insert(partners.end(), ports->begin(), ports->end());
    const State& second = inferred_second_ ? *inferred_second_ : *second_;
    return dump::verdict_html(result_,
                              {*inferred_first_->model, inferred_first_->analysis.get(), first_->path},
                              {*second.model, second.analysis.get(), second_->path}, partners);
  }

  void report(const Equivalence& proof) {
    if (proof.stuck) {
      result_.stopped = proof.stuck->reason;
      return;
    }
    result_.grade = grade_of(proof);
    for (const Expr condition : proof.conditions) result_.equal_if.push_back(to_string(condition));
    for (const Expr condition : proof.only_second) result_.only_second_runs.push_back(to_string(condition));
    if (!lost_defaults_.empty())
      result_.equal_if.emplace_back("no input with a default is fed, as --freeze-initializers has it");
    if (result_.equal_if.empty()) result_.verdict = Verification::equal;
  }

  void search(const Analysis& first, const Equivalence& proof) {
    size_t bytes = 1;
    for (const auto& state : {first_, second_}) {
      for_each_node(*state->model->graph, [](const Node& node) {
        if (is_random(node) && (!node.is("Dropout") || node.input(2)))
          throw Error(describe(node) + " is random");
      });
      for_each_value(*state->model->graph, [&](const Value& value) {
        bytes += value.initializer ? value.initializer->bytes.size() : 0;
      });
    }
    Runners runners(*first_, never_runs_.empty() ? second_.get() : nullptr, inputs_, outputs_,
                    options_.progress);
    const size_t most = std::max(kBytesOfAllRuns / bytes, kFewestRuns);
    const std::vector<Assignment> all =
        telling_sizes(first, proof.suspects, most,
                      [end = Clock::now() + kLongestSearch / 4] { return Clock::now() < end; });
    const std::vector<double> numbers = telling_numbers(*first_->model, *second_->model);
    // All sizes get usual data first, and then wider. Each odd sort of data goes to a few.
    const size_t usual = std::max(2 * all.size(), kFewestRuns);
    for (size_t draw = 0; draw < std::min(usual + kOddRuns * kOddFills.size(), most) && !all.empty();
         ++draw) {
      const bool is_odd = draw >= usual;
      const Fill fill = is_odd                       ? kOddFills[draw % kOddFills.size()]
                        : draw / all.size() % 2 == 0 ? Fill::random
                                                     : Fill::wide;
      const size_t place =
          is_odd ? (draw - usual) / kOddFills.size() * all.size() / kOddRuns : draw % all.size();
      witness_ = inputs_at(first.model(), all[place], fill, draw, numbers);
      if (!lost_defaults_.empty()) witness_.push_back(lost_defaults_[0]);
      const Runners::Outcome outcome = runners.run(witness_, is_odd ? coarse_ : tolerance_);
      if (!outcome.first_runs) continue;
      const auto failure = never_runs_.empty() ? outcome.failure : never_runs_;
      if (!failure && !outcome.parted) {
        ++result_.samples;
        continue;
      }
      result_.verdict = Verification::different;
      result_.difference = {
          describe_inputs(witness_),
          failure ? "the second model fails: " + *failure
                  : fmt::format("output '{}': {}", printable(outcome.parted->first), outcome.how)};
      if (outcome.parted) find_parting(proof);
      return;
    }
    if (result_.samples == 0) throw Error("the first model runs on none of the random inputs");
  }

  /// Among the tensors that the proof stopped at, and those that have one name in both graphs.
  void find_parting(const Equivalence& proof) {
    std::unordered_map<std::string_view, std::string_view> partners;
    for (const Node* node : first_->model->graph->nodes) {
      for (const Value* output : node->outputs) {
        if (output) partners.emplace(output->name, output->name);
      }
    }
    const Names stops =
        names_of(proof.stuck ? std::span(proof.stuck->pairs) : std::span<const proof::Pair>());
    for (const auto& [a, b] : stops) partners.emplace(b, a);
    Names watched;
    for (const Node* node : second_->model->graph->nodes) {
      for (const Value* output : node->outputs) {
        if (output && partners.contains(output->name))
          watched.emplace_back(partners.at(output->name), output->name);
      }
    }
    watched.insert(watched.end(), outputs_.begin(), outputs_.end());
    Runners runners(*first_, second_.get(), inputs_, std::move(watched), options_.progress);
    const Runners::Outcome outcome = runners.run(witness_, tolerance_);
    if (!outcome.parted) return;
    std::tie(result_.difference->first_tensor, result_.difference->second_tensor) = *outcome.parted;
    result_.difference->how = outcome.how;
  }

  const sw::VerifyOptions& options_;
  Tolerance tolerance_;
  Tolerance coarse_;
  std::shared_ptr<State> first_;
  std::shared_ptr<State> second_;
  std::shared_ptr<State> inferred_first_;
  std::shared_ptr<State> inferred_second_;  // null if it never runs
  Equivalence proof_;
  Names inputs_;
  Names outputs_;
  std::string never_runs_;                 // why the second does not, if so
  std::vector<NamedDatum> lost_defaults_;  // of the inputs that the second model lacks
  std::vector<NamedDatum> witness_;
  Verification result_;
};

}  // namespace
}  // namespace shapewright

namespace sw {

std::string detail::proved_grade(State& first, State& second, const Progress& progress,
                                 ir::ProofFiles* proofs) try {
  const auto a = ir::with_demands(*ir::bare(first.copy()), progress);
  const auto b = ir::with_demands(*ir::bare(second.copy()), progress);
  const ir::Equivalence proof =
      prove_equivalent(*a->analysis, *b->analysis, pair_interfaces(*a->model, *b->model, false),
                       {.records = proofs != nullptr});
  if (proofs) proofs->add_obligations(proof.obligations);
  return proof.stuck || !proof.conditions.empty() ? "" : ir::grade_of(proof);
} catch (const ir::Error&) {  // the runs say what is wrong
  return "";
}

Verification verify(const Graph& first, const Graph& second, const VerifyOptions& options) try {
  return detail::ir::Verifier(first, second, options).run();
} catch (...) {
  detail::rethrow_as_public();
}

Verification verify(const Graph& first, const BrokenGraph& second, const VerifyOptions& options) try {
  return detail::ir::Verifier(first, second, options).run();
} catch (...) {
  detail::rethrow_as_public();
}

void assert_equal(const Graph& first, const Graph& second, const VerifyOptions& options) {
  if (const Verification found = verify(first, second, options); !found) throw Error(to_text(found));
}

}  // namespace sw
