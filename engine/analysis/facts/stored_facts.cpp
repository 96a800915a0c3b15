// The facts in a model's metadata. Other tools change a model and leave its metadata as it is, so a fact that
// may no longer fit the file is left out.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/analysis/analysis.h"
#include "engine/analysis/facts/stored_origin.h"
#include "solver/expr/syntax.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

constexpr const char* kSource = "the model's metadata";

using SizeOfName = std::function<std::optional<Expr>(const std::string&)>;

struct StoredFact {
  Expr condition;
  bool has_fixed_size;  // one of its names stands for a number
};

void add_conjuncts(const Syntax& syntax, std::vector<const Syntax*>& parts) {
  if (syntax.kind != Syntax::Kind::operation || syntax.text != "and") return parts.push_back(&syntax);
  for (const Syntax& operand : syntax.operands) add_conjuncts(operand, parts);
}

std::string quoted(const std::string& text) { return fmt::format("{} '{}'", kSource, printable(text)); }

/// The parts of `text` whose names all have a size. The other names are added to `gone`.
std::vector<StoredFact> facts_in(const std::string& text, const SizeOfName& size_of,
                                 std::set<std::string>& gone) try {
  struct Gone {};
  const Syntax whole = parse_syntax(text);
  std::vector<const Syntax*> parts;
  add_conjuncts(whole, parts);
  std::vector<StoredFact> facts;
  for (const Syntax* part : parts) {
    bool has_fixed_size = false;
    try {
      const Expr condition = to_expr(*part, [&](const Syntax& name) {
        if (name.kind == Syntax::Kind::call)
          throw SyntaxError("unknown function '" + name.text + "'", name.position);
        const auto size = size_of(name.text);
        if (!size) {
          gone.insert(name.text);
          throw Gone{};
        }
        has_fixed_size = has_fixed_size || size->is_constant();
        return *size;
      });
      if (!condition.is_condition())
        throw Error(quoted(text) + " is a size, not a condition; compare it with something");
      facts.push_back({condition, has_fixed_size});
    } catch (const Gone&) {  // the other parts still hold
    }
  }
  return facts;
} catch (const SyntaxError& error) {
  throw Error(fmt::format("{}, column {}: {}", quoted(text), error.position + 1, error.what()));
}

std::optional<Expr> size_of_axis(const Region& graph, const std::string& name) {
  for (const Value* input : graph.inputs) {
    for (size_t axis = 0;
         name.starts_with(input->name) && input->type.shape && axis < input->type.shape->size(); ++axis) {
      if (axis_name(*input, axis) == name) return (*input->type.shape)[axis];
    }
  }
  return std::nullopt;
}

}  // namespace

void Analysis::read_stored_facts(const std::function<std::string(const std::string&)>& axis_named,
                                 const std::string& as_read) {
  const auto entry = [&](std::string_view key) {
    const auto found = std::ranges::find(model_.metadata, key,
                                         [](const auto& pair) { return std::string_view(pair.first); });
    return found == model_.metadata.end() ? std::string() : std::string(trimmed(found->second));
  };
  const std::string text = entry(kRequiresKey);
  if (text.empty()) return;
  std::string origin = entry(kOriginKey);
  // Facts that someone has edited since are that person's word.
  if (!origin.substr(0, origin.find(' ')).ends_with(fingerprint(text))) origin.clear();
  const size_t space = std::min(origin.find(' '), origin.size());
  const bool is_unchanged = origin.empty() || origin.starts_with(as_read);
  std::set<std::string> gone;
  const auto by_axis = [&](const std::string& name) { return size_of_axis(*model_.graph, name); };
  const auto assumed =
      space == origin.size() ? std::vector<StoredFact>() : facts_in(origin.substr(space + 1), by_axis, gone);
  const auto by_name = [&](const std::string& name) {
    const auto found = input_names_.find(axis_named(name));
    return found == input_names_.end() ? std::nullopt : std::optional(found->second);
  };

  Scope& facts = *scope(*model_.graph);
  const auto is_the_users = [&](const Fact& fact) { return owner(fact).kind == FactOwner::declared; };
  std::vector<StoredFact> all = assumed;
  // In a graph that has changed, the nodes teach again what they still demand.
  if (is_unchanged) std::ranges::copy(facts_in(text, by_name, gone), std::back_inserter(all));
  for (size_t index = 0; index < all.size(); ++index) {
    const auto [condition, has_fixed_size] = all[index];
    const bool was_assumed = origin.empty() || index < assumed.size();
    const auto conflict = assume(facts, condition, {FactOwner::stored, nullptr, kSource, 1, was_assumed});
    if (!conflict) continue;
    if ((has_fixed_size && is_unchanged) || std::ranges::any_of(facts.conflict(condition), is_the_users))
      throw Error("the facts contradict each other: " + quoted(text) + " cannot hold" +
                  (conflict->empty() ? " for the given sizes" : *conflict));
    warnings_.push_back(quoted(text) + " has a fact that the input types rule out, so it is left out");
  }
  for (const std::string& name : gone) {
    warnings_.push_back(
        fmt::format("no input has a dimension '{}' any more, so what {} says of it is left out",
                    printable(name), quoted(text)));
  }
}

}  // namespace shapewright
