// Gives each value of both models a form. An op that is not looked into is a function of its operands, so a
// node of the second model must find one in the first that has its signature and equal operands.
#pragma once

#include <map>
#include <unordered_set>

#include "engine/verify/models/proof/node_terms.h"

namespace shapewright::proof {

/// Two tensors that should be equal, and are not proved to be.
struct Pair {
  const Value* first;
  const Value* second;
};

/// Thrown where the proof cannot go on.
struct Stuck {
  std::string reason;
  std::vector<Pair> pairs = {};  // the earliest first
};

class Walk {
 public:
  Walk(Analysis& first, Analysis& second, Ledger& facts, bool is_over_reals);

  /// Gives the input of the second model the form of that of the first, which gets a new one.
  void pair_inputs(const Value& first, const Value& second);
  /// An input that only one model has stands for its default.
  void fix_input(const Value& input, bool is_of_second);
  /// After the inputs. Throws Stuck unless the regions have equal `outputs`. Returns what the second demands
  /// of sizes and the first is not proved to.
  std::vector<Expr> compare(const Region& first, const Region& second, std::span<const Pair> outputs);
  /// After that: all that the nodes of the second model's region demand.
  std::vector<Expr> demands_of_second(const Region& region);

  /// Those that only the second model computes.
  const std::vector<Expr>& new_conditions() const { return new_conditions_; }
  const std::vector<Doubt>& doubts() const { return sameness_.doubts; }

 private:
  struct Call {
    const Node* node;
    std::vector<Form*> operands;
    std::vector<Form*> results;
    bool is_matched = false;
  };
  /// The first model's, with a cursor before which all are matched.
  struct Calls {
    std::vector<Call*> all;
    size_t next = 0;
  };

  void read_region(const Region& region, Side& side);
  void note_copied_zeros(const Node& reshape, Side& side);
  void read_node(const Node& node, Side& side);
  Form* known_form(const Value& value, Side& side);
  bool fold(const Node& node, Side& side);
  void note_constants(const Node& node, Side& side, std::span<Form* const> results);
  Form& new_form(const Value& value, Side& side);
  void read_call(const Node& node, Side& side);
  std::vector<Call*> candidates(const std::string& signature, std::span<Form* const> operands,
                                bool is_second);
  void add_call(const std::string& signature, Call call);
  bool have_equal_operands(const Call& call, std::span<Form* const> operands, bool is_guess);
  Call* partner_among(std::span<Call* const> others, std::span<Form* const> operands, const Side& side);

  // opaque_parts.cpp
  bool resizes_alike(const Call& call, const Node& node, std::span<Form* const> operands, const Side& side);
  bool unroll_recurrence(const Node& node, Side& side, std::vector<Form*> operands);
  OpaquePart opaque_part_of(const Node& node, Side& side);
  bool read_top_k(const Node& node, Side& side);
  Form& opaque_part(const Node& node, Side& side, const std::string& signature, std::vector<Form*> operands,
                    const Shape& shape);
  Form* scaled_product(const Node& node, std::span<Call* const> others, std::span<Form* const> operands);
  Form* joined_products(const Node& node, std::span<Call* const> others, std::span<Form* const> operands,
                        const Shape& shape);

  // twins.cpp
  bool is_twin(Form& other, Form& form);
  void guess_twin(Form& form);
  bool join_namesakes(std::span<const Value* const> values);

  // dead_ends.cpp
  Stuck stuck_at(std::string reason, std::vector<Pair> pairs) const;
  Stuck no_partner(const Node& node, std::span<Call* const> tried) const;

  // control.cpp
  static std::vector<Fact> own_facts(const Region& region, const Side& side);
  void read_entered(const Region& region, Side& side);
  bool take_branch(const Node& node, Side& side);
  std::vector<Form*> trips_of(const Node& loop, const Region& body, Side& side);
  bool unroll(const Node& loop, Side& side);
  void compare_regions(const Node& first, const Node& second);

  Ledger& facts_;
  Forms forms_;
  Sameness sameness_;
  Side first_;
  Side second_;
  size_t unrolled_ = 0;
  std::deque<Call> calls_;
  std::map<std::pair<std::string, uint32_t>, std::vector<Call*>> by_anchor_;
  std::unordered_map<std::string, Calls> by_signature_;
  /// The first model's forms that have a term, by anchor, and where the last twin was found among them.
  std::unordered_map<uint32_t, std::pair<std::vector<Form*>, size_t>> terms_;
  size_t forms_of_first_ = 0;  // in its main graph
  std::unordered_set<const Value*> tried_by_name_;
  std::optional<Pair> first_apart_;  // the earliest namesakes before the last dead end that were not joined
  std::vector<Expr> new_conditions_;
  std::vector<Expr> demands_;  // of the second model, in the regions that are being compared
};

}  // namespace shapewright::proof
