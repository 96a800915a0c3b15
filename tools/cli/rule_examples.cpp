#include "tools/cli/rule_examples.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "engine/eval/evaluate_node.h"
#include "engine/io/text.h"
#include "engine/rewrite/optimize.h"

namespace shapewright {
namespace {

constexpr int64_t kOpset = 18;
constexpr uint32_t kRuns = 200;
constexpr uint32_t kSizesBelow = 12;

std::unique_ptr<Model> example_model(const RuleExample& example) {
  const std::string& last = example.statements.back();
  return parse_text(fmt::format("shapewright graph 1\nopset {}\ngraph {} {{\n{}\nreturn {}\n}}\n", kOpset,
                                example.inputs, fmt::join(example.statements, "\n"),
                                last.substr(0, last.find_first_of(":="))));
}

/// Floats are all different, so that a wrong index shows. Integers are small, since they may be bounds.
Tensor seeded_input(const Value& input, Assignment& sizes, std::mt19937& random) {
  if (!input.type.shape || !is_readable(input.type.element))
    throw Error("input '" + printable(input.name) + "' needs a numeric type and a shape");
  std::vector<int64_t> dims;
  for (const Expr dim : *input.type.shape) {
    for (const Atom* symbol : dim.symbols()) {
      if (!sizes.get(*symbol)) sizes.set(*symbol, static_cast<int64_t>(random() % kSizesBelow));
    }
    dims.push_back(evaluate(dim, sizes).value_or(0));
  }
  std::vector<int64_t> bits(byte_size(ElementType::uint8, dims));
  for (int64_t index = 0; int64_t & element : bits) {
    element = is_float(input.type.element) ? ++index
                                           : static_cast<int64_t>(random() % (2 * kSizesBelow)) - kSizesBelow;
  }
  return make_integer_tensor(input.type.element, std::move(dims), bits);
}

/// Nothing if the graph fails on these inputs.
std::optional<Tensor> run_graph(const Model& model, uint32_t seed, Assignment& sizes) {
  std::mt19937 random(seed);
  std::unordered_map<const Value*, Tensor> tensors;
  for (const Value* value : model.graph->initializers) tensors[value] = *value->initializer;
  try {
    for (const Value* input : model.graph->inputs) tensors[input] = seeded_input(*input, sizes, random);
    for (const Node* node : model.graph->nodes) {
      std::vector<const Tensor*> inputs;
      for (const Value* input : node->inputs) inputs.push_back(input ? &tensors.at(input) : nullptr);
      std::vector<Tensor> outputs = evaluate_node(*node, model.opset(node->domain), inputs, &sizes);
      for (size_t index = 0; index < outputs.size(); ++index)
        tensors[node->outputs[index]] = std::move(outputs[index]);
    }
  } catch (const CannotRun&) {
    return std::nullopt;
  }
  return tensors.at(model.graph->outputs()[0]);
}

std::optional<std::string> compare_runs(const Model& before, const Model& after) {
  bool ran = false;
  for (uint32_t seed = 0; seed < kRuns; ++seed) {
    Assignment sizes;
    Assignment same_sizes;
    const auto wanted = run_graph(before, seed, sizes);
    if (!wanted) continue;
    ran = true;
    const auto got = run_graph(after, seed, same_sizes);
    if (!got) return "the rewritten graph fails at " + to_string(sizes);
    if (got->dims != wanted->dims || !std::ranges::equal(got->bytes, wanted->bytes))
      return "the result changes at " + to_string(sizes);
  }
  return ran ? std::nullopt : std::optional("the graph runs at none of the sizes tried");
}

}  // namespace

std::optional<std::string> check_example(const Rule& rule, const RuleExample& example) {
  // Examples are ONNX, so a rule about static slices needs the rules that make them.
  std::vector<Rule> rules{rule};
  for (const Rule& other : builtin_rules()) {
    if (other.pattern.back().op->domain.empty() && !rule.pattern.back().op->domain.empty())
      rules.push_back(other);
  }
  try {
    const auto before = example_model(example);
    const auto after = example_model(example);
    const Analysis analysis(*before);
    const Optimization result =
        optimize(*after, {.analysis = {}, .rules = rules, .keep_static_slices = true});
    if (result.steps.contains(rule.name) != example.fires)
      return example.fires ? "the rule does not fire" : "the rule fires";
    return compare_runs(*before, *after);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace shapewright
