#pragma once

#include "shapewright/parts.h"
#include "tools/python/binding/casts.h"

namespace sw::python {

/// Of what `_protos.parts_of` gives. It refers to those `bytes`, and copies none.
detail::ModelParts parts_of(nb::handle model, const nb::dict& weights);
/// An onnx.ModelProto. If `graph` is the last handle, its weights go one by one as they are copied.
nb::object proto_of(Graph graph);

}  // namespace sw::python
