// The declared facts: the input types, the model's metadata, `--shape` and `--assume`.
#pragma once

#include <set>

#include "engine/analysis/facts/given_shapes.h"
#include "engine/analysis/names/hinted_names.h"

namespace shapewright {

/// Who vouches for a fact that the user states, by a flag or by a call.
inline constexpr const char* kAssumption = "the assumption";

/// `?`, `None`, `-1` and the empty string are no names: two of them are never the same size.
bool is_placeholder(std::string_view name);

/// `text` as arithmetic on at least one name, all of which `lookup` knows.
std::optional<Expr> parse_relation(const std::string& text,
                                   const std::function<std::optional<Expr>(const std::string&)>& lookup);

/// The size that a file's dimension name stands for, if it is one of `names` or an expression of them.
std::optional<Expr> parse_dimension(const std::string& text, const std::map<std::string, Expr>& names);

/// The type that `annotation` states. `size_of` is asked about each dimension that is not a number, except in
/// the members of a sequence or a map, which need not agree.
using SizeOfDimension = std::function<Expr(const std::string& name, size_t axis)>;
Type stated_type(const Annotation& annotation, const SizeOfDimension& size_of);

class InputDeclarations {
 public:
  InputDeclarations(Analysis& analysis, const AnalysisOptions& options);

  /// Gives each input of the main graph its type, and the main graph's scope its first facts.
  void declare();
  /// The same for one input that was added since. Its unnamed dimensions get names in its annotation.
  void declare_later(Value& input);
  /// `source` says who declares the fact.
  void assume_text(const std::string& text, const std::string& source);

 private:
  /// Two descriptions of one dimension.
  struct Agreement {
    std::string declared;
    std::string given;
    std::string option;
  };

  void freeze_initializers();
  void declare_types(std::span<const GivenShape> shapes, const HintedNames& hinted);
  void apply_dimension(AnnotatedDim& dim, const std::string& given, const std::string& option,
                       std::span<const GivenShape> shapes);
  void collect_names(const Annotation& annotation, const Value& input);
  Expr resolve(const std::string& name);
  Type declared_type(const Value& input);
  void assume(Expr condition, FactOwner owner);
  Expr pinned(Expr size);
  void pin_constants(Type& type);

  Analysis& analysis_;
  const AnalysisOptions& options_;
  Region& graph_;
  std::map<std::string, std::pair<const Value*, size_t>> first_use_;  // of each dimension name
  std::vector<std::string> names_;                                    // in order of first use
  std::map<std::string, std::string> renamed_;                        // by --shape
  std::vector<Agreement> agreements_;
  std::set<std::string> resolving_;
};

}  // namespace shapewright
