// What was proved for a step, put shortly.
#pragma once

#include "engine/rewrite/editor/history.h"

namespace shapewright::dump {

/// One claim for all axes of which the same was proved.
std::vector<Claim> condensed(std::span<const Claim> claims);

/// `'length >= 1' on axis 1: seq >= 1, by intervals`
std::string claim_text(const Claim& claim);

}  // namespace shapewright::dump
