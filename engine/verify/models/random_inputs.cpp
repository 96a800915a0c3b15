#include "engine/verify/models/random_inputs.h"

#include <fmt/core.h>

#include <cmath>
#include <random>
#include <set>

#include "engine/ir/values.h"
#include "engine/ops/numbers/convert.h"
#include "engine/verify/models/size_search.h"

namespace shapewright {
namespace {

constexpr double kLargestStated = 1 << 30;

/// `bits` are 53 random ones.
double random_number(ElementType element, Fill fill, uint64_t bits, std::span<const double> stated) {
  const bool is_real = is_float(element);
  const double unit = static_cast<double>(bits) * 0x1p-52 - 1;
  if (fill >= Fill::zeros) return fill == Fill::ones ? 1 : 0;
  if (element == ElementType::boolean || fill == Fill::binary) return static_cast<double>(bits & 1);
  if (fill == Fill::stated && !stated.empty()) return stated[bits % stated.size()];
  if (fill == Fill::halves) return std::round(unit * (is_real ? 8 : 4)) / (is_real ? 2 : 1);
  if (fill == Fill::large) return std::ldexp(unit, static_cast<int>(bits % (is_real ? 11 : 31)));
  return is_real ? unit * (fill == Fill::wide ? 8 : 1)
                 : static_cast<double>(bits & (fill == Fill::wide ? 7 : 1));
}

Tensor random_tensor(const Value& input, const Assignment& sizes, Fill fill, std::mt19937_64& random,
                     std::span<const double> stated) {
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
  // A few integers may well be sizes, or a number of trips.
  if (input.contents && fill == Fill::large) fill = Fill::halves;
  for (int64_t index = 0, count = drawn.size(); index < count; ++index)
    values[index] = random_number(element, fill, random() >> 11, stated);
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

std::vector<double> telling_numbers(const Model& first, const Model& second) {
  std::set<double> numbers;
  const auto add = [&](double number) {
    if (std::abs(number) < kLargestStated) numbers.insert({number, number - 1, number + 1});
  };
  const auto add_single = [&](const Tensor* data) {
    if (data && data->size() == 1 && is_readable(data->element) && !data->bytes.empty()) add(data->real(0));
  };
  for (const Model* model : {&first, &second}) {
    for_each_value(*model->graph, [&](const Value& value) { add_single(value.initializer.get()); });
    for_each_node(*model->graph, [&](const Node& node) {
      for (const Attribute& attribute : node.attributes) {
        if (const auto* real = std::get_if<float>(&attribute.data)) add(*real);
        if (const auto* data = std::get_if<std::shared_ptr<const Tensor>>(&attribute.data))
          add_single(data->get());
      }
    });
  }
  return {numbers.begin(), numbers.end()};
}

std::vector<NamedDatum> inputs_at(const Model& model, const Assignment& sizes, Fill fill, uint64_t draw,
                                  std::span<const double> stated) {
  std::mt19937_64 random(std::mt19937_64::default_seed + draw);
  std::vector<NamedDatum> inputs;
  for (const Value* input : model.graph->inputs) {
    if (input->initializer) continue;
    const bool is_container =
        input->type.kind == TypeKind::sequence || input->type.kind == TypeKind::optional;
    try {
      inputs.push_back({input->name, is_container
                                         ? empty_container(input->type)
                                         : Datum::of(random_tensor(*input, sizes, fill, random, stated))});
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
