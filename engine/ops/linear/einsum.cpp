#include "engine/ops/linear/einsum.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/ir/error.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// A term's letters, with one '.' for its ellipsis.
std::string parse_term(std::string term) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 2);
  for (size_t index = 0; index < term.size(); ++index) {
    const char letter = term[index];
    if (index == dots || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) continue;
    throw CannotRun{fmt::format("its equation has a stray '{}'", printable(std::string(1, letter)))};
  }
  return term;
}

std::vector<std::string> parse_terms(const std::string& text) {
  std::vector<std::string> terms;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    terms.push_back(parse_term(text.substr(start, end - start)));
    start = end + 1;
  }
  return terms;
}

/// The ellipsis, then the letters that occur once, in ASCII order.
std::string implicit_output(const std::string& inputs) {
  std::string term = ".";
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(inputs, letter) == 1) term += letter;
  }
  return term;
}

bool has_ellipsis(const std::string& term) { return term.find('.') != std::string::npos; }

/// Numbers the labels in the order in which they first occur.
class Labels {
 public:
  /// The labels of a term whose ellipsis spans `hidden` axes. Ellipses are aligned at their ends.
  std::vector<size_t> of(const std::string& term, size_t hidden) {
    std::vector<size_t> labels;
    for (const char letter : term) {
      if (letter != '.') labels.push_back(number(letter));
      for (size_t back = hidden; letter == '.' && back > 0; --back) {
        labels.push_back(number(-static_cast<int64_t>(back)));
      }
    }
    return labels;
  }
  size_t count() const { return keys_.size(); }

 private:
  size_t number(int64_t key) {
    const auto index = static_cast<size_t>(std::ranges::find(keys_, key) - keys_.begin());
    if (index == keys_.size()) keys_.push_back(key);
    return index;
  }

  std::vector<int64_t> keys_;
};

void merge_sizes(OpContext& op, const std::vector<size_t>& labels, const Shape& shape, Shape& sizes) {
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    const auto first = static_cast<size_t>(std::ranges::find(labels, labels[axis]) - labels.begin());
    if (first < axis) op.require_equal(shape[first], shape[axis], "the sides of a diagonal");
    Expr& size = sizes[labels[axis]];
    size = broadcast(op, {size}, {shape[axis]})[0];
  }
}

void einsum(OpContext& op) {
  op.set_element(0, op.element(0));
  const EinsumEquation equation = einsum_equation(op);
  Shape shape;
  for (const size_t label : equation.output) shape.push_back(equation.sizes[label]);
  op.set_shape(0, shape);
}

/// How far a tensor's offset moves for one step of each label.
Dims label_strides(const Dims& dims, std::span<const size_t> labels, size_t label_count) {
  const Dims strides = broadcast_strides(dims, dims);
  Dims by_label(label_count);
  for (size_t axis = 0; axis < dims.size(); ++axis) by_label[labels[axis]] += strides[axis];
  return by_label;
}

/// Visits every assignment of the labels, a line along the longest label at a time.
template <class T>
Body einsum_in(Operands& operands) {
  const EinsumEquation equation = einsum_equation(operands.op);
  Dims sizes = constants_of(equation.sizes).value_or(Dims{});
  sizes.push_back(1);  // so that there is a longest
  const auto longest = static_cast<size_t>(std::ranges::max_element(sizes) - sizes.begin());
  const int64_t length = std::exchange(sizes[longest], 1);
  std::vector<std::pair<Slot<const T>, Dims>> inputs;
  inputs.reserve(equation.inputs.size());
  for (size_t index = 0; index < equation.inputs.size(); ++index) {
    inputs.emplace_back(operands.input<T>(index),
                        label_strides(operands.dims(index), equation.inputs[index], sizes.size()));
  }
  return [=, output_strides = label_strides(operands.output_dims(), equation.output, sizes.size()),
          lines = volume(sizes), count = operands.output_count(), output = operands.output<T>(),
          scratch = operands.scratch<T>(length)](const Buffers& buffers) {
    std::fill_n(output(buffers), count, 0);
    T* terms = scratch(buffers);
    for (int64_t line = 0; line < lines; ++line) {
      std::fill_n(terms, length, 1);
      for (const auto& [input, strides] : inputs) {
        const T* in = input(buffers) + offset_of(line, sizes, strides);
        for (int64_t at = 0; at < length; ++at) terms[at] = multiply(terms[at], in[at * strides[longest]]);
      }
      T* out = output(buffers) + offset_of(line, sizes, output_strides);
      for (int64_t at = 0; at < length; ++at, out += output_strides[longest]) *out = add(*out, terms[at]);
    }
  };
}

Body einsum_kernel(Operands& operands) {
  return real_or_integer(operands, [&]<class T>(T) { return einsum_in<T>(operands); });
}

}  // namespace

EinsumEquation einsum_equation(OpContext& op) {
  std::string text = op.string_attribute("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<std::string> terms = parse_terms(text.substr(0, arrow));
  if (terms.size() != op.input_count()) {
    throw CannotRun{fmt::format("its equation has {} terms for {} inputs", terms.size(), op.input_count())};
  }

  EinsumEquation equation;
  Labels labels;
  size_t widest = 0;
  for (size_t index = 0; index < terms.size(); ++index) {
    const std::string& term = terms[index];
    const Shape shape = has_ellipsis(term) ? op.shape(index, term.size() - 1, SIZE_MAX)
                                           : shape_of_rank(op, index, term.size());
    const size_t hidden = has_ellipsis(term) ? shape.size() + 1 - term.size() : 0;
    widest = std::max(widest, hidden);
    equation.inputs.push_back(labels.of(term, hidden));
    equation.sizes.resize(labels.count(), 1);
    merge_sizes(op, equation.inputs.back(), shape, equation.sizes);
  }

  equation.output = labels.of(
      arrow == std::string::npos ? implicit_output(text) : parse_term(text.substr(arrow + 2)), widest);
  if (labels.count() != equation.sizes.size()) throw CannotRun{"its output has a letter that no input has"};
  for (const size_t label : equation.output) {
    if (std::ranges::count(equation.output, label) > 1) throw CannotRun{"its output repeats a letter"};
  }
  return equation;
}

OpList einsum_ops() {
  static constexpr Op kOps[] = {
      {"Einsum", einsum, einsum_kernel},
  };
  return kOps;
}

}  // namespace shapewright
