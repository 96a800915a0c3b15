// The file of `optimize --report`. It appears only once the model is written too.
#pragma once

#include "engine/formats/files/output_file.h"
#include "tools/cli/optimize_command.h"
#include "engine/report/graph/html_view.h"

namespace shapewright {

class ReportPage {
 public:
  /// Has the run with `options` keep its record. Throws Error at once if the file cannot be written.
  ReportPage(const OptimizeFlags& flags, OptimizeOptions& options)
      : input_(flags.input), file_(flags.report) {
    story_.listen(options);
  }

  void write(const Optimization& result) {
    story_.finish(result);
    file_.write(dump::report_html(story_, input_));
    file_.close();
  }
  void commit() { file_.commit(); }

 private:
  std::string input_;
  OutputFile file_;
  dump::Story story_;
};

}  // namespace shapewright
