// Writing a Loop out: the trips are laid in a new region, which then takes the node's place.
#include "engine/ir/inline.h"
#include "engine/rewrite/editor/editor.h"

namespace shapewright {
namespace {

Value* append(Model& model, Region& region, Operation operation) {
  Node& node = model.new_node(region, nullptr, operation.op);
  node.attributes = std::move(operation.attributes);
  set_inputs(node, operation.inputs);
  return &model.new_output(node, model.unique_name("stack_" + node.op));
}

}  // namespace

void Editor::unroll(Node& loop, int64_t trips) {
  const Region& body = **loop.attribute<Region*>("body");
  const size_t count = body.inputs.size() - 2;
  const auto constant_like = [&](const Value& input, int64_t number) {
    const std::vector<int64_t> dims(input.type.shape.value().size(), 1);
    return &constant(make_integer_tensor(input.type.element, dims, std::array{number}));
  };
  Region& flat = model().new_region(&loop);
  std::vector<Value*> inputs = loop.inputs;
  inputs.resize(count + 2);
  std::vector<Operation> stacks(loop.outputs.size(), {"Concat", {}, {{"axis", int64_t{0}}}});
  for (int64_t trip = 0; trip < trips; ++trip) {
    inputs[0] = constant_like(*body.inputs[0], trip);
    inputs[1] = constant_like(*body.inputs[1], 1);
    const std::vector<Value*> results = append_copy(model(), body, inputs, flat);
    std::copy_n(results.begin() + 1, count, inputs.begin() + 2);
    for (size_t index = count; index < stacks.size(); ++index) {
      stacks[index].inputs.push_back(
          append(model(), flat, with_list("Unsqueeze", *results[index + 1], "axes", {0})));
    }
  }
  for (size_t index = 0; index < loop.outputs.size(); ++index) {
    const std::vector<Value*>& parts = stacks[index].inputs;
    if (index >= count && trips == 0) loop.outputs[index] = nullptr;
    add_input(*flat.exit, index < count ? inputs[index + 2]
                          : trips == 0  ? nullptr
                          : trips == 1  ? parts[0]
                                        : append(model(), flat, stacks[index]));
  }
  analysis_.open_region(flat, *loop.region);
  take_branch(loop, flat);
}

}  // namespace shapewright
