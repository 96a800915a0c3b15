// Where a command's text goes, and how it looks there.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace sw::cli {

enum class Highlight : uint8_t {
  none,
  report,  // headings, and the two sides of a diff
  graph,   // lines of the text form
};

/// Whether writing to `path` writes to the file or pipe that standard output is.
bool is_standard_output(const std::string& path);
/// Where a command reports if it writes its result to `path`: the report must not follow the result.
inline std::FILE* report_stream(const std::string& path) {
  return is_standard_output(path) ? stderr : stdout;
}

/// Colours `text` if `stream` is a terminal and `NO_COLOR` is empty. Text that nobody reads any more, as
/// after `| head`, is dropped, so that the command ends its work and its status is true. Throws Error.
void print_to(std::FILE* stream, std::string_view text, Highlight highlight = Highlight::report);

/// For the start of `main`: a closed pipe does not kill the process.
void outlive_closed_pipes();

}  // namespace sw::cli
