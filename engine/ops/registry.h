// The table of op definitions. Each family's file adds its own ops; see families.h.
#pragma once

#include <map>
#include <string_view>
#include <unordered_map>

#include "engine/ops/context.h"

namespace shapewright {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

/// States an op's requirements and outputs, for every version of it: `OpContext::opset` tells which.
using OpDefinition = void (*)(OpContext&);

class OpRegistry {
 public:
  using Ops = std::unordered_map<std::string_view, OpDefinition>;
  using Domains = std::map<std::string_view, Ops>;

  /// The names are literals, and are not copied.
  void add(std::string_view op, OpDefinition definition, std::string_view domain = "");
  void add_all(std::initializer_list<std::string_view> ops, OpDefinition definition,
               std::string_view domain = "");
  /// Null for an op that is not known. `If`, `Loop` and `Scan` are not here: their meaning is their regions'.
  OpDefinition find(std::string_view domain, std::string_view op) const;
  const Domains& domains() const { return domains_; }

 private:
  Domains domains_;
};

const OpRegistry& builtin_ops();

}  // namespace shapewright
