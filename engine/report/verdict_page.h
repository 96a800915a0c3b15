// The page of `verify`: the two graphs side by side, opened where they part.
#pragma once

#include "engine/analysis/analysis.h"
#include "shapewright/verify.h"

namespace shapewright::dump {

struct Compared {
  const Model& model;
  const Analysis* analysis;  // null if it could not be inferred
  std::string path;
};

/// Names of tensors of the first model and of the second. One of the two may be empty.
using NamePairs = std::vector<std::pair<std::string, std::string>>;

/// Tensors stand side by side if they are in `partners`, or else have one name. It opens at the first pair.
std::string verdict_html(const sw::Verification& found, const Compared& first, const Compared& second,
                         const NamePairs& partners);

}  // namespace shapewright::dump
