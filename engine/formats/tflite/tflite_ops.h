// TFLite's builtin ops and types, as TensorFlow's.
#pragma once

#include "engine/formats/tensorflow/source_graph.h"
#include "engine/formats/tflite/flat_table.h"

namespace shapewright::convert {

/// `unknown` for one that we have no use for, such as a string or a resource.
sw::ElementType tflite_element(int64_t type);

/// Sets the op, the spelling and the attributes of a node that has its inputs.
void describe_builtin(int64_t code, const FlatTable& options, SourceNode& node);

}  // namespace shapewright::convert
