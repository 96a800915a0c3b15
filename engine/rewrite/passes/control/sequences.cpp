#include "engine/rewrite/passes/control/sequences.h"

#include <algorithm>
#include <numeric>

#include "engine/analysis/scalar.h"

namespace shapewright {
namespace {

/// A stack takes an `Unsqueeze` for each member, so to be rid of a sequence may cost a few nodes.
constexpr size_t kMostAddedNodes = 16;

int64_t int_attribute(const Node& node, std::string_view name, int64_t fallback) {
  const int64_t* given = node.attribute<int64_t>(name);
  return given ? *given : fallback;
}

/// The place, from the front, that input `index` names in a sequence of `length`; `last` if it is left out.
std::optional<int64_t> place_of(const Node& node, size_t index, int64_t length, int64_t last) {
  const auto given = node.input(index) ? scalar_of(node.input(index)) : Expr(last);
  if (!given || !given->is_constant()) return std::nullopt;
  const int64_t place = given->offset() < 0 ? given->offset() + length : given->offset();
  return place >= 0 && place <= last ? std::optional(place) : std::nullopt;
}

/// Whether it is a `SplitToSequence` into the single entries of an axis, which they lose.
bool unbinds(const Node& node) {
  if (!node.is("SplitToSequence") || int_attribute(node, "keepdims", 1) != 0) return false;
  const Value* size = node.input(1);
  return !size || (size->type.shape == Shape{} && scalar_of(size) == Expr(1));
}

/// One sequence, and those that insertions and erasures make of it.
class Family {
 public:
  Family(Editor& editor, Node& root) : editor_(editor), root_(root) {}

  bool rewrite() {
    const Type& type = root_.outputs[0]->type;
    if (type.inner.empty()) return false;
    member_ = Type::tensor(type.inner[0].element);
    if (!plan_picks() && !plan_members()) return false;
    std::vector<Node*> nodes = builders_;
    for (const Reader& reader : readers_) nodes.push_back(reader.node);
    const auto is_held = [&](const Node* node) {
      return editor_.is_kept(*node) || !editor_.analysis().scope(*node->region);
    };
    if (readers_.empty() || std::ranges::any_of(nodes, is_held) ||
        new_nodes() > builders_.size() + kMostAddedNodes)
      return false;
    return editor_.step(kDissolveSequence, nodes, [&] {
      for (const Reader& reader : readers_) rewrite(reader);
    });
  }

 private:
  /// Indices into `tensors_`.
  using Members = std::vector<size_t>;
  struct Reader {
    Node* node;
    Members members;  // none if it picks from the tensor that the root unbinds
  };

  int64_t axis() const { return int_attribute(root_, "axis", 0); }

  /// Those that the joins need. One that a `SequenceAt` needs takes its place.
  size_t new_nodes() const {
    size_t count = root_.is("SplitToSequence") && !unbinds(root_) ? 1 : 0;
    for (const auto& [node, members] : readers_) {
      if (node->is("ConcatFromSequence"))
        count += members.size() * (size_t{unbinds(root_)} + (int_attribute(*node, "new_axis", 0) != 0));
    }
    return count;
  }

  /// To pick from an unbound axis needs neither its length nor a constant position.
  bool plan_picks() {
    const auto picks = [](Use use) {
      return use.node->is("SequenceAt") && use.node->input(1) && use.node->inputs[1]->type.shape == Shape{} &&
             is_used(*use.node);
    };
    const std::vector<Use>& uses = root_.outputs[0]->uses;
    if (!unbinds(root_) || !editor_.can_write("Gather", member_) || !std::ranges::all_of(uses, picks))
      return false;
    for (const Use use : uses) readers_.push_back({use.node, {}});
    return true;
  }

  bool plan_members() {
    const auto& listed = root_.outputs[0]->type.members;
    if (!listed) return false;
    tensors_ = root_.inputs;
    if (root_.is("SplitToSequence")) {
      if (!(unbinds(root_) ? editor_.can_write("Gather", member_) : plan_split(*listed))) return false;
      tensors_.assign(listed->size(), nullptr);
    }
    Members members(tensors_.size());
    std::iota(members.begin(), members.end(), 0);
    return plan_uses(*root_.outputs[0], members);
  }

  bool plan_split(const std::vector<Type>& pieces) {
    const auto& whole = root_.inputs[0]->type.shape;
    if (!whole || pieces.empty() || !editor_.can_write("Split", member_)) return false;
    Shape sizes;
    for (const Type& piece : pieces) {
      if (!piece.shape || piece.shape->size() != whole->size()) return false;
      sizes.push_back((*piece.shape)[axis() < 0 ? axis() + std::ssize(*whole) : axis()]);
    }
    sizes_ = constants_of(sizes);
    const Value* list = root_.input(1);
    return sizes_ || (list && list->type == Type::tensor(ElementType::int64, Shape{std::ssize(sizes)}) &&
                      editor_.model().opset("") >= kSinceListOperands);
  }

  bool plan_uses(const Value& sequence, const Members& members) {
    return std::ranges::all_of(sequence.uses, [&](Use use) { return plan_use(*use.node, members); });
  }

  bool plan_use(Node& node, Members members) {
    if (node.outputs.size() != 1 || !node.outputs[0]) return false;
    const int64_t length = std::ssize(members);
    if (node.is("ConcatFromSequence")) {
      readers_.push_back({&node, std::move(members)});
      return length > 0 && editor_.can_write("Concat", member_) && editor_.can_write("Unsqueeze", member_);
    }
    const bool inserts = node.is("SequenceInsert");
    if (!inserts && !node.is("SequenceAt") && !node.is("SequenceErase")) return false;
    const auto place = inserts ? place_of(node, 2, length, length) : place_of(node, 1, length, length - 1);
    if (!place) return false;
    if (node.is("SequenceAt")) {
      readers_.push_back({&node, {members[*place]}});
      return editor_.can_write("Identity", member_);
    }
    if (inserts) {
      members.insert(members.begin() + *place, tensors_.size());
      tensors_.push_back(node.inputs[1]);
    } else {
      members.erase(members.begin() + *place);
    }
    builders_.push_back(&node);
    return node.outputs[0]->type.members && plan_uses(*node.outputs[0], members);
  }

  Operation pick(Value& position) const {
    return {"Gather", {root_.inputs[0], &position}, {{"axis", axis()}}};
  }

  /// The pieces of a `SplitToSequence` are cut when the first is asked for.
  Value& tensor(size_t index) {
    if (tensors_[index]) return *tensors_[index];
    if (unbinds(root_)) {
      Value& position = editor_.constant(
          make_integer_tensor(ElementType::int64, {}, std::array{static_cast<int64_t>(index)}));
      return *(tensors_[index] = &editor_.insert(root_, pick(position), "member_"));
    }
    Operation split = sizes_ ? editor_.with_list("Split", *root_.inputs[0], "split", *sizes_)
                             : Operation{"Split", root_.inputs};
    split.attributes.push_back({"axis", axis()});
    editor_.merge(root_, std::move(split), std::vector<Value*>(root_.outputs[0]->type.members->size()));
    const std::vector<Value*>& pieces = (*std::prev(root_.position))->outputs;
    for (Value* piece : pieces) editor_.rename(*piece, editor_.model().unique_name("member_Split"));
    std::ranges::copy(pieces, tensors_.begin());
    return *tensors_[index];
  }

  void rewrite(const Reader& reader) {
    Node& node = *reader.node;
    if (reader.members.empty()) return editor_.set_operation(node, pick(*node.inputs[1]));
    if (node.is("SequenceAt")) {
      editor_.bypass(node, tensor(reader.members[0]));
      return;
    }
    const int64_t along = int_attribute(node, "axis", 0);
    Operation concat{"Concat", {}, {{"axis", along}}};
    for (const size_t index : reader.members) {
      Value* part = &tensor(index);
      if (int_attribute(node, "new_axis", 0) != 0)
        part = &editor_.insert(node, editor_.with_list("Unsqueeze", *part, "axes", {along}), "member_");
      concat.inputs.push_back(part);
    }
    editor_.set_operation(node, std::move(concat));
  }

  Editor& editor_;
  Node& root_;
  Type member_;
  std::vector<Value*> tensors_;                // all that are ever members; null for a piece not yet cut
  std::optional<std::vector<int64_t>> sizes_;  // of the pieces, if they are constant
  std::vector<Node*> builders_{&root_};
  std::vector<Reader> readers_;
};

}  // namespace

bool dissolve_sequences(Editor& editor) {
  const auto is_root = [](const Node* node) {
    return node->outputs.size() == 1 && node->outputs[0] &&
           node->outputs[0]->type.kind == TypeKind::sequence &&
           (node->is("SequenceConstruct") || node->is("SequenceEmpty") || node->is("SplitToSequence"));
  };
  bool has_changed = false;
  for (Node* node : editor.nodes()) {
    if (is_root(node) && Family(editor, *node).rewrite()) has_changed = true;
  }
  return has_changed;
}

}  // namespace shapewright
