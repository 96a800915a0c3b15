// What a run of the optimizer did and did not do, for the dump tool. All of it is a copy, taken at the time,
// whose expressions live as long as the model. None of it is made unless it is asked for.
#pragma once

#include "engine/ir/graph.h"
#include "solver/prover/scope.h"

namespace shapewright {

struct ValueSketch {
  std::string name;  // empty for one that is left out
  Type type = {};
  std::optional<Contents> contents = {};
  bool is_constant = false;
  uint32_t id = 0;
  std::shared_ptr<const Tensor> constant = {};
};

struct NodeSketch {
  uint32_t id = 0;  // of the node, which keeps it when its operation is replaced
  std::string op;
  std::string domain;
  std::string name;
  std::vector<ValueSketch> inputs;
  std::vector<ValueSketch> outputs;
  std::vector<Attribute> attributes;  // without regions
};

ValueSketch sketch(const Value& value);
NodeSketch sketch(const Node& node);

struct GivenFact {
  Expr condition;
  std::string origin;  // "node 'add' (Add)", "--assume"
};

/// Something that had to be proved of this model for a step to be taken.
struct Claim {
  Expr condition;
  Rung rung = Rung::none;
  std::vector<GivenFact> facts = {};  // enough to prove it
  std::string about = {};             // "'step == 1' on axis 0"
};

struct Step {
  std::string name;                     // of the rule or the native pass
  bool is_proved = false;               // a rule's; a native pass is tested
  std::vector<NodeSketch> before = {};  // producers first
  /// What computes the same results now. A result that is just another value shows as an `Identity`, and one
  /// that is stored as a `Constant`.
  std::vector<NodeSketch> after = {};
  std::vector<Claim> claims = {};
  /// Stopping after this many steps makes it the last. 0 if it only writes a slice in ONNX's form.
  size_t number = 0;
  bool is_rounding = false;  // a rule's, whose sides are equal only over the reals

  /// "proved, exact", "proved, rounding" or "tested"
  const char* standing() const {
    return !is_proved ? "tested" : is_rounding ? "proved, rounding" : "proved, exact";
  }
};

/// A rule whose ops matched at a node of the final graph, and which did not fire there.
struct NearMiss {
  std::string rule;
  uint32_t node = 0;                   // its id
  std::string reason;                  // "its condition is not proved on axis 1"
  std::optional<Expr> condition = {};  // what was not proved, in the model's sizes
  std::string counterexample = {};     // sizes that break it, if any were found: "seq = 1"
};

struct History {
  std::vector<Step> steps;  // in order
  std::vector<NearMiss> near_misses;
};

}  // namespace shapewright
