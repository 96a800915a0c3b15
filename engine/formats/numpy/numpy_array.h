// The `.npy` encoding of one array: a header that is a Python dictionary, then the elements.
#pragma once

#include "engine/formats/files/mapped_file.h"
#include "engine/ir/tensor.h"

namespace shapewright {

/// Shares the bytes of `file` if they need no conversion. Throws Error, which gives the cause but not the
/// path.
Tensor decode_npy(const MappedFile& file);

struct EncodedArray {
  std::string header;
  Tensor elements;  // a byte or more for each
};
/// Throws Error for a type without a fixed width.
EncodedArray encode_npy(const Tensor& tensor);

/// An array of raw bytes as `element`, if that is a type that NumPy lacks and the width fits.
std::optional<Tensor> with_element(Tensor raw, ElementType element);

}  // namespace shapewright
