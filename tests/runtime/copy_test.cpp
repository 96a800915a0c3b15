#include "engine/runtime/cpu/simd/copy.h"

#include <catch2/catch.hpp>
#include <cstring>
#include <numeric>
#include <random>

#include "engine/runtime/plan/memory.h"
#include "tests/runtime/portable_target.h"

namespace shapewright::exec {
namespace {

/// Where each element lies, in row-major order.
std::vector<int64_t> positions(const Layout& layout) {
  std::vector<int64_t> found{layout.offset};
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    std::vector<int64_t> longer;
    for (const int64_t outer : found) {
      for (int64_t index = 0; index < layout.dims[axis]; ++index)
        longer.push_back(outer + index * layout.strides[axis]);
    }
    found = std::move(longer);
  }
  return found;
}

struct Draws {
  std::mt19937 random{1};

  int64_t below(int64_t limit) { return static_cast<int64_t>(random() % limit); }
  int64_t among(std::initializer_list<int64_t> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  Dims dims() {
    Dims drawn(static_cast<size_t>(below(5)));
    for (int64_t& dim : drawn) dim = among({1, 1, 2, 3, 4, 6});
    if (!drawn.empty())
      drawn[below(2) == 0 ? drawn.size() - 1 : below(std::ssize(drawn))] = below(among({9, 40, 200}));
    return drawn;
  }

  /// A slice of a transposed tensor that has no element to spare at either end.
  Layout layout(const Dims& dims, bool may_repeat) {
    std::vector<size_t> order(dims.size());
    std::iota(order.begin(), order.end(), 0);
    if (below(3) == 0) std::shuffle(order.begin(), order.end(), random);
    Layout drawn{dims, Dims(dims.size())};
    int64_t span = 1;
    for (size_t place = order.size(); place-- > 0;) {
      const size_t axis = order[place];
      const int64_t step = among({1, 1, 1, 1, 1, -1, 2, 3, -3, may_repeat ? 0 : 1});
      drawn.strides[axis] = step * span;
      if (step < 0) drawn.offset -= std::max<int64_t>(dims[axis] - 1, 0) * drawn.strides[axis];
      span *= std::max<int64_t>(dims[axis] * std::abs(step), 1) + among({0, 0, 0, 1});
    }
    return drawn;
  }
};

bool copies_as_a_plain_loop_does(const Layout& target, const Layout& source, int64_t width,
                                 int64_t least_streamed, const Threads& threads) {
  const std::vector<int64_t> to = positions(target);
  const std::vector<int64_t> from = positions(source);
  // One byte in front makes both sides unaligned.
  const auto room = [&](const std::vector<int64_t>& used) {
    return used.empty() ? 1 : 1 + (std::ranges::max(used) + 1) * width;
  };
  std::vector<std::byte> input(room(from));
  for (uint32_t state = 1; std::byte & byte : input)
    byte = static_cast<std::byte>((state = state * 69069 + 1) >> 24);
  std::vector<std::byte> wanted(room(to), std::byte{7});
  std::vector<std::byte> made = wanted;
  for (size_t index = 0; index < to.size(); ++index)
    std::memcpy(&wanted[1 + to[index] * width], &input[1 + from[index] * width], width);
  const CpuCopy copy(plan_copy(target, source, width), least_streamed);
  copy(made.data() + (to.empty() ? 0 : 1 + to[0] * width),
       input.data() + (to.empty() ? 0 : 1 + from[0] * width), threads);
  return made == wanted;
}

TEST_CASE("a planned copy moves the same bytes as a plain loop, and touches no others") {
  const PortableTarget portable(GENERATE(false, true));
  const Threads threads(1);
  Draws draws;
  for (int round = 0; round < 2500; ++round) {
    const Dims dims = draws.dims();
    const Layout target = draws.below(3) == 0 ? draws.layout(dims, false) : Layout::dense(dims);
    const Layout source = draws.layout(dims, true);
    const int64_t width = draws.among({1, 2, 4, 4, 8, 16});
    CAPTURE(dims, target.strides, source.strides, width);
    REQUIRE(
        copies_as_a_plain_loop_does(target, source, width, draws.among({0, kLeastStreamedBytes}), threads));
  }
}

TEST_CASE("threads share a large copy by its panels, its rows or its columns") {
  const Threads threads(0);
  const Layout source = GENERATE(Layout::dense({300001}), Layout::dense({3, 100003}).sliced(1, 1, 100001),
                                 Layout::dense({1001, 333}).sliced(1, 5, 300),
                                 Layout::dense({67, 67, 67}).sliced(1, 1, 65).sliced(2, 1, 65),
                                 Layout::dense({400001}).sliced(0, 400000, 400001, -1),
                                 Layout::dense({3, 200001}).sliced(1, 0, 100001, 2),
                                 Layout::dense({517, 611}).permuted(std::array<size_t, 2>{1, 0}));
  CAPTURE(source.dims, source.strides);
  CHECK(copies_as_a_plain_loop_does(Layout::dense(source.dims), source, 4,
                                    GENERATE(int64_t{0}, kLeastStreamedBytes), threads));
}

TEST_CASE("the planner drops unit axes and merges neighbours into the widest block") {
  const Layout thirds = Layout::dense({2, 1, 5, 12}).sliced(3, 4, 4);
  const CopyPlan plan = plan_copy(Layout::dense(thirds.dims), thirds, 4);
  CHECK(plan.block == 16);
  CHECK(plan.loops == std::vector<Loop>{{10, {16, 48}}});

  const Layout rows = Layout::dense({9, 4, 3}).sliced(0, 2, 5);
  CHECK(rows.is_dense());
  CHECK(plan_copy(Layout::dense(rows.dims), rows, 2).loops.empty());
}

TEST_CASE("a reshaped layout has the same elements in the same order") {
  Draws draws;
  int strided_views = 0;
  for (int round = 0; round < 2000; ++round) {
    const Layout source = draws.layout(draws.dims(), true);
    Dims dims;
    for (int64_t rest = source.size(); rest != 1; rest = rest == 0 ? 1 : rest / dims.back()) {
      const int64_t factor = draws.among({1, 2, 3, 4, rest});
      dims.push_back(rest != 0 && rest % factor == 0 ? factor : rest);
    }
    const auto reshaped = source.reshaped(dims);
    CAPTURE(source.dims, source.strides, dims);
    REQUIRE(source.reshaped(source.dims));
    if (!reshaped) continue;
    REQUIRE(positions(*reshaped) == positions(source));
    strided_views += source.is_dense() ? 0 : 1;
  }
  CHECK(strided_views > 100);
}

TEST_CASE("parts of the arena that are needed at the same step never overlap") {
  Draws draws;
  std::vector<Lifetime> parts(300);
  std::vector<Lifetime*> listed;
  size_t sum = 0;
  for (Lifetime& part : parts) {
    part.first = draws.below(200);
    part.last = part.first + draws.below(12);
    sum += part.bytes = draws.below(5000);
    listed.push_back(&part);
  }
  const size_t size = lay_out(listed);
  CHECK(size < sum / 5);
  const auto is_apart = [&](const Lifetime& a) {
    return a.offset + a.bytes <= size && std::ranges::all_of(parts, [&](const Lifetime& b) {
             return &a == &b || a.last < b.first || b.last < a.first || a.offset + a.bytes <= b.offset ||
                    b.offset + b.bytes <= a.offset;
           });
  };
  CHECK(std::ranges::all_of(parts, is_apart));
}

}  // namespace
}  // namespace shapewright::exec
