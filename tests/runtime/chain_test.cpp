// Which links the segment's builder joins, seen through a target that only records its chains.
#include <catch2/catch.hpp>

#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {
namespace {

struct Recorder {
  View data(Dims dims) {
    View view = steps.temporary(ElementType::float32, std::move(dims));
    touch(view);
    return view;
  }
  void touch(const View& view) { steps.add({view}, nullptr); }
  View link(std::vector<View> operands) {
    const Dims dims = operands[0].dims();
    return steps.add_link(target, 0, ElementType::float32, dims, std::move(operands));
  }
  /// The lengths of the chains, in the order of their steps.
  std::vector<size_t> lengths(const View& result) {
    touch(result);
    Segment segment;
    steps.finish(segment);
    std::vector<size_t> all;
    all.reserve(chains.size());
    for (const Chain& chain : chains) all.push_back(chain.instructions.size());
    return all;
  }

  Threads threads{1};
  SegmentBuilder steps{threads, nullptr};
  std::vector<Chain> chains;
  ChainTarget target{[this](SegmentBuilder&, const Chain& chain) {
    chains.insert(chains.begin(), chain);
    steps.add(chain.inputs, nullptr);
  }};
};

using Lengths = std::vector<size_t>;

TEST_CASE_METHOD(Recorder, "a chain runs through reshapes and branches, and stores only what others read") {
  const View left = link({data({4, 6}), data({6})});
  const View right = link({data({2, 12})});
  link({right});
  CHECK(lengths(link({steps.reshaped(left, {2, 12}), right})) == Lengths{3});
  CHECK(chains[0].dims == Dims{4, 6});
  CHECK(chains[0].outputs.size() == 1);
}

TEST_CASE_METHOD(Recorder, "a result that is read in another order ends its chain") {
  const View square = link({data({4, 4})});
  CHECK(lengths(link({square, square.swapped_with_last(0)})) == Lengths{1, 1});
}

TEST_CASE_METHOD(Recorder, "broadcasts along axes that do not nest are not joined") {
  const View first = link({data({4, 6}), data({6})});
  const View row = steps.scalar(0).with({{4}, {1}});
  CHECK(lengths(link({steps.reshaped(first, {6, 4}), row})) == Lengths{1, 1});
}

TEST_CASE_METHOD(Recorder, "a chain does not move past a step that may change its input") {
  const View input = data({8});
  const View early = link({input});
  touch(input);
  CHECK(lengths(link({early, link({data({8})})})) == Lengths{1, 2});
}

TEST_CASE_METHOD(Recorder, "a link keeps the order of its operand's axes") {
  CHECK(link({data({3, 5}).swapped_with_last(0)}).layout.strides == Dims{1, 5});
}

TEST_CASE_METHOD(Recorder, "a chain is as long as its target allows") {
  target.most_links = 2;
  CHECK(lengths(link({link({link({data({8})})})})) == Lengths{2, 1});
}

}  // namespace
}  // namespace shapewright::exec
