// The passes that make one of two equal things: constants, nodes, and a tensor and its Identity.
#include <algorithm>
#include <cstring>
#include <memory_resource>

#include "engine/ops/op.h"
#include "engine/rewrite/passes/disputes/updates_in_place.h"
#include "engine/rewrite/passes/passes.h"

namespace shapewright {
namespace {

bool quantizes(const Node& node) { return node.op.find("uantize") != std::string::npos; }

/// The data are read only as far as two tensors agree, so most of a large weight stays on its disk.
std::strong_ordering compare(const Tensor& a, const Tensor& b) {
  const auto kind = [](const Tensor& tensor) {
    return std::make_tuple(tensor.bytes.size(), tensor.element, std::cref(tensor.dims),
                           std::cref(tensor.strings));
  };
  if (const auto order = kind(a) <=> kind(b); order != 0 || a.bytes.empty()) return order;
  return a.bytes.data() == b.bytes.data() ? std::strong_ordering::equal
                                          : std::memcmp(a.bytes.data(), b.bytes.data(), a.bytes.size()) <=> 0;
}

/// Floats are compared by their bits, since 0 and -0 differ.
bool are_equal(const Attribute& a, const Attribute& b) {
  if (a.name != b.name || a.data.index() != b.data.index() || a.unparsed != b.unparsed) return false;
  if (const auto* tensor = std::get_if<std::shared_ptr<const Tensor>>(&a.data))
    return compare(**tensor, *std::get<std::shared_ptr<const Tensor>>(b.data)) == 0;
  const auto bits = [](const Attribute& attribute) {
    if (const auto* list = std::get_if<std::vector<float>>(&attribute.data))
      return std::as_bytes(std::span(*list));
    const auto* one = std::get_if<float>(&attribute.data);
    return std::as_bytes(std::span(one, one ? 1 : 0));
  };
  return bits(a).empty() ? a.data == b.data : std::ranges::equal(bits(a), bits(b));
}

bool compute_the_same(const Node& a, const Node& b) {
  const auto both_or_neither = [](const Value* left, const Value* right) { return !left == !right; };
  const auto same = [](const Attribute& left, const Attribute& right) { return are_equal(left, right); };
  return a.op == b.op && a.domain == b.domain && a.inputs == b.inputs &&
         std::ranges::equal(a.outputs, b.outputs, both_or_neither) &&
         std::ranges::is_permutation(a.attributes, b.attributes, same);
}

size_t hash_of(const Node& node) {
  size_t hash = std::hash<std::string>()(node.op);
  for (const Value* input : node.inputs) hash = hash * 1'000'003 + (input ? input->id : 0);
  // Thousands of nodes may differ only in their attributes, as the slices of one tensor do in old opsets.
  for (const Attribute& attribute : node.attributes) {
    size_t own = 0;
    if (const auto* number = std::get_if<int64_t>(&attribute.data)) own = static_cast<size_t>(*number);
    if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.data)) {
      for (const int64_t entry : *list) own = own * 8191 + static_cast<size_t>(entry);
    }
    hash += own * std::hash<std::string>()(attribute.name);
  }
  return hash;
}

/// Whether `outer` is `inner`, or holds it.
bool encloses(const Region& outer, const Region& inner) {
  return &outer == &inner || (inner.parent && encloses(outer, *inner.parent->region));
}

/// Whether inference gave the two different names for sizes or elements that are the same.
bool were_told_apart(const Value* a, const Value* b) {
  return a && (a->type != b->type || a->contents != b->contents);
}

class ConstantMerger {
 public:
  explicit ConstantMerger(Editor& editor) : editor_(editor) {}

  void walk(const Region& region) {
    for (Value* value : region.initializers) consider(*value);
    for (Node* node : region.nodes) {
      if (node->is("Constant") && node->outputs.size() == 1 && node->outputs[0]) consider(*node->outputs[0]);
      for (const Region* inner : node->regions()) {
        if (editor_.analysis().scope(*inner)) walk(*inner);
      }
    }
  }

 private:
  /// Back ends tell a quantised weight's users apart by its name.
  bool may_merge(const Value& value) const {
    return value.constant && !value.uses.empty() && !editor_.is_protected(value) && !is_overwritten(value) &&
           std::ranges::none_of(value.uses, [&](Use use) {
             return quantizes(*use.node) || is_output(use) || !editor_.analysis().scope(*use.node->region);
           });
  }

  void consider(Value& value) {
    if (!may_merge(value)) return;
    // A region that does not enclose this one has been left for good.
    Value*& first = seen_[value.constant.get()];
    if (!first || !encloses(*first->region, *value.region)) {
      first = &value;
      return;
    }
    editor_.step(kMergeConstants, value, [&] { editor_.substitute(value, *first); });
  }

  /// ONNX Runtime reads lists of sizes only from the model itself, so none gives way to one in another file.
  struct Order {
    bool operator()(const Tensor* a, const Tensor* b) const {
      const auto is_apart = [](const Tensor* list) {
        return list->external && list->element == ElementType::int64;
      };
      return is_apart(a) != is_apart(b) ? is_apart(b) : compare(*a, *b) < 0;
    }
  };

  Editor& editor_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::map<const Tensor*, Value*, Order> seen_{&memory_};
};

}  // namespace

bool may_fold_or_merge(const Node& node) {
  const auto is_lost = [](const Value* output) { return output && is_overwritten(*output); };
  if (updates_in_place(node) || std::ranges::any_of(node.outputs, is_lost)) return false;
  const Op* op = op_of(node);
  return op && !op->has(Trait::random) && !quantizes(node) && !node.custom && node.regions().empty() &&
         (node.domain != kMicrosoftDomain || op->has(Trait::pointwise));
}

void merge_constants(Editor& editor) { ConstantMerger(editor).walk(*editor.model().graph); }

bool merge_duplicates(Editor& editor) {
  bool has_learned = false;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_multimap<size_t, Node*> seen(&memory);
  const std::vector<Node*> nodes = editor.nodes();
  seen.reserve(nodes.size());
  for (Node* node : nodes) {
    if (node->inputs.empty() || node->is("Identity") || !is_used(*node)) continue;
    const size_t hash = hash_of(*node);
    const auto [begin, end] = seen.equal_range(hash);
    if (begin != end && !may_fold_or_merge(*node)) continue;
    const auto first = std::find_if(begin, end, [&](const auto& entry) {
      return encloses(*entry.second->region, *node->region) && compute_the_same(*entry.second, *node) &&
             may_fold_or_merge(*entry.second);
    });
    if (first == end) seen.emplace(hash, node);
    const auto is_named = [](const Value* output) { return output && is_output(*output); };
    if (first == end || (node->outputs.size() > 1 && std::ranges::any_of(node->outputs, is_named))) continue;
    const std::vector<Value*>& results = first->second->outputs;
    if (results.size() == 1 && is_named(node->outputs[0]) && !editor.can_write("Identity", results[0]->type))
      continue;
    editor.step(kMergeDuplicates, *node, [&] {
      for (size_t index = 0; index < results.size(); ++index) {
        if (results[index] && node->outputs[index])
          editor.analysis().note_twin(*node->outputs[index], *results[index]);
        has_learned = has_learned || were_told_apart(results[index], node->outputs[index]);
        if (results[index] && results.size() > 1) editor.substitute(*node->outputs[index], *results[index]);
      }
      if (results.size() == 1) editor.bypass(*node, *results[0]);
    });
  }
  return has_learned;
}

void drop_identities(Editor& editor) {
  for (Node* node : editor.nodes()) {
    if (!node->is("Identity") || !node->input(0) || node->outputs.size() != 1 || !node->outputs[0]) continue;
    const auto is_exit = [](Use use) { return is_output(use); };
    if (std::ranges::all_of(node->outputs[0]->uses, is_exit)) continue;
    editor.step(kDropIdentity, *node, [&] { editor.bypass(*node, *node->inputs[0]); });
  }
}

void drop_output_identities(Editor& editor) {
  for (Node* node : editor.nodes()) {
    Value* input =
        node->is("Identity") && node->outputs.size() == 1 && node->outputs[0] ? node->input(0) : nullptr;
    if (!input || !input->producer || input->region != node->region || is_output(*input) ||
        editor.is_kept(*input->producer))
      continue;
    // Where the op is not known, the annotation on its own output is all that is known of it.
    if (input->producer->is_opaque ||
        (!find_op(input->producer->domain, input->producer->op) && input->producer->regions().empty()))
      continue;
    editor.step(kDropIdentity, std::array{input->producer, node}, [&] { editor.rename_as_output(*node); });
  }
}

}  // namespace shapewright
