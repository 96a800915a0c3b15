#include "engine/verify/models/random_inputs.h"

#include <fmt/core.h>

#include <random>

#include "engine/ops/numbers/convert.h"
#include "engine/verify/models/size_search.h"

namespace shapewright {
namespace {

Tensor random_tensor(const Value& input, const Assignment& sizes, Fill fill, std::mt19937_64& random) {
  const ElementType element = input.type.element;
  if (!input.type.shape || !eval::is_number(element)) {
    throw Error(
        fmt::format("cannot make up input '{}', which is {}; give {}--inputs, or for a check --check-inputs",
                    printable(input.name), to_string(input.type), input.type.shape ? "" : "--shape or "));
  }
  Tensor drawn;
  drawn.element = ElementType::float64;
  for (const Expr dim : *input.type.shape) drawn.dims.push_back(evaluate(dim, sizes).value_or(0));
  auto* values = reinterpret_cast<double*>(allocate_bytes(drawn));
  for (int64_t index = 0, count = drawn.size(); index < count; ++index) {
    const uint64_t bits = random() >> 11;
    const bool is_wide = fill == Fill::wide && element != ElementType::boolean;
    values[index] = fill >= Fill::zeros ? static_cast<double>(fill == Fill::ones)
                    : is_float(element) ? (static_cast<double>(bits) * 0x1p-52 - 1) * (is_wide ? 8 : 1)
                                        : static_cast<double>(bits & (is_wide ? 7 : 1));
  }
  for (size_t index = 0; input.contents && index < input.contents->size(); ++index) {
    const Element& named = (*input.contents)[index];
    if (const auto value = named.is_integer() ? evaluate(named.numerator, sizes) : std::nullopt)
      values[index] = static_cast<double>(*value);
  }
  Tensor tensor = drawn;
  tensor.element = element;
  eval::convert(drawn.bytes.data(), drawn.element, allocate_bytes(tensor), element, drawn.size());
  return tensor;
}

}  // namespace

std::vector<NamedDatum> inputs_at(const Model& model, const Assignment& sizes, Fill fill, uint64_t draw) {
  std::mt19937_64 random(std::mt19937_64::default_seed + draw);
  std::vector<NamedDatum> inputs;
  for (const Value* input : model.graph->inputs) {
    if (input->initializer) continue;
    const bool is_container =
        input->type.kind == TypeKind::sequence || input->type.kind == TypeKind::optional;
    try {
      inputs.push_back({input->name, is_container ? empty_container(input->type)
                                                  : Datum::of(random_tensor(*input, sizes, fill, random))});
    } catch (const CannotRun& failure) {
      throw Error(fmt::format("input '{}': {}", printable(input->name), failure.reason));
    }
  }
  return inputs;
}

std::vector<NamedDatum> random_inputs(const Analysis& analysis) {
  const Model& model = analysis.model();
  const auto sizes = choose_sizes(model, *analysis.scope(*model.graph));
  if (!sizes) throw Error("found no sizes that meet the requirements; give --shape or --inputs");
  return inputs_at(model, *sizes);
}

}  // namespace shapewright
