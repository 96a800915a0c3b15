// What a node computes, apart from its operands and its regions, as text that is equal for equal functions.
#pragma once

#include "engine/ops/context.h"

namespace shapewright::proof {

/// Defaults are left out, and so is the opset of an op whose meaning it does not change. The attributes in
/// `without` do not count.
std::string signature_of(const OpContext& op, std::initializer_list<std::string_view> without = {});

}  // namespace shapewright::proof
