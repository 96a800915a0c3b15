
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "engine/formats/files/file_identity.h"
#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx.h"

namespace shapewright {
namespace {

namespace fs = std::filesystem;

void write_pieces(const MessageWriter& message, OutputFile& file) {
  for (const std::string_view piece : message.pieces()) file.write(piece);
  file.close();
}

bool reads_data_from(const fs::path& model_file, const fs::path& folder, const fs::path& data_file) {
  return std::ranges::any_of(data_locations(model_file), [&](const std::string& location) {
    return is_same_file(folder / location, data_file);
  });
}

/// What stands under a name that the data file might get.
enum class Occupant : uint8_t {
  none,
  same_data,  // so there is nothing to write
  old_data,   // of the model that is being replaced, and of no other in the folder
  foreign,
};

class OnnxSaver {
 public:
  OnnxSaver(const Model& model, const fs::path& path)
      : model_(model), path_(path), entry_(written_entry(path)), file_(path), folders_{folder_of(path)} {
    // Runtimes look for the data beside the path that they are given, which may be the link or its end.
    if (!is_same_file(folders_[0], folder_of(entry_))) folders_.push_back(folder_of(entry_));
  }

  uint64_t save() {
    for (const bool all_external : {false, true}) {
      all_external_ = all_external;
      DataWriter data(data_name(0), all_external);
      const MessageWriter message = encode(data);
      if (message.size() > kLargestMessage) continue;
      if (data.empty()) {
        write_pieces(message, file_);
        file_.commit();
      } else {
        save_with(data, message);
      }
      return message.size() + data.size();
    }
    fail(file_.is_stream() ? "a model over 2 GiB needs a data file beside it, so write it to a regular file"
                           : "the model is over ONNX's limit of 2 GiB even without its weights");
  }

 private:
  /// Everything is written before anything gets its name, so an error leaves the folder as it was.
  void save_with(const DataWriter& data, const MessageWriter& first_choice) {
    int number = 0;
    std::vector<Occupant> found = occupants(data_name(number), data);
    while (std::ranges::count(found, Occupant::foreign) > 0) found = occupants(data_name(++number), data);
    const std::string name = data_name(number);

    // Two files cannot be replaced in one step. So a model that reads a second copy stands in between.
    std::deque<OutputFile> steps;
    std::string spare;
    if (std::ranges::count(found, Occupant::old_data) > 0) {
      spare = free_name(number + 1);
      for (const fs::path& folder : folders_) write_data(data, steps.emplace_back(folder / spare));
      write_model(spare, steps.emplace_back(path_));
    }
    for (size_t index = 0; index < folders_.size(); ++index) {
      if (found[index] != Occupant::same_data) {
        write_data(data, steps.emplace_back(folders_[index] / name));
      } else if (file_.is_durable()) {
        sync_to_disk(folders_[index] / name);
      }
    }
    number == 0 ? write_pieces(first_choice, file_) : write_model(name, file_);

    const Uninterrupted uninterrupted;
    for (OutputFile& step : steps) step.commit();
    file_.commit();
    if (spare.empty()) return;
    std::error_code ignored;
    for (const fs::path& folder : folders_) fs::remove(folder / spare, ignored);
  }

  std::string data_name(int number) const {
    const std::string model_name = path_.filename();
    return number == 0 ? model_name + ".data" : fmt::format("{}.{}.data", model_name, number);
  }

  std::string free_name(int number) const {
    const auto is_taken = [&](const fs::path& folder) {
      std::error_code ignored;
      return fs::exists(fs::symlink_status(folder / data_name(number), ignored));
    };
    while (std::ranges::any_of(folders_, is_taken)) ++number;
    return data_name(number);
  }

  std::vector<Occupant> occupants(const std::string& name, const DataWriter& data) const {
    std::vector<Occupant> found;
    found.reserve(folders_.size());
    for (const fs::path& folder : folders_) found.push_back(occupant(folder / name, data));
    return found;
  }

  Occupant occupant(const fs::path& file, const DataWriter& data) const {
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(file, ignored);
    // Nor must the model come upon our data under the name of a file that it lacks.
    const auto is_lacked = [&](const fs::path& source) {
      return source.filename() == file.filename() && !fs::exists(source, ignored);
    };
    if (std::ranges::any_of(model_.source_files, is_lacked)) return Occupant::foreign;
    // An old model that has lost its data must not come upon ours either.
    if (!fs::exists(status)) return is_read_by_old_model(file) ? Occupant::old_data : Occupant::none;
    const auto is_source = [&](const std::string& source) { return is_same_file(source, file); };
    if (!fs::is_regular_file(status) || std::ranges::any_of(model_.source_files, is_source))
      return Occupant::foreign;
    // The onnx package refuses data with several hard links.
    if (fs::hard_link_count(file, ignored) == 1 && data.is_in(file)) return Occupant::same_data;
    // Data that no model here reads may belong to one that was moved away.
    return is_read_by_old_model(file) && !may_be_read_by_another(file) ? Occupant::old_data
                                                                       : Occupant::foreign;
  }

  bool is_read_by_old_model(const fs::path& file) const {
    return reads_data_from(entry_, folder_of(file), file);
  }

  bool may_be_read_by_another(const fs::path& file) const {
    const fs::path folder = folder_of(file);
    std::error_code unlisted;
    for (fs::directory_iterator at(folder, unlisted), end; !unlisted && at != end; at.increment(unlisted)) {
      if (!leads_to_new_model(at->path()) && reads_data_from(at->path(), folder, file)) return true;
    }
    return static_cast<bool>(unlisted);
  }

  /// A symbolic link to the model will, and a hard link will not.
  bool leads_to_new_model(const fs::path& name) const {
    const fs::path end = written_entry(name);
    return end.filename() == entry_.filename() && is_same_file(folder_of(end), folder_of(entry_));
  }

  MessageWriter encode(DataWriter& data) const try {
    return write_onnx(model_, file_.is_stream() ? nullptr : &data);
  } catch (const Error& error) {
    fail(error.what());
  }

  void write_model(const std::string& location, OutputFile& file) const {
    DataWriter data(location, all_external_);
    write_pieces(encode(data), file);
  }

  void write_data(const DataWriter& data, OutputFile& file) const {
    if (file_.is_durable()) file.make_durable();
    data.write(file);
    file.close();
  }

  [[noreturn]] void fail(std::string_view message) const {
    throw Error(fmt::format("{}: {}", printable(path_.native()), message));
  }

  const Model& model_;
  fs::path path_;
  fs::path entry_;
  OutputFile file_;
  std::vector<fs::path> folders_;  // each gets the data
  bool all_external_ = false;
};

}  // namespace

uint64_t save_onnx(const Model& model, const fs::path& path) { return OnnxSaver(model, path).save(); }

}  // namespace shapewright
