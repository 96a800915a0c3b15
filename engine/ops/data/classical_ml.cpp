// The ops of ai.onnx.ml: encoders of features, linear models, support vector machines and trees.
#include <algorithm>

#include "engine/ops/control/sequence.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

constexpr ElementType kFloat = ElementType::float32;

/// The number of samples. A vector is one sample.
Expr sample_count(OpContext& op) {
  if (!op.has_shape(0)) return op.fresh_size(Freshness::unknown);
  const Shape& shape = op.shape(0, 1, SIZE_MAX);
  return shape.size() == 1 ? 1 : shape[0];
}

void set_mapped(OpContext& op, ElementType element) {
  op.set_type(0, Type::tensor(element, op.type(0).shape));
}

ElementType label_element(const OpContext& op) {
  return list_length(op, "classlabels_strings") > 0 ? ElementType::string : ElementType::int64;
}

int64_t label_count(const OpContext& op) {
  return std::max({list_length(op, "classlabels_strings"), list_length(op, "classlabels_ints"),
                   list_length(op, "classlabels_int64s")});
}

/// Maps strings to integers and integers to strings.
void swap_strings_and_integers(OpContext& op) {
  const ElementType from = op.element(0);
  const ElementType to = from == ElementType::string ? ElementType::int64 : ElementType::string;
  set_mapped(op, from == ElementType::unknown ? from : to);
}

void label_encoder(OpContext& op) {
  if (op.opset() < 2) return swap_strings_and_integers(op);
  if (const auto* values = op.node().attribute<std::shared_ptr<const Tensor>>("values_tensor")) {
    return set_mapped(op, (*values)->element);
  }
  if (op.has_attribute("values_strings")) return set_mapped(op, ElementType::string);
  set_mapped(op, op.has_attribute("values_int64s") ? ElementType::int64 : kFloat);
}

void one_hot_encoder(OpContext& op) {
  op.set_element(0, kFloat);
  Shape shape = op.shape(0);
  shape.emplace_back(std::max(list_length(op, "cats_int64s"), list_length(op, "cats_strings")));
  op.set_shape(0, shape);
}

void extract_features(OpContext& op) {
  op.set_element(0, op.element(0));
  Shape shape = op.shape(0, 1, SIZE_MAX);
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  shape.back() = op.has_shape(1) ? product(op.shape(1)) : op.fresh_size(Freshness::unknown);
  op.set_shape(0, shape);
}

void join_features(OpContext& op) {
  Expr width = 0;
  for (const int64_t part : op.ints_attribute("inputdimensions").value_or(std::vector<int64_t>{})) {
    op.require(ge(part, 0), "attribute 'inputdimensions' has a negative entry");
    width += part;
  }
  op.set_tensor(0, kFloat, {sample_count(op), width});
}

void vectorize_map(OpContext& op) {
  const Type& map = op.type(0);
  op.set_tensor(0, map.inner.empty() ? ElementType::unknown : map.inner[0].element,
                {1, std::max(list_length(op, "string_vocabulary"), list_length(op, "int64_vocabulary"))});
}

void cast_map(OpContext& op) {
  const std::string to = op.string_attribute("cast_to", "TO_FLOAT");
  const ElementType element = to == "TO_STRING"  ? ElementType::string
                              : to == "TO_INT64" ? ElementType::int64
                                                 : kFloat;
  const bool dense = op.string_attribute("map_form", "DENSE") == "DENSE";
  op.set_tensor(0, element,
                {1, dense ? op.fresh_size(Freshness::data) : positive_attribute(op, "max_map", 1)});
}

void zip_map(OpContext& op) {
  Type map;
  map.kind = TypeKind::map;
  map.element = label_element(op);
  map.inner = {Type::tensor(kFloat, Shape{})};
  op.set_type(0, sequence_like(std::move(map), sample_count(op)));
}

/// Outputs: the label of each sample, and its scores.
void classify(OpContext& op, Expr scores) {
  const Expr samples = sample_count(op);
  op.set_tensor(0, label_element(op), {samples});
  op.set_tensor(1, kFloat, {samples, scores});
}

/// One line between two labels still scores both.
void linear_classifier(OpContext& op) {
  const int64_t lines = list_length(op, "intercepts");
  classify(op, lines == 0 || (lines == 1 && label_count(op) == 2) ? label_count(op) : lines);
}

/// Support vectors score each pair of classes, unless the scores are turned into probabilities.
void vector_classifier(OpContext& op) {
  const Expr classes = label_count(op);
  const auto vectors = op.ints_attribute("vectors_per_class").value_or(std::vector<int64_t>{});
  const bool by_pairs = std::ranges::any_of(vectors, [](int64_t count) { return count > 0; }) &&
                        list_length(op, "prob_a") == 0 && label_count(op) > 2;
  classify(op, by_pairs ? floor_div(classes * (classes - 1), 2) : classes);
}

void regress(OpContext& op, ElementType element, int64_t targets) {
  op.set_tensor(0, element, {sample_count(op), targets});
}

}  // namespace

OpList classical_ml_ops() {
  static constexpr Op kOps[] = {
      {"ai.onnx.ml.Binarizer", like_first_input},
      {"ai.onnx.ml.Imputer", like_first_input},
      {"ai.onnx.ml.Normalizer", [](OpContext& op) { set_mapped(op, kFloat); }},
      {"ai.onnx.ml.Scaler", [](OpContext& op) { set_mapped(op, kFloat); }},
      {"ai.onnx.ml.CategoryMapper", swap_strings_and_integers},
      {"ai.onnx.ml.LabelEncoder", label_encoder},
      {"ai.onnx.ml.OneHotEncoder", one_hot_encoder},
      {"ai.onnx.ml.ArrayFeatureExtractor", extract_features},
      {"ai.onnx.ml.FeatureVectorizer", join_features},
      {"ai.onnx.ml.DictVectorizer", vectorize_map},
      {"ai.onnx.ml.CastMap", cast_map},
      {"ai.onnx.ml.ZipMap", zip_map},
      {"ai.onnx.ml.LinearClassifier", linear_classifier},
      {"ai.onnx.ml.SVMClassifier", vector_classifier},
      {"ai.onnx.ml.TreeEnsembleClassifier", [](OpContext& op) { classify(op, label_count(op)); }},
      {"ai.onnx.ml.LinearRegressor",
       [](OpContext& op) { regress(op, kFloat, positive_attribute(op, "targets", 1)); }},
      {"ai.onnx.ml.SVMRegressor", [](OpContext& op) { regress(op, kFloat, 1); }},
      {"ai.onnx.ml.TreeEnsembleRegressor",
       [](OpContext& op) { regress(op, kFloat, positive_attribute(op, "n_targets")); }},
      {"ai.onnx.ml.TreeEnsemble",
       [](OpContext& op) { regress(op, op.element(0), positive_attribute(op, "n_targets")); }},
  };
  return kOps;
}

}  // namespace shapewright
