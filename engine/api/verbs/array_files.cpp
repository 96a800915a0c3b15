#include "engine/api/verbs/array_files.h"

#include <fmt/core.h>

#include "engine/api/runtime.h"
#include "engine/ir/error.h"

namespace shapewright {
namespace {

using sw::detail::runtime;
using Arrays = std::vector<NamedTensor>;

std::string member_name(const std::string& name, size_t index) { return fmt::format("{}[{}]", name, index); }

/// Where the path starts: after `NAME=`, or at 0. A name may hold a '=', and so may a path.
size_t start_of_path(const std::string& source, const Region& graph) {
  for (const Value* input : graph.inputs) {
    if (source.starts_with(input->name + "=")) return input->name.size() + 1;
  }
  std::error_code ignored;
  const size_t equals = source.find('=');
  return equals == std::string::npos || std::filesystem::exists(source, ignored) ? 0 : equals + 1;
}

Arrays read_source(const std::string& source, const Region& graph) {
  if (const size_t start = start_of_path(source, graph); start > 0)
    return {{source.substr(0, start - 1), runtime().read_npy(source.substr(start))}};
  if (array_format(source) == FileFormat::npz) return runtime().read_npz(source);
  const auto is_required = [](const Value* input) { return !input->initializer; };
  if (std::ranges::count_if(graph.inputs, is_required) != 1)
    throw Error(fmt::format("{0}: say which input this is, as in --inputs NAME={0}", printable(source)));
  return {{(*std::ranges::find_if(graph.inputs, is_required))->name, runtime().read_npy(source)}};
}

/// Removes from `arrays` what makes a value of this name and type.
std::optional<Datum> take(Arrays& arrays, const std::string& name, const Type& type) {
  if (type.kind == TypeKind::sequence || type.kind == TypeKind::optional) {
    Datum container = empty_container(type);
    const Type held = type.inner.empty() ? Type{} : type.inner[0];
    if (type.kind == TypeKind::optional) {
      auto value = take(arrays, name, held);
      if (value && (value->kind == TypeKind::tensor || !value->inner.empty()))
        container.inner.push_back(*std::move(value));
      return container;
    }
    while (auto member = take(arrays, member_name(name, container.inner.size()), held))
      container.inner.push_back(*std::move(member));
    return container;
  }
  const auto found = std::ranges::find(arrays, name, &NamedTensor::name);
  if (found == arrays.end()) return std::nullopt;
  Tensor tensor = std::move(found->tensor);
  arrays.erase(found);
  if (tensor.element == ElementType::unknown) tensor = with_element(tensor, type.element).value_or(tensor);
  return Datum::of(std::move(tensor));
}

void flatten(const std::string& name, const Datum& datum, Arrays& arrays) {
  if (datum.kind == TypeKind::tensor) arrays.push_back({name, datum.tensor});
  for (size_t index = 0; const Datum& held : datum.inner)
    flatten(datum.kind == TypeKind::sequence ? member_name(name, index++) : name, held, arrays);
}

}  // namespace

std::vector<NamedDatum> read_inputs(std::span<const std::string> sources, const Region& graph) {
  Arrays arrays;
  for (const std::string& source : sources)
    std::ranges::move(read_source(source, graph), std::back_inserter(arrays));
  std::vector<NamedDatum> inputs;
  for (const Value* input : graph.inputs) {
    if (auto datum = take(arrays, input->name, input->type))
      inputs.push_back({input->name, *std::move(datum)});
  }
  // The executor says what is wrong with the rest.
  for (NamedTensor& array : arrays) inputs.push_back({array.name, Datum::of(std::move(array.tensor))});
  return inputs;
}

std::string file_of(const std::string& source, const Region& graph) {
  return source.substr(start_of_path(source, graph));
}

FileFormat array_format(const std::string& path) {
  return names_format(path, FileFormat::npy) ? FileFormat::npy : FileFormat::npz;
}

void write_outputs(const std::string& path, std::span<const NamedDatum> outputs) {
  Arrays arrays;
  for (const NamedDatum& output : outputs) {
    // A graph may list an output twice.
    if (&*std::ranges::find(outputs, output.name, &NamedDatum::name) == &output)
      flatten(output.name, output.datum, arrays);
  }
  if (array_format(path) == FileFormat::npz) return runtime().write_npz(path, arrays);
  if (arrays.size() != 1)
    throw Error(fmt::format("{}: a .npy file holds one array, but there are {}; write a .npz",
                            printable(path), arrays.size()));
  runtime().write_npy(path, arrays[0].tensor);
}

}  // namespace shapewright
