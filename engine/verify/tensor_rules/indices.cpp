#include "engine/verify/tensor_rules/indices.h"

#include <algorithm>
#include <numeric>

#include "engine/analysis/facts/index_window.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright::terms {
namespace {

constexpr int64_t kMostIndices = int64_t{1} << 20;

/// Lists only the axes that the window is not proved to cover.
void state_cuts(TermTensor& made, const IndexWindow& window, const Proves& proves) {
  if (!window.extra_axes.empty()) throw CannotRun{"its indices have more axes than the window"};
  const Shape& shape = *made.node->inputs[0]->type.shape;
  Index axes;
  Index starts;
  Index counts;
  for (size_t axis = 0; axis < window.starts.size(); ++axis) {
    if (proves(eq(window.counts[axis], shape[axis]))) continue;
    axes.emplace_back(static_cast<int64_t>(axis));
    starts.push_back(window.starts[axis]);
    counts.push_back(window.counts[axis]);
  }
  made.parameters.emplace_back("axes", axes);
  made.parameters.emplace_back("starts", starts);
  made.parameters.emplace_back("counts", counts);
  if (const auto* reduction = made.node->attribute<std::string>("reduction"))
    made.parameters.emplace_back("reduction", *reduction);
}

Tensor tuples(const std::vector<int64_t>& starts, std::vector<int64_t> counts,
              const std::vector<int64_t>& extra_axes) {
  std::vector<int64_t> entries;
  for_each_index(counts, [&](const std::vector<int64_t>& index) {
    std::ranges::transform(index, starts, std::back_inserter(entries), std::plus());
  });
  for (const int64_t axis : extra_axes) counts.insert(counts.begin() + axis, 1);
  counts.push_back(std::ssize(starts));
  return make_integer_tensor(ElementType::int64, std::move(counts), entries);
}

}  // namespace

void read_indices(TermTensor& made, const Proves& proves) {
  const auto window = index_window(*made.node, proves);
  if (!window) throw CannotRun{"its indices are not proved to count through a window of its data"};
  if (made.op->name == "ScatterND") return state_cuts(made, *window, proves);
  made.parameters.emplace_back("counts", window->counts);
  if (made.op->name == "Gather") {
    const int64_t* axis = made.node->attribute<int64_t>("axis");
    made.parameters.emplace_back("axis", Expr(axis ? *axis : 0));
    made.parameters.emplace_back("start", window->starts[0]);
  } else {
    made.parameters.emplace_back("starts", window->starts);
    made.parameters.emplace_back("extra_axes", Index(window->extra_axes.begin(), window->extra_axes.end()));
  }
}

Tensor written_indices(const TermTensor& tensor, const Computer& computer) {
  const auto list = [&](const char* name) {
    return computer.numbers(std::get<Index>(tensor.parameter(name)));
  };
  const auto checked = [&](const std::vector<int64_t>& counts) {
    const int64_t count = computer.number(product(Shape(counts.begin(), counts.end())));
    if (count > kMostIndices) throw CannotRun{"its indices would be too many"};
    return count;
  };
  std::vector<int64_t> counts = list("counts");
  if (tensor.op->name == "Gather") {
    std::vector<int64_t> entries(static_cast<size_t>(checked(counts)));
    std::iota(entries.begin(), entries.end(), computer.number(std::get<Expr>(tensor.parameter("start"))));
    return make_integer_tensor(ElementType::int64, std::move(counts), entries);
  }
  if (tensor.op->name == "GatherND") {
    checked(counts);
    return tuples(list("starts"), counts, list("extra_axes"));
  }
  const std::vector<int64_t> axes = list("axes");
  counts = computer.numbers(tensor.operands[1]->shape);
  counts.resize(axes.empty() ? 1 : static_cast<size_t>(axes.back()) + 1);
  checked(counts);
  std::vector<int64_t> starts(counts.size());
  for (size_t at = 0; const int64_t start : list("starts")) starts[static_cast<size_t>(axes[at++])] = start;
  return tuples(starts, counts, {});
}

}  // namespace shapewright::terms
