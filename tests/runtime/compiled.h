// A text graph that is ready to run, and small inputs for it.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/formats/text/text.h"
#include "engine/runtime/executor.h"

namespace shapewright::exec {

using Inputs = std::vector<NamedDatum>;
using Numbers = std::vector<double>;

struct Compiled {
  explicit Compiled(const std::string& graph, std::shared_ptr<Device> device = nullptr)
      : model(parse_text("shapewright graph 1 opset 20 opset shapewright 1 opset local 1 graph " + graph)),
        analysis(*model),
        plan(*model),
        executor(plan, {.threads = 1, .device = std::move(device)}) {}

  std::unique_ptr<Model> model;
  Analysis analysis;
  Plan plan;
  Executor executor;
};

/// Element `i` is `value(i)`.
inline NamedDatum floats(
    const char* name, const Dims& dims, double (*value)(double) = [](double i) { return i; }) {
  std::vector<float> data(static_cast<size_t>(element_count(dims)));
  for (size_t index = 0; index < data.size(); ++index)
    data[index] = static_cast<float>(value(static_cast<double>(index)));
  return {name, Datum::of(make_tensor(ElementType::float32, dims, std::as_bytes(std::span(data))))};
}

inline NamedDatum integers(const char* name, const Dims& dims, const Dims& values) {
  return {name, Datum::of(make_integer_tensor(ElementType::int64, dims, values))};
}

inline Numbers numbers(const Tensor& tensor) {
  Numbers all;
  for (int64_t index = 0; index < tensor.size(); ++index) all.push_back(tensor.real(index));
  return all;
}

}  // namespace shapewright::exec
