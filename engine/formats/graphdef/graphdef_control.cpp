// `tf.debugging.Assert` puts its node in the false branch of a conditional on the same condition, to save
// computing the message. Freezing leaves that as `Switch` and `Merge`, or on request as an `If`.
#include <algorithm>
#include <ranges>

#include "engine/formats/graphdef/graphdef.h"
#include "engine/formats/onnx/wire.h"

namespace shapewright::convert {
namespace {

/// Waiting for one of these is waiting for its inputs.
bool only_forwards(std::string_view op) {
  return op == "NoOp" || op == "Identity" || op == "IdentityN" || op == "Switch" || op == "Merge";
}

/// These neither fail nor change a result.
bool is_harmless(std::string_view op) {
  return op == "Const" || op == "Placeholder" || op == "PlaceholderV2" || op == "Print" || op == "PrintV2";
}

/// In which runs a node is reached.
struct Branch {
  enum Kind : uint8_t { always, if_false, if_true, nested };
  Kind kind = always;
  int predicate = kNoTensor;

  bool operator==(const Branch&) const = default;
};

Branch both(const Branch& a, const Branch& b) {
  if (a.kind == Branch::always || a == b) return b;
  return b.kind == Branch::always ? a : Branch{Branch::nested};
}

class ControlFlow {
 public:
  ControlFlow(SourceGraph& graph, const std::vector<std::vector<Edge>>& edges)
      : nodes_(graph.nodes), edges_(edges), branches_(edges.size()), origins_(graph.tensors.size()) {
    for (size_t tensor = 0; tensor < origins_.size(); ++tensor) origins_[tensor] = static_cast<int>(tensor);
  }

  void mark(const std::vector<size_t>& results) {
    const std::vector<size_t> order = reached_from(results);
    for (const size_t place : order) follow(place);
    for (const size_t place : std::views::reverse(order)) {
      SourceNode& node = nodes_[place];
      for (const Edge& edge : edges_[place]) {
        if (edge.tensor == kNoTensor || (node.is_awaited && only_forwards(node.op)))
          nodes_[edge.node].is_awaited = true;
      }
      if (only_forwards(node.op) || is_harmless(node.op)) node.is_awaited = false;
      if (is_check(node.op)) await_check(place);
    }
    for (const size_t place : results) refuse_in_branch(place);
  }

 private:
  /// Each after its inputs, but for the cycles of loops.
  std::vector<size_t> reached_from(const std::vector<size_t>& results) const {
    std::vector<size_t> order;
    std::vector<bool> is_seen(nodes_.size());
    std::vector<std::pair<size_t, size_t>> path;
    const auto enter = [&](size_t place) {
      if (!is_seen[place]) path.emplace_back(place, 0);
      is_seen[place] = true;
    };
    for (const size_t result : results) {
      for (enter(result); !path.empty();) {
        const auto [place, next] = path.back();
        if (next < edges_[place].size()) {
          ++path.back().second;
          enter(edges_[place][next].node);
        } else {
          order.push_back(place);
          path.pop_back();
        }
      }
    }
    return order;
  }

  Branch branch_of(const Edge& edge) const {
    const SourceNode& source = nodes_[edge.node];
    if (source.op != "Switch" || edge.tensor == kNoTensor || source.inputs.size() != 2)
      return branches_[edge.node];
    const Branch::Kind side = edge.tensor == source.outputs[0] ? Branch::if_false : Branch::if_true;
    return both(branches_[edge.node], {side, origins_[source.inputs[1]]});
  }

  void follow(size_t place) {
    const SourceNode& node = nodes_[place];
    for (const int output : node.outputs) {
      if ((node.op == "Identity" || node.op == "Switch") && !node.inputs.empty() && output != kNoTensor)
        origins_[output] = origins_[node.inputs[0]];
    }
    if (node.op != "Merge") {
      for (const Edge& edge : edges_[place]) branches_[place] = both(branches_[place], branch_of(edge));
      return;
    }
    std::vector<Branch> sides;
    for (const Edge& edge : edges_[place]) {
      if (edge.tensor != kNoTensor) sides.push_back(branch_of(edge));
    }
    const auto has = [&](Branch::Kind side) {
      return std::ranges::count(sides, Branch{side, sides[0].predicate}) > 0;
    };
    if (sides.empty() || !has(Branch::if_false) || !has(Branch::if_true)) branches_[place] = {Branch::nested};
  }

  void await_check(size_t place) {
    SourceNode& node = nodes_[place];
    node.is_awaited = true;
    if (node.op == "Assert" && !node.inputs.empty()) {
      node.inputs = {origins_[node.inputs[0]]};  // the others are its message
      if (branches_[place] == Branch{Branch::if_false, node.inputs[0]}) return;
    }
    refuse_in_branch(place);
  }

  void refuse_in_branch(size_t place) {
    if (branches_[place].kind == Branch::always || nodes_[place].op.empty()) return;
    nodes_[place].op.clear();
    nodes_[place].spelling += " (in a branch)";
  }

  std::vector<SourceNode>& nodes_;
  const std::vector<std::vector<Edge>>& edges_;
  std::vector<Branch> branches_;  // by node
  std::vector<int> origins_;      // by tensor: the one that it is a copy of
};

std::string_view field_of(std::string_view message, uint32_t number) {
  const std::vector<std::string_view> found = fields_of(message, number);
  return found.empty() ? std::string_view() : found.front();
}

enum LibraryField { kFunction = 1 };
enum FunctionField { kSignature = 1, kNode = 3 };
enum SignatureField { kName = 1, kArgument };
enum NodeField { kOp = 2, kInput };

/// The places of the arguments that a FunctionDef asserts. Nothing if it does anything else.
std::optional<std::vector<size_t>> asserted_arguments(std::string_view function) {
  std::vector<std::string_view> arguments = fields_of(field_of(function, kSignature), kArgument);
  for (std::string_view& argument : arguments) argument = field_of(argument, kName);
  std::vector<size_t> places;
  for (const std::string_view node : fields_of(function, kNode)) {
    const std::string_view op = field_of(node, kOp);
    if (op == "NoOp" || op == "Identity" || op == "Const") continue;
    const auto argument = std::ranges::find(arguments, field_of(node, kInput));
    if (op != "Assert" || argument == arguments.end()) return std::nullopt;
    places.push_back(argument - arguments.begin());
  }
  return places;
}

}  // namespace

void find_awaited_nodes(SourceGraph& graph, const std::vector<std::vector<Edge>>& edges,
                        const std::vector<size_t>& results) {
  ControlFlow(graph, edges).mark(results);
}

void unwrap_guarded_asserts(SourceGraph& graph, std::string_view library) {
  std::map<std::string_view, std::optional<std::vector<size_t>>> functions;
  for (const std::string_view function : fields_of(library, kFunction))
    functions[field_of(field_of(function, kSignature), kName)] = asserted_arguments(function);
  for (SourceNode& node : graph.nodes) {
    if (node.op != "If") continue;
    const auto asserted = [&](const char* branch) -> std::optional<std::vector<size_t>> {
      const auto* name = node.attribute<std::string>(branch);
      return name && functions.contains(*name) ? functions.at(*name) : std::nullopt;
    };
    const auto if_true = asserted("then_branch");
    const auto if_false = asserted("else_branch");
    if (!if_true || !if_true->empty() || !if_false || if_false->size() != 1) continue;
    const size_t operand = if_false->front() + 1;
    if (operand < node.inputs.size() && node.inputs[operand] == node.inputs[0]) node.op = "Assert";
  }
}

}  // namespace shapewright::convert
