#include "engine/analysis/facts/stored_origin.h"

#include <fmt/format.h>

#include <boost/crc.hpp>

namespace shapewright {
namespace {

uint32_t checksum(std::string_view text) {
  boost::crc_32_type crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

/// Weights count by their shapes, and what could be a size by its value too.
uint32_t checksum(const Tensor& tensor) {
  std::string text;
  for (const int64_t dim : tensor.dims)
    text.append(text.empty() ? "" : ",").append(fmt::format_int(dim).c_str());
  if (tensor.element == ElementType::int64 && tensor.size() <= kLargestContents)
    text.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
  return checksum(text);
}

}  // namespace

std::string fingerprint(const Model& model) {
  uint32_t sum = 0;  // so that no order matters
  for (const Value* input : model.graph->inputs) {
    if (input->initializer || !input->annotation.dims) continue;
    for (size_t axis = 0; const AnnotatedDim& dim : *input->annotation.dims)
      sum += checksum(fmt::format("{}={}{}", axis_name(*input, axis++), dim.value.value_or(-1), dim.name));
  }
  for_each_node(*model.graph, [&](const Node& node) {
    sum += checksum(node.op);
    for (const Value* input : node.inputs) {
      if (input && input->initializer) sum += checksum(*input->initializer);
    }
    if (const auto* value = node.attribute<std::shared_ptr<const Tensor>>("value")) sum += checksum(**value);
  });
  return fmt::format("{:08x}", sum);
}

std::string fingerprint(std::string_view facts) { return fmt::format("{:08x}", checksum(facts)); }

std::string axis_name(const Value& input, size_t axis) { return fmt::format("{}:{}", input.name, axis); }

}  // namespace shapewright
