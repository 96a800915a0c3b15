#include "tests/ops/kernels/vectors.h"

#include <catch2/catch.hpp>

#include "engine/ops/concrete/evaluate_node.h"

namespace shapewright {
namespace {

TEST_CASE("the plain kernels give what TensorFlow, ONNX Runtime and NumPy give", "[vectors]") {
  check_vectors([](const Call& call) {
    Model model;
    const Node& node = add_call(model, call);
    std::vector<const Tensor*> inputs;
    inputs.reserve(call.inputs.size());
    for (const std::optional<Tensor>& input : call.inputs) inputs.push_back(input ? &*input : nullptr);
    return evaluate_node(node, model.opset(call.domain), inputs);
  });
}

}  // namespace
}  // namespace shapewright
