// Rows are arrays that refer to each other by number, which keeps the page small. page/data.js names their
// columns.
#include <filesystem>

#include "engine/analysis/facts/requirements.h"
#include "engine/report/json_list.h"
#include "engine/report/views.h"

namespace shapewright::dump {
namespace {

/// The page up to its data, and after.
constexpr std::array<std::string_view, 2> kPage{
#include "page.inc"
};

/// Rows that are made when they are first referred to.
template <class Key, class Hash = std::hash<Key>>
struct Table {
  Json rows = Json::array();
  std::unordered_map<Key, size_t, Hash> numbers;

  template <class Make>
  size_t number(const Key& key, const Make& make) {
    if (const auto found = numbers.find(key); found != numbers.end()) return found->second;
    Json row = make();  // which may add rows
    rows.push_back(std::move(row));
    return numbers[key] = rows.size() - 1;
  }
};

class PageData {
 public:
  explicit PageData(const Story& story) : story_(story), analysis_(*story.run->analysis) {}

  Json build(const sw::Report& report, const std::string& path, const std::string& place) && {
    const Optimization& run = *story_.run;
    Json data{{"title", printable(std::filesystem::path(path).filename().string())}, {"place", place}};
    data.get_ref<Json::object_t&>().reserve(32);  // growing would copy all that it holds
    for (const SymbolOrigin& origin : analysis_.symbols().all()) {
      if (origin.kind == SymbolKind::input) atom(*origin.symbol.atom());
    }
    data["original"] = region(story_.original);
    data["result"] = region(story_.result);
    data["counts"] = list_of(std::array{run.before, run.after}, [](const Census& census) {
      return Json{census.nodes, census.slices, census.dynamic_slices};
    });
    data["dimensions"] = {report.dimensions.constant, report.dimensions.symbolic, report.dimensions.fresh};
    data["requires"] = list_of(shown_requirements(analysis_), [&](const Requirement& requirement) {
      return Json{size(requirement.condition), visible(requirement.origin)};
    });
    data["otherFacts"] = list_of(report.other_facts, [](const sw::Report::Fact& entry) {
      return Json::array({visible(entry.fact), visible(entry.origin)});
    });
    data["stops"] = list_of(report.stops, [](const sw::Report::Stop& gap) {
      return Json::array({gap.node, visible(gap.reason)});
    });
    data["offers"] = list_of(run.offers.assumptions, [&](const Offer& offer) {
      return Json{size(offer.assumption), offer.slices, offer.reshapes, offer.checks, offer.ranks};
    });
    data["slices"] = list_of(story_.slices, [&](const SliceFate& fate) {
      return Json{node(fate.before), node(fate.after), to_string(fate.kind_before), to_string(fate.kind),
                  visible(fate.reason)};
    });
    data["steps"] = list_of(story_.steps, [&](const StepView& view) { return step(view); });
    data["misses"] = list_of(story_.near_misses, [&](const NearMiss& miss) {
      return Json{miss.node, rule(miss.rule, true), word(visible(miss.reason)),
                  miss.condition ? Json(size(*miss.condition)) : Json(), word(visible(miss.counterexample))};
    });
    data["nodes"] = std::move(nodes_.rows);
    data["tensors"] = std::move(tensors_.rows);
    data["rules"] = std::move(rules_.rows);
    data["phrases"] = std::move(phrases_.rows);
    data["words"] = std::move(words_.rows);
    data["sizes"] = std::move(sizes_.rows);
    data["atoms"] = std::move(atoms_.rows);
    return data;
  }

 private:
  size_t word(const std::string& text) {
    return words_.number(text, [&] { return Json(text); });
  }

  // Numbers that may pass 2^53 are strings.
  size_t atom(const Atom& part) {
    return atoms_.number(&part, [&] {
      constexpr std::array kKinds{"symbol",      "product", "floorDiv", "min", "max", "select",
                                  "nonnegative", "zero",    "nonzero",  "all", "any"};
      static_assert(kKinds.size() == static_cast<size_t>(AtomKind::any) + 1);
      Json row{kKinds[static_cast<size_t>(part.kind)],
               list_of(part.operands, [&](Expr e) { return size(e); })};
      if (part.kind != AtomKind::symbol) return row;
      const SymbolOrigin& origin = analysis_.symbols().origin(part);
      row.push_back(Json{visible(to_string(Expr(part))), origin.kind == SymbolKind::input, describe(origin),
                         origin.value->id, std::to_string(part.range.low), std::to_string(part.range.high)});
      return row;
    });
  }

  size_t size(Expr e) {
    return sizes_.number(e, [&] {
      const auto term = [&](Term entry) {
        return Json::array({std::to_string(entry.coefficient), atom(*entry.atom)});
      };
      return Json{visible(to_string(e)), std::to_string(e.offset()), list_of(e.terms(), term),
                  e.is_condition()};
    });
  }

  Json phrase(const Phrase& text) {
    if (text.empty()) return nullptr;
    std::string key;
    for (const auto& piece : text.pieces) {
      const Expr* e = std::get_if<Expr>(&piece);
      key += e ? '\0' + std::to_string(size(*e)) + '\0' : std::get<std::string>(piece);
    }
    return phrases_.number(key, [&] {
      return list_of(text.pieces, [&](const auto& piece) {
        const Expr* e = std::get_if<Expr>(&piece);
        return e ? Json(size(*e)) : Json(std::get<std::string>(piece));
      });
    });
  }

  Json tensor(const TensorView* view) {
    if (!view) return nullptr;
    return tensors_.number(view, [&] {
      return Json{view->id, word(printable(view->name)), phrase(phrase_of(view->type)), phrase(view->value),
                  view->is_constant ? 1 : 0};
    });
  }

  Json tensors(const std::vector<const TensorView*>& views) {
    return list_of(views, [&](const TensorView* view) { return tensor(view); });
  }

  Json node(const NodeView* view) {
    if (!view) return nullptr;
    return nodes_.number(view, [&] {
      Phrase attributes;
      add_each(attributes, view->attributes, [&](const AttributeView& attribute) {
        attributes << printable(attribute.name) << "=" << attribute.text;
      });
      return Json{view->id,
                  word(printable(full_op(*view))),
                  word(printable(view->name)),
                  tensors(view->inputs),
                  tensors(view->outputs),
                  phrase(attributes),
                  phrase(slice_notation(*view)),
                  view->is_shape ? 1 : 0,
                  list_of(view->regions, [&](const RegionView& inner) { return region(inner); })};
    });
  }

  Json nodes(const std::vector<const NodeView*>& views) {
    return list_of(views, [&](const NodeView* view) { return node(view); });
  }

  Json region(const RegionView& view) {
    return Json::array(
        {printable(view.name), tensors(view.inputs), nodes(view.nodes), tensors(view.outputs)});
  }

  size_t rule(const std::string& name, bool is_proved) {
    return rules_.number(name, [&] {
      const auto found = std::ranges::find(story_.rules, name, &Rule::name);
      const bool is_rounding = found != story_.rules.end() && found->is_rounding;
      return Json{visible(name), is_proved, visible(definition_of(story_.rules, name)), is_rounding};
    });
  }

  Json picture(const Picture& view) {
    Json row = Json::array({view.left_out});
    for (const auto& [drawn, mark] : view.nodes) {
      row.push_back(node(drawn));
      row.push_back(static_cast<int>(mark));
    }
    return row;
  }

  Json step(const StepView& view) {
    const auto fact = [&](const GivenFact& given) {
      return Json{size(given.condition), word(visible(given.origin))};
    };
    const auto claim = [&](const Claim& made) {
      return Json{size(made.condition), word(to_string(made.rung)), list_of(made.facts, fact),
                  word(visible(made.about))};
    };
    return Json::array({rule(view.step->name, view.step->is_proved), nodes(view.before), nodes(view.after),
                        nodes(view.unused), picture(view.picture_before), picture(view.picture_after),
                        list_of(view.claims, claim), view.number, nodes(view.kept)});
  }

  const Story& story_;
  const Analysis& analysis_;
  Table<std::string> words_;
  Table<const Atom*> atoms_;
  Table<Expr, ExprHash> sizes_;
  Table<std::string> phrases_;
  Table<const TensorView*> tensors_;
  Table<const NodeView*> nodes_;
  Table<std::string> rules_;
};

}  // namespace

std::string report_html(const Story& story, const sw::Report& report, const std::string& path,
                        const std::string& place) {
  const std::string data =
      PageData(story).build(report, path, place).dump(-1, ' ', true, Json::error_handler_t::replace);
  std::string page(kPage[0]);
  // Inside a script element only `<` can start anything, and JSON has it only in strings.
  for (const char c : data) c == '<' ? page.append("\\u003c") : page += c;
  return page.append(kPage[1]);
}

}  // namespace shapewright::dump
