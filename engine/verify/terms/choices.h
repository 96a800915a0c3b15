// Trying every way through code that makes choices, by running it again for each.
#pragma once

#include <cstddef>
#include <vector>

namespace shapewright {

class Choices {
 public:
  /// A number below `options`, which is at least 1. The same earlier choices must lead to the same `options`.
  size_t choose(size_t options) {
    if (next_ == made_.size()) made_.push_back({0, options});
    return made_[next_++].taken;
  }

  /// Prepares the next run. False once all ways have been tried.
  bool advance() {
    next_ = 0;
    while (!made_.empty() && ++made_.back().taken == made_.back().options) made_.pop_back();
    return !made_.empty();
  }

 private:
  struct Choice {
    size_t taken;
    size_t options;
  };
  std::vector<Choice> made_;
  size_t next_ = 0;
};

}  // namespace shapewright
