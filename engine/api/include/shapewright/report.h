// What inference found and what `optimize` did, as data, as text for people, and as the command's JSON.
#pragma once

#include "shapewright/graph.h"

namespace sw {

/// A number, or an expression as Python writes it.
using ShownSize = std::variant<int64_t, std::string>;

struct Report {
  /// Nodes other than `Constant`, those of subgraphs included.
  struct Census {
    size_t nodes = 0;
    size_t slices = 0;
    size_t dynamic_slices = 0;
  };
  struct StillDynamic {
    std::string node;
    std::string reason;
    /// `x[:, :seq]`; empty if the bounds are not known.
    std::string slice = {};
    /// Whether it depends on data, and not only on the inputs' sizes.
    bool run_time = false;
  };
  /// With `assumption`, this many more slices and `Reshape` targets would become constant.
  struct Offer {
    std::string assumption;
    size_t slices = 0;
    size_t reshapes = 0;
    /// And this many of `kept_checks` could go.
    size_t checks = 0;
    /// And this many nodes whose result has no known rank, such as an `If`, would be decided.
    size_t ranks = 0;
  };
  /// A node that stays as it is, since without it the result would take sizes at which `fact` is false.
  struct KeptCheck {
    std::string node;
    std::string fact;
    /// The same in words.
    std::string need = {};
  };
  /// A node that a target would refuse, or leave to the CPU.
  struct Refusal {
    std::string node;
    std::string reason;
    /// The inputs whose sizes `LoadOptions::shapes` would have to fix to cure it. Empty if that would not.
    std::vector<std::string> fix_inputs = {};
    /// A fact that would cure it, or empty.
    std::string assume = {};
  };
  /// The types of the inputs on which two graphs were run.
  struct Checked {
    /// Both give the same outputs.
    std::vector<std::string> same = {};
    /// The original fails, and the result gives no values.
    std::vector<std::string> refused = {};
    /// The grade, as in verify.h, if the result is proved to give what the original does.
    std::string proved = {};
  };
  /// Over the outputs of all nodes but `Constant`, in subgraphs too.
  struct Dimensions {
    size_t constant = 0;
    /// An expression of the inputs' sizes.
    size_t symbolic = 0;
    /// It has one of `fresh_sizes`.
    size_t fresh = 0;
    size_t unranked_tensors = 0;
  };
  struct Fact {
    std::string fact;
    std::string origin;
  };
  /// A size that no input defines.
  struct FreshSize {
    std::string name;
    std::string kind;
    std::string reason;
  };
  /// Where inference could not go on, and the tensors that have no rank because of it.
  struct Stop {
    std::string node;
    std::string reason;
    std::vector<std::string> unranked = {};
  };
  struct TensorType {
    std::string name;
    std::string type;
    std::optional<std::vector<ShownSize>> shape = {};
    bool is_input = false;
    bool is_output = false;
  };

  // Of `optimize` alone.
  Census before = {};
  Census after = {};
  /// How often each rule or pass changed something.
  std::map<std::string, size_t> steps = {};
  std::vector<StillDynamic> still_dynamic = {};
  std::vector<Offer> offers = {};
  std::vector<KeptCheck> kept_checks = {};
  /// What `LoadOptions::trust_names` would buy, if anything. Its assumption is empty.
  std::optional<Offer> trust_names = {};
  /// The name of `OptimizeOptions::target`, and the nodes of the result that it does not take.
  std::string target = {};
  std::vector<Refusal> refusals = {};
  Checked checked = {};
  /// For each op, how many nodes there are before and after.
  std::map<std::string, std::pair<size_t, size_t>> ops = {};
  /// Of the model's files: those that were read, and those of `OptimizeOptions::output`.
  std::optional<uint64_t> bytes_before = {};
  std::optional<uint64_t> bytes_after = {};
  bool is_of_optimize = false;

  Dimensions dimensions = {};
  /// The facts about the inputs' sizes that their types do not show.
  std::vector<Fact> requirements = {};
  /// Those that involve data, or hold only in a subgraph.
  std::vector<Fact> other_facts = {};
  std::vector<FreshSize> fresh_sizes = {};
  std::vector<Stop> stops = {};
  /// How many questions each of the prover's methods answered, the cheapest first.
  std::vector<std::pair<std::string, uint64_t>> prover = {};
  /// The inputs of the main graph, and the outputs of its nodes.
  std::vector<TensorType> tensors = {};
  /// As `Graph::warnings` gives them.
  std::vector<std::string> warnings = {};
};

/// What inference found: the report of `shapewright infer`.
SW_API Report describe(const Graph& graph);

/// The command's summary, without the warnings. Long lists are cut.
SW_API std::string to_text(const Report& report);
SW_API std::string to_json(const Report& report);

}  // namespace sw
