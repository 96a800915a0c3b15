#include "engine/formats/onnx/weights_apart.h"

#include <protozero/varint.hpp>

#include "engine/formats/onnx/onnx_schema.h"
#include "engine/formats/onnx/wire.h"

namespace shapewright {
namespace {

/// Of a string or a message in a field whose number is below 16.
uint64_t field_size(uint64_t length) { return 1 + protozero::length_of_varint(length) + length; }

}  // namespace

uint64_t size_with(std::string_view model, const WeightsApart& weights) {
  if (weights.empty()) return model.size();
  const std::string_view graph = fields_of(model, onnx::ModelProto::graph).at(0);
  const std::vector<std::string_view> tensors = fields_of(graph, onnx::GraphProto::initializer);
  uint64_t growth = 0;
  for (const auto& [place, data] : weights) {
    const size_t bare = tensors.at(place).size();
    growth += field_size(bare + field_size(data.bytes.size())) - field_size(bare);
  }
  return model.size() + field_size(graph.size() + growth) - field_size(graph.size());
}

}  // namespace shapewright
