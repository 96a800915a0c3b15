#include "engine/formats/model_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/formats/binder.h"
#include "engine/formats/files/file_format.h"
#include "engine/formats/files/file_identity.h"
#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx.h"
#include "engine/formats/onnx/text_forms.h"
#include "engine/formats/text/text.h"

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

LoadedModel read_model(TensorSource source, const fs::path& path, const OtherReader& other) {
  const std::string_view bytes = source.model_file.bytes;
  if (bytes.empty()) throw Error("the file is empty");
  refuse_onnx_text(bytes, path);
  std::unique_ptr<Model> model = other ? other(source.model_file, source.external) : nullptr;
  const bool is_converted = model != nullptr;
  try {
    if (!model) model = is_text_form(bytes) ? parse_text(bytes) : read_onnx(source);
  } catch (const WireError& error) {
    // The text parser says what the first line should have been.
    if (is_text_path(path)) parse_text(bytes);
    throw Error(explain(error, bytes));
  }
  const auto size = is_text_form(bytes)
                        ? std::nullopt
                        : std::optional(size_with(bytes, source.apart) + source.external.size());
  model->source_files = source.external.files();
  std::error_code ignored;
  model->source_files.insert(model->source_files.begin(), path.empty() ? path : fs::absolute(path, ignored));
  // We cannot write its format, so like a file of weights it must not be written over.
  if (is_converted) model->source_files.push_back(model->source_files.front());
  return {std::move(model), source.external.absence(), size};
}

[[noreturn]] void fail(const fs::path& path, std::string_view message) {
  throw Error(fmt::format("{}: {}", printable(path.native()), message));
}

}  // namespace

bool is_text_path(const fs::path& path) { return names_format(path, FileFormat::text_form); }

LoadedModel open_model(const fs::path& path, const OtherReader& other, Holding holding) try {
  std::error_code ignored;
  const bool is_piped = path == "-" && !fs::exists(path, ignored);
  return read_model({map_file(is_piped ? "/dev/stdin" : path, holding), DataReader(path, holding)}, path,
                    other);
} catch (const PlacedError& error) {  // the type says that the file was read, and its names do not fit
  throw PlacedError(fmt::format("{}: {}", printable(path.native()), error.what()), error.offset);
} catch (const Error& error) {
  fail(path, error.what());
}

LoadedModel open_model_bytes(MappedFile bytes, WeightsApart weights, const OtherReader& other,
                             const fs::path& data_folder, Holding holding) {
  refuse_lfs_pointer(bytes.bytes);
  DataReader data(data_folder.empty() ? "" : data_folder / "", holding);
  return read_model({std::move(bytes), std::move(data), std::move(weights)}, {}, other);
}

std::string model_to_bytes(const Model& model, WeightsApart* apart) {
  const MessageWriter message = write_onnx(model, nullptr, apart);
  if (message.size() > kLargestMessage)
    throw Error("a model over 2 GiB needs a data file, so save it to a file");
  return message.joined();
}

void check_model_path(const Model& model, const fs::path& path) {
  const std::vector<std::string>& sources = model.source_files;
  const auto is_written = [&](const std::string& source) { return is_same_file(source, path); };
  if (!sources.empty() && std::any_of(sources.begin() + 1, sources.end(), is_written))
    fail(path, "this file holds the input's weights; write the model to another");
  // A descriptor is not replaced but written into, under the eyes of the reader.
  if (!sources.empty() && is_written(sources[0]) && named_descriptor(past_links(path)))
    fail(path, "this is the input, opened for writing; to replace it, give its name");
  check_extension(path, is_text_path(path) ? FileFormat::text_form : FileFormat::onnx);
}

uint64_t save_model(const Model& model, const fs::path& path) {
  check_model_path(model, path);
  if (!is_text_path(path)) return save_onnx(model, path);
  const std::string text = print_text(model);
  write_file(path, text);
  return text.size();
}

}  // namespace shapewright
