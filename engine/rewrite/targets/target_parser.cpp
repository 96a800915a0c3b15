// The text of a target profile.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include "engine/ir/error.h"
#include "engine/ops/schema.h"
#include "engine/rewrite/targets/target.h"
#include "engine/verify/rules/clause_reader.h"
#include "engine/verify/rules/native_passes.h"
#include "engine/verify/rules/rule.h"

namespace shapewright {
namespace {

constexpr int64_t kLargestNumber = 1000;

/// What follows the word of a need.
enum class Takes : uint8_t { nothing, number, two_numbers, numbers, types, number_and_types, words };

struct NeedWord {
  std::string_view word;
  Need need;
  Takes takes;
};

constexpr auto kNeeds = std::to_array<NeedWord>({
    {"never", Need::op, Takes::nothing},
    {"opsets", Need::opset, Takes::two_numbers},
    {"fixed-sizes", Need::fixed_sizes, Takes::nothing},
    {"known-sizes", Need::known_sizes, Takes::nothing},
    {"nonempty", Need::nonempty, Takes::nothing},
    {"rank", Need::rank, Takes::numbers},
    {"max-rank", Need::max_rank, Takes::number},
    {"types", Need::types, Takes::types},
    {"type", Need::type, Takes::number_and_types},
    {"attribute", Need::attribute, Takes::words},
    {"constant", Need::constant, Takes::numbers},
    {"sized", Need::sized, Takes::numbers},
    {"absent", Need::absent, Takes::numbers},
    {"present", Need::present, Takes::numbers},
    {"nonnegative", Need::nonnegative, Takes::numbers},
    {"unit-steps", Need::unit_steps, Takes::nothing},
    {"forward-steps", Need::forward_steps, Takes::nothing},
    {"in-bounds", Need::in_bounds, Takes::nothing},
    {"stated-sizes", Need::stated_sizes, Takes::nothing},
    {"restated", Need::restated, Takes::nothing},
    {"symbolic", Need::symbolic, Takes::numbers},
    {"tensors", Need::tensors, Takes::nothing},
    {"run-time", Need::run_time, Takes::numbers},
    {"single-terms", Need::single_terms, Takes::nothing},
    {"matched-sizes", Need::matched_sizes, Takes::nothing},
    {"same-terms", Need::same_terms, Takes::nothing},
    {"one-of", Need::one_of, Takes::numbers},
    {"untraced", Need::untraced, Takes::nothing},
});

using Words = std::vector<std::string_view>;

Words words_of(std::string_view text) {
  Words words;
  for (text = trimmed(text); !text.empty(); text = first_word(text).second)
    words.push_back(first_word(text).first);
  return words;
}

class TargetParser : ClauseReader {
 public:
  explicit TargetParser(const std::string& file)
      : ClauseReader(file, "target", "profile", kTargetVersion),
        target_{std::filesystem::path(file).stem()} {}

  Target parse(std::string_view text) {
    read(text, [&](std::string_view keyword, std::string_view rest) { clause(keyword, rest); });
    const auto leave_out = [&](std::string_view name) {
      if (!only_.empty() && !only_.contains(name)) target_.disabled.emplace_back(name);
    };
    std::ranges::for_each(builtin_rules(), leave_out, &Rule::name);
    std::ranges::for_each(kNativePasses, leave_out, &NativePass::name);
    return std::move(target_);
  }

 private:
  void clause(std::string_view keyword, std::string_view rest) {
    if (rest.empty()) fail(rest, fmt::format("'{}' needs something after it", keyword));
    if (keyword != "ops" && keyword != "need" && keyword != "only" && keyword != "without") {
      const auto [first, is_new] = single_clauses_.emplace(keyword, line_number());
      if (!is_new) fail(keyword, fmt::format("'{}' is already given on line {}", keyword, first->second));
    }
    if (keyword == "describes") {
      target_.describes = printable(rest);
    } else if (keyword == "evidence") {
      target_.is_tested = is_second(rest, "documents", "runs");
    } else if (keyword == "otherwise") {
      target_.falls_back = is_second(rest, "refused", "cpu");
    } else if (keyword == "annotations") {
      target_.comments_sizes = is_second(rest, "plain", "commented");
    } else if (keyword == "ops") {
      for (const std::string_view word : words_of(rest)) target_.ops.insert(op(word));
    } else if (keyword == "without") {
      for (const std::string_view word : words_of(rest)) target_.disabled.push_back(step(word));
    } else if (keyword == "only") {
      for (const std::string_view word : words_of(rest)) only_.insert(step(word));
    } else if (keyword == "need") {
      target_.limits.push_back(limit(rest));
    } else {
      fail(
          keyword,
          "expected 'describes', 'evidence', 'otherwise', 'annotations', 'ops', 'need', 'only' or 'without'");
    }
  }

  bool is_second(std::string_view word, std::string_view first, std::string_view second) const {
    if (word != first && word != second) fail(word, fmt::format("expected '{}' or '{}'", first, second));
    return word == second;
  }

  std::string op(std::string_view word) const {
    if (word.find('.') == std::string_view::npos && !has_schema("", word))
      fail(word, fmt::format("ONNX has no op '{}'; write an op of another domain as 'domain.Op'", word));
    return std::string(word);
  }

  std::string step(std::string_view word) const {
    if (!is_step(word, builtin_rules()))
      fail(word,
           fmt::format("there is no rule or pass named '{}'; 'shapewright rules list' names them", word));
    return std::string(word);
  }

  Limit limit(std::string_view text) const {
    const size_t colon = text.find(':');
    if (colon == std::string_view::npos) fail(text, "write 'need OPS: WHAT'");
    Limit limit = subjects(text.substr(0, colon));
    Words words = words_of(text.substr(colon + 1));
    if (const auto because = std::ranges::find(words, "because"); because != words.end()) {
      limit.because = printable(fmt::to_string(fmt::join(because + 1, words.end(), " ")));
      words.erase(because, words.end());
    }
    const std::string_view condition = words.size() > 2 && words.end()[-2] == "if" ? words.back() : "";
    limit.if_dynamic = condition == "dynamic";
    limit.if_nonempty = condition == "nonempty";
    if (limit.if_dynamic || limit.if_nonempty) words.resize(words.size() - 2);
    const std::string_view word = words.empty() ? text.substr(colon + 1) : words[0];
    const auto* const known = std::ranges::find(kNeeds, word, &NeedWord::word);
    if (known == kNeeds.end())
      fail(word, fmt::format("expected one of {}",
                             fmt::join(kNeeds | std::views::transform(&NeedWord::word), ", ")));
    limit.need = known->need;
    arguments(words, known->takes, limit);
    if (limit.need == Need::opset && limit.numbers[0] > limit.numbers[1])
      fail(words[1], "'opsets' takes the lowest opset first, and then the highest");
    return limit;
  }

  Limit subjects(std::string_view text) const {
    const Words words = words_of(text);
    Limit limit{{}, !words.empty() && words[0] == "all"};
    if (words.empty() || (limit.is_inverted && words.size() > 1 && (words[1] != "but" || words.size() == 2)))
      fail(text, "expected ops, 'all', or 'all but' and ops");
    for (size_t at = limit.is_inverted ? 2 : 0; at < words.size(); ++at) limit.ops.insert(op(words[at]));
    return limit;
  }

  void arguments(const Words& words, Takes takes, Limit& limit) const {
    struct Form {
      size_t least;
      size_t most;
      const char* text;
    };
    static constexpr std::array<Form, 7> kForms{{{0, 0, "nothing more"},
                                                 {1, 1, "one number"},
                                                 {2, 2, "two numbers"},
                                                 {1, SIZE_MAX, "numbers"},
                                                 {1, SIZE_MAX, "element types"},
                                                 {2, SIZE_MAX, "the number of an operand, and element types"},
                                                 {2, SIZE_MAX, "a name and values"}}};
    const auto [least, most, text] = kForms.at(static_cast<size_t>(takes));
    const std::string complaint = fmt::format("'{}' takes {}", words[0], text);
    if (words.size() - 1 < least || words.size() - 1 > most) fail(words[0], complaint);
    for (size_t at = 1; at < words.size(); ++at) {
      if (takes < Takes::types || (takes == Takes::number_and_types && at == 1)) {
        const int64_t number = as_number(words[at]).value_or(-1);
        if (number < 0 || number > kLargestNumber) fail(words[at], complaint);
        limit.numbers.push_back(number);
        continue;
      }
      if (takes != Takes::words && !parse_element_type(words[at]))
        fail(words[at], fmt::format("'{}' is no element type, as float32 is", words[at]));
      limit.words.push_back(printable(words[at]));
    }
  }

  Target target_;
  std::set<std::string, std::less<>> only_;
  /// The line of each clause that may be given only once.
  std::map<std::string, size_t> single_clauses_;
};

}  // namespace

Target parse_target(std::string_view text, const std::string& file) { return TargetParser(file).parse(text); }

}  // namespace shapewright
