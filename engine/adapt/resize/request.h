// What the shapes that are given to `resize` ask of a model.
#pragma once

#include <map>

#include "engine/ir/model.h"

namespace shapewright {

/// An axis of an input that the model fixes, and that is to have another size.
struct NewSize {
  std::string input;
  size_t axis;
  int64_t old;
  /// A name, or a formula of names. A number has a name too, as the axis is followed as a symbol.
  std::string name;
  std::optional<int64_t> number;
  bool is_batch = false;
};

struct ResizeRequest {
  std::vector<NewSize> sizes;
  /// What is said of the axes that are free already, as `--shape` takes it.
  std::vector<std::string> declared;
  /// The new shapes of other tensors, which settle what would be ambiguous.
  std::map<std::string, std::vector<std::string>> told;
  /// What the user says of the new sizes.
  std::vector<std::string> facts;
};

/// Throws Error.
ResizeRequest read_request(Model& model, std::span<const std::string> shapes,
                           std::optional<size_t> batch_axis);

enum class SizeForm : uint8_t { old, symbol, wanted };
/// Takes these axes' sizes out of the input types, and gives the `--shape`s that put them back in that form.
std::vector<std::string> declare_sizes(Model& model, std::span<const NewSize> sizes, SizeForm form);

Value& input_named(const Model& model, const std::string& name);

}  // namespace shapewright
