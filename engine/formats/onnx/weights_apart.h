// Weights that lie in memory beside an ONNX message, so that none is copied into it.
#pragma once

#include <map>

#include "engine/formats/files/mapped_file.h"

namespace shapewright {

/// The `raw_data` that the message lacks, by the place among the main graph's initializers.
using WeightsApart = std::map<size_t, MappedFile>;

/// The bytes that `model`, a sound ModelProto, would have with the weights in it.
uint64_t size_with(std::string_view model, const WeightsApart& weights);

}  // namespace shapewright
