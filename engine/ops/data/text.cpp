// Ops on strings, and the decoder of image files.
#include <algorithm>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

void concatenate(OpContext& op) {
  op.set_element(0, ElementType::string);
  op.set_shape(0, broadcast_inputs(op));
}

void split(OpContext& op) {
  op.set_element(0, ElementType::string);
  op.set_type(1, Type::tensor(ElementType::int64, op.type(0).shape));
  Shape shape = op.shape(0);
  shape.push_back(op.fresh_size(Freshness::data));
  op.set_shape(0, shape);
}

/// Drops stop words, and leaves one empty string if that is all of them.
void normalize(OpContext& op) {
  op.set_element(0, ElementType::string);
  Shape shape = op.shape(0, 1, 2);
  if (shape.size() == 2) shape[0] = op.require_equal(shape[0], 1, "the rows and the one row allowed");
  op.require(gt(shape.back(), 0), "it has no strings");
  if (list_length(op, "stopwords") > 0) shape.back() = op.fresh_size(Freshness::data, 1, shape.back());
  op.set_shape(0, shape);
}

void count_grams(OpContext& op) {
  op.set_element(0, ElementType::float32);
  const auto places = op.ints_attribute("ngram_indexes").value_or(std::vector<int64_t>{});
  if (places.empty() || std::ranges::min(places) < 0) {
    throw CannotRun{"attribute 'ngram_indexes' must be a list of positions"};
  }
  const Expr width = Expr(std::ranges::max(places)) + 1;
  const Shape& input = op.shape(0, 0, 2);
  op.set_shape(0, input.size() == 2 ? Shape{input[0], width} : Shape{width});
}

void decode_image(OpContext& op) {
  Shape shape = op.fresh_shape(2, Freshness::data);
  shape.emplace_back(op.string_attribute("pixel_format", "RGB") == "Grayscale" ? 1 : 3);
  op.set_tensor(0, ElementType::uint8, shape);
}

}  // namespace

OpList text_ops() {
  static constexpr Op kOps[] = {
      {"StringConcat", concatenate},
      {"StringSplit", split},
      {"StringNormalizer", normalize},
      {"RegexFullMatch",
       [](OpContext& op) { op.set_type(0, Type::tensor(ElementType::boolean, op.type(0).shape)); }},
      {"TfIdfVectorizer", count_grams},
      {"ImageDecoder", decode_image},
  };
  return kOps;
}

}  // namespace shapewright
