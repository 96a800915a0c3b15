#include "tools/cli/run/random_inputs.h"

#include <fmt/core.h>

#include <map>
#include <random>

#include "engine/eval/convert.h"
#include "tools/cli/run/array_files.h"

namespace shapewright {
namespace {

struct OpenSymbol {
  Expr symbol;
  std::string name;  // that the file gives its axis; may be empty
};

/// Those of the inputs' dimensions and of the requirements.
std::vector<OpenSymbol> open_symbols(const Model& model) {
  std::vector<OpenSymbol> symbols;
  const auto add = [&](Expr e, const std::string& name) {
    for (const Atom* symbol : e.symbols()) {
      if (std::ranges::count(symbols, Expr(*symbol), &OpenSymbol::symbol) == 0)
        symbols.push_back({Expr(*symbol), e.is_symbol() ? name : ""});
    }
  };
  for (const Value* input : model.graph->inputs) {
    const auto& stated = input->annotation.dims;
    for (size_t axis = 0; const Expr dim : input->type.shape.value_or(Shape{})) {
      add(dim, stated && axis < stated->size() ? (*stated)[axis].name : "");
      ++axis;
    }
  }
  for (const Requirement& requirement : model.requirements) add(requirement.condition, "");
  return symbols;
}

/// A default fixes the sizes that it shares with other inputs.
Expr sizes_of_defaults(const Model& model) {
  Expr fixed = 1;
  for (const Value* input : model.graph->inputs) {
    if (!input->initializer || !input->type.shape ||
        input->type.shape->size() != input->initializer->dims.size())
      continue;
    for (size_t axis = 0; const Expr dim : *input->type.shape)
      fixed = fixed && eq(dim, input->initializer->dims[axis++]);
  }
  return fixed;
}

/// In the first of some ranges that leaves a way for the other symbols.
std::optional<int64_t> choose_size(Expr symbol, int64_t wanted, Scope& facts, Expr chosen) {
  const std::array<Interval, 7> wishes{
      {{wanted, wanted}, {2, 2}, {1, 16}, {1, 128}, {1, 1024}, {1, 65536}, {}}};
  for (const Interval wish : std::span(wishes).subspan(wanted == 2 ? 1 : 0)) {
    const Expr inside = ge(symbol, std::max<int64_t>(wish.low, INT32_MIN)) &&
                        le(symbol, std::min<int64_t>(wish.high, INT32_MAX));
    if (const auto example = facts.example(chosen && inside)) return example->get(*symbol.atom()).value_or(2);
  }
  return std::nullopt;
}

Tensor random_tensor(const Value& input, const Assignment& sizes, Fill fill, std::mt19937_64& random) {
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
    values[index] = fill != Fill::random ? static_cast<double>(fill == Fill::ones)
                    : is_float(element)  ? static_cast<double>(bits) * 0x1p-52 - 1
                                         : static_cast<double>(bits & 1);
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

std::optional<Assignment> choose_sizes(const Model& model, Scope& facts, Expr condition) {
  Expr chosen = condition && sizes_of_defaults(model);
  Assignment sizes;
  std::map<std::string, int64_t> named;
  for (const auto& [symbol, name] : open_symbols(model)) {
    const auto namesake = named.find(name);
    const auto value = choose_size(symbol, namesake == named.end() ? 2 : namesake->second, facts, chosen);
    if (!value) return std::nullopt;
    chosen = chosen && eq(symbol, *value);
    sizes.set(*symbol.atom(), *value);
    if (!name.empty()) named.emplace(name, *value);
  }
  return sizes;
}

std::vector<exec::NamedDatum> inputs_at(const Model& model, const Assignment& sizes, Fill fill) {
  std::mt19937_64 random;
  std::vector<exec::NamedDatum> inputs;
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

std::vector<exec::NamedDatum> random_inputs(const Analysis& analysis) {
  const Model& model = analysis.model();
  const auto sizes = choose_sizes(model, *analysis.scope(*model.graph));
  if (!sizes) throw Error("found no sizes that meet the requirements; give --shape or --inputs");
  return inputs_at(model, *sizes);
}

}  // namespace shapewright
