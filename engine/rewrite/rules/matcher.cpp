#include "engine/rewrite/rules/matcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "engine/analysis/inference_context.h"
#include "engine/ops/movement/pad.h"
#include "engine/rewrite/passes/sizes/large_sizes.h"
#include "engine/verify/terms/choices.h"

namespace shapewright {
namespace {

/// Matching a run of operands takes time in the square of their number.
constexpr size_t kWidestConcat = 256;
constexpr int kFewestClamps = 3;

/// The length of a run of operands. From one way to match to the next a run gains or loses one, and to add
/// them all up each time would take the cube of their number.
class RunningTotal {
 public:
  Expr of(const std::vector<Value*>& run, size_t axis) {
    const auto extent = [&](const Value* tensor) { return (*tensor->type.shape)[axis]; };
    if (axis == axis_ && !run_.empty() && std::ranges::equal(std::span(run_).subspan(1), run)) {
      total_ -= extent(run_[0]);
    } else {
      const bool has_grown = axis == axis_ && std::ranges::mismatch(run_, run).in1 == run_.end();
      Expr total = has_grown ? total_ : 0;
      for (const Value* tensor : std::span(run).subspan(has_grown ? run_.size() : 0)) total += extent(tensor);
      total_ = total;
    }
    run_ = run;
    axis_ = axis;
    return total_;
  }

 private:
  std::vector<Value*> run_;
  size_t axis_ = 0;
  Expr total_ = 0;
};

/// What lasts from one way to match at a node to the next.
struct Ways {
  Choices choices;
  std::map<size_t, RunningTotal> totals;  // by the rule's tensor
};

class Matcher {
 public:
  Matcher(const Rule& rule, Node& root, Analysis& analysis, const MatchListener& listener, Ways& ways)
      : rule_(rule), root_(root), analysis_(analysis), listener_(listener), ways_(ways) {}

  bool run() {
    match_.tensors.resize(rule_.tensors.size());
    if (!find(rule_.pattern, root_.outputs[0])) return false;
    try {
      if (!bind() || !meets_conditions() || !draft()) return false;
    } catch (const ExprOverflow&) {
      return refuse("its arithmetic leaves the range of int64");
    } catch (const SyntaxError&) {  // the same in a formula, or a division by 0
      return refuse("its arithmetic leaves the range of int64");
    } catch (const Undetermined& gap) {
      return refuse(gap.reason.c_str());
    } catch (const CannotRun& failure) {
      return refuse(failure.reason.c_str());
    }
    return listener_.on_match(match_);
  }

 private:
  Scope& scope() const { return *analysis_.scope(*root_.region); }

  bool refuse(const char* reason) const {
    if (listener_.on_mismatch) listener_.on_mismatch({reason});
    return false;
  }

  template <class About>
  bool prove(Expr condition, const About& about) {
    const bool is_proved = condition == 1 || (condition != 0 && scope().proves(condition));
    if (!listener_.on_mismatch) return is_proved;
    if (is_proved) match_.proofs.push_back({condition, about()});
    if (!is_proved)
      listener_.on_mismatch({about() + (condition == 0 ? " is false" : " is not proved"), condition});
    return is_proved;
  }

  /// Compares ops and edges, and nothing that costs time.
  bool find(const RuleTerm& term, Value* value) {
    if (!has_shape(value)) return false;
    if (!term.op) {
      std::vector<Value*>& bound = match_.tensors[term.tensor];
      if (bound.empty()) bound = {value};
      return bound[0] == value;
    }
    Node* node = value->producer;
    if (!node || node->region != root_.region || node->inputs.empty() || find_rule_op(*node) != term.op)
      return false;
    if (!(term.is(RuleOp::concat) ? find_operands(term, *node) : find(term.operands[0], node->inputs[0])))
      return false;
    match_.nodes.push_back(node);
    results_.emplace_back(&term, value);
    return true;
  }

  bool find_operands(const RuleTerm& term, const Node& node) {
    const std::span<Value* const> inputs = node.inputs;
    const RuleTerm& front = term.operands.front();
    const RuleTerm& back = term.operands.back();
    const bool open_back = back.is_many && &back != &front;
    const auto fixed =
        std::span(term.operands).first(term.operands.size() - open_back).subspan(front.is_many);
    if (inputs.size() < fixed.size() || inputs.size() > kWidestConcat ||
        !std::ranges::all_of(inputs, has_shape))
      return false;
    const size_t spare = inputs.size() - fixed.size();
    if (spare > 0 && !front.is_many && !open_back) return false;
    const size_t start = !front.is_many ? 0 : open_back ? ways_.choices.choose(spare + 1) : spare;
    for (size_t index = 0; index < fixed.size(); ++index) {
      if (!find(fixed[index], inputs[start + index])) return false;
    }
    const auto rest = inputs.subspan(start + fixed.size());
    if (front.is_many)
      match_.tensors[front.tensor].assign(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(start));
    if (open_back) match_.tensors[back.tensor].assign(rest.begin(), rest.end());
    return true;
  }

  const Value& value_of(const RuleTerm& term) const {
    if (!term.op) return *match_.tensors[term.tensor][0];
    return *std::ranges::find(results_, &term, &std::pair<const RuleTerm*, Value*>::first)->second;
  }

  static Layout layout_of(const Value& value, std::vector<Expr> places) {
    const Shape& shape = *value.type.shape;
    Layout layout{{}, std::move(places), 0, static_cast<int64_t>(value.type.element)};
    layout.missing = layout.places.size() - shape.size();
    layout.extents.reserve(layout.places.size());
    for (size_t axis = 0; axis < layout.places.size(); ++axis)
      layout.extents.push_back(axis < layout.missing ? 1 : shape[layout.place(axis) - layout.missing]);
    return layout;
  }

  bool bind() {
    const Value& result = value_of(rule_.pattern.core());
    // A scalar is given one axis, or its conditions would hold for want of any.
    std::vector<Expr> places(std::max<size_t>(result.type.shape->size(), 1));
    if (places.size() > rule_.most_axes.value_or(SIZE_MAX))
      return refuse("the rule is not proved for this rank");
    for (int64_t place = 0; Expr & entry : places) entry = place++;
    binding_.emplace(rule_, places.size(),
                     [this](std::string_view question, Expr e) { return inspect(question, e); });
    result_ = layout_of(result, std::move(places));
    return bind(rule_.pattern.core(), result_);
  }

  bool bind(const RuleTerm& term, const Layout& layout) {
    if (layout.missing > 0 && rule_.pattern.count(RuleOp::transpose) > 0) return refuse("the ranks differ");
    if (!term.op) {
      std::optional<Layout>& bound = binding_->tensor(term.tensor);
      if (!bound) bound = layout;
      return bound->places == layout.places || refuse("one tensor is read in two orders");
    }
    const Value& result = value_of(term);
    const InferenceContext op(analysis_, *result.producer);
    const std::optional<Arguments> arguments = term.op->read(op, result);
    if (!arguments)
      return refuse("the parameters of a node are not known, or not of the kind that rules speak of");
    if (!bind_parameters(term, *arguments, layout) || !bind_fill(term, op)) return false;
    if (term.is(RuleOp::top_k)) match_.top_k = &result;
    if (term.is(RuleOp::reshape)) {
      binding_->hidden_type() = layout.type;
      return true;
    }
    const std::vector<Expr>& places =
        term.is(RuleOp::transpose) ? binding_->parameter(term.parameters[0].text) : layout.places;
    return std::ranges::all_of(term.operands, [&](const RuleTerm& operand) {
      return bind(operand, operand.is_many ? joined(operand, layout, arguments->along)
                                           : layout_of(value_of(operand), places));
    });
  }

  Layout joined(const RuleTerm& many, Layout layout, size_t along) const {
    const Expr extent = ways_.totals[many.tensor].of(match_.tensors[many.tensor], along);
    for (size_t axis = 0; axis < layout.extents.size(); ++axis) {
      if (layout.place(axis) == along + layout.missing) layout.extents[axis] = extent;
    }
    return layout;
  }

  bool bind_parameters(const RuleTerm& term, const Arguments& arguments, const Layout& layout) {
    std::vector<Expr> values(binding_->axes());
    for (size_t index = 0; index < term.parameters.size(); ++index) {
      for (size_t axis = 0; axis < values.size(); ++axis) {
        values[axis] = term.is(RuleOp::cast) ? arguments.type
                       : axis < layout.missing
                           ? term.op->whole(1)[index]
                           : arguments.axes.at(layout.place(axis) - layout.missing)[index];
      }
      if (!bind_name(term.parameters[index].text, values)) return false;
    }
    if (!term.op->has_axis()) return true;
    for (size_t axis = 0; axis < values.size(); ++axis)
      values[axis] = layout.place(axis) == arguments.along + layout.missing ? 1 : 0;
    return bind_name(term.along.text, values);
  }

  bool bind_name(const std::string& name, const std::vector<Expr>& values) {
    std::vector<Expr>& bound = binding_->parameter(name);
    if (bound.empty()) bound = values;
    for (size_t axis = 0; axis < values.size(); ++axis) {
      const auto about = [&] { return fmt::format("that both '{}' agree on axis {}", name, axis); };
      if (bound[axis] != values[axis] && !prove(eq(bound[axis], values[axis]), about)) return false;
    }
    return true;
  }

  bool bind_function(std::string_view function, const Node& node) {
    for (const auto& [name, bound] : match_.functions) {
      if (name == function && !is_same_function(*bound, node)) return refuse("the pointwise ops differ");
    }
    match_.functions.emplace_back(function, &node);
    return true;
  }

  bool bind_fill(const RuleTerm& term, const OpContext& op) {
    if (term.fill.empty()) return true;
    if (term.is(RuleOp::pointwise)) return bind_function(term.fill, op.node());
    if (op.opset() < 11 || pad_mode(op) != PadMode::constant)
      return refuse("a Pad has no constant as an operand");
    Value* fill = op.node().input(2);
    for (const auto& [name, bound] : match_.fills) {
      if (name == term.fill && bound != fill) return refuse("the Pads have different constants");
    }
    match_.fills.emplace_back(term.fill, fill);
    return true;
  }

  Expr inspect(std::string_view question, Expr subject) {
    if (question == "same_shape") {
      const Shape& from = *match_.tensors[0][0]->type.shape;
      const Shape& to = *root_.outputs[0]->type.shape;
      Expr same = from.size() == to.size() ? 1 : 0;
      for (size_t axis = 0; same != 0 && axis < from.size(); ++axis) same = same && eq(from[axis], to[axis]);
      return same;
    }
    if (question == "constant") return scope().simplify(subject).is_constant() ? 1 : 0;
    if (question == "sized") return is_sized(subject) || is_sized(scope().simplify(subject)) ? 1 : 0;
    if (subject.is_constant() || !scope().proves(subject)) return subject.is_constant() ? ne(subject, 0) : 0;
    if (listener_.on_mismatch && std::ranges::count(match_.proofs, subject, &Match::Proof::condition) == 0)
      match_.proofs.push_back({subject, "proved(...)"});
    return 1;
  }

  /// Known once the tensors' shapes are, without reading any data.
  bool is_sized(Expr e) const {
    return std::ranges::all_of(e.symbols(), [&](const Atom* symbol) {
      return analysis_.symbols().origin(*symbol).kind != SymbolKind::element ||
             std::ranges::any_of(match_.tensors, [&](const std::vector<Value*>& values) {
               return values.size() == 1 && std::ranges::count(*values[0]->type.shape, Expr(*symbol)) > 0;
             });
    });
  }

  bool meets_conditions() {
    return std::ranges::all_of(rule_.conditions, [&](const RuleCondition& condition) {
      return binding_->for_each_case(condition, [&](Expr holds, size_t axis) {
        return prove(holds, [&] { return fmt::format("'{}' on axis {}", condition.text, axis); });
      });
    });
  }

  /// With a `where`, an axis keeps the pattern's parameters unless that is proved there.
  Parameters parameters(const RuleTerm& term, size_t axis) {
    const RuleTerm* source = &term;
    if (rule_.where) {
      const Parameters own = parameters_of(rule_.pattern, *binding_, axis);
      const Expr holds = own == term.op->whole(binding_->tensor(0)->extents[axis])
                             ? 0
                             : binding_->value(rule_.where->formula, axis);
      if (holds == 0 || !scope().proves(holds)) {
        source = &rule_.pattern;
      } else {
        changes_an_axis_ =
            prove(holds, [&] { return fmt::format("'{}' on axis {}", rule_.where->text, axis); });
      }
    }
    Parameters values = parameters_of(*source, *binding_, axis);
    if (term.is(RuleOp::static_slice)) settle_start(values[0], values[1], axis);
    for (size_t index = 0; index < source->parameters.size(); ++index) {
      const Expr written = std::exchange(values[index], scope().simplify(values[index]));
      if (!listener_.on_mismatch || written == values[index]) continue;
      match_.proofs.push_back(
          {eq(written, values[index]), fmt::format("that parameter {} of the {} is {} on axis {}", index + 1,
                                                   term.op->name, to_string(values[index]), axis)});
    }
    return values;
  }

  /// The start of fused slices gains a clamp with each, though it matters only where they leave something.
  void settle_start(Expr& start, Expr count, size_t axis) {
    const auto has_cases = [](const Term& term) { return Expr(*term.atom).has_cases(); };
    if (std::ranges::count_if(start.terms(), has_cases) < kFewestClamps) return;
    const auto plain = at_large_sizes(start);
    const Expr is_same = plain ? le(count, 0) || eq(start, *plain) : 0;
    if (!scope().proves_quickly(is_same)) return;
    start = *plain;
    if (listener_.on_mismatch)
      match_.proofs.push_back(
          {is_same, fmt::format("that it starts at {} on axis {}, or is empty", *plain, axis)});
  }

  std::optional<size_t> pick_axis(const std::vector<Expr>& along) const {
    std::optional<size_t> picked;
    for (size_t axis = 0; axis < along.size(); ++axis) {
      if (scope().proves(eq(along[axis], 0))) continue;
      if (picked || !scope().proves(ne(along[axis], 0))) return std::nullopt;
      picked = axis;
    }
    return picked;
  }

  bool draft() {
    auto replacement = draft_replacement(
        rule_.replacement,
        {*binding_, analysis_.model().opset(""), result_,
         [this](const RuleTerm& term, size_t axis) { return parameters(term, axis); },
         [this](const RuleTerm& /*term*/, const std::vector<Expr>& along) { return pick_axis(along); }});
    if (!replacement) return refuse("its replacement has no form at this rank and opset");
    if (rule_.where && !changes_an_axis_) return refuse("its 'where' is proved on no axis");
    const bool reshapes = rule_.pattern.count(RuleOp::reshape) > 0 || rule_.replacement.is(RuleOp::reshape);
    if (!reshapes && replacement->layout.missing != result_.missing) return refuse("the rank would change");
    match_.replacement = std::move(*replacement);
    return true;
  }

  const Rule& rule_;
  Node& root_;
  Analysis& analysis_;
  const MatchListener& listener_;
  Ways& ways_;
  Match match_;
  std::vector<std::pair<const RuleTerm*, Value*>> results_;
  std::optional<Binding> binding_;
  Layout result_;
  bool changes_an_axis_ = false;
};

}  // namespace

bool ops_line_up(const RuleTerm& term, const Node& node) {
  const auto is_made_as = [&](const Value* value, const RuleTerm& inner) {
    const Node* producer = value ? value->producer : nullptr;
    return producer && producer->region == node.region && find_rule_op(*producer) == inner.op &&
           ops_line_up(inner, *producer);
  };
  if (!term.is(RuleOp::concat)) return !term.operands[0].op || is_made_as(node.input(0), term.operands[0]);
  return node.inputs.size() <= kWidestConcat &&
         std::ranges::all_of(term.operands, [&](const RuleTerm& inner) {
           return !inner.op || std::ranges::any_of(
                                   node.inputs, [&](const Value* input) { return is_made_as(input, inner); });
         });
}

bool match_rule(const Rule& rule, Node& node, Analysis& analysis, const MatchListener& listener) {
  if (node.outputs.size() != 1) return false;
  Ways ways;
  do {
    if (Matcher(rule, node, analysis, listener, ways).run()) return true;
  } while (ways.choices.advance());
  return false;
}

}  // namespace shapewright
