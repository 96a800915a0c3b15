#include "engine/formats/files/file_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "engine/formats/files/file_identity.h"
#include "engine/ir/error.h"

namespace shapewright {
namespace {

namespace fs = std::filesystem;

struct KnownFormat {
  std::string_view extensions;  // each followed by a space
  std::string_view description;
  std::optional<FileFormat> format = std::nullopt;  // if we write it
};

constexpr auto kKnownFormats = std::to_array<KnownFormat>({
    {".onnx .pb ", "binary ONNX", FileFormat::onnx},
    {".swg ", "a whole graph in the text form", FileFormat::text_form},
    {".txt ", "plain text", FileFormat::plain_text},
    {".json ", "JSON", FileFormat::json},
    {".dot .gv ", "Graphviz's DOT", FileFormat::dot},
    {".svg ", "SVG", FileFormat::svg},
    {".html .htm ", "HTML", FileFormat::html},
    {".mlir ", "MLIR", FileFormat::mlir},
    {".npy ", "a NumPy array", FileFormat::npy},
    {".npz ", "a NumPy archive", FileFormat::npz},
    // A model's data file ends in `.data`, so this row also keeps every other output off it.
    {".data .onnx_data .safetensors ", "a model's weights"},
    {".onnxjson ", "ONNX as JSON"},
    {".onnxtxt .onnxtext ", "ONNX's own text syntax"},
    {".pbtxt .prototxt .textproto .txtpb ", "protobuf's text format"},
    {".ort ", "ONNX Runtime's own format"},
    {".tflite .lite ", "TFLite"},
    {".pt .pth .pt2 .pte .ckpt .h5 .hdf5 .keras .gguf .mlmodel .mlpackage .engine ",
     "another framework's model"},
    {".pkl .pickle .mat .csv .tsv .xml .yaml .yml .toml ", "another format of data"},
    {".png .jpg .jpeg .gif .webp .pdf .ps .eps ", "a picture"},
    {".zip .tar .gz .tgz .bz2 .xz .zst .7z ", "a compressed file or an archive"},
    {".mlirbc ", "MLIR's bytecode"},
    {".rules ", "a rule file"},
    {".smt2 ", "SMT-LIB"},
});

const KnownFormat* named_format(const fs::path& path) {
  std::string word = path.extension().string() + " ";
  if (word == " ") return nullptr;
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  const auto found = std::ranges::find_if(kKnownFormats, [&](const KnownFormat& known) {
    return known.extensions.find(word) != std::string::npos;
  });
  return found == kKnownFormats.end() ? nullptr : &*found;
}

bool is_binary(FileFormat format) {
  return format == FileFormat::onnx || format == FileFormat::npy || format == FileFormat::npz;
}

}  // namespace

bool names_format(const fs::path& path, FileFormat format) {
  const KnownFormat* named = named_format(path);
  return named && named->format == format;
}

void check_extension(const fs::path& path, FileFormat written) {
  for (const fs::path& name : {path, written_entry(path)}) {
    const KnownFormat* named = named_format(name);
    if (!named || named->format == written) continue;
    if (named->format == FileFormat::plain_text && !is_binary(written)) continue;
    const KnownFormat& own = *std::ranges::find(kKnownFormats, written, &KnownFormat::format);
    throw Error(fmt::format("{}: {}'{}' stands for {}, but this output is {}; end its name in {}",
                            printable(path.native()),
                            name == path ? "" : "it is a link to " + printable(name.native()) + ", and ",
                            printable(name.extension().native()), named->description, own.description,
                            own.extensions.substr(0, own.extensions.find(' '))));
  }
}

}  // namespace shapewright
