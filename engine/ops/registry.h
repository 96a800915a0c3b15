// The table of op definitions. Each family's file adds its own ops; see families.h.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/ops/context.h"

namespace shapewright {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

/// States an op's requirements and outputs, for every version of it: `OpContext::opset` tells which.
using OpDefinition = void (*)(OpContext&);

class OpRegistry {
 public:
  using Ops = std::map<std::string, OpDefinition, std::less<>>;
  using Domains = std::map<std::string, Ops, std::less<>>;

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
