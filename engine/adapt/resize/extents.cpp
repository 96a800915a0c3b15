#include "engine/adapt/resize/extents.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "engine/adapt/resize/hidden_sizes.h"
#include "engine/adapt/resize/lookalikes.h"
#include "engine/adapt/resize/ways.h"
#include "engine/analysis/facts/inputs.h"
#include "engine/ops/attributes.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

/// An index this near to the start, such as that of a class token, does not move with the end.
constexpr int64_t kNearStart = 1;

/// Shapes are told in the main graph, so a node in a subgraph is answered for by the one that holds it.
std::string name_to_tell(const Node& node) {
  const Node* outer = &node;
  while (outer->region->parent) outer = outer->region->parent;
  const auto result =
      std::ranges::find_if(outer->outputs, [](const Value* output) { return output != nullptr; });
  return result == outer->outputs.end() ? "" : (*result)->name;
}

class ExtentWalk {
 public:
  ExtentWalk(SizeEditor& editor, const ChangedSizes& sizes, const ResizeRequest& request)
      : editor_(editor),
        analysis_(editor.analysis()),
        sizes_(sizes),
        request_(request),
        targets_(sizes),
        lookalikes_(sizes) {}

  void admit(Value& value) {
    editor_.offer(value);
    if (!value.type.shape || !follows(&value)) return;
    if (value.producer) forget_sizes(value);
    shapes_.push_back(*value.type.shape);
  }

  /// `node` is the last of the graph so far.
  void visit(Node& node) {
    const size_t first_new = editor_.model().node_ids();
    if (std::ranges::any_of(node.inputs, [&](const Value* input) { return follows(input); })) adapt(node);
    auto first = node.position;
    while (first != node.region->nodes.begin() && (*std::prev(first))->id >= first_new) --first;
    for (; first != node.position; ++first) infer(**first, node);
    infer(node, node);
    for (Region* inner : node.regions()) check_region(*inner);
    check_meaning(node);
    for (Value* output : node.outputs) {
      if (output) admit(*output);
    }
  }

  /// Once unused nodes are gone: one that was made anew for the new size is in no doubt.
  void ask_about_numbers() {
    std::erase_if(doubts_, [](const auto& doubt) { return !doubt.first->region; });
    if (doubts_.empty()) return;
    std::string others;
    for (const auto& [node, doubt] : std::span(doubts_).subspan(1))
      others += fmt::format("\n  likewise '{}' ({}): {}", printable(name_to_tell(*node)), node->op, doubt);
    refuse_unless_told(*doubts_[0].first, doubts_[0].second, others);
  }

 private:
  /// By telling the shape of the result, the user says that the node is right as it is.
  void check_meaning(const Node& node) {
    std::string lookalike = lookalikes_.visit(node);
    const bool is_told = request_.told.contains(name_to_tell(node));
    if (!keeps_padding_ && has_stale_padding(analysis_, sizes_, node)) {
      keeps_padding_ = is_told;
      if (!is_told) refuse_padding(node);
    }
    if (is_told) return;
    if (const std::string doubt = hidden_size_in(analysis_, sizes_, node); !doubt.empty())
      refuse_unless_told(node, doubt);
    if (!lookalike.empty()) doubts_.emplace_back(&node, std::move(lookalike));
  }

  [[noreturn]] static void refuse_unless_told(const Node& node, const std::string& doubt,
                                              const std::string& others = "") {
    throw CannotResize(node, fmt::format("{}\n  if it is right at any size, say so by giving the new shape "
                                         "of its result: --shape '{}=...'{}",
                                         doubt, printable(name_to_tell(node)), others));
  }

  [[noreturn]] static void refuse_padding(const Node& node) {
    throw CannotResize(
        node, fmt::format("its padding is uneven, as \"same\" padding is for one size, and the new size is "
                          "not whole strides away from that\n"
                          "  choose or --assume sizes that are, such as multiples of 32; or, to keep all "
                          "padding as it is, give the new shape of its result: --shape '{}=...'",
                          printable(name_to_tell(node))));
  }

  Scope& facts() const { return *analysis_.scope(*editor_.model().graph); }
  bool follows(const Value* value) const {
    return value && std::ranges::any_of(value->type.shape.value_or(Shape{}),
                                        [&](Expr size) { return sizes_.follows(size); });
  }

  void check_region(const Region& region) {
    const auto forget = [&](Value* value) {
      if (follows(value)) forget_sizes(*value);
    };
    lookalikes_.enter(region);
    std::ranges::for_each(region.inputs, forget);
    for (Node* node : analysis_.scope(region) ? std::vector(region.nodes.begin(), region.nodes.end())
                                              : std::vector<Node*>()) {
      const size_t notes = editor_.notes();
      if (std::ranges::any_of(node->inputs, [&](const Value* input) { return follows(input); })) adapt(*node);
      if (editor_.notes() > notes)
        throw CannotResize(
            *node, "it has the old size in a constant, and within a subgraph only a batch can be changed");
      for (Region* inner : node->regions()) check_region(*inner);
      check_meaning(*node);
      std::ranges::for_each(node->outputs, forget);
    }
  }

  /// Refuses if the node rules the new sizes out, or holds a size that should change to one number.
  void infer(Node& node, const Node& blamed) {
    const size_t known = facts().facts().size();
    analysis_.extend(node);
    for (const Fact& fact : facts().facts().subspan(known)) {
      if (SizeEditor::with(sizes_.numbers, fact.condition) != 0) continue;
      const Value* table =
          has_trait(node, Trait::indexed) && node.inputs[0]->constant ? node.inputs[0] : nullptr;
      throw CannotResize(blamed,
                         fmt::format("{}it needs {}, and the new size is {}",
                                     table ? fmt::format("the table '{}', {}, is too short: ",
                                                         printable(table->name), to_string(table->type))
                                           : "the old size is built into it: ",
                                     to_string(fact.condition), to_string(sizes_.numbers)));
    }
    for (const Value* input : facts().facts().size() > known ? node.inputs : std::vector<Value*>()) {
      for (const Expr size : follows(input) ? *input->type.shape : Shape{}) {
        if (!sizes_.varies(size) || !facts().proves(eq(size, sizes_.at_old(size)))) continue;
        throw CannotResize(
            blamed, fmt::format("the old size is built into it: '{}' would be {}, and it takes only {} there",
                                printable(input->name), editor_.shown(*input->type.shape),
                                to_string(sizes_.at_old(size))));
      }
    }
  }

  [[noreturn]] static void ask(const Node& node, const std::string& doubt) {
    throw CannotResize(node, fmt::format("{}\n  give the new shape of its result: --shape '{}=...'", doubt,
                                         printable(node.outputs.at(0)->name)));
  }

  /// A number that is told for a result is taken to scale with the one new size that it is in proportion to.
  Expr told_size(const std::string& word, Expr otherwise, Expr old) const {
    if (is_placeholder(word)) return otherwise;
    const auto number = as_number(word);
    if (!number) return analysis_.parse(word);
    for (const auto& [symbol, size] :
         old == *number ? std::span<const std::pair<const Atom*, int64_t>>() : sizes_.numbers.entries()) {
      const Expr before = sizes_.at_old(Expr(*symbol));
      if (old * size == before * *number) return floor_div(old * Expr(*symbol), before);
    }
    return *number;
  }

  /// The shape that the user gives to a result, which has `present` as the node is now.
  std::optional<Shape> told(const Value* result, const Shape& present) const {
    if (!result || !request_.told.contains(result->name)) return std::nullopt;
    const std::vector<std::string>& words = request_.told.at(result->name);
    if (words.size() != present.size())
      throw CannotResize(*result->producer, fmt::format("its result has {} axes, and {} sizes are given",
                                                        present.size(), words.size()));
    Shape shape;
    for (size_t axis = 0; axis < words.size(); ++axis)
      shape.push_back(told_size(words[axis], present[axis], sizes_.at_old(present[axis])));
    return shape;
  }

  void adapt(Node& node) try {
    if (node.outputs.empty() || !node.outputs[0]) return;
    if (!op_of(node) && node.regions().empty() && !node.custom)
      throw CannotResize(node, "the op is not known, so neither is what it does at another size");
    InferenceContext op(analysis_, node);
    if (node.is("Reshape")) return adapt_reshape(node, op);
    if (node.is("Slice")) return adapt_slice(node, op);
    if (node.is("Split")) return adapt_split(node, op);
    if (node.is("Expand")) return adapt_expand(node, op);
    if (node.is("Resize")) return adapt_resize(node, op);
    if (node.is("AveragePool") || node.is("MaxPool")) return adapt_pool(node, op);
    if (node.is("Squeeze") && list_operand(op, 1, "axes", 13).value_or(Shape{}).empty())
      return adapt_squeeze(node, op);
    if (node.is("TopK")) adapt_top(node, op);
    if (node.is("Concat")) note_parts(op);
    if (has_trait(node, Trait::indexed)) adapt_indices(node, op);
    if (node.find_attribute("output_shape"))
      throw CannotResize(node, "the old size is built into its attribute 'output_shape'");
    join(node);
  } catch (
      const Undetermined&) {  // NOLINT(bugprone-empty-catch): what is computed at run time is no constant
  } catch (const CannotRun& failure) {
    throw CannotResize(node, failure.reason);
  }

  /// Operands that had one extent along a way must go on having one.
  void join(Node& node) {
    std::map<size_t, Shape> wanted;
    std::vector<Way> ways = ways_through(analysis_, node);
    if (node.is("MatMul")) {
      const auto rank = [&](size_t index) {
        return static_cast<int>(node.inputs[index]->type.shape.value_or(Shape(1)).size());
      };
      if (!ways.empty()) ways.push_back({{rank(0) - 1, std::max(rank(1) - 2, 0)}, {}});
    }
    for (const Way& way : ways) {
      const auto extent = [&](size_t index) {
        return way.column || way.inputs[index] == Way::kWhole
                   ? Expr(1)
                   : (*node.inputs[index]->type.shape)[way.inputs[index]];
      };
      Expr leading = 1;
      for (size_t index = 0; index < node.inputs.size(); ++index) {
        if (leading == 1 && sizes_.varies(extent(index))) leading = extent(index);
      }
      for (size_t index = 0; leading != 1 && index < node.inputs.size(); ++index) {
        if (extent(index) != 1 && extent(index) == sizes_.at_old(leading))
          wanted.try_emplace(index, *node.inputs[index]->type.shape).first->second[way.inputs[index]] =
              leading;
      }
    }
    for (const auto& [index, shape] : wanted)
      set_input(node, index, stretch(editor_, sizes_, *node.inputs[index], shape, node));
  }

  void adapt_reshape(Node& node, OpContext& op) {
    const Shape old = integer_operand(op, 1, "its target");
    const auto is_computed = [](Expr entry) { return !entry.is_constant(); };
    auto target = told(node.outputs[0], old);
    // A number in place of the -1 holds at the new size only, and the -1 gives it there.
    for (size_t axis = 0; target && axis < old.size(); ++axis) {
      if (old[axis] == -1 && (*target)[axis].is_constant()) (*target)[axis] = -1;
    }
    if (!target) target = targets_.follow(facts(), op.shape(0), old);
    if (!target && std::ranges::none_of(old, is_computed)) {
      ask(node, fmt::format("it makes {} into {}, and which of those sizes should change is ambiguous",
                            editor_.shown(op.shape(0)), to_string(old)));
    }
    if (!target || target == old) return;
    // A written target has no entries that copy.
    for (size_t axis = 0; axis < old.size(); ++axis) {
      if ((*target)[axis] == 0 && op.int_attribute("allowzero", 0) == 0)
        (*target)[axis] = op.shape(0).at(axis);
    }
    editor_.set_target(node, *target);
  }

  void adapt_squeeze(Node& node, OpContext& op) {
    Shape kept = op.shape(0);
    std::erase_if(kept, [&](Expr size) { return sizes_.at_old(size) == 1; });
    editor_.set_target(node, kept);
  }

  /// The index that stands for the same place at any size, if the old one shows it.
  std::optional<Expr> moved_index(Expr index, Expr extent) const {
    const auto old = sizes_.at_old(extent).constant();
    if (!index.is_constant() || !old) return index;
    const int64_t place = index.offset();
    if (place == -*old && place < -1 - kNearStart) return 0;
    if (place <= kNearStart || place > *old) return index;
    return place == *old - 1 && *old > 2 * (kNearStart + 1) ? std::optional<Expr>(-1) : std::nullopt;
  }

  /// A bound may also lie just past the last element that the step reaches.
  std::optional<Expr> moved_end(const Bounds& bounds, Expr extent) const {
    const Expr old = sizes_.at_old(extent);
    if (gt(bounds.step, 0) == 1 && bounds.end.is_constant() && bounds.end == old) return kInt64Max;
    if (lt(bounds.step, 0) == 1 && bounds.end.is_constant() && bounds.end == -old - 1) return -kInt64Max;
    return moved_index(bounds.end, extent);
  }

  /// A node that did nothing at the old sizes may be there to bring other sizes to those.
  bool keeps_old_shape(const Shape& source, const Shape& result) const {
    const auto at_old = [&](Expr size) { return sizes_.at_old(size); };
    return std::ranges::equal(source, result, {}, at_old, at_old);
  }

  void adapt_slice(Node& node, OpContext& op) {
    auto cuts = slice_bounds(op);
    if (!cuts) return;
    Shape present = op.shape(0);
    for (const auto& [axis, bounds] : *cuts)
      present[axis] = op.simplify(clamp_bounds(present[axis], bounds).count);
    const auto wanted = told(node.outputs[0], present);
    const bool cuts_nothing = keeps_old_shape(op.shape(0), present);
    for (auto& [axis, bounds] : *cuts) {
      const Expr extent = op.shape(0)[axis];
      if (!sizes_.varies(extent)) continue;
      if (wanted) {
        const bool reaches_end = bounds.start != 0 && ge(bounds.end, sizes_.at_old(extent)) == 1;
        if ((*wanted)[axis] == present[axis] || bounds.step != 1) continue;
        bounds = reaches_end ? Bounds{extent - (*wanted)[axis], kInt64Max, 1}
                             : Bounds{bounds.start, bounds.start + (*wanted)[axis], 1};
        continue;
      }
      const auto start = moved_index(bounds.start, extent);
      const auto end = moved_end(bounds, extent);
      const bool may_be_limit = cuts_nothing && bounds.end == sizes_.at_old(extent) && bounds.step == 1;
      if (!start || !end || may_be_limit) {
        ask(node,
            fmt::format(
                "it takes {}:{} of {} on axis {}, and whether that should move with the size is ambiguous",
                to_string(bounds.start), to_string(bounds.end), to_string(sizes_.at_old(extent)), axis));
      }
      bounds = {*start, *end, bounds.step};
    }
    editor_.set_bounds(node, *cuts);
  }

  void note_parts(OpContext& op) {
    Shape parts;
    for (size_t index = 0; index < op.input_count(); ++index)
      parts.push_back(op.shape(index)[concat_axis(op, op.shape(index).size())]);
    concatenated_.push_back(std::move(parts));
  }

  void adapt_split(Node& node, OpContext& op) {
    const size_t axis = split_axis(op);
    const Expr extent = op.shape(0)[axis];
    const auto old = list_operand(op, 1, "split", 13);
    if (!sizes_.varies(extent) || !old || !constants_of(*old)) return;
    const auto undoes = [&](const Shape& parts) {
      return std::ranges::equal(parts, *old, {}, [&](Expr part) { return sizes_.at_old(part); }) &&
             std::accumulate(parts.begin(), parts.end(), Expr(0)) == extent;
    };
    Shape parts = *old;
    Shape first = op.shape(0);
    first[axis] = parts[0];
    if (const auto wanted = parts.size() == 2 ? told(node.outputs[0], first) : std::nullopt) {
      parts = {(*wanted)[axis], extent - (*wanted)[axis]};
    } else if (const auto joined = std::ranges::find_if(concatenated_, undoes);
               joined != concatenated_.end()) {
      parts = *joined;
    } else if (std::ranges::count(parts, parts[0]) == std::ssize(parts) && parts[0] != 1) {
      parts.assign(parts.size(), floor_div(extent, std::ssize(parts)));
    } else if (parts.size() == 2 && (parts[0] == 1) != (parts[1] == 1)) {
      parts[parts[0] == 1 ? 1 : 0] = extent - 1;
    } else {
      ask(node, fmt::format("it splits {} into {}, and which part should change is ambiguous",
                            to_string(sizes_.at_old(extent)), to_string(*old)));
    }
    editor_.set_parts(node, parts);
  }

  void adapt_expand(Node& node, OpContext& op) {
    Shape target = integer_operand(op, 1, "its target");
    const Shape& source = op.shape(0);
    for (size_t back = 1; back <= std::min(target.size(), source.size()); ++back) {
      Expr& entry = target[target.size() - back];
      const Expr extent = source[source.size() - back];
      if (sizes_.follows(extent) && entry == sizes_.at_old(extent)) entry = 1;
    }
    editor_.set_sizes(node, 1, "target", told(node.outputs[0], target).value_or(target));
  }

  /// A result that was as large as an earlier tensor stays so.
  void adapt_resize(Node& node, OpContext& op) {
    auto wanted = op.has_input(3) ? op.integers(3) : std::nullopt;
    if (!wanted || wanted->empty()) return;
    const Shape& source = op.shape(0);
    if (const auto axes = op.ints_attribute("axes")) {
      const Shape listed = std::exchange(*wanted, source);
      for (size_t index = 0; index < axes->size(); ++index)
        (*wanted)[OpContext::axis((*axes)[index], source.size())] = listed.at(index);
    }
    const Shape present = *wanted;
    const auto given = told(node.outputs[0], present);
    for (size_t axis = 0; !given && axis < source.size(); ++axis) {
      if (!sizes_.follows(source[axis]) || !present[axis].is_constant()) continue;
      const auto was_as_large = [&](const Shape& shape) {
        return shape.size() == source.size() && sizes_.follows(shape[axis]) &&
               sizes_.at_old(shape[axis]) == present[axis];
      };
      const auto model = std::find_if(shapes_.rbegin(), shapes_.rend(), was_as_large);
      if (model == shapes_.rend() || (sizes_.varies(source[axis]) && keeps_old_shape(source, present)))
        ask(node, fmt::format("it resizes to {}, and whether that should grow with the input is ambiguous",
                              to_string(present)));
      (*wanted)[axis] = (*model)[axis];
    }
    if (given.value_or(*wanted) == present) return;
    erase_attribute(node, "axes");
    editor_.set_sizes(node, 3, "sizes", given.value_or(*wanted));
  }

  /// One window over all of the input is how an adaptive pool is exported at a fixed size.
  void adapt_pool(Node& node, OpContext& op) {
    const auto window = op.ints_attribute("kernel_shape").value_or(std::vector<int64_t>());
    const auto pads = op.ints_attribute("pads").value_or(std::vector<int64_t>());
    const auto at_old = [&](Expr size) { return sizes_.at_old(size).constant(); };
    if (std::ranges::count(pads, 0) < std::ssize(pads) || op.has_output(1) ||
        op.string_attribute("auto_pad", "").starts_with("SAME") ||
        !std::ranges::equal(std::span(op.shape(0)).subspan(2), window, {}, at_old))
      return;
    editor_.note(node, "window", to_string(Shape(window.begin(), window.end())), "the whole input");
    node.op = "Global" + node.op;
    node.attributes.clear();
    node.outputs.resize(1);
  }

  void adapt_top(Node& node, OpContext& op) {
    const Expr extent = op.shape(0)[TopKAttributes(op).axis];
    if (op.has_input(1) && sizes_.varies(extent) && op.integers(1) == Shape{sizes_.at_old(extent)})
      editor_.set_sizes(node, 1, "count", {extent});
  }

  void adapt_indices(Node& node, OpContext& op) {
    const Tensor* indices = op.constant(1);
    if (!indices || indices->size() == 0 || request_.told.contains(node.outputs[0]->name)) return;
    const bool by_tuples = node.op.ends_with("ND");
    const int64_t columns = by_tuples ? indices->dims.back() : 1;
    for (int64_t index = 0; index < indices->size(); ++index) {
      const size_t axis =
          by_tuples ? gather_batch_axes(op) + static_cast<size_t>(index % columns) : gather_axis(op);
      const Expr extent = op.shape(0)[axis];
      const auto moved =
          sizes_.varies(extent) ? moved_index(indices->integer(index), extent) : indices->integer(index);
      if (moved == Expr(indices->integer(index))) continue;
      if (moved != Expr(-1) || indices->size() > 1)
        ask(node,
            fmt::format("its indices '{}' were made for {} places, and whether they should move is ambiguous",
                        printable(node.inputs[1]->name), to_string(sizes_.at_old(extent))));
      editor_.note(node, fmt::format("index '{}'", printable(node.inputs[1]->name)),
                   std::to_string(indices->integer(0)), "-1");
      return set_input(node, 1,
                       editor_.before(node).constant(
                           make_integer_tensor(indices->element, indices->dims, std::array<int64_t, 1>{-1})));
    }
  }

  SizeEditor& editor_;
  Analysis& analysis_;
  const ChangedSizes& sizes_;
  const ResizeRequest& request_;
  ReshapeTargets targets_;
  Lookalikes lookalikes_;
  std::vector<std::pair<const Node*, std::string>> doubts_;
  bool keeps_padding_ = false;
  std::vector<Shape> shapes_;        // of the tensors so far that change
  std::vector<Shape> concatenated_;  // the extents that each `Concat` so far has joined
};

/// No other fact may go into a change. One about the batch has a name that is not known yet.
bool holds_at_old_sizes(const Analysis& analysis, const ChangedSizes& sizes, const std::string& fact) try {
  return sizes.at_old(analysis.parse(fact)) == 1;
} catch (const Error&) {
  return false;
}

ChangedSizes symbols_of(const Model& model, std::span<const NewSize> sizes) {
  const auto size_of = [&](const NewSize& size) {
    return (*input_named(model, size.input).type.shape)[size.axis];
  };
  ChangedSizes changed;
  for (const NewSize& size : sizes) {
    if (!size_of(size).is_symbol()) continue;
    changed.old.set(*size_of(size).atom(), size.old);
    if (size.number) changed.numbers.set(*size_of(size).atom(), *size.number);
  }
  for (const NewSize& size : sizes) {
    if (changed.at_old(size_of(size)) == size.old) continue;
    throw Error(fmt::format("axis {} of input '{}' is {}, which '{}' is not at the old sizes", size.axis,
                            printable(size.input), size.old, printable(size.name)));
  }
  return changed;
}

}  // namespace

void change_extents(Model& model, const AnalysisOptions& options, std::span<const NewSize> sizes,
                    const ResizeRequest& request, std::vector<SizeChange>& changes) {
  // The nodes come back one by one, so that none teaches a fact from a constant that is yet to change.
  Region& graph = *model.graph;
  std::list<Node*> waiting;
  waiting.swap(graph.nodes);
  Analysis analysis(model, options);
  const ChangedSizes changed = symbols_of(model, sizes);
  for (const auto& [symbol, old] : changed.old.entries())
    analysis.declare_fact(to_string(ge(Expr(*symbol), 1)), "a new size");
  for (const std::string& fact : request.facts) {
    if (holds_at_old_sizes(analysis, changed, fact)) analysis.declare_fact(fact, kAssumption);
  }
  SizeEditor editor(analysis, changes, changed.numbers);
  ExtentWalk walk(editor, changed, request);
  for (Value* input : graph.inputs) walk.admit(*input);
  while (!waiting.empty()) {
    graph.nodes.splice(graph.nodes.end(), waiting, waiting.begin());
    walk.visit(*graph.nodes.back());
  }
  remove_unused(model);
  walk.ask_about_numbers();
}

}  // namespace shapewright
