#include "engine/rewrite/targets/quantised.h"

#include "engine/ops/op.h"

namespace shapewright {
namespace {

bool may_be_dropped(const Node& node) { return node.is("Identity") || node.is("Dropout") || node.is("Cast"); }

}  // namespace

bool moves_data(const Node& node) {
  return has_trait(node, Trait::moves_elements) || has_trait(node, Trait::reshape) ||
         has_trait(node, Trait::slice) || has_trait(node, Trait::indexed);
}

bool follows_dequantize(const Value* value) {
  while (value && value->producer && may_be_dropped(*value->producer)) value = value->producer->input(0);
  return value && value->producer && value->producer->op == "DequantizeLinear";
}

bool precedes_quantize(const Value* value) {
  for (std::vector pending{value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    if (!next) continue;
    for (const Use use : next->uses) {
      const Node& reader = *use.node;
      if (use.index != 0 || reader.outputs.empty()) continue;
      if (reader.op == "QuantizeLinear") return true;
      // The range of the quantised type may do the work of a clamp.
      if (may_be_dropped(reader) || reader.is("Relu") || reader.is("Clip"))
        pending.push_back(reader.outputs[0]);
    }
  }
  return false;
}

}  // namespace shapewright
