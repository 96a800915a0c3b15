// A line on the terminal that shows how far long work has come.
#pragma once

#include <memory>

#include "shapewright/error.h"

namespace sw::cli {

/// Draws on standard error if that is a terminal, and only once the work proves long. The line is erased
/// when the bar goes, and its hook does nothing after that.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// A function that draws this bar.
  Progress hook() const;

 private:
  struct Line;
  std::shared_ptr<Line> line_;  // null without a terminal
};

}  // namespace sw::cli
