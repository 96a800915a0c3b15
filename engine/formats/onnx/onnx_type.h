// ONNX's TypeProto, read and written.
#pragma once

#include "engine/formats/onnx/wire.h"
#include "engine/ir/type.h"

namespace shapewright {

/// Merges `message` into `annotation`, as protobuf does with a field that occurs twice.
void read_type(std::string_view message, Annotation& annotation, int depth = 0);

void write_type(MessageWriter& out, const Annotation& annotation);

/// Whether the annotation says nothing at all.
inline bool is_blank(const Annotation& annotation) {
  return annotation.kind == TypeKind::unknown && annotation.unparsed.empty();
}

}  // namespace shapewright
