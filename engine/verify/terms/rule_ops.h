// The ops that rules can speak of: how a node is read as parameters for each axis, and written from them.
// What a written node means is up to its definition in engine/ops.
#pragma once

#include <array>

#include "engine/ops/context.h"

namespace shapewright {

using Parameters = std::array<Expr, 3>;

struct Arguments {
  std::vector<Parameters> axes;  // by axis of the result
  size_t along = 0;              // for an op that works along one axis
  Expr type = 0;                 // of a cast
};

/// A node that is still to be made. Its inputs are the tensors, then `lists`, then `values`.
struct Recipe {
  /// An int64 vector. Its entries are absent if its length is not constant.
  struct List {
    Expr length;
    std::optional<std::vector<Expr>> entries;
  };
  std::string op;
  std::vector<List> lists = {};
  std::vector<Attribute> attributes = {};
  std::string domain = {};
  size_t outputs = 1;
  size_t result = 0;  // the output that is meant
  std::vector<Value*> values = {};
  /// Whether the graph has this very op already, with these attributes and on this type.
  bool is_copy = false;
};
Recipe::List list_of(std::vector<Expr> entries);

struct RuleOp {
  enum Kind : uint8_t {
    slice,
    static_slice,
    pad,
    expand,
    tile,
    transpose,
    cast,
    reshape,
    pointwise,
    // These work along one axis:
    concat,
    split,
    gather,
    top_k,
  };
  Kind kind;
  std::string_view name;
  std::string_view usage;  // "Tile(tensor, repeats)"
  size_t parameters;       // for each axis
  /// The parameters that leave an axis as it is.
  Parameters (*whole)(Expr extent);
  /// Nothing if the parameters of the node that makes `result` are not known.
  std::optional<Arguments> (*read)(const OpContext&, const Value& result);
  /// `operand` is the shape of the first tensor. Nothing if the opset has no such node.
  std::optional<Recipe> (*write)(const Shape& operand, const Arguments&, int64_t opset);

  bool has_axis() const { return kind >= concat; }
};

/// Picking from such a tensor is shape arithmetic, which is rebuilt from its expressions and not by rules.
bool is_list_of_sizes(const Value& value);

/// Null if rules cannot speak of it.
const RuleOp* find_rule_op(std::string_view name);
/// The same for a node. `Squeeze`, `Unsqueeze` and `Flatten` are a `Reshape` to rules, and any other
/// pointwise op of one input is a `Pointwise`.
const RuleOp* find_rule_op(const Node& node);
/// Whether two nodes that are a `Pointwise` compute the same function on the same type.
bool is_same_function(const Node& a, const Node& b);
/// "Slice, StaticSlice, ..."
std::string rule_op_names();

}  // namespace shapewright
