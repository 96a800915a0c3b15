// The facts in a model's metadata. Other tools rename and fix dimensions and leave the metadata as it is, so
// a fact that no longer fits the file is left out.
#include <fmt/core.h>

#include <algorithm>

#include "engine/analysis/analysis.h"
#include "solver/expr/syntax.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

constexpr const char* kSource = "the model's metadata";

void add_conjuncts(const Syntax& syntax, std::vector<const Syntax*>& parts) {
  if (syntax.kind != Syntax::Kind::operation || syntax.text != "and") return parts.push_back(&syntax);
  for (const Syntax& operand : syntax.operands) add_conjuncts(operand, parts);
}

struct UnknownName {
  std::string name;
};

}  // namespace

void Analysis::read_stored_facts(const std::function<std::string(const std::string&)>& axis_named) {
  Scope& facts = *scope(*model_.graph);
  const auto is_the_users = [&](const Fact& fact) { return owner(fact).kind == FactOwner::declared; };
  bool is_given = false;  // whether the user has fixed a size that the fact speaks of
  const Resolver resolve = [&](const Syntax& name) {
    if (name.kind == Syntax::Kind::call)
      throw SyntaxError("unknown function '" + name.text + "'", name.position);
    const auto found = input_names_.find(axis_named(name.text));
    if (found == input_names_.end()) throw UnknownName{name.text};
    is_given = is_given || found->second.is_constant();
    return found->second;
  };
  const auto take = [&](const Syntax& part, const std::string& quoted) {
    is_given = false;
    const Expr condition = to_expr(part, resolve);
    if (!condition.is_condition())
      throw Error(quoted + " is a size, not a condition; compare it with something");
    const auto conflict = assume(facts, condition, {FactOwner::stored, nullptr, kSource});
    if (conflict && (is_given || std::ranges::any_of(facts.conflict(condition), is_the_users)))
      throw Error("the facts contradict each other: " + quoted + " cannot hold" +
                  (conflict->empty() ? " for the given sizes" : *conflict));
    if (conflict)
      warnings_.push_back(quoted + " has a fact that the input types rule out, so it is left out");
  };
  for (const auto& [key, text] : model_.metadata) {
    if (key != kRequiresKey || trimmed(text).empty()) continue;
    const std::string quoted = fmt::format("{} '{}'", kSource, printable(text));
    try {
      const Syntax whole = parse_syntax(text);
      std::vector<const Syntax*> parts;
      add_conjuncts(whole, parts);
      std::vector<std::string> gone;
      for (const Syntax* part : parts) {
        try {
          take(*part, quoted);
        } catch (const UnknownName& unknown) {
          if (std::ranges::count(gone, unknown.name) == 0) gone.push_back(unknown.name);
        }
      }
      for (const std::string& name : gone) {
        warnings_.push_back(
            fmt::format("no input has a dimension named '{}' any more, so what {} says of it is "
                        "left out",
                        printable(name), quoted));
      }
    } catch (const SyntaxError& error) {
      throw Error(fmt::format("{}, column {}: {}", quoted, error.position + 1, error.what()));
    }
  }
}

}  // namespace shapewright
