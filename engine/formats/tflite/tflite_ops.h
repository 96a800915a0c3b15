// TFLite's operators, as TensorFlow's.
#pragma once

#include "engine/formats/tensorflow/source_graph.h"
#include "engine/formats/tflite/flat_table.h"

namespace shapewright::convert {

/// Sets the op, the spelling and the attributes of a node that has its inputs. `table` is its operator.
void describe_builtin(int64_t code, const FlatTable& table, SourceNode& node);

}  // namespace shapewright::convert
