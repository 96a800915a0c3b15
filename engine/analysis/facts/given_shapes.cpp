#include "engine/analysis/facts/given_shapes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/analysis/facts/inputs.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

constexpr std::string_view kBetweenEntries = " \t\r\n,;";

int depth_change(char c) { return c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0; }

/// Splits at each `separator` that is outside brackets.
std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char c : text) {
    depth += depth_change(c);
    if (c == separator && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  for (std::string& part : parts) part = std::string(trimmed(part));
  return parts;
}

/// Without the one pair of brackets that may hold all of it. `(a + b) // (c + d)` has none.
std::string_view unwrapped(std::string_view text) {
  int depth = 0;
  for (const char c : text.substr(0, text.size() - 1)) {
    if ((depth += depth_change(c)) <= 0) return text;
  }
  return depth == 1 && depth_change(text.back()) < 0 ? trimmed(text.substr(1, text.size() - 2)) : text;
}

/// `1,3,224`, `[1, 3, 224]`, `(3,)` or `1x3x224`. A name may have an x in it, so `rank` decides.
std::vector<std::string> split_dims(std::string_view text, std::optional<size_t> rank) {
  const bool is_tuple = text.starts_with('(') && text.ends_with(",)");
  text = unwrapped(text);
  if (text.empty()) return {};
  std::vector<std::string> dims = split(text.substr(0, text.size() - (is_tuple ? 1 : 0)), ',');
  if (dims.size() > 1) return dims;
  const std::vector<std::string> factors = split(text, 'x');
  const auto is_size = [](const std::string& word) { return as_number(word) || word == "?"; };
  return std::ranges::all_of(factors, is_size) || rank == factors.size() ? factors : dims;
}

class ShapeReader {
 public:
  ShapeReader(std::span<Value* const> inputs, std::span<Value* const> others) : inputs_(inputs) {
    for (const auto tensors : {inputs, others}) {
      for (Value* tensor : tensors) names_.try_emplace(tensor->name, tensor);
    }
    for (const Value* input : inputs) {
      for (const AnnotatedDim& dim : dims_of(*input)) {
        if (dim.value < 0 && !is_placeholder(dim.name)) names_.try_emplace(dim.name, nullptr);
      }
    }
  }

  void read(const std::string& option) {
    source_ = "the given shape '" + printable(option) + "'";
    std::string_view rest = trimmed(option);
    if (!name_at(rest)) return read_bare_list(rest);
    while (const auto name = name_at(rest)) {
      rest = trimmed(rest.substr(name->size()));
      if (rest[0] != '[') rest = trimmed(rest.substr(1));
      const auto [length, next] = end_of_entry(rest);
      read_entry(std::string(*name), trimmed(rest.substr(0, length)));
      rest.remove_prefix(next);
    }
  }

  std::vector<GivenShape> finish() {
    for (Value* input : sizes_.empty() ? std::span<Value* const>() : inputs_) {
      for (size_t axis = 0; axis < dims_of(*input).size(); ++axis) give_by_name(*input, axis);
    }
    return std::move(shapes_);
  }

 private:
  struct NamedSize {
    std::string size;
    std::string option;
  };

  static std::span<const AnnotatedDim> dims_of(const Value& tensor) {
    return tensor.annotation.dims ? *tensor.annotation.dims : std::span<const AnnotatedDim>();
  }

  /// The longest known name that starts `text` and is followed by `=`, `:` or `[`. Names may hold those too.
  std::optional<std::string_view> name_at(std::string_view text) const {
    std::optional<std::string_view> found;
    for (size_t end = text.find_first_of("=:["); end != std::string_view::npos;
         end = text.find_first_of("=:[", end + 1)) {
      if (const auto name = trimmed(text.substr(0, end)); names_.contains(name)) found = name;
    }
    return found;
  }

  /// Where the dimensions end, and where the next entry starts.
  std::pair<size_t, size_t> end_of_entry(std::string_view text) const {
    int depth = 0;
    for (size_t end = 0; end < text.size(); ++end) {
      depth += depth_change(text[end]);
      const size_t next = text.find_first_not_of(kBetweenEntries, end);
      if (depth == 0 && next > end && next < text.size() && name_at(text.substr(next))) return {end, next};
    }
    return {text.size(), text.size()};
  }

  [[noreturn]] void refuse_name(std::string_view name) const {
    std::vector<std::string> known;
    for (const Value* input : inputs_) known.push_back(printable(input->name));
    throw Error(fmt::format("{}: there is no input named '{}'; {}", source_, printable(trimmed(name)),
                            known_names(known)));
  }

  void read_bare_list(std::string_view text) {
    for (const char mark : {'=', ':', '['}) {
      const size_t end = text.rfind(mark);
      if (end != std::string_view::npos && end > 0) refuse_name(text.substr(0, end));
    }
    const auto is_needed = [](const Value* input) { return !input->initializer; };
    if (std::ranges::count_if(inputs_, is_needed) != 1 || text.empty() || names_.contains(text))
      throw Error(source_ + ": write it as INPUT=DIM,DIM,...");
    read_entry((*std::ranges::find_if(inputs_, is_needed))->name, text);
  }

  void read_entry(const std::string& name, std::string_view text) {
    Value* tensor = names_.at(name);
    if (!tensor) {
      if (split_dims(text, 1).size() != 1)
        throw Error(fmt::format("{}: '{}' is a dimension, and takes one size", source_, printable(name)));
      const NamedSize given{split_dims(text, 1)[0], source_};
      if (sizes_.try_emplace(name, given).first->second.size != given.size)
        throw Error(fmt::format("{}: '{}' is given two sizes", source_, printable(name)));
      return;
    }
    Annotation& annotation = tensor->annotation;
    const bool is_input = std::ranges::count(inputs_, tensor) > 0;
    if (is_input && annotation.kind != TypeKind::tensor)
      throw Error(source_ + ": that input is not a tensor");
    auto dims = split_dims(text, annotation.dims ? std::optional(annotation.dims->size()) : std::nullopt);
    if (is_input && !annotation.dims) annotation.dims.emplace(dims.size());
    if (is_input && annotation.dims->size() != dims.size()) {
      throw Error(
          fmt::format("{}: that input has {} axes, not {}", source_, annotation.dims->size(), dims.size()));
    }
    shapes_.push_back({tensor, std::move(dims), source_});
  }

  /// An axis is meant if it has the name, or is named by a formula of which all names are given numbers.
  void give_by_name(Value& input, size_t axis) {
    const AnnotatedDim& dim = dims_of(input)[axis];
    if (dim.value >= 0) return;
    NamedSize given;
    const auto lookup = [&](const std::string& name) -> std::optional<Expr> {
      if (!sizes_.contains(name)) return std::nullopt;
      given = sizes_.at(name);
      return as_number(given.size);
    };
    if (sizes_.contains(dim.name)) {
      given = sizes_.at(dim.name);
    } else if (const auto size = parse_relation(dim.name, lookup)) {
      given.size = to_string(*size);
    } else {
      return;
    }
    shapes_.push_back({&input, std::vector<std::string>(dims_of(input).size(), "?"), given.option});
    shapes_.back().dims[axis] = given.size;
  }

  std::span<Value* const> inputs_;
  std::map<std::string, Value*, std::less<>> names_;  // null for a dimension
  std::string source_;
  std::vector<GivenShape> shapes_;
  std::map<std::string, NamedSize> sizes_;
};

}  // namespace

std::vector<GivenShape> read_shapes(std::span<const std::string> options, std::span<Value* const> inputs,
                                    std::span<Value* const> others) {
  if (options.empty()) return {};
  ShapeReader reader(inputs, others);
  for (const std::string& option : options) reader.read(option);
  return reader.finish();
}

std::string known_names(std::span<const std::string> names) {
  constexpr size_t kMostListed = 30;
  if (names.empty()) return "there are none";
  const auto shown = names.first(std::min(names.size(), kMostListed));
  return fmt::format("the known ones are {}{}", fmt::join(shown, ", "),
                     names.size() > kMostListed ? ", ..." : "");
}

}  // namespace shapewright
