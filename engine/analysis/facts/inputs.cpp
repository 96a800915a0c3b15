#include "engine/analysis/facts/inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/analysis/facts/stored_origin.h"
#include "engine/analysis/names/spelling.h"
#include "solver/expr/syntax.h"
#include "solver/expr/words.h"

namespace shapewright {

constexpr const char* kUseResize = "`shapewright resize` changes a fixed size, or frees it";

bool is_placeholder(std::string_view name) {
  return name.empty() || name == "?" || name == "None" || name == "-1";
}

std::optional<Expr> parse_relation(const std::string& text,
                                   const std::function<std::optional<Expr>(const std::string&)>& lookup) {
  try {
    bool has_name = false;
    const Expr size = to_expr(parse_syntax(text), [&](const Syntax& name) {
      const auto found = name.kind == Syntax::Kind::name ? lookup(name.text) : std::nullopt;
      if (!found) throw SyntaxError("unknown name", name.position);
      has_name = true;
      return *found;
    });
    return has_name ? std::optional(size) : std::nullopt;
  } catch (const SyntaxError&) {
    return std::nullopt;
  }
}

std::optional<Expr> parse_dimension(const std::string& text, const std::map<std::string, Expr>& names) {
  const auto lookup = [&](const std::string& name) {
    const auto found = names.find(name);
    return found == names.end() ? std::nullopt : std::optional(found->second);
  };
  const auto whole = lookup(text);
  return whole ? whole : parse_relation(text, lookup);
}

Type stated_type(const Annotation& annotation, const SizeOfDimension& size_of) {
  const SizeOfDimension varies = [](const std::string& /*name*/, size_t /*axis*/) { return kVaries; };
  Type type;
  type.kind = annotation.kind;
  type.element = annotation.element;
  for (const Annotation& inner : annotation.inner) {
    type.inner.push_back(stated_type(inner, annotation.kind == TypeKind::optional ? size_of : varies));
  }
  if (!annotation.dims) return type;
  type.shape.emplace();
  for (const AnnotatedDim& dim : *annotation.dims) {
    type.shape->push_back(dim.value >= 0 ? Expr(*dim.value) : size_of(dim.name, type.shape->size()));
  }
  return type;
}

Expr Analysis::parse(std::string_view text) const {
  try {
    return to_expr(parse_syntax(text), [&](const Syntax& name) {
      if (name.kind == Syntax::Kind::call)
        throw SyntaxError("unknown function '" + name.text + "'", name.position);
      if (const auto found = input_names_.find(name.text); found != input_names_.end()) return found->second;
      std::vector<std::string> known;
      for (const auto& [known_name, size] : input_names_) {
        if (size.is_symbol() && size.atom()->name == known_name) known.push_back(to_string(size));
      }
      throw SyntaxError(
          fmt::format("no input has a dimension named '{}'; {}", printable(name.text), known_names(known)),
          name.position);
    });
  } catch (const SyntaxError& error) {
    throw Error(fmt::format("'{}', column {}: {}", printable(text), error.position + 1, error.what()));
  }
}

InputDeclarations::InputDeclarations(Analysis& analysis, const AnalysisOptions& options)
    : analysis_(analysis), options_(options), graph_(*analysis.model().graph) {}

void InputDeclarations::declare() {
  const auto& metadata = analysis_.model().metadata;
  const bool has_origin =
      std::ranges::any_of(metadata, [](const auto& entry) { return entry.first == kOriginKey; });
  const std::string as_read = has_origin ? fingerprint(analysis_.model()) : "";
  freeze_initializers();
  const std::vector<GivenShape> shapes = read_shapes(options_.shapes, graph_.inputs);
  Model& model = analysis_.model();
  model.names_are_hints = model.names_are_hints && !options_.trust_names;
  const auto is_given = [&](const Value& input, size_t axis) {
    return std::ranges::any_of(shapes, [&](const GivenShape& shape) {
      return shape.tensor == &input && !is_placeholder(shape.dims[axis]) &&
             shape.dims[axis] != (*input.annotation.dims)[axis].name;
    });
  };
  HintedNames hinted(model.names_are_hints ? graph_.inputs : std::span<Value* const>{}, is_given);
  analysis_.warnings_ = hinted.warnings();
  declare_types(shapes, hinted);
  const auto hints = hinted.finish(analysis_.input_names_, analysis_.spelling());
  for (const std::string& text : options_.assumptions) assume_text(text, kAssumption);
  for (Value* input : graph_.inputs) pin_constants(input->type);
  for (const auto& [axis, name] : hints) {
    if (!pinned(name).is_constant()) analysis_.spelling().add(axis, pinned(name));
  }
  // Last, so that a size which an earlier run learned leaves the input types as that run left them.
  analysis_.read_stored_facts([&](const std::string& name) { return hinted.first_axis(name); }, as_read);
}

void InputDeclarations::declare_types(std::span<const GivenShape> shapes, const HintedNames& hinted) {
  for (const Value* input : graph_.inputs) collect_names(input->annotation, *input);
  for (const auto& [input, dims, option] : shapes) {
    for (size_t axis = 0; axis < dims.size(); ++axis)
      apply_dimension((*input->annotation.dims)[axis], dims[axis], option, shapes);
  }
  for (const Value* input : graph_.inputs) collect_names(input->annotation, *input);
  // Of two sizes that turn out equal the older is used, so those with the file's own names come first.
  std::ranges::stable_partition(names_, [&](const std::string& name) { return !hinted.is_stand_in(name); });
  // A name that --shape took from every input comes last.
  std::ranges::stable_partition(names_, [&](const std::string& name) {
    return shapes.empty() || std::ranges::any_of(graph_.inputs, [&](const Value* input) {
             return !input->annotation.dims ||
                    std::ranges::count(*input->annotation.dims, name, &AnnotatedDim::name) > 0;
           });
  });
  for (const std::string& name : names_) resolve(name);

  for (Value* input : graph_.inputs) {
    if (input->initializer && analysis_.model().ir_version < 4) {
      Analysis::adopt_constant(*input, input->initializer);
      continue;
    }
    input->type = declared_type(*input);
    input->contents.reset();
    analysis_.name_elements(*input);
  }
  for (const auto& [declared, given, option] : agreements_) {
    const auto size = [&](const std::string& text) {
      return as_number(text) ? *as_number(text) : resolve(text);
    };
    assume(eq(size(declared), size(given)), {FactOwner::declared, nullptr, option});
  }
}

void InputDeclarations::declare_later(Value& input) {
  collect_names(input.annotation, input);
  input.type = declared_type(input);
  analysis_.name_elements(input);
  if (!input.annotation.dims || !input.type.shape) return;
  for (size_t axis = 0; AnnotatedDim & dim : *input.annotation.dims) {
    const Expr size = (*input.type.shape)[axis++];
    if (dim.value < 0 && is_placeholder(dim.name)) dim = {std::nullopt, size.atom()->name, {}};
  }
}

void InputDeclarations::freeze_initializers() {
  if (!options_.freeze_initializers || analysis_.model().ir_version < 4) return;
  std::erase_if(graph_.inputs, [](const Value* input) { return input->initializer != nullptr; });
}

void InputDeclarations::apply_dimension(AnnotatedDim& dim, const std::string& given,
                                        const std::string& option, std::span<const GivenShape> shapes) {
  if (given.empty()) throw Error(option + ": a dimension is missing; write ? to leave one as it is");
  if (is_placeholder(given) || given == dim.name) return;
  const auto number = as_number(given);
  if (number && !kInputSize.contains(*number)) throw Error(option + ": a size must be from 0 to 2^31 - 1");
  const bool is_new_name = !number && !first_use_.contains(given) && is_plain_name(given);
  const auto is_known = [&](const std::string& name) {
    const auto gives = [&](const GivenShape& shape) { return std::ranges::count(shape.dims, name) > 0; };
    const bool is_given = is_plain_name(name) && std::ranges::any_of(shapes, gives);
    return first_use_.contains(name) || is_given ? std::optional(Expr(1)) : std::nullopt;
  };
  if (!number && !is_new_name && !is_known(given) && !parse_relation(given, is_known)) {
    throw Error(fmt::format("{}: '{}' is not a size, a name, or an expression of the inputs' dimensions",
                            option, printable(given)));
  }
  if (dim.value >= 0) {
    if (number && number != dim.value) {
      throw Error(fmt::format("{}: the model fixes that size at {}, not {}\n  {}", option, *dim.value,
                              *number, kUseResize));
    }
    if (!number && is_new_name) {
      analysis_.warnings_.push_back(fmt::format("{}: the model fixes '{}' at {}, and so it stays\n  {}",
                                                option, printable(given), *dim.value, kUseResize));
    }
    if (!number) agreements_.push_back({std::to_string(*dim.value), given, option});
  } else if (!is_placeholder(dim.name)) {
    // One name means one size, so what is said of it here holds for every input that has it.
    const bool renames =
        (number || is_new_name) && is_plain_name(dim.name) && renamed_.emplace(dim.name, given).second;
    if (!renames) agreements_.push_back({dim.name, given, option});
  }
  dim.value = number;
  dim.name = number ? "" : given;
}

void InputDeclarations::collect_names(const Annotation& annotation, const Value& input) {
  if (annotation.kind == TypeKind::optional && !annotation.inner.empty())
    collect_names(annotation.inner[0], input);
  if (!annotation.dims) return;
  for (size_t axis = 0; axis < annotation.dims->size(); ++axis) {
    const AnnotatedDim& dim = (*annotation.dims)[axis];
    if (dim.value >= 0 || is_placeholder(dim.name)) continue;
    if (first_use_.try_emplace(dim.name, &input, axis).second) names_.push_back(dim.name);
  }
}

Expr InputDeclarations::resolve(const std::string& name) {
  auto& known = analysis_.input_names_;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  resolving_.insert(name);
  std::optional<Expr> size;
  if (const auto renamed = renamed_.find(name); renamed != renamed_.end()) {
    const auto number = as_number(renamed->second);
    if (number || (first_use_.contains(renamed->second) && !resolving_.contains(renamed->second))) {
      size = number ? *number : resolve(renamed->second);
    }
  } else if (!is_plain_name(name)) {
    size = parse_relation(name, [&](const std::string& other) {
      const bool is_name = first_use_.contains(other) || known.contains(other);
      return is_name && !resolving_.contains(other) ? std::optional(resolve(other)) : std::nullopt;
    });
  }
  resolving_.erase(name);
  const auto [input, axis] = first_use_.at(name);
  if (size) {
    assume(ge(*size, 0) && le(*size, kInputSize.high),
           {FactOwner::definition, nullptr, "the type of input '" + printable(input->name) + "'"});
  } else {
    size = analysis_.symbols_.add(name, kInputSize, {{}, SymbolKind::input, input, nullptr, axis});
  }
  return known[name] = *size;
}

Type InputDeclarations::declared_type(const Value& input) {
  Type type = stated_type(input.annotation, [&](const std::string& name, size_t axis) {
    if (!is_placeholder(name)) return resolve(name);
    const Expr size = analysis_.symbols_.add(fmt::format("{}_dim{}", identifier_stem(input.name), axis),
                                             kInputSize, {{}, SymbolKind::input, &input, nullptr, axis});
    return analysis_.input_names_[size.atom()->name] = size;
  });
  Type& held = type.kind == TypeKind::optional && !type.inner.empty() ? type.inner[0] : type;
  if (held.kind == TypeKind::sequence)
    held.length = analysis_.symbols_.add_size(SymbolKind::data, input, nullptr);
  return type;
}

void InputDeclarations::assume(Expr condition, FactOwner owner) {
  const std::string source = owner.text;
  if (const auto conflict = analysis_.assume(*analysis_.scope(graph_), condition, std::move(owner))) {
    throw Error(
        "the facts contradict each other: " + source + " cannot hold" +
        (conflict->empty() ? " for any sizes from 0 to 2^31 - 1 that the input types allow" : *conflict));
  }
}

void InputDeclarations::assume_text(const std::string& text, const std::string& source) {
  Expr condition;
  try {
    condition = analysis_.parse(text);
  } catch (const Error& error) {
    throw Error(source + " " + error.what());
  }
  const std::string quoted = source + " '" + printable(text) + "'";
  if (!condition.is_condition())
    throw Error(quoted + " is a size, not a condition; compare it with something");
  for (const Expr each : analysis_.spelling().for_each_axis(condition))
    assume(each, {FactOwner::declared, nullptr, source == kAssumption || condition == 0 ? quoted : source});
}

Expr InputDeclarations::pinned(Expr size) {
  Scope& scope = *analysis_.scope(graph_);
  return substitute(size, [&](const Atom& atom) {
    const Expr value = scope.simplify(Expr(atom));
    return value.is_constant() ? std::optional(value) : std::nullopt;
  });
}

/// A size that the declared facts fix is written into the input types.
void InputDeclarations::pin_constants(Type& type) {
  for (Type& inner : type.inner) pin_constants(inner);
  if (!type.shape) return;
  for (Expr& dim : *type.shape) dim = pinned(dim);
}

}  // namespace shapewright
