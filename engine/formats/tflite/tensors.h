// The tensors of a TFLite model: their types, their quantisation and their data, wherever that lies.
#pragma once

#include "engine/formats/tensorflow/source_graph.h"
#include "engine/formats/tflite/flat_table.h"

namespace shapewright::convert {

struct TfliteTensor : SourceTensor {
  /// Its contents last from one run to the next. `data` is what they are before the first.
  bool is_variable = false;
  bool is_resource = false;
  /// What keeps a builtin op on it from being converted, if anything.
  std::string obstacle = {};
};

class TensorReader {
 public:
  TensorReader(const SourceFile& file, const FlatTable& model);

  std::vector<TfliteTensor> read(const FlatTable& subgraph);
  /// Bytes that a model over 2 GiB has after its FlatBuffer. Else `within`.
  std::string_view appended(uint64_t offset, uint64_t size, std::string_view within) const;

 private:
  void read_tensor(const FlatTable& table, TfliteTensor& tensor);
  MappedFile bytes_of(const FlatTable& table, TfliteTensor& tensor) const;
  /// For data that takes more memory than it takes in the file.
  void spend(size_t bytes);

  const SourceFile& file_;
  std::vector<std::string_view> buffers_;
  std::vector<FlatTable> groups_;
  std::map<int64_t, FlatTable> external_buffers_;  // by id
  size_t expansion_ = 0;
};

/// The tensor of `dims` whose elements that are not zero `values` has, in the order that `sparsity` gives.
sw::Tensor densified(const FlatTable& sparsity, sw::ElementType element, const std::vector<int64_t>& dims,
                     std::string_view values);

[[noreturn]] inline void damaged(const std::string& what) { throw sw::Error("the file is damaged: " + what); }

}  // namespace shapewright::convert
