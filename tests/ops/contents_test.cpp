#include "engine/ops/symbolic/contents.h"

#include <catch2/catch.hpp>
#include <cmath>

namespace shapewright {
namespace {

TEST_CASE("a float is read as its fraction in lowest terms") {
  // From Python's float.as_integer_ratio.
  CHECK(element_of(0.1F) == Element{13421773, 134217728});
  CHECK(element_of(-0.1) == Element{-3602879701896397, 36028797018963968});
  CHECK(element_of(-2.75) == Element{-11, 4});
  CHECK(element_of(0x1p-62) == Element{1, int64_t{1} << 62});
  CHECK(element_of(-1e18) == Element::integer(-1'000'000'000'000'000'000));
  for (const double value : {0x1p-63, 5e-324, 1e-5, 0x1p62, HUGE_VAL, std::nan("")})
    CHECK(!element_of(value).known());
}

}  // namespace
}  // namespace shapewright
