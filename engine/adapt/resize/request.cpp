#include "engine/adapt/resize/request.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "engine/analysis/facts/inputs.h"
#include "solver/expr/syntax.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

std::string place_of(const NewSize& size) {
  return fmt::format("axis {} of input '{}'", size.axis, printable(size.input));
}

bool says_batch(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.find("batch") != std::string::npos;
}

std::string shape_option(const std::string& input, std::span<const std::string> dims) {
  return fmt::format("{}=[{}]", input, fmt::join(dims, ","));
}

/// `-1` frees an axis under a name of its own.
std::optional<NewSize> new_size(const GivenShape& shape, size_t axis) {
  const std::string& word = shape.dims[axis];
  const auto old = (*shape.tensor->annotation.dims)[axis].value;
  const auto number = word == "-1" ? std::nullopt : as_number(word);
  if (!old || *old < 0 || (is_placeholder(word) && word != "-1") || number == old) return std::nullopt;
  if (number && (*number < 1 || !kInputSize.contains(*number)))
    throw Error(shape.option + ": a new size must be from 1 to 2^31 - 1");
  if (*old == 0)
    throw Error(shape.option + ": the model fixes a size at 0 there, which leaves nothing to follow");
  if (shape.tensor->initializer)
    throw Error(shape.option + ": that input has a default, which has the old size");
  return NewSize{shape.tensor->name, axis, *old, number || word == "-1" ? "" : word, number};
}

/// Axes that go from one number to one other are taken to be one size, but a batch is no other size.
void name_sizes(std::vector<NewSize>& sizes, std::optional<size_t> batch_axis) {
  for (NewSize& size : sizes)
    size.is_batch = size.axis == batch_axis || (batch_axis && says_batch(size.name));
  for (NewSize& size : sizes) {
    const auto is_same_batch = [&](const NewSize& other) {
      return other.is_batch && !size.name.empty() && other.name == size.name;
    };
    size.is_batch = size.is_batch || std::ranges::any_of(sizes, is_same_batch);
  }
  std::map<std::tuple<bool, int64_t, std::optional<int64_t>>, std::string> names;
  for (NewSize& size : sizes) {
    if (!size.name.empty()) continue;
    size.name = fmt::format("{}_dim{}", identifier_stem(size.input), size.axis);
    if (size.number || size.is_batch)
      size.name = names.try_emplace({size.is_batch, size.old, size.number}, size.name).first->second;
  }
}

void check_sizes(const Model& model, std::span<const NewSize> sizes) {
  std::set<std::pair<std::string, size_t>> seen;
  for (const NewSize& size : sizes) {
    const std::string name = printable(size.name);
    if (!seen.emplace(size.input, size.axis).second) throw Error(place_of(size) + " is given twice");
    if (size.is_batch && !is_plain_name(size.name))
      throw Error(fmt::format("{}: a batch takes a number or a plain name, not '{}'", place_of(size), name));
    if (size.old == 1 && !size.is_batch) {
      throw Error(fmt::format(
          "{} is 1, so nothing in the model shows what it would do with more there\n"
          "  if that axis is a batch, give --batch-axis {}; otherwise export the model with a larger size",
          place_of(size), size.axis));
    }
    const NewSize& first = *std::ranges::find(sizes, size.name, &NewSize::name);
    if (first.old != size.old || (size.is_batch && first.input == size.input && first.axis != size.axis))
      throw Error(fmt::format("{} and {} cannot both be '{}': they are {} and {} now", place_of(first),
                              place_of(size), name, first.old, size.old));
    for (const Value* input : model.graph->inputs) {
      if (input->annotation.dims &&
          std::ranges::count(*input->annotation.dims, size.name, &AnnotatedDim::name) > 0) {
        throw Error(
            fmt::format("{}: input '{}' has a free size '{}' already\n  fix that at {} first, with `optimize "
                        "--shape {}={}`, and then free both",
                        place_of(size), printable(input->name), name, size.old, name, size.old));
      }
    }
  }
}

}  // namespace

ResizeRequest read_request(Model& model, std::span<const std::string> shapes,
                           std::optional<size_t> batch_axis) {
  std::vector<Value*> results;
  for (const Node* node : model.graph->nodes)
    std::ranges::copy_if(node->outputs, std::back_inserter(results),
                         [](const Value* output) { return output; });
  ResizeRequest request;
  for (GivenShape& shape : read_shapes(shapes, model.graph->inputs, results)) {
    if (shape.tensor->producer) {
      request.told[shape.tensor->name] = std::move(shape.dims);
      continue;
    }
    for (size_t axis = 0; axis < shape.dims.size(); ++axis) {
      if (auto size = new_size(shape, axis)) {
        request.sizes.push_back(std::move(*size));
        shape.dims[axis] = "?";
      }
    }
    request.declared.push_back(shape_option(shape.tensor->name, shape.dims));
  }
  name_sizes(request.sizes, batch_axis);
  check_sizes(model, request.sizes);
  return request;
}

std::vector<std::string> declare_sizes(Model& model, std::span<const NewSize> sizes, SizeForm form) {
  std::vector<std::string> options;
  for (const NewSize& size : sizes) {
    auto& dims = *input_named(model, size.input).annotation.dims;
    dims[size.axis] = {};
    std::vector<std::string> words(dims.size(), "?");
    const auto number = form == SizeForm::old      ? size.old
                        : form == SizeForm::wanted ? size.number
                                                   : std::nullopt;
    words[size.axis] = number ? std::to_string(*number) : size.name;
    options.push_back(shape_option(size.input, words));
  }
  return options;
}

Value& input_named(const Model& model, const std::string& name) {
  return **std::ranges::find(model.graph->inputs, name, &Value::name);
}

}  // namespace shapewright
