// Models in files: ONNX, or the text form. All functions throw Error, with any file's name in it.
#pragma once

#include <filesystem>
#include <functional>

#include "engine/formats/onnx/weights_apart.h"
#include "engine/ir/model.h"

namespace shapewright {

class DataReader;

/// Reads a format of the caller's own, or gives null. It is shown the bytes, as a pipe can be read only once.
using OtherReader = std::function<std::unique_ptr<Model>(const MappedFile&, DataReader& external)>;

struct LoadedModel {
  std::unique_ptr<Model> model;
  /// Why some of its weights have no data, if so; see `is_absent`.
  std::string absence;
  /// Of all the files that were read. None for the text form, whose size says little of the model's.
  std::optional<uint64_t> bytes;
};

/// Tells the formats apart by content. The nodes come out sorted. `-` is standard input.
LoadedModel open_model(const std::filesystem::path& path, const OtherReader& other, Holding holding);
/// The same from memory. Without a `data_folder`, all external data is absent.
LoadedModel open_model_bytes(MappedFile bytes, WeightsApart weights, const OtherReader& other,
                             const std::filesystem::path& data_folder, Holding holding);

/// ONNX, with all weights in it but the large ones that `apart` can take.
std::string model_to_bytes(const Model& model, WeightsApart* apart = nullptr);

/// Whether the extension is `.swg`.
bool is_text_path(const std::filesystem::path& path);

/// Throws what `save_model` would for the name alone: it is another format's, or that of the model's weights.
void check_model_path(const Model& model, const std::filesystem::path& path);

/// Writes the text form if `is_text_path`, and otherwise ONNX. `path` may be the model's source. Gives
/// the bytes of all that it wrote.
uint64_t save_model(const Model& model, const std::filesystem::path& path);

}  // namespace shapewright
