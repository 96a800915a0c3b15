// What the spec and ONNX Runtime's CPU kernels have: each op's versions and attributes, and the element types
// of its data. tools/schema/generate.py writes the data.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// Whether the table speaks of this op, at any version.
bool has_schema(std::string_view domain, std::string_view op);

/// What we do not know about the op at this opset, or about the attributes. Empty if we know it all, and for
/// a domain that the table lacks. An opset of 0, that of a domain which is not imported, is the newest.
std::string what_is_unknown(std::string_view domain, std::string_view op, int64_t opset,
                            std::span<const Attribute> attributes);

enum class Support : uint8_t { none, spec_only, runtime };

/// Who has this op of the default domain for data of that type. The data is the first input, but the second
/// of a `Where` and the output of an op without inputs. None at an opset that we do not know.
Support support_of(std::string_view op, int64_t opset, const Type& data);

}  // namespace shapewright
