// Masks, for a back end that has no ops on truth values.
#include <algorithm>

#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {
namespace {

using Numbers = std::vector<int64_t>;

bool is_number(const Value* value) { return value->constant && value->constant->size() == 1; }

Value* pick_number(Proposal& proposal) {
  Value* choices = proposal.concat(
      {proposal.reshape(proposal.input(2), {1}), proposal.reshape(proposal.input(1), {1})}, 0);
  return proposal.gather(choices, proposal.cast(proposal.input(0), ElementType::int32), 0);
}

/// The axes of a `Where` from the first to the last along which its condition varies.
class Block {
 public:
  explicit Block(Proposal& proposal) : proposal_(proposal), whole_(proposal.result_shape()) {
    const Shape mask = with_rank(Proposal::shape_of(proposal.input(0)), whole_.size());
    const auto varies = [](Expr size) { return size != 1; };
    end_ = static_cast<size_t>(mask.rend() - std::find_if(mask.rbegin(), mask.rend(), varies));
    first_ = std::min(end_, static_cast<size_t>(std::ranges::find_if(mask, varies) - mask.begin()));
    const Expr count = product(of(proposal.node().outputs[0]));
    fit_if(count.is_constant() && count != 0 && count.offset() <= kLargestTable);
  }

  Shape of(const Value* value) const {
    const Shape shape = with_rank(Proposal::shape_of(value), whole_.size());
    return {shape.begin() + static_cast<ptrdiff_t>(first_), shape.begin() + static_cast<ptrdiff_t>(end_)};
  }

  /// `choice` with its own part of the block as one axis, and broadcast along the others.
  Value* as_rows(Value* choice) const {
    Shape full = whole_;
    std::ranges::copy(of(choice), full.begin() + static_cast<ptrdiff_t>(first_));
    if (with_rank(Proposal::shape_of(choice), full.size()) != full)
      choice = proposal_.op("Expand", {choice, proposal_.list(full)});
    Shape rows{product(of(choice))};
    if (first_ > 0) rows.insert(rows.begin(), product(std::span(whole_).first(first_)));
    if (end_ < whole_.size()) rows.push_back(product(std::span(whole_).subspan(end_)));
    return proposal_.reshape(choice, rows);
  }
  size_t axis_of_rows() const { return first_ > 0 ? 1 : 0; }

  /// The row that each place of the block reads, if those of `choice` start at `start`.
  Numbers places(const Value* choice, int64_t start) const {
    const auto own = constants_of(of(choice));
    if (!own) throw Unfit{};
    const Shape block = of(proposal_.node().outputs[0]);
    Numbers rows(static_cast<size_t>(product(block).offset()), start);
    for (size_t at = 0; at < rows.size(); ++at) {
      auto rest = static_cast<int64_t>(at);
      int64_t stride = 1;
      for (size_t axis = block.size(); axis-- > 0; rest /= block[axis].offset()) {
        rows[at] += rest % (*own)[axis] * stride;
        stride *= (*own)[axis];
      }
    }
    return rows;
  }

 private:
  Proposal& proposal_;
  const Shape& whole_;
  size_t first_;
  size_t end_;
};

/// Joins the two choices, and reads one or the other. A product with the mask would let a NaN through.
Value* pick_rows(Proposal& proposal) {
  const Block block(proposal);
  Value* if_true = proposal.input(1);
  Value* if_false = proposal.input(2);
  const Numbers otherwise = block.places(if_false, 0);
  Numbers jumps = block.places(if_true, product(block.of(if_false)).offset());
  std::ranges::transform(jumps, otherwise, jumps.begin(), std::minus());
  const Numbers dims = constants_of(block.of(proposal.node().outputs[0])).value();
  Value* mask = proposal.cast(proposal.input(0), ElementType::int32);
  Value* jump = proposal.op(
      "Mul", {proposal.reshape(mask, block.of(mask)), proposal.integers(dims, jumps, ElementType::int32)});
  Value* places = proposal.op("Add", {jump, proposal.integers(dims, otherwise, ElementType::int32)});
  Value* both = proposal.concat({block.as_rows(if_false), block.as_rows(if_true)}, block.axis_of_rows());
  return proposal.gather(both, places, block.axis_of_rows());
}

}  // namespace

void where_as_gather(Proposal& proposal) {
  fit_if(proposal.node().is("Where"));
  const bool has_numbers = is_number(proposal.input(1)) && is_number(proposal.input(2));
  Value* picked = has_numbers ? pick_number(proposal) : pick_rows(proposal);
  proposal.give({proposal.reshape(picked, proposal.result_shape())});
}

void logic_as_arithmetic(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(node.is("And") || node.is("Or") || node.is("Not"));
  std::vector<Value*> numbers;
  if (node.is("Not")) numbers.push_back(proposal.integers({}, std::array{int64_t{1}}, ElementType::int32));
  for (Value* operand : node.inputs) numbers.push_back(proposal.cast(operand, ElementType::int32));
  Value* result = proposal.op(node.is("Not") ? "Sub" : node.is("And") ? "Mul" : "Add", numbers);
  proposal.give({proposal.cast(result, ElementType::boolean)});
}

}  // namespace shapewright::forms
