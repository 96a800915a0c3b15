#include "engine/formats/file_uses.h"

#include <fmt/core.h>

#include "engine/formats/files/file_identity.h"
#include "engine/formats/model_file.h"
#include "engine/ir/error.h"

namespace shapewright {

FileUses::FileUses(const Model& model) : model_(model) {
  for (const std::string& source : model.source_files) uses_.push_back({source, "part of the input"});
}

void FileUses::reads(const std::string& path, const std::string& flag) {
  uses_.push_back({path, "read for " + flag});
}

void FileUses::writes(const std::string& path, const std::string& flag) {
  check_unused(path, flag);
  uses_.push_back({path, "written for " + flag});
}

void FileUses::writes(const std::string& path, const std::string& flag, FileFormat format) {
  writes(path, flag);
  check_extension(path, format);
}

void FileUses::writes_model(const std::string& path) {
  if (path.empty()) return;
  check_model_path(model_, path);
  check_among(std::span(uses_).subspan(model_.source_files.size()), path, "--output");
  uses_.push_back({path, "written for --output"});
}

void FileUses::check_unused(const std::string& path, const std::string& flag) const {
  check_among(uses_, path, flag);
}

void FileUses::check_among(std::span<const Use> uses, const std::string& path, const std::string& flag) {
  for (const Use& use : uses) {
    if (is_same_file(use.path, path))
      throw Error(fmt::format("{}: this file is {}; give {} another", printable(path), use.role, flag));
  }
}

}  // namespace shapewright
