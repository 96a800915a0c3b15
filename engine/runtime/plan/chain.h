// Finds chains of pointwise steps that one pass over the elements can compute, on any device. A result that
// only its own chain reads never reaches memory.
#pragma once

#include <functional>
#include <unordered_map>

#include "engine/runtime/plan/view.h"

namespace shapewright::exec {

class SegmentBuilder;

/// A straight-line program for each index of `dims`. Its values are numbered: the inputs, then the results of
/// the instructions.
struct Chain {
  /// The function of a first instruction whose result a kernel supplies. See `SegmentBuilder::add_source`.
  static constexpr int kSource = -1;

  struct Instruction {
    int function;         // means something to the device alone
    ElementType element;  // of the result
    std::vector<size_t> operands;
  };
  struct Output {
    size_t value;
    View view;  // dense
  };

  /// Of every view here. There is at least one axis, and none of length 0.
  Dims dims;
  std::vector<View> inputs;
  /// Each leads to an output, of which there is at least one.
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
};

/// Adds the steps of a chain, when the segment is finished. It may make temporaries, but no links.
using ChainLowering = std::function<void(SegmentBuilder&, const Chain&)>;

/// What a device makes of chains. Links join only if they name the same object.
struct ChainTarget {
  ChainLowering lower;
  size_t most_links = SIZE_MAX;
  size_t most_inputs = SIZE_MAX;
  size_t most_axes = SIZE_MAX;
};

/// A function of the operands' elements. All views have the same dimensions, and the result is a new, dense
/// temporary.
struct Link {
  int function;
  View result;
  std::vector<View> operands;
};

/// Steps are named by their place in the segment.
class ChainFinder {
 public:
  struct Draft {
    size_t step;
    const ChainTarget* target;
    ChainLowering lower;
    std::vector<Link> links;
    /// The numbers of elements at which some operand changes its stride, rising. Each divides the next.
    Dims cuts;
    /// The last axis of a source, which no cut may part; or 0.
    int64_t source_width = 0;
    /// Whether another step reads one of the results, so that the chain cannot move.
    bool is_read = false;
  };

  /// A step that is no link names the block, and may write it.
  void note_use(size_t block, size_t step);
  /// The block is filled ahead of all steps.
  void note_early(size_t block) { writers_.erase(block); }
  /// The last step that may have written the block.
  std::optional<size_t> writer(size_t block) const;

  /// True if the link joined the chain that wrote its last operand. Otherwise it starts one at `next_step`.
  bool add(Link link, const ChainTarget& target, size_t next_step);
  void add_source(const View& result, std::span<const View> reads, const ChainTarget& target,
                  ChainLowering lower, size_t step);

  /// In the order of their steps.
  std::vector<Draft> take_drafts() { return std::move(drafts_); }

 private:
  Draft* draft_at(std::optional<size_t> step);
  void note_read(size_t block, const Draft* reader);
  bool can_move(const Draft& draft) const;
  void absorb_producers(Draft& draft, const Link& link);

  std::vector<Draft> drafts_;
  std::unordered_map<size_t, size_t> writers_;  // by block
};

/// The part of the draft that leads to the blocks that `is_needed` marks. Nothing if there is none.
std::optional<Chain> chain_of(const ChainFinder::Draft& draft, const std::function<bool(size_t)>& is_needed);

}  // namespace shapewright::exec
