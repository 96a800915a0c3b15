// The model that a command is given, in any format that we read.
#pragma once

#include "tools/cli/commands.h"

namespace shapewright {

/// ONNX, the text form, TFLite or a frozen GraphDef, told apart by content. An Error names the file.
std::unique_ptr<Model> read_input(const GraphFlags& flags);

}  // namespace shapewright
