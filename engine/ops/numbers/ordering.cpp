#include "engine/ops/numbers/ordering.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace shapewright::eval {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

}  // namespace

SortKeys::SortKeys(Operands& operands, size_t input) {
  const ElementType element = operands.op.element(input);
  if (is_float(element)) {
    reals_ = operands.input<double>(input);
  } else {
    integers_ = operands.input<uint64_t>(input);
    sign_ = is_signed_integer(element) ? kSignBit : 0;
  }
}

uint64_t SortKeys::at(const Buffers& buffers, int64_t index) const {
  if (integers_) return integers_(buffers)[index] ^ sign_;
  const double value = reals_(buffers)[index];
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value);
  return value < 0 ? ~bits : bits | kSignBit;
}

void sort_first(std::span<Ranked> entries, int64_t count) {
  std::partial_sort(entries.begin(), entries.begin() + count, entries.end());
}

}  // namespace shapewright::eval
