// Tensor data in files beside an ONNX model.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/formats/files/mapped_file.h"
#include "engine/formats/files/output_file.h"

namespace shapewright {

struct DataRange {
  std::string location;  // relative to the model's folder
  uint64_t offset = 0;
  std::optional<uint64_t> length;  // absent for "to the end"
};

class DataReader {
 public:
  /// For a model in memory, `model_file` is its folder with a slash at the end, or empty.
  explicit DataReader(std::filesystem::path model_file, Holding holding = Holding::mapped)
      : model_file_(std::move(model_file)), holding_(holding) {}

  /// Throws Error if the range lies outside the model's folder or past the end of its file. If the file is
  /// not there and `may_be_absent`, it gives no bytes.
  MappedFile read(const DataRange& range, bool may_be_absent);
  /// The error that the first such file would have been.
  const std::string& absence() const { return absence_; }
  /// The files that were read, or found absent.
  const std::vector<std::string>& files() const { return files_; }
  /// Of all those files.
  uint64_t size() const { return size_; }

 private:
  MappedFile open(const std::string& location);

  std::filesystem::path model_file_;
  Holding holding_;
  std::map<std::string, MappedFile> mapped_;
  std::vector<std::string> files_;
  uint64_t size_ = 0;
  std::string absence_;
};

/// Lays out one data file. It writes nothing until asked, since the model may turn out not to need it.
class DataWriter {
 public:
  /// With `takes_all`, it takes tensors that were not external when they were read.
  DataWriter(std::string location, bool takes_all) : location_(std::move(location)), takes_all_(takes_all) {}

  /// Where `bytes`, which must outlive the writer, will lie. Nothing if they belong in the model.
  std::optional<DataRange> place(std::string_view bytes, bool was_external);
  uint64_t size() const { return size_; }
  bool empty() const { return placed_.empty(); }
  void write(OutputFile& file) const;
  /// Whether `file` has just the bytes that `write` would give it.
  bool is_in(const std::filesystem::path& file) const;

 private:
  std::string location_;
  bool takes_all_;
  std::vector<std::pair<uint64_t, std::string_view>> placed_;
  uint64_t size_ = 0;
};

}  // namespace shapewright
