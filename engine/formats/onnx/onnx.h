// A whole ONNX model, read and written.
#pragma once

#include "engine/formats/onnx/onnx_tensor.h"
#include "engine/ir/model.h"

namespace shapewright {

/// Throws WireError if the bytes are no ModelProto, and Error if the model is not sound.
std::unique_ptr<Model> read_onnx(TensorSource& source);

/// The message refers to the model's weights. Without `external`, they all go in it.
MessageWriter write_onnx(const Model& model, DataWriter* external);

}  // namespace shapewright
