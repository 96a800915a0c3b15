#include "tools/cli/model_formats.h"

#include "engine/api/model_bridge.h"
#include "engine/convert/import.h"
#include "engine/io/model_file.h"

namespace shapewright {

std::unique_ptr<Model> read_input(const GraphFlags& flags) {
  return load_model(flags.input, [&](const MappedFile& file) -> std::unique_ptr<Model> {
    try {
      const auto graph =
          convert::import_tensorflow({file.bytes, file.owner, flags.input}, flags.analysis.shapes);
      return graph ? to_model(*graph) : nullptr;
    } catch (const sw::Error& error) {
      throw Error(error.what());
    }
  });
}

}  // namespace shapewright
