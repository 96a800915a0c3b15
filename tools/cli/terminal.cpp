#include "tools/cli/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "shapewright/error.h"

namespace sw::cli {
namespace {

// Parameters of the escape code that selects a rendition.
constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kCyan = "36";

bool wants_colour(std::FILE* stream) {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (!refusal || *refusal == '\0') &&
         !(terminal && std::string_view(terminal) == "dumb");
}

std::string styled(std::string_view style, std::string_view text) {
  return std::string("\033[").append(style).append("m").append(text).append("\033[0m");
}

/// The first place from `at` on that is outside quotes and square brackets and has one of `stops`.
size_t find_bare(std::string_view line, size_t at, std::string_view stops) {
  bool is_quoted = false;
  for (int depth = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (!is_quoted && depth == 0 && stops.find(c) != std::string_view::npos) return at;
    if (is_quoted && c == '\\') ++at;
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted) depth += (c == '[') - (c == ']');
  }
  return line.size();
}

std::string graph_line(std::string_view line) {
  std::string result;
  while (!line.empty()) {
    const size_t mark = find_bare(line, 0, ":=)#");
    const std::string_view rest = line.substr(mark);
    const auto span = [&](size_t skipped, std::string_view stops, std::string_view style) {
      const size_t start = mark + skipped;
      const size_t end = find_bare(line, start, stops);
      result.append(line.substr(0, start)).append(styled(style, line.substr(start, end - start)));
      line.remove_prefix(end);
    };
    if (rest.starts_with("#")) {
      span(0, "", kYellow);
    } else if (rest.starts_with(": ")) {
      span(2, " ,)", kCyan);
    } else if (rest.starts_with(") as ")) {
      span(2, "#", kFaint);
    } else if (rest.starts_with("= ") && find_bare(rest, 0, "(") < find_bare(rest, 0, "{#")) {
      span(2, "(", kBold);
    } else {
      result += line.substr(0, mark + 1);
      line.remove_prefix(std::min(mark + 1, line.size()));
    }
  }
  return result;
}

std::string report_line(std::string_view line, std::string_view following) {
  if (line.starts_with("  - ")) return styled(kRed, line);
  if (line.starts_with("  + ")) return styled(kGreen, line);
  const bool is_heading = !line.empty() && line[0] != ' ' && following.starts_with(' ');
  return is_heading ? styled(kBold, line) : std::string(line);
}

std::string coloured(std::string_view text, Highlight highlight) {
  std::string result;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    const std::string_view end = text.substr(line.size(), 1);
    text.remove_prefix(line.size() + end.size());
    result.append(highlight == Highlight::graph ? graph_line(line) : report_line(line, text)).append(end);
  }
  return result;
}

}  // namespace

bool is_standard_output(const std::string& path) {
  struct stat named {};
  struct stat standard {};
  // A terminal, or /dev/null, is nobody's own: a report there spoils no file.
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
         named.st_dev == standard.st_dev && named.st_ino == standard.st_ino && !S_ISCHR(named.st_mode);
}

void print_to(std::FILE* stream, std::string_view text, Highlight highlight) {
  std::string shown;
  if (highlight != Highlight::none && wants_colour(stream)) text = shown = coloured(text, highlight);
  const bool is_written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!is_written && errno != EPIPE && stream == stdout)
    throw Error(std::string("cannot write to standard output: ") + std::strerror(errno));
}

void outlive_closed_pipes() { std::signal(SIGPIPE, SIG_IGN); }

}  // namespace sw::cli
