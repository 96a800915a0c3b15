// Reads `--shape`, in our own spelling and in those of other tools.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// What one entry of a `--shape` says of one tensor, with a word for each of its axes.
struct GivenShape {
  Value* tensor;
  std::vector<std::string> dims;
  std::string option;  // for messages: "the given shape 'x=1,3'"
};

/// An entry names one of `inputs` or `others`, or a dimension of the inputs. An input whose rank is not
/// stated gets the one that is given. Throws Error.
std::vector<GivenShape> read_shapes(std::span<const std::string> options, std::span<Value* const> inputs,
                                    std::span<Value* const> others = {});

/// "the known ones are a, b", for a message about a name that is not among them.
std::string known_names(std::span<const std::string> names);

}  // namespace shapewright
