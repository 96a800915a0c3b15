// The graphs of an HTML page as tables of JSON. Rows are arrays that refer to each other by number, which
// keeps the page small. page/data.js names their columns.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/report/graph/catalog.h"
#include "engine/report/json_list.h"

namespace shapewright::dump {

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

/// Each function gives the number of its argument's row, or a list of such numbers.
class PageTables {
 public:
  /// What is added from now on is of this model. A tensor in `ids` gets that id, and the others theirs plus
  /// `offset`. `analysis` is null for a model that was not inferred.
  void turn_to(const Analysis* analysis, uint32_t offset = 0,
               std::unordered_map<uint32_t, uint32_t> ids = {});

  size_t word(const std::string& text);
  size_t size(Expr e);
  Json node(const NodeView* view);
  Json nodes(const std::vector<const NodeView*>& views);
  Json region(const RegionView& view);

  /// The whole page, with `data` and the tables.
  std::string page(Json data) &&;

 private:
  uint32_t tensor_id(uint32_t own) const;
  size_t atom(const Atom& part);
  Json phrase(const Phrase& text);
  Json tensor(const TensorView* view);
  Json tensors(const std::vector<const TensorView*>& views);

  const Analysis* analysis_ = nullptr;
  uint32_t offset_ = 0;
  std::unordered_map<uint32_t, uint32_t> ids_;
  Table<std::string> words_;
  Table<const Atom*> atoms_;
  Table<Expr, ExprHash> sizes_;
  Table<std::string> phrases_;
  Table<const TensorView*> tensors_;
  Table<const NodeView*> nodes_;
};

}  // namespace shapewright::dump
