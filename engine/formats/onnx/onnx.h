// A whole ONNX model: read, written, and put on disk with its data file.
#pragma once

#include <set>

#include "engine/formats/onnx/onnx_tensor.h"
#include "engine/ir/model.h"

namespace shapewright {

/// Throws WireError if the bytes are no ModelProto, and Error if the model is not sound.
std::unique_ptr<Model> read_onnx(TensorSource& source);

/// The message refers to the model's weights. Without `external`, they all go in it, but for
/// the large ones that `apart` can take.
MessageWriter write_onnx(const Model& model, DataWriter* external, WeightsApart* apart = nullptr);

/// Puts the model and its data file on disk so that they stay in step and no other model loses its data.
/// Gives the bytes of both. Throws Error, which names the file. docs/files.md says what the data file is
/// called.
uint64_t save_onnx(const Model& model, const std::filesystem::path& path);

/// The locations that the tensors of an ONNX file name. Any file may be asked: reading ends where it stops
/// being ONNX. Weights are skipped, and nothing is mapped, since another program may be writing the file.
std::set<std::string> data_locations(const std::filesystem::path& file);

}  // namespace shapewright
