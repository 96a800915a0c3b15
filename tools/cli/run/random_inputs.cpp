#include "tools/cli/run/random_inputs.h"

#include <fmt/core.h>

#include <random>

#include "engine/eval/convert.h"
#include "tools/cli/run/array_files.h"

namespace shapewright {
namespace {

/// Those of the inputs' dimensions and of the requirements.
std::vector<Expr> open_symbols(const Model& model) {
  std::vector<Expr> symbols;
  const auto add = [&](Expr e) {
    for (const Atom* symbol : e.symbols()) {
      if (std::ranges::count(symbols, Expr(*symbol)) == 0) symbols.emplace_back(*symbol);
    }
  };
  for (const Value* input : model.graph->inputs) {
    for (const Expr dim : input->type.shape.value_or(Shape{})) add(dim);
  }
  for (const Requirement& requirement : model.requirements) add(requirement.condition);
  return symbols;
}

Assignment choose_sizes(const Analysis& analysis, Expr chosen) {
  const Model& model = analysis.model();
  Scope* scope = analysis.scope(*model.graph);
  Assignment sizes;
  for (const Value* input : model.graph->inputs) {
    // A default fixes the sizes that it shares with other inputs.
    if (!input->initializer || !input->type.shape ||
        input->type.shape->size() != input->initializer->dims.size())
      continue;
    for (size_t axis = 0; const Expr dim : *input->type.shape)
      chosen = chosen && eq(dim, input->initializer->dims[axis++]);
  }
  // One symbol at a time, each in the first of these ranges that leaves a way for the others.
  constexpr std::array<Interval, 6> kWishes{{{2, 2}, {1, 16}, {1, 128}, {1, 1024}, {1, 65536}, {}}};
  for (const Expr symbol : open_symbols(model)) {
    std::optional<int64_t> value;
    for (const auto* wish = kWishes.begin(); !value && scope && wish != kWishes.end(); ++wish) {
      const Expr inside = ge(symbol, std::max<int64_t>(wish->low, INT32_MIN)) &&
                          le(symbol, std::min<int64_t>(wish->high, INT32_MAX));
      if (const auto example = scope->example(chosen && inside))
        value = example->get(*symbol.atom()).value_or(2);
    }
    if (!value) throw Error("found no sizes that meet the requirements; give --shape or --inputs");
    chosen = chosen && eq(symbol, *value);
    sizes.set(*symbol.atom(), *value);
  }
  return sizes;
}

Tensor random_tensor(const Value& input, const Assignment& sizes, std::mt19937_64& random) {
  const ElementType element = input.type.element;
  if (!input.type.shape || !eval::is_number(element)) {
    throw Error(fmt::format("cannot make up input '{}', which is {}; give {}--inputs", printable(input.name),
                            to_string(input.type), input.type.shape ? "" : "--shape or "));
  }
  Tensor drawn;
  drawn.element = ElementType::float64;
  for (const Expr dim : *input.type.shape) drawn.dims.push_back(evaluate(dim, sizes).value_or(0));
  auto* values = reinterpret_cast<double*>(allocate_bytes(drawn));
  for (int64_t index = 0, count = drawn.size(); index < count; ++index) {
    const uint64_t bits = random() >> 11;
    values[index] =
        is_float(element) ? static_cast<double>(bits) * 0x1p-52 - 1 : static_cast<double>(bits & 1);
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

std::vector<exec::NamedDatum> random_inputs(const Analysis& analysis, Expr condition) {
  const Assignment sizes = choose_sizes(analysis, condition);
  std::mt19937_64 random;
  std::vector<exec::NamedDatum> inputs;
  for (const Value* input : analysis.model().graph->inputs) {
    if (input->initializer) continue;
    const bool is_container =
        input->type.kind == TypeKind::sequence || input->type.kind == TypeKind::optional;
    try {
      inputs.push_back({input->name, is_container ? empty_container(input->type)
                                                  : Datum::of(random_tensor(*input, sizes, random))});
    } catch (const CannotRun& failure) {
      throw Error(fmt::format("input '{}': {}", printable(input->name), failure.reason));
    }
  }
  return inputs;
}

}  // namespace shapewright
