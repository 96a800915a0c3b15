#include "engine/report/graph/page_tables.h"

#include "engine/report/visible.h"

namespace shapewright::dump {
namespace {

/// The page up to its data, and after.
constexpr std::array<std::string_view, 2> kPage{
#include "page.inc"
};

}  // namespace

void PageTables::turn_to(const Analysis* analysis, uint32_t offset,
                         std::unordered_map<uint32_t, uint32_t> ids) {
  analysis_ = analysis;
  offset_ = offset;
  ids_ = std::move(ids);
  if (!analysis) return;
  for (const SymbolOrigin& origin : analysis->symbols().all()) {
    if (origin.kind == SymbolKind::input) atom(*origin.symbol.atom());
  }
}

uint32_t PageTables::tensor_id(uint32_t own) const {
  const auto found = ids_.find(own);
  return found == ids_.end() ? own + offset_ : found->second;
}

size_t PageTables::word(const std::string& text) {
  return words_.number(text, [&] { return Json(text); });
}

// Numbers that may pass 2^53 are strings.
size_t PageTables::atom(const Atom& part) {
  return atoms_.number(&part, [&] {
    constexpr std::array kKinds{"symbol",      "product", "floorDiv", "min", "max", "select",
                                "nonnegative", "zero",    "nonzero",  "all", "any"};
    static_assert(kKinds.size() == static_cast<size_t>(AtomKind::any) + 1);
    Json row{kKinds[static_cast<size_t>(part.kind)], list_of(part.operands, [&](Expr e) { return size(e); })};
    if (part.kind != AtomKind::symbol) return row;
    const SymbolOrigin& origin = analysis_->symbols().origin(part);
    row.push_back(Json{visible(to_string(Expr(part))), origin.kind == SymbolKind::input, describe(origin),
                       tensor_id(origin.value->id), std::to_string(part.range.low),
                       std::to_string(part.range.high)});
    return row;
  });
}

size_t PageTables::size(Expr e) {
  return sizes_.number(e, [&] {
    const auto term = [&](Term entry) {
      return Json::array({std::to_string(entry.coefficient), atom(*entry.atom)});
    };
    return Json{visible(to_string(e)), std::to_string(e.offset()), list_of(e.terms(), term),
                e.is_condition()};
  });
}

Json PageTables::phrase(const Phrase& text) {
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

Json PageTables::tensor(const TensorView* view) {
  if (!view) return nullptr;
  return tensors_.number(view, [&] {
    return Json{tensor_id(view->id), word(printable(view->name)), phrase(phrase_of(view->type)),
                phrase(view->value), view->is_constant ? 1 : 0};
  });
}

Json PageTables::tensors(const std::vector<const TensorView*>& views) {
  return list_of(views, [&](const TensorView* view) { return tensor(view); });
}

Json PageTables::node(const NodeView* view) {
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

Json PageTables::nodes(const std::vector<const NodeView*>& views) {
  return list_of(views, [&](const NodeView* view) { return node(view); });
}

Json PageTables::region(const RegionView& view) {
  return Json::array({printable(view.name), tensors(view.inputs), nodes(view.nodes), tensors(view.outputs)});
}

std::string PageTables::page(Json data) && {
  data["nodes"] = std::move(nodes_.rows);
  data["tensors"] = std::move(tensors_.rows);
  data["phrases"] = std::move(phrases_.rows);
  data["words"] = std::move(words_.rows);
  data["sizes"] = std::move(sizes_.rows);
  data["atoms"] = std::move(atoms_.rows);
  std::string page(kPage[0]);
  // Inside a script element only `<` can start anything, and JSON has it only in strings.
  for (const char c : data.dump(-1, ' ', true, Json::error_handler_t::replace))
    c == '<' ? page.append("\\u003c") : page += c;
  return page.append(kPage[1]);
}

}  // namespace shapewright::dump
