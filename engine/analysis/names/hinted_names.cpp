#include "engine/analysis/names/hinted_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/analysis/facts/inputs.h"
#include "engine/analysis/names/spelling.h"
#include "solver/expr/syntax.h"

namespace shapewright {

void HintedNames::list_axes(Annotation& annotation, const Value& input) {
  if (annotation.kind == TypeKind::optional && !annotation.inner.empty())
    list_axes(annotation.inner[0], input);
  if (!annotation.dims) return;
  for (size_t index = 0; AnnotatedDim & dim : *annotation.dims) {
    if (dim.value < 0 && !is_placeholder(dim.name)) axes_.push_back({&dim, &input, index, dim.name});
    ++index;
  }
}

HintedNames::HintedNames(std::span<Value* const> inputs, const IsGiven& is_given) {
  for (Value* input : inputs) list_axes(input->annotation, *input);
  // A name stays with the first of its axes that the user leaves alone.
  std::map<std::string, const Axis*> holders;
  for (const bool given : {false, true}) {
    for (const Axis& axis : axes_) {
      if (is_given(*axis.input, axis.index) == given) holders.emplace(axis.name, &axis);
    }
  }
  std::set<std::string> reported;
  for (const Axis& axis : axes_) {
    const Axis& holder = *holders.at(axis.name);
    if (is_given(*axis.input, axis.index) && !is_given(*holder.input, holder.index) &&
        reported.insert(axis.name).second)
      warnings_.push_back(
          fmt::format("axis {} of input '{}' is named '{}' too, but stays as it is; give its shape as well, "
                      "or trust the names",
                      holder.index, printable(holder.input->name), printable(axis.name)));
  }
  const auto is_relation = [&](const std::string& name) {
    const auto lookup = [&](const std::string& part) {
      return part != name && holders.contains(part) ? std::optional(Expr(1)) : std::nullopt;
    };
    return !is_plain_name(name) && parse_relation(name, lookup);
  };
  for (Axis& axis : axes_) {
    if (holders.at(axis.name) == &axis && !is_relation(axis.name)) continue;
    axis.stand_in = fmt::format("{}_dim{}", identifier_stem(axis.input->name), axis.index);
    while (holders.contains(axis.stand_in) || !stand_ins_.insert(axis.stand_in).second) axis.stand_in += "_";
    axis.dim->name = axis.stand_in;
  }
}

std::vector<std::pair<Expr, Expr>> HintedNames::finish(std::map<std::string, Expr>& names,
                                                       Spelling& spelling) {
  std::vector<std::pair<Expr, Expr>> hints;
  const std::map<std::string, Expr> declared = names;
  for (const Axis& axis : axes_) {
    if (axis.stand_in.empty() || axis.dim->name != axis.stand_in) continue;
    axis.dim->name = axis.name;
    const Expr size = declared.at(axis.stand_in);
    const Expr first = names.try_emplace(axis.name, size).first->second;
    if (!size.is_symbol()) continue;
    if (first != size && first.is_symbol()) spelling.add_namesake(first, size);
    const auto name = parse_dimension(axis.name, declared);
    if (name && std::ranges::count(name->symbols(), size.atom()) == 0) hints.emplace_back(size, *name);
  }
  return hints;
}

const std::string& HintedNames::first_axis(const std::string& name) const {
  const auto first = std::ranges::find(axes_, name, &Axis::name);
  return first == axes_.end() || first->stand_in.empty() ? name : first->stand_in;
}

}  // namespace shapewright
