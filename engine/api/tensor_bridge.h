// Tensors and errors between the engine and the public API. Both shared libraries have this code.
#pragma once

#include "engine/ir/error.h"
#include "engine/ops/context.h"
#include "shapewright/tensor.h"

namespace sw::detail {

namespace ir = ::shapewright;

inline ElementType to_public(ir::ElementType element) { return static_cast<ElementType>(element); }
inline ir::ElementType to_engine(ElementType element) { return static_cast<ir::ElementType>(element); }

inline Tensor to_public(const ir::Tensor& tensor) {
  return {to_public(tensor.element), tensor.dims, tensor.bytes, tensor.owner, Device::cpu, tensor.strings};
}

inline ir::Tensor to_engine(Tensor tensor) {
  if (!tensor.bytes.data() && !tensor.bytes.empty()) throw Error("the tensor's data is a null pointer");
  ir::Tensor result;
  result.element = to_engine(tensor.element);
  result.dims = std::move(tensor.dims);
  result.bytes = tensor.bytes;
  result.owner = std::move(tensor.owner);
  result.strings = std::move(tensor.strings);
  return result;
}

/// In a handler: throws what the engine threw as an Error, and anything else as it is.
[[noreturn]] inline void rethrow_as_public(const std::string& prefix = "") {
  try {
    throw;
  } catch (const ir::Error& error) {
    throw Error(prefix + error.what());
  } catch (const ir::ExprOverflow& error) {
    throw Error(prefix + error.what());
  } catch (const ir::CannotRun& failure) {
    throw Error(prefix + failure.reason);
  } catch (const ir::Undetermined& gap) {
    throw Error(prefix + gap.reason);
  }
}

/// The same, checked: on the CPU, and with just the data that its type calls for. In tensor.cpp.
ir::Tensor to_stored(Tensor tensor);

}  // namespace sw::detail
