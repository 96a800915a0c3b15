// Convolutions by oneDNN, on images whose channels come last. It runs on the calling thread: `Threads` does
// the sharing.
#pragma once

#include <compare>

#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

struct ConvolutionForm {
  struct Axis {
    int64_t input;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t before;
    int64_t after;
    int64_t output;
    auto operator<=>(const Axis&) const = default;
  };

  /// Of uint8 and int8 into int32, or else all in float32.
  bool is_integer;
  bool has_bias;
  int64_t groups;
  /// Of all groups.
  int64_t channels;
  int64_t filters;
  /// One to three.
  std::vector<Axis> axes;
  auto operator<=>(const ConvolutionForm&) const = default;
};

/// The code for one form and one image. Threads may share it.
class Convolver {
 public:
  /// Gets the result, the image, the packed filters, the bias and the scratch. It serves one thread at a
  /// time.
  using Call = std::function<void(const std::array<std::byte*, 5>&)>;

  /// Equal for two of one `Convolvers` that pack their filters alike.
  size_t packing() const;
  int64_t scratch_bytes() const;
  /// `filters` is `[filters, channels of a group, taps...]`.
  View add_packing(SegmentBuilder& steps, const View& filters) const;
  Call new_call() const;

 private:
  friend class Convolvers;
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

/// Generating code takes longer than a small convolution, so a plan keeps that of its recent forms.
class Convolvers {
 public:
  Convolvers();
  /// Throws CannotRun if oneDNN refuses the form.
  Convolver operator[](const ConvolutionForm& form) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Whether this CPU adds pairs of 8-bit products in 16 bits, which saturate unless the weights lie in [-64,
/// 64].
bool saturates_integer_products();

}  // namespace shapewright::exec
