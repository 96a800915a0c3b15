#include "engine/rewrite/targets/legalise.h"

#include <algorithm>

#include "engine/rewrite/passes/passes.h"
#include "engine/rewrite/targets/forms/forms.h"
#include "engine/rewrite/tensor_rules/driver.h"

namespace shapewright {
namespace {

/// How many nodes one form may add to a model.
constexpr size_t kMostAddedNodes = 65536;

struct Form {
  const NativePass* pass;
  void (*write)(Proposal&);
  /// It is tried on a node that breaks one of these.
  std::vector<Need> cures;
  bool is_rounding = false;
};

/// Each gets one walk over the graph, so a form may write what only a later one makes legal.
const std::vector<Form>& all_forms() {
  using enum Need;
  static const std::vector<Form> list{
      {&kStoreConstant, forms::store_constant, {attribute}},
      {&kUnrollRecurrence, forms::unroll_recurrence, {op}, true},
      {&kZeroFirstState, forms::zero_first_state, {present}},
      {&kWhereAsGather, forms::where_as_gather, {op}},
      {&kLogicAsArithmetic, forms::logic_as_arithmetic, {op}},
      {&kEinsumAsMatMul, forms::einsum_as_matmul, {op}, true},
      {&kTransposedConvByPhases, forms::transposed_conv_by_phases, {op}, true},
      {&kScatterAsGather, forms::scatter_as_gather, {op}},
      {&kGatherAsSlices, forms::gather_as_slices, {op}},
      {&kOtherGather, forms::gather_in_other_terms, {op}},
      {&kPadThenSlice, forms::pad_then_slice, {constant, nonnegative}},
      {&kPadAsConcat, forms::pad_as_concat, {op, constant, attribute}},
      {&kSplitAsSlices, forms::split_as_slices, {op, constant}},
      {&kSliceWithoutSteps, forms::slice_without_steps, {unit_steps, forward_steps}},
      {&kExpandAsCopies, forms::expand_as_copies, {op}},
      {&kMergeAxes, forms::merge_axes, {max_rank}},
      {&kDropEmptyOperands, forms::drop_empty_operands, {nonempty}},
      {&kIndicesFromZero, forms::indices_from_zero, {nonnegative}},
      {&kIndicesAsInt32, forms::indices_as_int32, {type}},
      {&kStateBounds, forms::state_bounds, {in_bounds}},
      {&kSumsAsTerms, forms::sums_as_terms, {single_terms}},
      {&kStateSizes, forms::state_sizes, {op, stated_sizes, restated, max_rank}},
      {&kRestateSizes, forms::restate_sizes, {restated, same_terms}},
      {&kSizesFromScalars, forms::sizes_from_scalars, {symbolic}},
      {&kSizesAsTensors, forms::sizes_as_tensors, {tensors, run_time}},
      {&kHidePositions, forms::hide_positions, {untraced}},
  };
  return list;
}

/// One form's walk.
class Walk {
 public:
  Walk(Editor& editor, const Target& target, std::span<const Form> forms_left, bool may_touch_checks)
      : editor_(editor),
        target_(target),
        form_(forms_left.front()),
        later_(forms_left.subspan(1)),
        may_touch_checks_(may_touch_checks),
        limits_(editor.analysis(), target),
        sizes_(editor, target.asks(Need::symbolic) ? ShapeBuilder::scalars : ShapeBuilder::plain) {}

  void run(Region& region) {
    sizes_.enter_region();
    std::ranges::for_each(region.inputs, [&](Value* input) { offer(input); });
    for (Node* node : std::vector(region.nodes.begin(), region.nodes.end())) {
      for (Region* inner : node->regions()) {
        if (editor_.analysis().scope(*inner)) run(*inner);
      }
      const std::vector<Value*> outputs = node->outputs;
      if (is_used(*node)) visit(*node);
      if (limits_.sees_sizes_of(*node)) std::ranges::for_each(outputs, [&](Value* output) { offer(output); });
    }
    sizes_.leave_region();
  }

 private:
  static bool cures(const Form& form, Need need) { return std::ranges::count(form.cures, need) > 0; }

  static size_t growth(const Proposal& proposal) { return std::max<size_t>(proposal.made().size(), 1) - 1; }

  void offer(Value* value) {
    if (value && !value->constant && editor_.can_write("Shape", value->type)) sizes_.offer_dimensions(*value);
  }

  void visit(Node& node) {
    if (node.is_opaque || !node.domain.empty()) return;
    const std::vector<Breach> all = limits_.breaches(node);
    std::vector<Breach> own;
    std::ranges::copy_if(all, std::back_inserter(own),
                         [&](const Breach& one) { return cures(form_, one.need); });
    if (own.empty() || (form_.is_rounding && !may_round(node))) return;
    Proposal proposal(editor_, target_, sizes_, node, own);
    if (write(proposal) && !proposal.parts_quantisation() && added_ + growth(proposal) <= kMostAddedNodes &&
        std::ranges::all_of(proposal.made(), [&](const Node* made) { return is_no_worse(*made, all); })) {
      Author author(*form_.pass);
      author.is_rounding = form_.is_rounding;
      author.keeps_checks = may_touch_checks_ && proposal.keeps_checks();
      editor_.step(author, node, [&] {
        editor_.credit(proposal.made());
        added_ += growth(proposal);
        proposal.finish();
      });
    }
    proposal.discard();
  }

  bool write(Proposal& proposal) const try {
    form_.write(proposal);
    return true;
  } catch (const Unfit&) {
    return false;
  } catch (const Undetermined&) {
    return false;
  } catch (const CannotRun&) {
    return false;
  } catch (const ExprOverflow&) {
    return false;
  }

  bool may_round(const Node& node) {
    if (!decisive_) decisive_.emplace(editor_.model());
    return std::ranges::all_of(node.outputs, [&](const Value* output) {
      return !output || ((output->type.element == ElementType::float32 ||
                          output->type.element == ElementType::float64) &&
                         !decisive_->contains(*output));
    });
  }

  /// A new node may break a limit only if the old one did or had no chance at all, or a later form can see
  /// to it.
  bool is_no_worse(const Node& made, std::span<const Breach> old) {
    return std::ranges::all_of(limits_.breaches(made), [&](const Breach& breach) {
      return std::ranges::count(old, breach.need, &Breach::need) > 0 || old[0].need == Need::op ||
             std::ranges::any_of(later_, [&](const Form& form) { return cures(form, breach.need); });
    });
  }

  Editor& editor_;
  const Target& target_;
  const Form& form_;
  std::span<const Form> later_;
  bool may_touch_checks_;
  Limits limits_;
  ShapeBuilder sizes_;
  std::optional<terms::DecisiveValues> decisive_;
  size_t added_ = 0;
};

/// Tools that look an operand up by its name stumble over one that has none.
void drop_absent_operands(Editor& editor) {
  for (Node* node : editor.nodes()) {
    std::vector<Value*> inputs = node->inputs;
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    if (inputs.size() < node->inputs.size() && op_of(*node))
      editor.step(kDropAbsentOperands, *node, [&] { editor.set_inputs(*node, inputs); });
  }
}

}  // namespace

void legalise(Editor& editor, const Target& target, std::span<const Rule> rules, Folding& folding,
              bool may_touch_checks) {
  if (target.ops.empty() && target.limits.empty()) return;
  const size_t at_first = editor.journal().size();
  drop_absent_operands(editor);
  terms::Driver driver(editor, rules, folding.only_exact, &target, true);
  driver.run();
  driver.note_misses();
  for (std::span left = all_forms(); !left.empty(); left = left.subspan(1)) {
    const auto is_asked = [&](Need need) {
      return target.asks(need) || (need == Need::op && !target.ops.empty());
    };
    if ((left[0].is_rounding && folding.only_exact) || std::ranges::none_of(left[0].cures, is_asked))
      continue;
    const size_t steps = editor.journal().size();
    Walk(editor, target, left, may_touch_checks).run(*editor.model().graph);
    if (editor.journal().size() > steps) {
      drop_identities(editor);
      fold_constants(editor, folding);
    }
    editor.remove_dead_code();
  }
  if (editor.journal().size() == at_first) return;
  merge_duplicates(editor);
  editor.remove_dead_code();
  drop_output_identities(editor);
  editor.infer_again();
}

}  // namespace shapewright
