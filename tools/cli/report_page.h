// The file of `optimize --report`. It appears only once the model is written too.
#pragma once

#include <filesystem>

#include "engine/io/output_file.h"
#include "tools/cli/optimize_command.h"
#include "tools/dump/html_view.h"

namespace shapewright {

class ReportPage {
 public:
  /// Has the run with `options` keep its record. Throws Error at once if the file cannot be written.
  ReportPage(const OptimizeFlags& flags, const Model& model, OptimizeOptions& options)
      : input_(flags.input), file_(free_path(flags, model)) {
    story_.listen(options);
  }

  void write(const Optimization& result) {
    story_.finish(result);
    file_.write(dump::report_html(story_, input_));
    file_.close();
  }
  void commit() { file_.commit(); }

 private:
  static const std::string& free_path(const OptimizeFlags& flags, const Model& model) {
    refuse_to_overwrite(model, flags.report);
    const auto resolved = [](const std::string& path) {
      std::error_code unreadable;  // opening the file will say so
      return std::filesystem::weakly_canonical(std::filesystem::absolute(path, unreadable), unreadable);
    };
    const std::filesystem::path report = resolved(flags.report);
    if (flags.report == flags.output || (!report.empty() && report == resolved(flags.output)))
      throw Error(flags.report + ": the model is written to this file; give --report another");
    return flags.report;
  }

  std::string input_;
  OutputFile file_;
  dump::Story story_;
};

}  // namespace shapewright
