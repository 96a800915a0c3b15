// The field numbers of onnx.proto that the engine interprets. All other fields pass through as bytes.
#pragma once

#include <cstdint>

namespace shapewright::onnx {

// clang-format off
struct ModelProto {
  enum : uint32_t { ir_version = 1, graph = 7, opset_import = 8, metadata_props = 14, training_info = 20,
                    functions = 25 };
};
struct OperatorSetId {
  enum : uint32_t { domain = 1, version = 2 };
};
struct StringEntry {
  enum : uint32_t { key = 1, value = 2 };
};
struct GraphProto {
  enum : uint32_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13,
                    quantization_annotation = 14, sparse_initializer = 15 };
};
struct TrainingInfoProto {
  enum : uint32_t { initialization = 1, algorithm = 2, initialization_binding = 3, update_binding = 4 };
};
struct TensorAnnotation {
  enum : uint32_t { tensor_name = 1, quant_parameter_tensor_names = 2 };
};
struct FunctionProto {
  enum : uint32_t { name = 1, input = 4, output = 5, attribute = 6, node = 7, opset_import = 9, domain = 10,
                    attribute_proto = 11, value_info = 12, overload = 13 };
};
struct NodeProto {
  enum : uint32_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8,
                    device_configurations = 10 };
};
struct NodeDeviceConfigurationProto {
  enum : uint32_t { sharding_spec = 2 };
};
struct ShardingSpecProto {
  enum : uint32_t { tensor_name = 1 };
};
struct AttributeProto {
  enum : uint32_t { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9,
                    tensors = 10, graphs = 11, tp = 14, type = 20, ref_attr_name = 21, sparse_tensor = 22,
                    sparse_tensors = 23 };
};
struct AttributeType {
  enum : int32_t { undefined, real, integer, string, tensor, graph, reals, integers, strings, tensors, graphs,
                   sparse_tensor, sparse_tensors, type, types };
};
struct ValueInfoProto {
  enum : uint32_t { name = 1, type = 2 };
};
struct TypeProto {
  enum : uint32_t { tensor_type = 1, sequence_type = 4, map_type = 5, sparse_tensor_type = 8,
                    optional_type = 9 };
};
struct ShapeProto {
  enum : uint32_t { dim = 1 };
};
struct Dimension {
  enum : uint32_t { dim_value = 1, dim_param = 2 };
};
struct TensorProto {
  enum : uint32_t { dims = 1, data_type = 2, float_data = 4, int32_data = 5, string_data = 6, int64_data = 7,
                    name = 8, raw_data = 9, double_data = 10, uint64_data = 11, external_data = 13,
                    data_location = 14 };
};
struct SparseTensorProto {
  enum : uint32_t { values = 1, indices = 2, dims = 3 };
};
// clang-format on

inline constexpr int64_t kExternalLocation = 1;

}  // namespace shapewright::onnx
