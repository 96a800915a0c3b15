#include "engine/formats/onnx/onnx_type.h"

#include <algorithm>
#include <array>

#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx_schema.h"

namespace shapewright {
namespace {

using namespace onnx;

/// A kind's field in TypeProto, and the fields of its own message; 0 for one that it lacks.
struct Layout {
  TypeKind kind;
  uint32_t field;
  uint32_t element;
  uint32_t shape;
  uint32_t inner;
};

constexpr std::array<Layout, 5> kLayouts{{
    {TypeKind::tensor, TypeProto::tensor_type, 1, 2, 0},
    {TypeKind::sparse_tensor, TypeProto::sparse_tensor_type, 1, 2, 0},
    {TypeKind::sequence, TypeProto::sequence_type, 0, 0, 1},
    {TypeKind::optional, TypeProto::optional_type, 0, 0, 1},
    {TypeKind::map, TypeProto::map_type, 1, 0, 2},
}};

/// Keeps the unknown fields of a nested message as a second occurrence of it, which readers merge.
void keep_nested(std::string& unparsed, uint32_t number, const std::string& fields) {
  if (fields.empty()) return;
  MessageWriter wrapped;
  wrapped.bytes(number, fields);
  unparsed += wrapped.joined();
}

AnnotatedDim read_dim(std::string_view message) {
  AnnotatedDim dim;
  for (FieldReader field(message); field.next();) {
    if (field.number() == Dimension::dim_value) {
      dim.value = field.integer();
      dim.name.clear();
    } else if (field.number() == Dimension::dim_param) {
      dim.name = field.bytes();
      dim.value.reset();
    } else {
      dim.unparsed += field.whole();
    }
  }
  return dim;
}

/// Returns the unknown fields.
std::string read_shape(std::string_view message, std::vector<AnnotatedDim>& dims) {
  constexpr size_t kUsualRank = 4;
  dims.reserve(kUsualRank);
  std::string unknown;
  for (FieldReader field(message); field.next();) {
    if (field.number() == ShapeProto::dim) {
      dims.push_back(read_dim(field.bytes()));
    } else {
      unknown += field.whole();
    }
  }
  return unknown;
}

void read_kind(std::string_view message, const Layout& layout, Annotation& annotation, int depth) {
  if (annotation.kind != layout.kind) {
    annotation = {layout.kind, ElementType::unknown, std::nullopt, {}, std::move(annotation.unparsed)};
    annotation.inner.resize(layout.inner != 0 ? 1 : 0);
  }
  std::string unknown;
  for (FieldReader field(message); field.next();) {
    if (field.number() == layout.element) {
      annotation.element = static_cast<ElementType>(field.integer());
    } else if (field.number() == layout.shape) {
      if (!annotation.dims) annotation.dims.emplace();
      keep_nested(unknown, layout.shape, read_shape(field.bytes(), *annotation.dims));
    } else if (field.number() == layout.inner) {
      read_type(field.bytes(), annotation.inner[0], depth + 1);
    } else {
      unknown += field.whole();
    }
  }
  keep_nested(annotation.unparsed, layout.field, unknown);
}

void write_shape(MessageWriter& out, const std::vector<AnnotatedDim>& dims) {
  for (const AnnotatedDim& dim : dims) {
    out.message(ShapeProto::dim, [&] {
      if (dim.value) {
        out.integer(Dimension::dim_value, *dim.value);
      } else {
        out.bytes_unless_empty(Dimension::dim_param, dim.name);
      }
      out.fields(dim.unparsed);
    });
  }
}

}  // namespace

void read_type(std::string_view message, Annotation& annotation, int depth) {
  if (depth > kDeepestNesting) throw Error(nesting_message());
  for (FieldReader field(message); field.next();) {
    const auto* layout = std::ranges::find(kLayouts, field.number(), &Layout::field);
    if (layout == kLayouts.end()) {
      annotation.unparsed += field.whole();
    } else {
      read_kind(field.bytes(), *layout, annotation, depth);
    }
  }
}

void write_type(MessageWriter& out, const Annotation& annotation) {
  const auto* layout = std::ranges::find(kLayouts, annotation.kind, &Layout::kind);
  if (layout != kLayouts.end()) {
    out.message(layout->field, [&] {
      if (layout->element != 0 && annotation.element != ElementType::unknown) {
        out.integer(layout->element, static_cast<int32_t>(annotation.element));
      }
      if (layout->shape != 0 && annotation.dims) {
        out.message(layout->shape, [&] { write_shape(out, *annotation.dims); });
      }
      if (layout->inner != 0 && !annotation.inner.empty() && !is_blank(annotation.inner[0])) {
        out.message(layout->inner, [&] { write_type(out, annotation.inner[0]); });
      }
    });
  }
  out.fields(annotation.unparsed);
}

}  // namespace shapewright
