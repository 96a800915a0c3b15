// Copying a function's body to a call, and dissolving a region into the one around it.
#pragma once

#include <functional>

#include "engine/ir/model.h"

namespace shapewright {

/// Calls and regions may nest this deep. It also stops a function that calls itself.
inline constexpr int kDeepestCall = 64;
/// Calls may expand to this many nodes. A function that calls itself twice must not fill memory.
inline constexpr size_t kMostInstantiatedNodes = 4'000'000;

/// Throws Error if the model's calls are past that limit. It copies nothing.
void check_call_expansion(const Model& model);

/// A copy of the body of the function that `call` calls, with the call's attributes filled in. It has no
/// inputs, because it uses the call's own, and its parent is `call`, though `call` does not list it.
Region& instantiate(Model& model, Node& call);

/// Appends to `target` a copy of the nodes and initializers of `body`, which reads `inputs` in place of its
/// own. Returns what stands for its outputs. An annotation spoke of all runs of `body`, so a copy has none.
std::vector<Value*> append_copy(Model& model, const Region& body, std::span<Value* const> inputs,
                                Region& target);

/// Takes the nodes of a region that no node lists, such as an instance, out of all use lists.
void discard(Region& region);

/// Replaces `node` by the nodes of `region`, whose outputs take the place and the names of the node's.
/// Other values are renamed if a name occurs twice in the model.
void dissolve(Model& model, Node& node, Region& region);

/// Replaces `call` by the body of its function, and imports the domains that the body needs.
void inline_call(Model& model, Node& call);

/// Inlines the calls of the `wanted` functions, then those that this uncovers, and returns how many. Calls
/// past either limit above stay calls.
size_t inline_calls(Model& model, const std::function<bool(const Function&)>& wanted);

}  // namespace shapewright
