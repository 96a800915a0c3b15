#include "solver/prover/samples.h"

#include <algorithm>
#include <array>

namespace shapewright {
namespace {

/// How far above its least value each sample may put a symbol: edges, then small, then large sizes.
constexpr std::array<uint64_t, 10> kSpreads{60, 1, 2, 3, 9, 200, 3, 24, 5000, 700};
constexpr size_t kMostSamples = 24;
constexpr uint64_t kRepairAttempts = 12;

int64_t pick(const Atom& symbol, Interval range, size_t sample, uint64_t attempt) {
  uint64_t hash = (symbol.id * 64 + sample + (attempt << 32)) * 0x9E3779B97F4A7C15ULL;
  hash = ((hash ^ (hash >> 31)) * 0xBF58476D1CE4E5B9ULL) >> 33;
  const uint64_t spread = kSpreads[sample % kSpreads.size()] + attempt * attempt;
  const Wide low = range.has_low() ? range.low : std::min<Wide>(range.high, 0) - spread / 2;
  return static_cast<int64_t>(low + hash % std::clamp<Wide>(range.high - low + 1, 1, spread));
}

}  // namespace

Samples::Samples() : samples_(kSpreads.size()) {}

void Samples::cover(Expr e) {
  for (const Atom* symbol : e.symbols()) {
    if (last_dropped_.get(*symbol)) continue;
    last_dropped_.set(*symbol, pick(*symbol, symbol->range, 0, 0));
    for (size_t index = 0; index < samples_.size(); ++index) {
      samples_[index].set(*symbol, pick(*symbol, symbol->range, index, 0));
    }
  }
}

const Assignment* Samples::find(Expr condition, bool truth) {
  cover(condition);
  const auto found = std::ranges::find_if(
      samples_, [&](const Assignment& sample) { return evaluate(condition, sample) == (truth ? 1 : 0); });
  return found == samples_.end() ? nullptr : &*found;
}

std::optional<int64_t> Samples::common_value(Expr e) {
  cover(e);
  std::optional<int64_t> common;
  for (const Assignment& sample : samples_) {
    const auto value = evaluate(e, sample);
    if (value && common && value != common) return std::nullopt;
    if (value) common = value;
  }
  return common;
}

bool Samples::repair(Assignment& sample, size_t index, Expr condition, const FactSet& facts) const {
  const auto holds = [&](uint32_t fact) { return evaluate(facts.all()[fact].condition, sample) == 1; };
  const auto symbols = condition.symbols();
  // Newest first: a fresh size is freer to move than the sizes that bound it.
  for (size_t place = symbols.size(); place-- > 0;) {
    const Atom& symbol = *symbols[place];
    const int64_t before = sample.get(symbol).value_or(0);
    const Interval range = facts.range(Expr(symbol));
    const auto works = [&](Wide value) {
      if (value < range.low || value > range.high) return false;
      sample.set(symbol, static_cast<int64_t>(value));
      return evaluate(condition, sample) == 1 && std::ranges::all_of(facts.about(symbol), holds);
    };
    for (uint64_t attempt = 0; attempt < kRepairAttempts; ++attempt) {
      if (works(pick(symbol, range, index, attempt))) return true;
    }
    // A comparison that is linear in the symbol is just met at its root.
    sample.set(symbol, before);
    const Atom& test = *condition.atom();
    if (const auto excess = evaluate(test.operands[0], sample)) {
      if (works(Wide{before} - *excess) || works(Wide{before} + *excess)) return true;
    }
    sample.set(symbol, before);
  }
  return false;
}

void Samples::restrict(Expr condition, const FactSet& facts) {
  cover(condition);
  size_t index = 0;
  std::vector<Assignment> kept;
  for (Assignment& sample : samples_) {
    if (evaluate(condition, sample) == 1 || repair(sample, index, condition, facts)) {
      kept.push_back(std::move(sample));
    } else {
      last_dropped_ = std::move(sample);
    }
    ++index;
  }
  samples_ = std::move(kept);
}

void Samples::add(Assignment witness) {
  if (samples_.size() < kMostSamples) {
    samples_.push_back(std::move(witness));
  } else {
    samples_[kSpreads.size() + replaced_++ % (kMostSamples - kSpreads.size())] = std::move(witness);
  }
}

}  // namespace shapewright
