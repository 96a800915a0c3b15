// The files that one call reads and writes. No output may be an input or another output, by any name.
#pragma once

#include "engine/formats/files/file_format.h"
#include "engine/ir/model.h"

namespace shapewright {

/// Inputs come first. An empty path is a flag that was not given. A clash is an Error that names the output.
class FileUses {
 public:
  /// Starts with the files that `model` was read from.
  explicit FileUses(const Model& model);

  void reads(const std::string& path, const std::string& flag);
  void writes(const std::string& path, const std::string& flag);
  /// Also checks that the extension suits `format`.
  void writes(const std::string& path, const std::string& flag, FileFormat format);
  /// For the one output that may take the place of the input: the model itself.
  void writes_model(const std::string& path);
  /// As `writes`, but without a record, for the many files of one flag.
  void check_unused(const std::string& path, const std::string& flag) const;

 private:
  struct Use {
    std::string path;
    std::string role;  // "this file is ..."
  };
  static void check_among(std::span<const Use> uses, const std::string& path, const std::string& flag);

  const Model& model_;
  std::vector<Use> uses_;
};

}  // namespace shapewright
