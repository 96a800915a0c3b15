#include "engine/verify/rules/clause_reader.h"

#include <fmt/core.h>

#include "engine/ir/error.h"
#include "solver/expr/syntax.h"

namespace shapewright {

std::pair<std::string_view, std::string_view> first_word(std::string_view text) {
  const size_t end = std::min(text.find_first_of(kWhiteSpace), text.size());
  return {text.substr(0, end), trimmed(text.substr(end))};
}

void ClauseReader::read(std::string_view text,
                        const std::function<void(std::string_view, std::string_view)>& clause) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (size_t start = 0; start < text.size(); start += line_.size() + 1) {
    line_ = text.substr(start, text.find('\n', start) - start);
    line_ = line_.substr(0, line_.find('\r'));
    if (text.substr(start + line_.size()).starts_with("\r\n")) ++start;
    ++number_;
    const auto [keyword, rest] = first_word(trimmed(line_.substr(0, line_.find('#'))));
    if (keyword.empty()) continue;
    try {
      version_ == 0 ? header(keyword, rest) : clause(keyword, rest);
    } catch (const SyntaxError& error) {
      fail(rest.substr(std::min(error.position, rest.size())), error.what());
    }
  }
  if (version_ == 0) throw Error(file_ + ": it is empty; " + how_it_starts());
}

void ClauseReader::fail(std::string_view at, const std::string& message) const {
  throw Error(fmt::format("{}:{}: {}", place(), at.data() - line_.data() + 1, printable(message)));
}

void ClauseReader::header(std::string_view keyword, std::string_view rest) {
  const auto [kind, stated] = first_word(rest);
  if (keyword != "shapewright" || kind != kind_) fail(keyword, how_it_starts());
  const int64_t number = as_number(stated).value_or(0);
  if (number < 1 || number > newest_) {
    fail(stated, fmt::format("this release reads {}s up to version {}, not '{}'{}", noun_, newest_, stated,
                             number > 0 ? "; a newer release is needed" : ""));
  }
  version_ = number;
}

std::string ClauseReader::how_it_starts() const {
  return fmt::format("a {} starts with 'shapewright {} 1'", noun_, kind_);
}

}  // namespace shapewright
