#include "engine/verify/tensor_rules/trials.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/ops/concrete/datum.h"
#include "engine/verify/rules/replay.h"
#include "engine/verify/rules/small_solutions.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::terms {
namespace {

constexpr int kSearchEffort = 3000;
constexpr int64_t kMostElements = 4096;
constexpr double kTolerance = 1e-4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Where casts and IEEE arithmetic go wrong, if they do.
constexpr std::array kEdges{-0.0,       0.0,          1.0,   -1.0,      0.5,        -2.5,
                            0.1,        3.0,          200.0, 257.0,     2049.0,     70001.0,
                            16777217.0, 5000000001.0, 1e30,  kInfinity, -kInfinity, 1e-30};

Tensor seeded(const TermTensor& tensor, std::vector<int64_t> dims, const TensorRule& rule, bool is_positive,
              std::mt19937& random) {
  const ElementType type = Computer::element(tensor.type);
  std::vector<double> elements(byte_size(ElementType::uint8, dims));
  for (double& element : elements) {
    element = static_cast<double>(1 + random() % 32) / (is_positive || random() % 2 == 0 ? 8 : -8);
    if (!rule.is_rounding && !rule.is_for_any_type) element = kEdges[random() % kEdges.size()];
    if (!can_hold(type, element) || (rule.is_for_any_type && !is_float(type))) element = 1;
  }
  return converted(make_tensor(ElementType::float64, std::move(dims), std::as_bytes(std::span(elements))),
                   type);
}

bool is_given(const TermTensor& tensor) { return !tensor.op && !tensor.number; }

bool is_near(double a, double b, double scale) { return std::abs(a - b) <= kTolerance * scale; }

double scale_of(const Tensor& tensor) {
  double scale = 1;
  for (int64_t at = 0; at < tensor.size(); ++at) {
    if (std::isfinite(tensor.real(at))) scale = std::max(scale, std::abs(tensor.real(at)));
  }
  return scale;
}

bool agrees(const TensorRef& tensor, const Tensor& result, const Assignment& sizes) {
  if (result.dims != Computer(false, sizes).numbers(tensor->shape)) return false;
  if (result.element != ElementType::float32 && result.element != ElementType::float64) return true;
  const double scale = scale_of(result);
  for (int64_t offset = 0; offset < result.size(); offset += 1 + result.size() / 16) {
    Index index(result.dims.size());
    for (int64_t axis = std::ssize(index), rest = offset; axis-- > 0; rest /= result.dims[axis])
      index[axis] = rest % result.dims[axis];
    const auto value = value_of(read(tensor, index), sizes);
    const double wanted = result.real(offset);
    if (value && std::isfinite(*value) && std::isfinite(wanted) && !is_near(*value, wanted, scale))
      return false;
  }
  return true;
}

}  // namespace

Case::Case(const TensorRule& rule, Chooser chooser, Symbols symbols, bool has_all_types)
    : instance(rule, {.opset = symbols("opset", 1), .unknowns = this}),
      chooser_(std::move(chooser)),
      symbols_(std::move(symbols)),
      has_all_types_(has_all_types || rule.speaks_of_types || !rule.is_rounding) {
  instance.make_pattern();
  premises = instance.of_pattern.required;
  premises.insert(premises.end(), instance.of_pattern.limits.begin(), instance.of_pattern.limits.end());
  for (const Condition& condition : rule.conditions) {
    if (premises.emplace_back(instance.condition(condition)) == 0) throw CannotRun{"a condition is false"};
  }
}

Expr Case::integer(const std::string& name, int64_t least) {
  return unknowns.emplace_back(symbols_(name, least));
}

Expr Case::type(const std::string& name) {
  const TensorRule& rule = instance.rule();
  if (rule.is_for_any_type) return integer("type(" + name + ")", 1);
  return type_number(rule.types()[has_all_types_ ? choose(rule.types().size()) : 0]);
}

std::optional<Trial> Trial::draw(const Case& of, Expr also, std::mt19937& random) {
  std::vector<Expr> conditions = of.premises;
  conditions.push_back(also);
  for (Expr& condition : conditions)
    condition = substitute(condition, *of.instance.opset().atom(), kTermOpset);
  const std::vector<TensorRef> tensors = tensors_of(of.instance.pattern);
  for (const TensorRef& tensor : tensors) {
    if (!tensor->type.is_constant())
      conditions.push_back(eq(tensor->type, type_number(ElementType::float32)));
  }
  for (int64_t limit = 2 + static_cast<int64_t>(random() % 2); limit <= 6; limit += 2) {
    auto sizes = small_solution(of.unknowns, conditions, limit, kSearchEffort, random);
    const auto is_small = [&](const TensorRef& tensor) {
      double elements = 1;  // the product of the formulas could be too large to write out
      for (const Expr extent : tensor->shape)
        elements *= static_cast<double>(evaluate(extent, *sizes).value_or(kInt64Max));
      return elements <= kMostElements;
    };
    if (!sizes || !std::ranges::all_of(tensors, is_small)) continue;
    // A variance must be positive.
    const bool is_positive = random() % 2 == 0;
    for (const TensorRef& tensor : tensors) {
      if (!is_given(*tensor)) continue;
      tensor->data = std::make_shared<const Tensor>(seeded(
          *tensor, Computer(false, *sizes).numbers(tensor->shape), of.instance.rule(), is_positive, random));
    }
    return Trial(of, std::move(*sizes));
  }
  return std::nullopt;
}

bool Trial::runs() try {
  result_ = Computer(false, sizes_).compute(case_->instance.pattern);
  return true;
} catch (const CannotRun&) {
  return false;
}

std::string Trial::describe() const {
  Computer computer(false, sizes_);
  std::vector<std::string> ops;
  for (const TensorRef& tensor : tensors_of(case_->instance.pattern)) {
    if (!tensor->op) continue;
    std::vector<std::string> stated;
    for (const Parameter& parameter : tensor->parameters) {
      if (parameter.is_default) continue;
      if (const auto* whole = std::get_if<Expr>(&parameter.value))
        stated.push_back(fmt::format("{}={}", parameter.name, computer.number(*whole)));
      if (const auto* list = std::get_if<Index>(&parameter.value))
        stated.push_back(fmt::format("{}={}", parameter.name, computer.numbers(*list)));
      if (const auto* word = std::get_if<std::string>(&parameter.value))
        stated.push_back(fmt::format("{}=\"{}\"", parameter.name, *word));
    }
    ops.push_back(fmt::format("{}({})", computer.write(*tensor, kTermOpset).op, fmt::join(stated, ", ")));
  }
  return fmt::format("at {}", fmt::join(ops, ", then "));
}

std::optional<std::vector<std::string>> Trial::difference() const {
  const Instance& instance = case_->instance;
  std::string outcome;
  try {
    const Tensor other = Computer(instance.rule().is_rounding, sizes_).compute(instance.replacement);
    if (are_alike(result_, other, instance.rule().is_rounding)) return std::nullopt;
    outcome = "the replacement gives " + show(other);
  } catch (const CannotRun& failure) {
    outcome = "the replacement fails: " + failure.reason;
  } catch (const Undetermined&) {  // the optimizer would leave the pattern
    return std::nullopt;
  }
  std::vector<std::string> lines{describe()};
  for (const TensorRef& tensor : tensors_of(instance.pattern)) {
    if (is_given(*tensor)) lines.push_back(fmt::format("with {} = {}", tensor->name, show(*tensor->data)));
  }
  lines.push_back("the pattern gives " + show(result_));
  lines.push_back(outcome);
  return lines;
}

std::optional<std::string> Trial::fault_of_terms() const try {
  Computer computer(false, sizes_);
  for (const TensorRef& side : {case_->instance.pattern, case_->instance.replacement}) {
    for (const TensorRef& tensor : tensors_of(side)) {
      if (tensor->op && !agrees(tensor, computer.compute(tensor), sizes_))
        return fmt::format("the term of {} and its kernel disagree {}", tensor->op->name, describe());
    }
  }
  return std::nullopt;
} catch (const Undetermined&) {
  return std::nullopt;
}

std::unique_ptr<Model> Trial::model(std::vector<Tensor>& inputs) const {
  auto model = std::make_unique<Model>();
  model->ir_version = 10;
  model->opsets = {{"", kTermOpset}};
  Region& graph = *model->graph;
  Computer computer(false, sizes_);
  std::unordered_map<TensorRef, Value*> values{{nullptr, nullptr}};
  const auto make = [&](const auto& self, const TensorRef& tensor) -> Value* {
    if (const auto found = values.find(tensor); found != values.end()) return found->second;
    if (tensor->op) {
      WrittenNode written = computer.write(*tensor, kTermOpset);
      std::vector<Value*> operands;
      operands.reserve(written.inputs.size());
      for (const TensorRef& input : written.inputs) operands.push_back(self(self, input));
      Node& node = model->new_node(graph, nullptr, written.op);
      node.attributes = std::move(written.attributes);
      set_inputs(node, operands);
      return values[tensor] = &model->new_output(node, model->unique_name(node.op));
    }
    Value& value = model->new_value(graph, model->unique_name("given"));
    const Tensor data = computer.compute(tensor);
    if (inputs.empty() && is_given(*tensor)) {
      value.annotation = {TypeKind::tensor, data.element, std::vector<AnnotatedDim>{}, {}, ""};
      for (const int64_t dim : data.dims) value.annotation.dims->push_back({dim, "", ""});
      graph.inputs.push_back(&value);
      inputs.push_back(data);
    } else {
      value.initializer = std::make_shared<const Tensor>(data);
      graph.initializers.push_back(&value);
    }
    return values[tensor] = &value;
  };
  add_input(*graph.exit, make(make, case_->instance.pattern));
  return model;
}

Expr has_elements(const TermTensor& tensor) {
  Index each;
  for (const Expr extent : tensor.shape) each.push_back(gt(extent, 0));
  return all_of(each);
}

bool are_alike(const Tensor& a, const Tensor& b, bool may_round) {
  if (a.element != b.element || a.dims != b.dims) return false;
  if (!is_float(a.element) || !is_readable(a.element)) return std::ranges::equal(a.bytes, b.bytes);
  const double scale = scale_of(a);
  for (int64_t at = 0; at < a.size(); ++at) {
    const double first = a.real(at);
    const double second = b.real(at);
    const bool is_same = first == second ? std::signbit(first) == std::signbit(second)
                                         : std::isnan(first) && std::isnan(second);
    // What is not finite is no real number, so a rule of that grade says nothing of it.
    const bool is_excused = may_round && (!std::isfinite(first) || is_near(first, second, scale));
    if (!is_same && !is_excused) return false;
  }
  return true;
}

}  // namespace shapewright::terms
