#include "engine/ops/symbolic/contents.h"

#include <bit>
#include <cmath>

namespace shapewright {

Element element_of(double value) {
  constexpr double kLimit = 0x1p62;
  if (!(std::abs(value) < kLimit)) return {};
  if (value == std::floor(value)) return Element::integer(static_cast<int64_t>(value));
  constexpr int kDigits = std::numeric_limits<double>::digits;
  int exponent = 0;
  const auto digits = static_cast<int64_t>(std::ldexp(std::frexp(value, &exponent), kDigits));
  const int zeros = std::countr_zero(static_cast<uint64_t>(digits));
  const int places = kDigits - exponent - zeros;  // after the binary point
  return places > 62 ? Element{} : Element{digits >> zeros, int64_t{1} << places, false};
}

std::optional<double> real_of(const Element& element) {
  if (!element.known() || element.rounded || !element.numerator.is_constant()) return std::nullopt;
  return static_cast<double>(element.numerator.offset()) / static_cast<double>(element.denominator);
}

std::optional<Contents> contents_of(const Tensor& tensor) {
  if (!is_readable(tensor.element)) return std::nullopt;
  Contents contents(static_cast<size_t>(tensor.size()));
  const bool is_real = is_float(tensor.element);
  for (int64_t index = 0; Element & element : contents) {
    if (is_real) {
      element = element_of(tensor.real(index));
    } else if (tensor.element != ElementType::uint64 || tensor.integer(index) >= 0) {
      element = Element::integer(tensor.integer(index));
    }
    ++index;
  }
  return contents;
}

bool is_small(const Shape& shape) {
  int64_t count = 1;
  for (const Expr dim : shape) {
    if (!dim.is_constant() || dim.offset() < 0 || dim.offset() > kLargestContents) return false;
    count *= dim.offset();
    if (count > kLargestContents) return false;
  }
  return true;
}

std::optional<std::vector<int64_t>> small_dims(const Shape& shape) {
  return is_small(shape) ? constants_of(shape) : std::nullopt;
}

std::optional<Contents> move_contents(const Contents& source, const Shape& from, const Movement& movement,
                                      const Shape& to) {
  if (!is_small(from) || !is_small(to)) return std::nullopt;
  if (!movement.axes) return product(to) == product(from) ? std::optional(source) : std::nullopt;

  std::vector<int64_t> offsets{0};
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const AxisMap& map = (*movement.axes)[axis];
    if (!map.start.is_constant() || !map.step.is_constant()) return std::nullopt;
    const int64_t stride =
        map.axis < 0 ? 0 : product(std::span(from).subspan(static_cast<size_t>(map.axis) + 1)).offset();
    std::vector<int64_t> longer;
    for (const int64_t offset : offsets) {
      for (int64_t index = 0; index < to[axis].offset(); ++index) {
        longer.push_back(offset + stride * (map.start + index * map.step).offset());
      }
    }
    offsets = std::move(longer);
  }
  Contents result;
  for (const int64_t offset : offsets) {
    if (offset < 0 || offset >= std::ssize(source)) return std::nullopt;
    result.push_back(source[static_cast<size_t>(offset)]);
  }
  return result;
}

}  // namespace shapewright
