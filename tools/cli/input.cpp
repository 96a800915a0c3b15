#include "tools/cli/input.h"

#include <fmt/core.h>

#include "engine/analysis/annotate.h"
#include "engine/analysis/disputes/disputed_slices.h"
#include "engine/report/opaque_warnings.h"
#include "engine/analysis/disputes/open_stacks.h"
#include "engine/analysis/names/spelling.h"
#include "engine/api/model_bridge.h"
#include "engine/formats/tensorflow/import.h"
#include "engine/formats/model_file.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/terminal.h"

namespace shapewright {

std::unique_ptr<Model> read_input(const GraphFlags& flags) {
  return load_model(flags.input, [&](const MappedFile& file) -> std::unique_ptr<Model> {
    try {
      const auto graph = convert::import_tensorflow({file.bytes, file.owner, flags.input},
                                                    flags.analysis.shapes, flags.signature);
      return graph ? to_model(*graph) : nullptr;
    } catch (const sw::Error& error) {
      throw Error(error.what());
    }
  });
}

OpenModel::OpenModel(const GraphFlags& flags) : model(read_input(flags)) {
  const ProgressBar bar;
  in_file(flags.input, [&] { analysis = std::make_unique<Analysis>(*model, bar.watching(flags.analysis)); });
}

void annotate_and_warn(const Analysis& analysis, const std::string& path) {
  constexpr size_t kMostWarnings = 3;
  for (const std::string& warning : opaque_warnings(analysis))
    print_to(stderr, fmt::format("{}: warning: {}\n", path, warning));
  for (const std::string& warning : analysis.warnings())
    print_to(stderr, fmt::format("{}: warning: {}\n", path, warning));
  const auto dropped = analysis.spelling().dropped();
  for (const auto& [axis, name, against] : dropped.first(std::min(dropped.size(), kMostWarnings))) {
    print_to(stderr, fmt::format("{}: warning: {} cannot be '{}' as the file names it, and is now {}\n  the "
                                 "name does not fit what {} needs\n",
                                 path, describe(analysis.symbols().origin(*axis.atom())),
                                 printable(name.is_symbol() ? name.atom()->name : to_string(name)),
                                 to_string(axis), describe(analysis.owner(against))));
  }
  for (const Value* output : find_open_stacks(analysis).outputs) {
    print_to(stderr,
             fmt::format("{}: warning: '{}' and all that it is computed from stay as they are\n"
                         "  if its Loop makes no trip, ONNX Runtime's own inference shapes the result; "
                         "annotate its shape, or assume a trip\n",
                         path, printable(output->name)));
  }
  if (const auto slices = find_disputed_slices(analysis.model()); !slices.empty()) {
    print_to(stderr,
             fmt::format("{}: warning: ONNX Runtime may refuse the true shapes around {}\n"
                         "  it steps down to the greatest integer, which that runtime's inference and "
                         "kernel read differently; 'optimize' writes an end that both read alike\n",
                         path, describe(*slices[0])));
  }
  const std::vector<StaleAnnotation> stale = annotate(analysis);
  for (const auto& [value, stated, proved] : std::span(stale).first(std::min(stale.size(), kMostWarnings))) {
    print_to(stderr, fmt::format("{}: warning: '{}' has the stale annotation {}; it is {}\n", path,
                                 printable(value), stated, proved));
  }
  if (stale.size() > kMostWarnings) {
    print_to(stderr,
             fmt::format("{}: warning: {} more annotations are stale\n", path, stale.size() - kMostWarnings));
  }
}

void in_file(const std::string& path, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(path + ": " + error.what());
  } catch (const ExprOverflow& error) {
    throw Error(path + ": " + error.what());
  }
}

}  // namespace shapewright
