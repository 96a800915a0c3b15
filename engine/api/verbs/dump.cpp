#include "shapewright/dump.h"

#include <boost/algorithm/string/case_conv.hpp>

#include "engine/api/verbs/pipeline.h"
#include "engine/formats/files/output_file.h"
#include "engine/report/views.h"

namespace sw {

using namespace detail;

namespace {

using ir::FileFormat;

constexpr std::array<std::pair<std::string_view, FileFormat>, 5> kFormats{{{"text", FileFormat::plain_text},
                                                                           {"json", FileFormat::json},
                                                                           {"dot", FileFormat::dot},
                                                                           {"svg", FileFormat::svg},
                                                                           {"html", FileFormat::html}}};

FileFormat file_format(const DumpOptions& options) {
  const std::string format = dump_format(options);
  if (format == "text" && !options.around && !options.brief && !shows_rewrites(options))
    return FileFormat::text_form;
  for (const auto& [name, known] : kFormats) {
    if (name == format) return known;
  }
  throw BadOptions("the format is text, json, dot, svg or html, not '" + ir::printable(format) + "'");
}

bool chooses_steps(const DumpOptions& options) {
  return options.rewrites || !options.rule.empty() || options.step;
}

void refuse_what_would_be_ignored(const DumpOptions& options) {
  const std::string format = dump_format(options);
  if (options.why_not && (format == "dot" || format == "svg"))
    throw BadOptions("--why-not: its answer is text, json or html");
  if (options.why_not && (chooses_steps(options) || options.around))
    throw BadOptions("--why-not excludes --rewrites, --rule, --step and --around");
  const OptimizeOptions& given = options.optimize;
  const char* idle = !given.rules.empty()     ? "--rules"
                     : !given.disable.empty() ? "--disable"
                     : !given.keep.empty()    ? "--keep"
                     : given.stop_after       ? "--stop-after"
                     : given.keep_checks      ? "--keep-checks"
                     : given.exact            ? "--exact"
                     : given.max_growth       ? "--max-growth"
                     : !given.target.empty()  ? "--target"
                                              : nullptr;
  if (idle && !shows_rewrites(options))
    throw BadOptions(std::string(idle) +
                     ": it needs --rewrites, --why-not or --format html, which run the optimizer");
}

}  // namespace

std::string dump_format(const DumpOptions& options) {
  if (!options.format.empty()) return boost::to_lower_copy(options.format);
  for (const auto& [name, format] : kFormats) {
    if (names_format(options.output, format)) return std::string(name);
  }
  return "text";
}

bool shows_rewrites(const DumpOptions& options) {
  return chooses_steps(options) || options.why_not || dump_format(options) == "html";
}

std::string dump(const Graph& graph, const DumpOptions& options) try {
  refuse_what_would_be_ignored(options);
  const Whole state(graph, "dumped");
  const FileFormat format = file_format(options);
  if (!shows_rewrites(options)) state->infer_if_put_off();  // a fault of the model is told first
  file_uses(*state->model, options.optimize).writes(options.output, "--output", format);
  if (format == FileFormat::text_form && names_format(options.output, format))
    state->require_weights("the text form");
  std::string view;
  if (shows_rewrites(options)) {
    optimize_copy(graph, options.optimize, [&](ir::dump::Story& story, const Report& report) {
      view = story_view(options, story, report, state->path);
    });
  } else {
    in_file(*state, [&] { view = ir::dump::graph_view(options, *state->annotated()->model); });
  }
  if (!options.output.empty()) ir::write_file(options.output, view);
  return view;
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw
