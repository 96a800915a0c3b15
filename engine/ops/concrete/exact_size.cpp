#include "engine/ops/concrete/exact_size.h"

#include <boost/multiprecision/cpp_int.hpp>

#include "solver/expr/evaluator.h"

namespace shapewright {

std::optional<int64_t> exact_size(Expr e, const Assignment& sizes) {
  if (const auto size = evaluate(e, sizes)) return size;
  namespace wide = boost::multiprecision;
  const auto size = Evaluator<wide::number<wide::cpp_int_backend<>, wide::et_off>>{sizes}.run(e);
  if (!size || *size < kInt64Min || *size > kInt64Max) return std::nullopt;
  return static_cast<int64_t>(*size);
}

}  // namespace shapewright
