#include "engine/runtime/plan/chain.h"

#include <algorithm>

#include "engine/runtime/plan/loops.h"

namespace shapewright::exec {
namespace {

using Draft = ChainFinder::Draft;

void add_cut(Dims& cuts, int64_t cut) {
  const auto place = std::ranges::lower_bound(cuts, cut);
  if (place == cuts.end() || *place != cut) cuts.insert(place, cut);
}

Dims cuts_of(const Link& link) {
  Dims cuts{link.result.size()};
  for (const View& operand : link.operands) {
    int64_t cut = link.result.size();
    for (const Loop& loop : merge_loops({&operand.layout, 1})) {
      add_cut(cuts, cut);
      cut /= loop.count;
    }
  }
  return cuts;
}

template <class Links>
auto find_producer(const Links& links, const View& view) {
  return std::ranges::find(links, view.block, [](const Link& link) { return link.result.block; });
}

/// The cuts of the draft with `links` in it, unless one pass cannot compute both.
std::optional<Dims> joint_cuts(const Draft& draft, std::span<const Link> links, const Dims& their_cuts) {
  if (their_cuts.back() != draft.cuts.back() || draft.links.size() + links.size() > draft.target->most_links)
    return std::nullopt;
  size_t inputs = 0;
  for (const std::span<const Link> some : {std::span<const Link>(draft.links), links}) {
    for (const Link& link : some) {
      for (const View& operand : link.operands) {
        const bool is_inner = find_producer(draft.links, operand) != draft.links.end() ||
                              find_producer(links, operand) != links.end();
        // As large as its block and dense, it reads each element just when that is made.
        if (is_inner && !operand.layout.is_dense()) return std::nullopt;
        inputs += is_inner ? 0 : 1;
      }
    }
  }
  Dims cuts = draft.cuts;
  for (const int64_t cut : their_cuts) add_cut(cuts, cut);
  const bool nests =
      std::ranges::adjacent_find(cuts, [](int64_t a, int64_t b) { return b % a != 0; }) == cuts.end();
  if (!nests || cuts[0] < draft.source_width || cuts.size() > draft.target->most_axes ||
      inputs > draft.target->most_inputs)
    return std::nullopt;
  return cuts;
}

Dims dims_of(Dims cuts) {
  for (size_t index = cuts.size(); index-- > 1;) cuts[index] /= cuts[index - 1];
  std::ranges::reverse(cuts);
  return cuts;
}

std::vector<Link> live_links(const Draft& draft, const std::function<bool(size_t)>& is_needed) {
  std::vector<Link> live;
  std::vector<size_t> read;
  for (size_t index = draft.links.size(); index-- > 0;) {
    const Link& link = draft.links[index];
    if (!is_needed(link.result.block) && std::ranges::count(read, link.result.block) == 0) continue;
    live.push_back(link);
    for (const View& operand : link.operands) read.push_back(operand.block);
  }
  std::ranges::reverse(live);
  return live;
}

}  // namespace

std::optional<size_t> ChainFinder::writer(size_t block) const {
  const auto found = writers_.find(block);
  return found == writers_.end() ? std::nullopt : std::optional(found->second);
}

Draft* ChainFinder::draft_at(std::optional<size_t> step) {
  if (!step) return nullptr;
  const auto found = std::ranges::lower_bound(drafts_, *step, {}, &Draft::step);
  return found != drafts_.end() && found->step == *step ? &*found : nullptr;
}

void ChainFinder::note_read(size_t block, const Draft* reader) {
  if (Draft* draft = draft_at(writer(block)); draft && draft != reader) draft->is_read = true;
}

void ChainFinder::note_use(size_t block, size_t step) {
  note_read(block, nullptr);
  writers_[block] = step;
}

bool ChainFinder::can_move(const Draft& draft) const {
  const auto is_unchanged = [&](const View& operand) { return writer(operand.block) <= draft.step; };
  return !draft.is_read && draft.source_width == 0 && std::ranges::all_of(draft.links, [&](const Link& link) {
    return std::ranges::all_of(link.operands, is_unchanged);
  });
}

/// Moves the earlier chains that only `link`, the draft's last, has read so far into the draft.
void ChainFinder::absorb_producers(Draft& draft, const Link& link) {
  for (const View& operand : link.operands) {
    Draft* other = draft_at(writer(operand.block));
    if (!other || other == &draft || other->target != draft.target || !can_move(*other)) continue;
    const std::optional<Dims> cuts = joint_cuts(draft, other->links, other->cuts);
    if (!cuts) continue;
    draft.cuts = *cuts;
    for (const Link& moved : other->links) writers_[moved.result.block] = draft.step;
    draft.links.insert(draft.links.end() - 1, other->links.begin(), other->links.end());
    other->links.clear();
  }
}

bool ChainFinder::add(Link link, const ChainTarget& target, size_t next_step) {
  std::optional<size_t> ready;
  for (const View& operand : link.operands) ready = std::max(ready, writer(operand.block));
  const Dims cuts = cuts_of(link);
  Draft* draft = draft_at(ready);
  const auto joint = draft && draft->target == &target ? joint_cuts(*draft, {&link, 1}, cuts) : std::nullopt;
  if (!joint) draft = &drafts_.emplace_back(Draft{next_step, &target, target.lower, {}, {}});
  draft->cuts = joint.value_or(cuts);
  draft->links.push_back(link);
  writers_[link.result.block] = draft->step;
  absorb_producers(*draft, link);
  for (const View& operand : link.operands) note_read(operand.block, draft);
  return joint.has_value();
}

void ChainFinder::add_source(const View& result, std::span<const View> reads, const ChainTarget& target,
                             ChainLowering lower, size_t step) {
  for (const View& view : reads) note_read(view.block, nullptr);
  Dims cuts{result.dims().back()};
  add_cut(cuts, result.size());
  drafts_.push_back({step, &target, std::move(lower), {{Chain::kSource, result, {}}}, cuts, cuts[0]});
  writers_[result.block] = step;
}

std::optional<Chain> chain_of(const Draft& draft, const std::function<bool(size_t)>& is_needed) {
  const std::vector<Link> links = live_links(draft, is_needed);
  if (links.empty()) return std::nullopt;
  Chain chain{dims_of(draft.cuts), {}, {}, {}};
  const auto in_chain = [&](const View& view) { return view.with(view.layout.reshaped(chain.dims).value()); };
  for (const Link& link : links) {
    for (const View& operand : link.operands) {
      if (find_producer(links, operand) != links.end()) continue;
      View input = in_chain(operand);
      if (std::ranges::count(chain.inputs, input) == 0) chain.inputs.push_back(std::move(input));
    }
  }
  for (const Link& link : links) {
    if (is_needed(link.result.block))
      chain.outputs.push_back({chain.inputs.size() + chain.instructions.size(), in_chain(link.result)});
    chain.instructions.push_back({link.function, link.result.element, {}});
    for (const View& operand : link.operands) {
      const auto producer = find_producer(links, operand);
      chain.instructions.back().operands.push_back(producer != links.end()
                                                       ? producer - links.begin() + std::ssize(chain.inputs)
                                                       : std::ranges::find(chain.inputs, in_chain(operand)) -
                                                             chain.inputs.begin());
    }
  }
  return chain;
}

}  // namespace shapewright::exec
