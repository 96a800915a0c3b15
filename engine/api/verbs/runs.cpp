#include "engine/api/verbs/runs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

std::optional<std::string> difference(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  if (a.element != b.element || a.dims != b.dims)
    return fmt::format("{} became {}", to_string(type_of(a)), to_string(type_of(b)));
  if (!is_float(a.element) || !is_readable(a.element))
    return a.strings == b.strings && std::ranges::equal(a.bytes, b.bytes)
               ? std::nullopt
               : std::optional("its elements differ");
  for (int64_t index = 0, count = a.size(); index < count; ++index) {
    const double x = a.real(index);
    const double y = b.real(index);
    const bool near = std::isfinite(x) && std::abs(x - y) <= tolerance.atol + tolerance.rtol * std::abs(x);
    if (x != y && !near && !(std::isnan(x) && std::isnan(y)))
      return fmt::format("element {} was {:.9g} and is {:.9g}", index, x, y);
  }
  return std::nullopt;
}

}  // namespace

Tolerance::Tolerance(double relative, double absolute) : rtol(relative), atol(absolute) {
  const bool are_valid = rtol >= 0 && atol >= 0;  // and so neither is NaN
  if (!are_valid) throw sw::BadOptions("a tolerance must be 0 or more");
}

std::optional<std::string> difference(const Datum& a, const Datum& b, const Tolerance& tolerance) {
  if (a.kind != b.kind || a.inner.size() != b.inner.size()) return "it holds other members";
  if (a.kind == TypeKind::tensor) return difference(a.tensor, b.tensor, tolerance);
  for (size_t index = 0; index < a.inner.size(); ++index) {
    if (auto found = difference(a.inner[index], b.inner[index], tolerance)) return found;
  }
  return std::nullopt;
}

std::string describe_inputs(std::span<const NamedDatum> inputs) {
  std::string text;
  for (const auto& [name, datum] : inputs)
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", printable(name), to_string(type_of(datum)));
  return text;
}

PlainRunner::PlainRunner(Model& model, const sw::Progress& progress, sw::detail::Runner::Mode mode) {
  model.requirements.clear();
  runner_ = sw::detail::runtime().compile(model, {.progress = progress}, mode);
}

PlainRunner::Outcome PlainRunner::run(std::span<const NamedDatum> inputs) try {
  return {runner_->run(inputs), std::nullopt};
} catch (const Error& error) {
  return {{}, error.what()};
}

}  // namespace shapewright
