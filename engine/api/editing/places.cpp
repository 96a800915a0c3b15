#include "engine/api/editing/places.h"

namespace shapewright {
namespace {

/// Node ids have 32 bits, so no place leaves uint64.
constexpr uint64_t kGap = uint64_t{1} << 30;

}  // namespace

uint64_t Places::of(const Node& node) {
  if (&node == node.region->exit) return UINT64_MAX;
  if (const auto found = places_.find(&node); found != places_.end()) return found->second;
  const std::list<Node*>& nodes = node.region->nodes;
  auto next = nodes.end();
  while (next != nodes.begin() && !places_.contains(*std::prev(next))) --next;
  for (uint64_t place = next == nodes.begin() ? 0 : places_.at(*std::prev(next)); next != nodes.end(); ++next)
    places_[*next] = place += kGap;
  return places_.at(&node);
}

/// Where there is no room, the next few are spread out. Asking for a square's worth keeps that rare.
void Places::note_move(const Node& node) {
  const std::list<Node*>& nodes = node.region->nodes;
  uint64_t place = &node == nodes.front() ? 0 : of(**std::prev(node.position));
  auto end = std::next(node.position);
  uint64_t gaps = 2;
  for (; end != nodes.end() && of(**end) - place <= gaps * gaps; ++end) ++gaps;
  const uint64_t gap = end == nodes.end() ? kGap : (of(**end) - place) / gaps;
  for (auto next = node.position; next != end; ++next) places_[*next] = place += gap;
}

Node* lifted(Node* node, const Region& region) {
  while (node && node->region != &region) node = node->region ? node->region->parent : nullptr;
  return node;
}

}  // namespace shapewright
