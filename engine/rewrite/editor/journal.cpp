#include "engine/rewrite/editor/journal.h"

#include <algorithm>

namespace shapewright {

Journal::Journal(std::vector<std::string> disabled, std::optional<size_t> stop_after, bool record)
    : disabled_(std::move(disabled)), most_steps_(stop_after.value_or(SIZE_MAX)), is_recording_(record) {}

bool Journal::allows(std::string_view name) const {
  return taken_.size() < most_steps_ && std::ranges::count(disabled_, name) == 0;
}

void Journal::begin(std::span<Node* const> before) {
  if (!is_recording_) return;
  open_ = Step{};
  for (const Node* node : before) open_->before.push_back(sketch(*node));
}

void Journal::made(const Node& node) {
  if (open_) made(sketch(node));
}

void Journal::made(NodeSketch node) {
  if (open_) open_->after.push_back(std::move(node));
}

Journal::Mirror& Journal::mirror(const Analysis& analysis, const Region& region) {
  const Scope& scope = *analysis.scope(region);
  const auto [entry, is_new] = mirrors_.try_emplace({&scope, scope.facts().size()}, Mirror{Scope(prover_)});
  for (const Fact& fact : is_new ? scope.facts() : std::span<const Fact>{})
    entry->second.scope.assume(fact.condition, fact.owner);
  prover_.z3_patience = 1;
  prover_.search_credit = Prover{}.search_credit;
  return entry->second;
}

void Journal::claim(const Analysis& analysis, const Region& region, Expr condition, std::string about) {
  if (!open_) return;
  Mirror& facts = mirror(analysis, region);
  const auto [entry, is_new] = facts.claims.try_emplace(condition, Claim{condition});
  if (Claim& claim = entry->second; is_new) {
    Scope given(prover_);
    for (const Fact& fact : facts.scope.conflict(!condition)) {
      given.assume(fact.condition);
      claim.facts.push_back({fact.condition, describe(analysis.owner(fact))});
    }
    claim.rung = given.nested().decide(condition).rung;  // nested, so that the answer is not the cache's
  }
  open_->claims.push_back(entry->second);
  open_->claims.back().about = std::move(about);
}

void Journal::near_miss(const Analysis& analysis, const Node& node, NearMiss miss) {
  if (!is_recording_) return;
  if (miss.condition && !miss.condition->is_constant()) {
    Mirror& facts = mirror(analysis, *node.region);
    const auto [entry, is_new] = facts.counterexamples.try_emplace(*miss.condition);
    if (const auto sizes = is_new ? facts.scope.example(!*miss.condition) : std::nullopt)
      entry->second = to_string(*sizes);
    miss.counterexample = entry->second;
  }
  history_.near_misses.push_back(std::move(miss));
}

void Journal::finish(std::string_view name, bool is_proved, bool is_counted) {
  if (is_counted) taken_.push_back(name);
  if (!open_) return;
  open_->is_proved = is_proved;
  open_->number = is_counted ? taken_.size() : 0;
  open_->name = name;
  history_.steps.push_back(std::move(*open_));
  open_.reset();
}

void Journal::take_back(size_t count) {
  taken_.resize(count);
  std::erase_if(history_.steps, [&](const Step& step) { return step.number > count; });
}

std::map<std::string, size_t, std::less<>> Journal::counts() const {
  std::map<std::string_view, size_t> counts;
  for (const std::string_view name : taken_) ++counts[name];
  return {counts.begin(), counts.end()};
}

}  // namespace shapewright
