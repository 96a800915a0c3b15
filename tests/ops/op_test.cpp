// What holds of every op: it is described once, and no node, however wrong, harms its definition.
#include "engine/ops/op.h"

#include <fmt/core.h>

#include <array>
#include <catch2/catch.hpp>
#include <deque>
#include <map>
#include <random>

#include "engine/ir/model.h"
#include "engine/ops/concrete/kernel.h"

namespace shapewright {
namespace {

/// Makes nodes whose inputs and attributes have nothing to do with their op.
class NodeMaker {
 public:
  /// Whether the definition accepted the node. Anything but its two ways to refuse escapes.
  bool try_one(std::string_view domain, std::string_view name) {
    Model model;
    Region& region = model.new_region(nullptr);
    Node& node = model.new_node(region, nullptr, std::string(name), std::string(domain));
    for (int64_t count = between(0, 1) == 0 ? between(0, 3) : between(4, 10); count > 0; --count) {
      add_input(node, between(0, 9) == 0 ? nullptr : &model.new_value(region, "x"));
    }
    for (int64_t count = between(1, 4); count > 0; --count) model.new_output(node, "y");
    add_attributes(node);

    ConcreteContext op(node, between(7, 29));
    std::deque<Tensor> tensors;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index]) op.set_input(index, tensors.emplace_back(tensor()));
    }
    try {
      find_op(domain, name)->define(op);
    } catch (const CannotRun&) {
      return false;
    } catch (const Undetermined&) {
      return false;
    } catch (const ExprOverflow&) {
      return false;
    }
    for (const OpContext::Result& result : op.results()) {
      for (const Expr size : result.type.shape.value_or(Shape{})) {
        if (size.offset() < 0 && size != kVaries) FAIL(name << " makes " << to_string(result.type));
      }
    }
    return true;
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }

  int64_t number() {
    constexpr std::array<int64_t, 5> kOdd{kInt64Min, -7, -1, 9, kInt64Max};
    return between(0, 7) == 0 ? kOdd.at(static_cast<size_t>(between(0, 4))) : between(0, 3);
  }

  std::vector<int64_t> numbers(int64_t count) {
    std::vector<int64_t> values(static_cast<size_t>(count));
    for (int64_t& value : values) value = number();
    return values;
  }

  Tensor tensor() {
    std::vector<int64_t> dims(static_cast<size_t>(between(0, 5)));
    int64_t count = 1;
    for (int64_t& dim : dims) count *= dim = between(0, 3) == 0 ? between(0, 3) : 1;
    return make_integer_tensor(ElementType::int64, dims, numbers(count));
  }

  void add_attributes(Node& node) {
    for (const char* name : {"axis",
                             "batch_axis",
                             "bits",
                             "dilation",
                             "group_size",
                             "radix",
                             "v_num_heads",
                             "block_size",
                             "blocksize",
                             "ceil_mode",
                             "channels_last",
                             "group",
                             "hidden_size",
                             "k",
                             "keepdims",
                             "kv_num_heads",
                             "layout",
                             "num_groups",
                             "num_heads",
                             "onesided",
                             "q_num_heads",
                             "time_axis",
                             "to",
                             "transA",
                             "transBatchB",
                             "K",
                             "N"}) {
      if (between(0, 1) == 0) node.attributes.push_back({name, number()});
    }
    for (const char* name :
         {"axes", "dilations", "kernel_shape", "ngram_indexes", "output_padding", "output_shape", "pads",
          "perm", "pooled_shape", "qkv_hidden_sizes", "shape", "split", "strides"}) {
      if (between(0, 3) == 0) node.attributes.push_back({name, numbers(between(0, 4))});
    }
    std::string equation;
    for (int64_t count = between(0, 6); count > 0; --count) {
      constexpr std::array kPieces{"i", "j", "K", ",", "...", ".", "->"};
      equation += kPieces.at(static_cast<size_t>(between(0, 6)));
    }
    node.attributes.push_back({"equation", equation});
    if (between(0, 2) == 0) node.attributes.push_back({"auto_pad", std::string("SAME_LOWER")});
  }

  std::mt19937_64 random_;
};

TEST_CASE("no op is described twice") {
  for (const Op& op : builtin_ops()) {
    INFO(op.name);
    CHECK(find_op(op.domain, op.name) == &op);
  }
}

TEST_CASE("a malformed node is refused or gets no negative size") {
  NodeMaker maker;
  int accepted = 0;
  for (const Op& op : builtin_ops()) {
    INFO(op.name);
    for (int trial = 0; trial < 100; ++trial) accepted += maker.try_one(op.domain, op.name) ? 1 : 0;
  }
  CHECK(accepted > 500);
}

}  // namespace
}  // namespace shapewright
