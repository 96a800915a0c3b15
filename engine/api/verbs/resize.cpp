// Changes the sizes other than a batch, then each batch; proves the claims of the report; and only then
// writes.
#include "shapewright/resize.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/adapt/resize/batch.h"
#include "engine/adapt/resize/extents.h"
#include "engine/analysis/facts/inputs.h"
#include "engine/analysis/facts/requirements.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/ir/copy.h"
#include "engine/ir/inline.h"
#include "engine/rewrite/passes/control/sequences.h"
#include "engine/rewrite/passes/onnx_forms.h"
#include "engine/rewrite/passes/passes.h"
#include "shapewright/verify.h"

namespace sw {

using namespace detail;

namespace {

using Held = std::shared_ptr<State>;
using ir::SizeForm;

Graph graph_of(const Held& state) { return Access::handle(*state, state->model->graph); }

/// Takes out the branches that never run, and the sequences of known members. No other rewrite may come
/// first: it would drop a sum over a batch of 1, and with it the sign that rows are mixed.
void open_up(ir::Analysis& analysis) {
  ir::Journal journal;
  ir::Editor editor(analysis, journal);
  for (size_t steps = SIZE_MAX; std::exchange(steps, journal.size()) != journal.size();) {
    take_decided_branches(editor);
    dissolve_sequences(editor);
    if (journal.size() == steps) continue;
    editor.remove_dead_code();
    editor.infer_again();
  }
}

class Resizer {
 public:
  Resizer(const Graph& graph, const ResizeOptions& options) : options_(options), source_(graph, "resized") {}

  Resized run() {
    source_->require_weights("resizing");
    ir::FileUses(*source_->model).writes_model(options_.output);
    const Held result = in_file(*source_, [&] {
      const Held original = prepared();
      return finished(*original, proved(*original, changed(*original)));
    });
    if (!options_.output.empty()) save(graph_of(result), options_.output);
    return {graph_of(result), std::move(report_)};
  }

 private:
  /// A copy that is not inferred, in which `sizes` are declared in that form.
  Held copy_of(const State& state, std::span<const ir::NewSize> sizes = {},
               SizeForm form = SizeForm::old) const {
    std::unique_ptr<ir::Model> model = ir::copy_model(*state.model).model;
    ir::AnalysisOptions declared{{}, ir::declare_sizes(*model, sizes, form)};
    if (form == SizeForm::wanted && sizes.size() == request_.sizes.size())
      declared.assumptions = options_.assume;
    return State::make(std::move(model), std::move(declared), source_->extensions);
  }

  Held inferred(Held state) const {
    state->infer(options_.progress);
    return state;
  }

  Held optimized(const Held& state) const {
    state->put_off = {options_.progress};
    return Access::state(optimize(graph_of(state), {.progress = options_.progress, .exact = true}).graph)
        .shared_from_this();
  }

  /// The original as plain ONNX without calls, and with all that is declared of it in its types and metadata.
  Held prepared() {
    Held state = copy_of(*source_->annotated());
    request_ = ir::read_request(*state->model, options_.shapes, options_.batch_axis);
    request_.facts = options_.assume;
    ir::inline_calls(*state->model, [](const ir::Function&) { return true; });
    ir::remove_unused(*state->model);
    state->options.shapes = request_.declared;
    state->infer(options_.progress);
    if (state->model->opset(ir::kOwnDomain) != 0) ir::expand_own_ops(*state->analysis);
    open_up(*state->analysis);
    return copy_of(*state->annotated());
  }

  Held changed(const State& original) {
    std::vector<ir::NewSize> done;
    std::map<std::string, std::vector<ir::NewSize>> batches;
    for (const ir::NewSize& size : request_.sizes)
      (size.is_batch ? batches[size.name] : done).push_back(size);
    Held state = copy_of(original, done, SizeForm::symbol);
    if (!done.empty()) ir::change_extents(*state->model, state->options, done, request_, changes_);
    for (const auto& [name, axes] : batches) {
      state = inferred(copy_of(*state, done, SizeForm::symbol));
      ir::change_batch(*state->analysis, axes, request_, changes_);
      done.insert(done.end(), axes.begin(), axes.end());
    }
    report_.rows_apart = !batches.empty();
    return state;
  }

  /// Each change leaves the model as it was at the old sizes. The prover of `verify`, which knows nothing of
  /// them, is a check on that. Where it cannot follow, as through computed index tables, its runs are.
  Held proved(const State& original, Held result) {
    const Held before = copy_of(original);
    const Held after = copy_of(*result, request_.sizes);
    if (proved_grade(*before, *after, options_.progress, nullptr) == "exact") return result;
    const Verification found = verify(graph_of(before), graph_of(after), {.progress = options_.progress});
    // A shape that the user has told is no change of ours, and so has no proof of its own.
    if (found.verdict == Verification::different ||
        (!found && (found.samples == 0 || !request_.told.empty()))) {
      throw ir::Error(
          "the result is not proved to equal the original at the old sizes, so nothing is written\n  " +
          to_text(found));
    }
    if (!found) report_.samples = found.samples;
    return result;
  }

  /// Each new size must really be able to be another, and each tensor must have the shape that it was told.
  void check_sizes(const ir::Analysis& analysis) const {
    const ir::Region& graph = *analysis.model().graph;
    ir::Scope& facts = *analysis.scope(graph);
    for (const ir::NewSize& size : request_.sizes) {
      const Expr extent = (*input_named(analysis.model(), size.input).type.shape)[size.axis];
      if (size.number || !options_.assume.empty() || !facts.proves(eq(extent, size.old) || eq(extent, 0)))
        continue;
      const auto demand =
          std::ranges::find_if(analysis.model().requirements, [&](const ir::Requirement& one) {
            return one.condition.symbols().size() == 1 && one.condition.symbols()[0] == extent.atom();
          });
      throw ir::Error(fmt::format(
          "'{}' can only be {}{}", ir::printable(size.name), size.old,
          demand == analysis.model().requirements.end() ? "" : ", as " + demand->origin + " needs that"));
    }
    for (const ir::Node* node : graph.nodes) {
      for (const ir::Value* result : node->outputs) {
        if (!result || !request_.told.contains(result->name)) continue;
        const auto fits = [&](const std::string& word, Expr size) {
          return ir::is_placeholder(word) || facts.proves(eq(analysis.parse(word), size));
        };
        if (!result->type.shape ||
            !std::ranges::equal(request_.told.at(result->name), *result->type.shape, fits))
          throw ir::CannotResize(
              *node, fmt::format("'{}' comes out as {}, which is not the given shape\n  if the two are the "
                                 "same at the sizes you need, say which those are with --assume",
                                 ir::printable(result->name), to_string(result->type)));
      }
    }
  }

  Held finished(State& original, const Held& changed) {
    Held result = inferred(copy_of(*changed, request_.sizes, SizeForm::wanted));
    check_sizes(*result->analysis);
    const auto computing = [](const State& state) {
      return std::ranges::count_if(state.model->graph->nodes,
                                   [](const ir::Node* node) { return !node->is("Constant"); });
    };
    report_.is_optimized = computing(*result) > computing(original);
    if (report_.is_optimized) result = optimized(copy_of(*changed, request_.sizes, SizeForm::wanted));
    result->annotated()->warnings->clear();
    result->keep_as_declared();
    fill_report(*inferred(copy_of(original)), *result);
    return result;
  }

  void fill_report(const State& original, const State& result) {
    const auto ports = [](std::span<ir::Value* const> before, std::span<ir::Value* const> after) {
      std::vector<ResizeReport::Port> list;
      for (const ir::Value* value : after) {
        const auto old = std::ranges::find(before, value->name, &ir::Value::name);
        if (!value->initializer && old != before.end())
          list.push_back({value->name, to_string((*old)->type), to_string(value->type)});
      }
      return list;
    };
    report_.inputs = ports(original.model->graph->inputs, result.model->graph->inputs);
    report_.outputs = ports(original.model->graph->outputs(), result.model->graph->outputs());
    for (auto& [node, what, before, after] : changes_) report_.changes.push_back({node, what, before, after});
    for (const ir::Requirement& needed : shown_requirements(*result.analysis))
      report_.runs_if.push_back(to_string(needed.condition));
    for (const auto& [name, before, after] : report_.outputs) {
      if (report_.rows_apart && before == after)
        report_.warnings.push_back(
            fmt::format("no row goes into output '{}', so it has no batch", ir::printable(name)));
    }
    if (request_.sizes.empty())
      report_.warnings.emplace_back(
          "no size that the model fixes is given another value\n  ? leaves a size as it is, and a name frees "
          "it");
    for (const ir::Value* input :
         report_.rows_apart ? result.model->graph->inputs : std::vector<ir::Value*>()) {
      const auto has_rows = [&](const ir::NewSize& size) {
        return size.is_batch && size.input == input->name;
      };
      if (!input->initializer && std::ranges::none_of(request_.sizes, has_rows))
        report_.warnings.push_back(
            fmt::format("input '{}' is given no batch, so all rows share it", ir::printable(input->name)));
    }
  }

  const ResizeOptions& options_;
  const Whole source_;
  ir::ResizeRequest request_;
  std::vector<ir::SizeChange> changes_;
  ResizeReport report_;
};

}  // namespace

Resized resize(const Graph& graph, const ResizeOptions& options) try {
  if (options.shapes.empty()) throw BadOptions("give the new shape of an input, with --shape");
  return Resizer(graph, options).run();
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw
