// ONNX's TensorProto and SparseTensorProto, read and written.
#pragma once

#include "engine/formats/onnx/external_data.h"
#include "engine/formats/onnx/weights_apart.h"
#include "engine/formats/onnx/wire.h"
#include "engine/ir/tensor.h"

namespace shapewright {

/// Where the data of a model's tensors lies.
struct TensorSource {
  MappedFile model_file;
  DataReader external;
  WeightsApart apart = {};
};

/// With `name`, the tensor's name goes there. Without, it stays among the unparsed fields. `raw_data`
/// stands for the field of that name.
Tensor read_tensor(std::string_view message, TensorSource& source, std::string* name = nullptr,
                   bool may_be_absent = false, const MappedFile* raw_data = nullptr);
SparseTensor read_sparse_tensor(std::string_view message, TensorSource& source, std::string* name = nullptr);

/// Without `external`, all data goes in the message.
void write_tensor(MessageWriter& out, const Tensor& tensor, std::string_view name, DataWriter* external);
void write_sparse_tensor(MessageWriter& out, const SparseTensor& sparse, std::string_view name);

/// A StringStringEntryProto.
std::pair<std::string_view, std::string_view> read_entry(std::string_view message);
void write_entry(MessageWriter& out, uint32_t number, std::string_view key, std::string_view value);

}  // namespace shapewright
