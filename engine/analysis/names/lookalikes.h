// ONNX Runtime gives a tensor the memory of an earlier one whose annotation reads the same, and stops if it
// does not fit. So two tensors whose shapes are only spelled alike must not be annotated alike.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

/// An axis that a `Reshape` takes a size from. It reads like the same axis of the tensor that is reshaped, so
/// ONNX Runtime would copy that one instead, but it is another size.
struct Namesake {
  Value* tensor;
  size_t axis;
};
std::vector<Namesake> namesakes_in_target(const Node& reshape);

/// Appends a Python comment to the name of a size, if it has one. The mark is doubled, since an importer
/// may read a single one as an operator.
void add_comment(AnnotatedDim& dim, const std::string& comment);

/// Of the shapes that share an annotation, the commonest keeps it. In each other, a size that differs gets a
/// Python comment: `batch ##2`. The graph's inputs and outputs have memory of their own, and stay plain.
/// A namesake gets such a comment too, unless both tensors are inputs.
void mark_lookalikes(const Model& model);

}  // namespace shapewright
