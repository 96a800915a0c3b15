#include "engine/api/verbs/lowering_proofs.h"

#include <algorithm>
#include <numeric>

#include "engine/api/state.h"
#include "engine/verify/rules/small_solutions.h"
#include "engine/verify/tensor_rules/element_prover.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::convert {
namespace {

using sw::detail::Access;
using terms::Index;
using terms::TensorRef;
using terms::TermTensor;

constexpr int64_t kLargestExample = 8;
constexpr int kSearchEffort = 20'000;
constexpr int kExamples = 40;

enum Stage : uint8_t { can_hold, is_defined, has_extent, stays_in_bounds, same_elements };

TensorRef picked(const TensorRef& source, Expr start, Expr count, Expr step) {
  const auto element = [=](const Index& index) { return terms::read(source, {start + index[0] * step}); };
  return std::make_shared<TermTensor>(TermTensor{.type = source->type, .shape = {count}, .element = element});
}

class StepProof {
 public:
  StepProof() : prover_(any_rule_, Access::state(graph_).model->pool, no_questions_, no_scripts_) {}

  std::vector<SliceObligation> run(SliceRuleFunction rule) {
    // The sign of the step decides every case in the rules, which leaves polynomials.
    for (const sw::Dim& step : {sizes_[3] + 1, -1 - sizes_[3]}) {
      const Picking picking{sizes_[0], sizes_[1], sizes_[2], step};
      prove(picking, rule(picking));
    }
    const auto failed =
        std::ranges::find_if(obligations_, [](const SliceObligation& one) { return !one.proof; });
    if (failed != obligations_.end()) obligations_.erase(failed + 1, obligations_.end());
    return std::move(obligations_);
  }

 private:
  Expr expr(const sw::Dim& size) const { return Access::expr(&Access::state(graph_), size); }

  Expr is_valid(const Picking& picking) const {
    const auto inside = [&](const sw::Dim& index) { return ge(index, 0) && lt(index, picking.extent); };
    return expr(ge(picking.count, 1) && ne(picking.step, 0) && inside(picking.start) &&
                inside(picking.start + (picking.count - 1) * picking.step));
  }

  TensorRef pick(const TensorRef& source, const Picking& picking) const {
    return picked(source, expr(picking.start), expr(picking.count), expr(picking.step));
  }

  TensorRef apply(const char* op, TensorRef operand, std::vector<terms::Parameter> parameters) {
    TermTensor made{.op = terms::terms_named(op)[0],
                    .operands = {std::move(operand)},
                    .parameters = std::move(parameters)};
    const auto proves = [&](Expr claim) { return prover_.proves(claim); };
    const terms::Setting setting{.opset = terms::kTermOpset, .is_pattern = false, .proves = proves};
    terms::TermContext(made, setting, conditions_).define();
    return std::make_shared<TermTensor>(std::move(made));
  }

  /// TOSA's slice, pad and reshape mean what ONNX's do, but that it neither clamps nor has empty tensors.
  TensorRef moved(const TensorRef& source, const SliceStep& step) {
    const Expr offset = expr(step.move.offset);
    const Expr size = expr(step.move.size);
    const auto slice = [&](TensorRef operand, int64_t axis, Expr count) {
      conditions_.required.push_back(ge(count, 1) && ge(offset, 0) &&
                                     le(offset + count, operand->shape[axis]));
      return apply("Slice", std::move(operand),
                   {{"axes", Index{axis}}, {"starts", Index{offset}}, {"ends", Index{offset + count}}});
    };
    switch (step.move.kind) {
      case Move::reverse: return picked(source, source->shape[0] - 1, source->shape[0], -1);
      case Move::slice: return slice(source, 0, size);
      case Move::pad: return apply("Pad", source, {{"pads", Index{0, size}}});
      case Move::pick: {
        const Expr rows = expr(step.rest.extent);
        return apply("Reshape", slice(apply("Reshape", source, {{"shape", Index{rows, size}}}), 1, 1),
                     {{"shape", Index{rows}}});
      }
      case Move::none: break;
    }
    return source;
  }

  std::optional<Assignment> example(Expr also) {
    Index symbols;
    for (const sw::Dim& size : sizes_) symbols.push_back(expr(size));
    Index conditions = prover_.premises;
    conditions.push_back(also);
    return small_solution(symbols, conditions, kLargestExample, kSearchEffort, random_);
  }

  /// Sizes at which the two differ, if `source` holds 1, 2, 3 and so on.
  std::optional<Assignment> difference(TermTensor& source, const TensorRef& before, const TensorRef& after) {
    for (int attempt = 0; attempt < kExamples; ++attempt) {
      const auto sizes = example(1);
      if (!sizes) continue;
      const terms::Computer computer(false, *sizes);
      std::vector<int64_t> elements(static_cast<size_t>(computer.number(source.shape[0])));
      std::iota(elements.begin(), elements.end(), 1);
      source.data = std::make_shared<const Tensor>(
          make_integer_tensor(ElementType::int64, {std::ssize(elements)}, elements));
      for (int64_t at = 0; at < computer.number(before->shape[0]); ++at) {
        if (value_of(terms::read(before, {at}), *sizes) != value_of(terms::read(after, {at}), *sizes))
          return sizes;
      }
    }
    return std::nullopt;
  }

  void fail(Stage stage, const std::optional<Assignment>& sizes) {
    sw::Proof& proof = obligations_[stage].proof;
    if (proof.verdict == sw::Proof::refuted) return;
    proof = {sizes ? sw::Proof::refuted : sw::Proof::unknown};
    if (!sizes) return;
    for (const auto& [symbol, value] : sizes->entries()) proof.counterexample[symbol->name] = value;
  }

  void prove(const Picking& picking, const SliceStep& step) {
    prover_.premises = {is_valid(picking), expr(step.condition)};
    if (prover_.proves(!all_of(prover_.premises))) return;
    if (example(1)) obligations_[can_hold].proof = {sw::Proof::proved};
    const auto source = std::make_shared<TermTensor>(TermTensor{
        .name = "x", .type = terms::type_number(ElementType::int64), .shape = {expr(picking.extent)}});
    conditions_ = {};
    const TensorRef between = moved(source, step);
    const std::array claims{
        std::pair(is_defined, all_of(conditions_.required) && all_of(conditions_.limits)),
        std::pair(has_extent, eq(between->shape[0], expr(step.rest.extent))),
        std::pair(stays_in_bounds, expr(eq(step.rest.count, picking.count)) && is_valid(step.rest))};
    for (const auto& [stage, claim] : claims) {
      if (!prover_.proves(claim)) return fail(stage, example(!claim));
    }
    const TensorRef before = pick(source, picking);
    const TensorRef after = pick(between, step.rest);
    const Expr index = prover_.symbol("index", 0);
    prover_.premises.push_back(lt(index, before->shape[0]));
    // A product of two numbers that are not negative. With it, that the element is in bounds is linear.
    prover_.premises.push_back(ge((before->shape[0] - 1 - index) * (expr(sizes_[3]) + 1), 0));
    if (prover_.are_same(terms::read(before, {index}), terms::read(after, {index}), source->type)) return;
    prover_.premises.resize(2);
    fail(same_elements, difference(*source, before, after));
  }

  sw::Graph graph_;
  sw::Shape sizes_ =
      graph_.input("sizes", sw::ElementType::int64, {"extent", "start", "count", "gap"}).shape();
  const terms::TensorRule any_rule_ = {};
  const QuestionSink no_questions_ = {};
  const ScriptSink no_scripts_ = {};
  terms::ElementProver prover_;
  terms::Conditions conditions_;
  std::mt19937 random_{1};
  std::vector<SliceObligation> obligations_{
      {"its condition can hold", {sw::Proof::unknown}},
      {"the move is defined", {sw::Proof::proved}},
      {"the move gives the extent that it states", {sw::Proof::proved}},
      {"as many elements are left to pick, in bounds", {sw::Proof::proved}},
      {"they are the same elements", {sw::Proof::proved}}};
};

}  // namespace

std::vector<SliceObligation> prove_slice_rule(SliceRuleFunction rule) { return StepProof().run(rule); }

}  // namespace shapewright::convert
