#include "engine/io/model_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/io/file_limits.h"
#include "engine/io/onnx.h"
#include "engine/io/text.h"

namespace shapewright {
namespace {

namespace fs = std::filesystem;

/// Files that are often mistaken for ONNX models.
struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view description;
};

constexpr std::array<Signature, 8> kSignatures{{
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint"},
    {0, "\x1f\x8b", "a gzip archive"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "a model in ONNX Runtime's own format"},
    {0, "<!", "a web page"},
    {0, "\xff\xfe", "UTF-16 text; the text form is UTF-8"},
    {0, "\xfe\xff", "UTF-16 text; the text form is UTF-8"},
}};

std::string explain(const WireError& error, std::string_view bytes) {
  for (const Signature& signature : kSignatures) {
    if (bytes.substr(std::min(signature.offset, bytes.size())).starts_with(signature.magic)) {
      return fmt::format("this is not an ONNX model, but {}", signature.description);
    }
  }
  constexpr char kIrVersionTag = 8;  // writers put the fields in order, and this one is first
  if (bytes[0] != kIrVersionTag) return "this is not an ONNX model, nor a graph in the text form";
  try {
    for (FieldReader field(bytes); field.next();) continue;
  } catch (const WireError& outermost) {
    if (outermost.runs_past_end) {
      return fmt::format("the file is truncated: it ends after {} bytes, in the middle of the model",
                         bytes.size());
    }
  }
  return fmt::format("the file is damaged, or not an ONNX model: byte {} starts no valid field",
                     error.field - bytes.data());
}

std::unique_ptr<Model> read_model(MappedFile file, const fs::path& path, const OtherReader& other = nullptr) {
  TensorSource source{std::move(file), DataReader(path)};
  const std::string_view bytes = source.model_file.bytes;
  if (bytes.empty()) throw Error("the file is empty");
  std::unique_ptr<Model> model = other ? other(source.model_file) : nullptr;
  const bool is_converted = model != nullptr;
  try {
    if (!model) model = is_text_form(bytes) ? parse_text(bytes) : read_onnx(source);
  } catch (const WireError& error) {
    // The text parser says what the first line should have been.
    if (is_text_path(path)) parse_text(bytes);
    throw Error(explain(error, bytes));
  }
  model->source_files = source.external.files();
  std::error_code ignored;
  model->source_files.insert(model->source_files.begin(), fs::absolute(path, ignored));
  // We cannot write its format, so like a file of weights it must not be written over.
  if (is_converted) model->source_files.push_back(model->source_files.front());
  return model;
}

[[noreturn]] void fail(const fs::path& path, std::string_view message) {
  throw Error(fmt::format("{}: {}", printable(path.native()), message));
}

bool is_among(const fs::path& path, std::span<const std::string> files) {
  std::error_code ignored;
  return std::ranges::any_of(files,
                             [&](const std::string& file) { return fs::equivalent(path, file, ignored); });
}

/// `OUT.data`, unless the input needs that file: the model and its data cannot be replaced in one step.
fs::path data_path(const Model& model, const fs::path& path) {
  fs::path candidate = path.native() + ".data";
  std::error_code ignored;
  for (int number = 1; fs::is_symlink(candidate, ignored) || is_among(candidate, model.source_files);
       ++number) {
    candidate = fmt::format("{}.{}.data", path.native(), number);
  }
  return candidate;
}

void write_pieces(const MessageWriter& message, OutputFile& file) {
  for (const std::string_view piece : message.pieces()) file.write(piece);
  file.close();
}

/// A model that finds the new data under a second name, which this returns, takes the place of the one at
/// `path`. A kill between the two renames that follow would otherwise leave the old model with the new data.
std::optional<fs::path> save_interim(const Model& model, const fs::path& path, const OutputFile& data_file,
                                     bool all_external) {
  std::optional<fs::path> link = data_file.add_link();
  if (!link) return std::nullopt;
  try {
    DataWriter data(link->filename(), all_external);
    OutputFile file(path);
    write_pieces(write_onnx(model, &data), file);
    file.commit();
  } catch (...) {
    std::error_code ignored;
    fs::remove(*link, ignored);
    throw;
  }
  return link;
}

void save_onnx(const Model& model, const fs::path& path) {
  OutputFile file(path);
  const fs::path beside = data_path(model, path);
  for (const bool all_external : {false, true}) {
    DataWriter data(beside.filename(), all_external);
    MessageWriter message;
    try {
      message = write_onnx(model, file.is_stream() ? nullptr : &data);
    } catch (const Error& error) {
      fail(path, error.what());
    }
    if (message.size() > kLargestMessage) continue;
    write_pieces(message, file);
    if (data.empty()) return file.commit();
    OutputFile data_file(beside);
    data.write(data_file);
    data_file.close();
    std::error_code ignored;
    const bool replaces_both = fs::exists(path, ignored) && fs::exists(beside, ignored);
    const auto link = replaces_both ? save_interim(model, path, data_file, all_external) : std::nullopt;
    data_file.commit();
    file.commit();
    if (link) fs::remove(*link, ignored);
    return;
  }
  fail(path, file.is_stream()
                 ? "a model over 2 GiB needs a data file beside it, so write it to a regular file"
                 : "the model is over ONNX's limit of 2 GiB even without its weights");
}

}  // namespace

bool is_text_path(const fs::path& path) { return path.extension() == ".swg"; }

std::unique_ptr<Model> load_model(const fs::path& path, const OtherReader& other) try {
  return read_model(map_file(path), path, other);
} catch (const Error& error) {
  fail(path, error.what());
}

std::unique_ptr<Model> model_from_bytes(std::string bytes) {
  refuse_lfs_pointer(bytes);
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return read_model({*owner, owner}, {});
}

std::string model_to_bytes(const Model& model) {
  const MessageWriter message = write_onnx(model, nullptr);
  if (message.size() > kLargestMessage)
    throw Error("a model over 2 GiB needs a data file, so save it to a file");
  return message.joined();
}

void save_model(const Model& model, const fs::path& path) {
  if (!model.source_files.empty() && is_among(path, std::span(model.source_files).subspan(1))) {
    fail(path, "this file holds the input's weights; write the model to another");
  }
  if (path.extension() == ".tflite") fail(path, "a model is written as ONNX or as text, not as TFLite");
  if (is_text_path(path)) return write_file(path, print_text(model));
  save_onnx(model, path);
}

}  // namespace shapewright
