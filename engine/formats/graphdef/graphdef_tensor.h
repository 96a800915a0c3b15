// TensorFlow's `DataType`, `TensorShapeProto` and `TensorProto`.
#pragma once

#include "engine/formats/tensorflow/import.h"

namespace shapewright::convert {

/// `unknown` for one that we have no use for, such as a string or a resource.
sw::ElementType graphdef_element(int64_t type);
/// Nothing if the rank is not known.
std::optional<std::vector<int64_t>> read_shape_proto(std::string_view message);
/// Nothing for a type that we have no use for. `message` lies in `file`.
std::optional<sw::Tensor> read_tensor_proto(std::string_view message, const SourceFile& file);

}  // namespace shapewright::convert
