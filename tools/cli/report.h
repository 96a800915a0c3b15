// What `infer`, `optimize` and `explain` tell their user, as text or as JSON.
#pragma once

#include "engine/analysis/facts/explain.h"
#include "engine/rewrite/optimize.h"

namespace shapewright {

/// The inputs that `--check` tried.
struct Checked {
  std::vector<std::string> same;     // both graphs give the same outputs
  std::vector<std::string> refused;  // the original fails, and the result gives no values
};

struct Report {
  struct Tensor {
    const Value* value;
    bool is_input;
    bool is_output;
  };
  /// Over the outputs of all nodes but `Constant`, in regions too.
  struct Dimensions {
    size_t constant = 0;
    size_t symbolic = 0;  // an expression of the inputs' sizes
    size_t fresh = 0;     // it has a symbol of `fresh_symbols`
    size_t unranked = 0;  // tensors, not dimensions
  };
  struct Condition {
    std::string fact;
    std::string origin;
  };
  struct FreshSymbol {
    std::string name;
    std::string kind;
    std::string reason;
  };
  struct Gap {
    std::string node;
    std::string reason;
    std::vector<std::string> unranked;  // the tensors that have no rank because of it
  };

  const Optimization* optimization = nullptr;  // null after `infer`
  Checked checked;
  std::vector<Tensor> tensors;  // of the main graph
  Dimensions dimensions;
  std::vector<Condition> requirements;
  /// Facts in use that are not about the inputs' sizes alone, or hold only in a region.
  std::vector<Condition> other_facts;
  std::vector<FreshSymbol> fresh_symbols;
  std::vector<Gap> gaps;
  std::array<uint64_t, kRungs> answers{};
};

Report make_report(const Analysis& analysis);
std::string to_text(const Report& report);
std::string to_json(const Report& report);
/// Throws Error, with all that is left, if a size or a slice bound is still computed.
void require_static(const Optimization& result);
std::string to_json(const std::vector<Explanation>& explanations);

}  // namespace shapewright
