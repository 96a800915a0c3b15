#include "engine/ir/checkpoint.h"

#include <algorithm>

namespace shapewright {

Checkpoint::Checkpoint(Model& model)
    : model_(model),
      regions_(model.regions_.begin(), model.regions_.end()),
      nodes_(model.nodes_.begin(), model.nodes_.end()),
      values_(model.values_.begin(), model.values_.end()),
      opsets_(model.opsets),
      requirements_(model.requirements),
      next_suffix_(model.next_suffix_) {}

void Checkpoint::restore() const {
  std::for_each(std::ranges::copy(nodes_, model_.nodes_.begin()).out, model_.nodes_.end(),
                [](Node& later) { later.region = nullptr; });
  std::for_each(std::ranges::copy(values_, model_.values_.begin()).out, model_.values_.end(),
                [](Value& later) { later.name.clear(); });
  for (const Region& saved : regions_) {
    std::list<Node*>& nodes = (model_.regions_[saved.id] = saved).nodes;
    for (auto place = nodes.begin(); place != nodes.end(); ++place) (*place)->position = place;
  }
  model_.opsets = opsets_;
  model_.requirements = requirements_;
  model_.names_.clear();
  model_.named_ = 0;
  model_.next_suffix_ = next_suffix_;
}

}  // namespace shapewright
