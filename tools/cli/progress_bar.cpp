#include "tools/cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace sw::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Work is long if it has this many nodes, or has taken this long.
constexpr size_t kManyNodes = 10'000;
constexpr std::chrono::milliseconds kPatience{300};
constexpr size_t kWidth = 20;
constexpr const char* kErase = "\r\x1b[K";

}  // namespace

struct ProgressBar::Line {
  void draw(const char* stage, size_t done, size_t total) {
    if (total == 0 || (shown.empty() && total < kManyNodes && Clock::now() - start < kPatience)) return;
    const size_t percent = 100 * std::min(done, total) / total;
    std::string text =
        fmt::format("{:<8}[{:<{}}] {:3}%", stage, std::string(percent * kWidth / 100, '='), kWidth, percent);
    if (text == shown) return;
    shown = std::move(text);
    std::fputs((kErase + shown).c_str(), stderr);
  }

  Clock::time_point start = Clock::now();
  std::string shown;
};

ProgressBar::ProgressBar() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) != 0 && (!terminal || std::string_view(terminal) != "dumb"))
    line_ = std::make_shared<Line>();
}

ProgressBar::~ProgressBar() {
  if (line_ && !line_->shown.empty()) std::fputs(kErase, stderr);
}

Progress ProgressBar::hook() const {
  if (!line_) return nullptr;
  return [watched = std::weak_ptr(line_)](const char* stage, size_t done, size_t total) {
    if (const auto line = watched.lock()) line->draw(stage, done, total);
    return true;
  };
}

}  // namespace sw::cli
