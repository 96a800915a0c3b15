// The one exception by which the engine reports input that is wrong.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace shapewright {

/// The message says where and what, for a person. The caller that knows the file's name prefixes it.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A name from a model, for a message: control characters and bytes outside UTF-8 are escaped.
std::string printable(std::string_view name);

}  // namespace shapewright
