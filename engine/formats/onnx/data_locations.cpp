// Which data files a model on disk needs, found without loading it.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <fstream>
#include <vector>

#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx.h"
#include "engine/formats/onnx/onnx_schema.h"

namespace shapewright {
namespace {

using namespace onnx;

enum class Message : uint8_t { model, training, function, graph, node, attribute, sparse, tensor, entry };

struct Nesting {
  Message outer;
  uint32_t field;
  Message inner;
};

/// Every way from a model to an entry of `external_data`.
constexpr auto kNestings = std::to_array<Nesting>({
    {Message::model, ModelProto::graph, Message::graph},
    {Message::model, ModelProto::functions, Message::function},
    {Message::model, ModelProto::training_info, Message::training},
    {Message::training, TrainingInfoProto::initialization, Message::graph},
    {Message::training, TrainingInfoProto::algorithm, Message::graph},
    {Message::function, FunctionProto::node, Message::node},
    {Message::function, FunctionProto::attribute_proto, Message::attribute},
    {Message::graph, GraphProto::node, Message::node},
    {Message::graph, GraphProto::initializer, Message::tensor},
    {Message::graph, GraphProto::sparse_initializer, Message::sparse},
    {Message::node, NodeProto::attribute, Message::attribute},
    {Message::attribute, AttributeProto::t, Message::tensor},
    {Message::attribute, AttributeProto::tensors, Message::tensor},
    {Message::attribute, AttributeProto::g, Message::graph},
    {Message::attribute, AttributeProto::graphs, Message::graph},
    {Message::attribute, AttributeProto::sparse_tensor, Message::sparse},
    {Message::attribute, AttributeProto::sparse_tensors, Message::sparse},
    {Message::sparse, SparseTensorProto::values, Message::tensor},
    {Message::sparse, SparseTensorProto::indices, Message::tensor},
    {Message::tensor, TensorProto::external_data, Message::entry},
});

enum WireType : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

class LocationFinder {
 public:
  explicit LocationFinder(const std::filesystem::path& file) : stream_(file, std::ios::binary) {}

  std::set<std::string> find(uint64_t size) {
    open_.push_back({Message::model, size});
    while (!open_.empty() && stream_) {
      if (position_ >= open_.back().end) {
        leave_message();
      } else if (!read_field()) {
        break;
      }
    }
    return std::move(locations_);
  }

 private:
  struct OpenMessage {
    Message kind;
    uint64_t end;
  };

  void leave_message() {
    if (open_.back().kind == Message::entry && key_ == "location") locations_.insert(value_);
    key_.clear();
    value_.clear();
    open_.pop_back();
  }

  /// False if this is no field.
  bool read_field() {
    const auto [kind, end] = open_.back();
    const uint64_t tag = read_varint();
    const uint64_t field = tag >> 3;
    if (field == 0) return false;
    switch (tag & 7) {
      case varint: read_varint(); return true;
      case fixed64: skip(sizeof(uint64_t)); return true;
      case fixed32: skip(sizeof(uint32_t)); return true;
      case delimited: break;
      default: return false;
    }
    const uint64_t length = read_varint();
    if (position_ > end || length > end - position_) return false;
    const auto nesting = std::ranges::find_if(kNestings, [&, outer = kind](const Nesting& way) {
      return way.outer == outer && way.field == field;
    });
    if (nesting != kNestings.end()) {
      open_.push_back({nesting->inner, position_ + length});
    } else if (kind == Message::entry && field <= StringEntry::value && length <= PATH_MAX) {
      std::string& text = field == StringEntry::key ? key_ : value_;
      text.resize(length);
      stream_.read(text.data(), std::ssize(text));
      position_ += length;
    } else {
      skip(length);
    }
    return true;
  }

  uint64_t read_varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint64_t>(stream_.get());
      ++position_;
      value |= (byte & 0x7f) << shift;
      if ((byte & 0x80) == 0) break;
    }
    return value;
  }

  void skip(uint64_t count) {
    position_ += count;
    // A seek drops what is buffered.
    if (count < BUFSIZ) {
      stream_.ignore(static_cast<std::streamsize>(count));
    } else {
      stream_.seekg(static_cast<std::streamoff>(position_));
    }
  }

  std::ifstream stream_;
  uint64_t position_ = 0;
  std::vector<OpenMessage> open_;
  std::string key_;
  std::string value_;
  std::set<std::string> locations_;
};

}  // namespace

std::set<std::string> data_locations(const std::filesystem::path& file) {
  std::error_code not_regular;
  const uintmax_t size = std::filesystem::file_size(file, not_regular);
  if (not_regular || size > kLargestMessage) return {};
  return LocationFinder(file).find(size);
}

}  // namespace shapewright
