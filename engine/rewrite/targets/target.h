// A target profile as it is parsed: what a back end takes. docs/targets.md describes the format.
#pragma once

#include <set>
#include <span>

#include "engine/ir/graph.h"

namespace shapewright {

inline constexpr int64_t kTargetVersion = 1;

/// What a limit asks of a node.
enum class Need : uint8_t {
  op,  // the back end has the op at all
  opset,
  fixed_sizes,
  known_sizes,
  nonempty,
  rank,
  max_rank,
  types,
  type,
  attribute,
  constant,
  sized,
  absent,
  present,
  nonnegative,
  unit_steps,
  forward_steps,
  in_bounds,
  stated_sizes,
  restated,
  symbolic,
  tensors,
  run_time,
  untraced,
  single_terms,
  one_of,
  matched_sizes,
  same_terms,
};

/// One `need` line.
struct Limit {
  std::set<std::string, std::less<>> ops;
  /// Whether it is for all ops but `ops`.
  bool is_inverted = false;
  Need need = Need::op;
  std::vector<int64_t> numbers = {};
  std::vector<std::string> words = {};
  /// Whether it holds only for a node with a size that is not constant.
  bool if_dynamic = false;
  /// Whether it is judged only where no axis of an input is empty.
  bool if_nonempty = false;
  std::string because = {};

  bool covers(std::string_view op) const { return ops.contains(op) != is_inverted; }
};

struct Target {
  std::string name;
  /// The back end and its version.
  std::string describes = {};
  /// Whether the profile was held to the back end itself, and not only to its documents.
  bool is_tested = false;
  /// Whether a node that it does not take runs on the CPU. If not, the model is refused.
  bool falls_back = false;
  /// Whether sizes in annotations get a comment, so that an importer which parses them passes over them.
  bool comments_sizes = false;
  /// Empty if it has every op.
  std::set<std::string, std::less<>> ops = {};
  std::vector<Limit> limits = {};
  /// The rules and passes that would spoil a form which the back end looks for.
  std::vector<std::string> disabled = {};

  /// `op` is "Relu", or outside the default domain "com.microsoft.Gelu".
  bool has_op(std::string_view op) const;
  /// Whether any limit asks this.
  bool asks(Need need) const;
};

/// Throws Error with the file, line and column.
Target parse_target(std::string_view text, const std::string& file);

/// The names of the profiles in `rules/targets/`.
std::vector<std::string> builtin_target_names();
std::optional<Target> builtin_target(std::string_view name);

}  // namespace shapewright
