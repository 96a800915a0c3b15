#include "engine/formats/tensorflow/import.h"

#include <boost/algorithm/string/predicate.hpp>

#include "engine/formats/tensorflow/source_graph.h"
#include "engine/formats/text/text.h"

namespace shapewright::convert {
namespace {

constexpr char kNodeTag = 0x0A;       // field 1 of a GraphDef is a message
constexpr char kIrVersionTag = 0x08;  // field 1 of an ONNX model, and of a SavedModel, is a number

bool has_extension(const SourceFile& file, std::string_view extension) {
  return boost::iequals(file.path.extension().native(), extension, std::locale::classic());
}

bool is_tflite(const SourceFile& file) { return file.bytes.size() >= 8 && file.bytes.substr(4, 4) == "TFL3"; }

/// The tag of a node, its length, and the tag of its name.
bool is_graphdef(const SourceFile& file) {
  const std::string_view bytes = file.bytes;
  if (!bytes.starts_with(kNodeTag) || has_extension(file, ".swg") || is_text_form(bytes)) return false;
  size_t last = 1;
  while (last < bytes.size() && (bytes[last] & 0x80) != 0) ++last;
  return last + 1 < bytes.size() && bytes[last + 1] == kNodeTag;
}

}  // namespace

std::optional<Import> import_tensorflow(const SourceFile& file, const std::vector<std::string>& shapes,
                                        const std::optional<std::string>& signature) {
  if (is_tflite(file)) return translate(read_tflite(file, signature), shapes);
  if (signature) throw sw::Error("this is not a TFLite model, so --signature has nothing to choose");
  if (is_graphdef(file)) return translate(read_graphdef(file), shapes);
  if (file.path.filename() == "saved_model.pb" && file.bytes.starts_with("\x08\x01\x12"))
    throw sw::Error("this is a SavedModel; freeze it to a GraphDef, or convert it to TFLite");
  if (file.bytes.starts_with(kIrVersionTag) || is_text_form(file.bytes)) return std::nullopt;
  if (has_extension(file, ".tflite"))
    throw sw::Error("the file is damaged, or not a TFLite model: it lacks the identifier 'TFL3'");
  if (has_extension(file, ".pbtxt") || (has_extension(file, ".pb") && file.bytes.starts_with("node")))
    throw sw::Error("this is a GraphDef as text; write it in binary, with as_text=False");
  if (has_extension(file, ".pb")) return translate(read_graphdef(file), shapes);
  return std::nullopt;
}

}  // namespace shapewright::convert
