// DFT and STFT by KISS FFT.
#include <kiss_fft.h>

#include <complex>
#include <numbers>

#include "engine/ops/data/signal.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/tiles.h"

namespace shapewright::exec {
namespace {

using Complex = std::complex<float>;

/// Shorter frames are left to the plain kernel, which sums in double. An FFT gives exact zeros for a constant
/// frame, and vocoders that divide one part of a bin by the other count on the rounding noise that runtimes
/// leave there.
constexpr int64_t kShortestFrame = 33;
constexpr int64_t kLongest = int64_t{1} << 28;
/// The library's time grows with each prime factor of the length.
constexpr int64_t kLargestFactor = 31;

Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// The forward transform of one length. One with a large prime factor is a convolution of another length
/// (Bluestein).
class Fourier {
 public:
  explicit Fourier(int64_t length) : length_(length) {
    int64_t rest = length;
    for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
      while (rest % factor == 0) rest /= factor;
    }
    room_ = rest == 1 ? length : kiss_fft_next_fast_size(static_cast<int>(2 * length - 1));
    plan_.reset(kiss_fft_alloc(static_cast<int>(room_), 0, nullptr, nullptr),
                [](void* plan) { kiss_fft_free(plan); });
    if (!plan_) throw std::bad_alloc();
    if (rest == 1) return;
    std::vector<Complex> filter(room_);
    for (int64_t index = 0; index < length; ++index) {
      const double angle =
          std::numbers::pi * static_cast<double>(index * index % (2 * length)) / static_cast<double>(length);
      chirp_.emplace_back(std::cos(angle), -std::sin(angle));
      filter[index] = filter[(room_ - index) % room_] = std::conj(chirp_.back()) / static_cast<float>(room_);
    }
    response_.resize(room_);
    transform(response_.data(), filter.data());
  }

  /// The elements that both buffers need.
  int64_t room() const { return room_; }

  /// Spoils `samples`.
  void operator()(Complex* bins, Complex* samples) const {
    if (chirp_.empty()) return transform(bins, samples);
    for (int64_t at = 0; at < room_; ++at)
      samples[at] = at < length_ ? times(samples[at], chirp_[at]) : Complex{};
    transform(bins, samples);
    for (int64_t at = 0; at < room_; ++at) samples[at] = std::conj(times(bins[at], response_[at]));
    transform(bins, samples);
    for (int64_t at = 0; at < length_; ++at) bins[at] = times(std::conj(bins[at]), chirp_[at]);
  }

 private:
  void transform(Complex* bins, const Complex* samples) const {
    kiss_fft(plan_.get(), reinterpret_cast<const kiss_fft_cpx*>(samples),
             reinterpret_cast<kiss_fft_cpx*>(bins));
  }

  int64_t length_;
  int64_t room_;
  std::shared_ptr<kiss_fft_state> plan_;
  std::vector<Complex> chirp_;
  std::vector<Complex> response_;
};

/// One signal, cut or padded to `length`, into so many bins. An inverse is the conjugate of that of the
/// conjugate.
struct Line {
  void operator()(float* result, const float* signal, Complex* samples) const {
    const float sign = is_inverse ? -1 : 1;
    const bool is_mirrored = made_parts == 1;  // the signal is half of a real one's spectrum
    for (int64_t at = 0; at < length; ++at) {
      const int64_t from = is_mirrored && 2 * at > length ? length - at : at;
      samples[at] = from >= extent
                        ? Complex{}
                        : Complex(signal[from * parts],
                                  parts == 1 ? 0 : signal[from * 2 + 1] * (from == at ? sign : -sign));
    }
    Complex* made = samples + fourier.room();
    fourier(made, samples);
    const float scale = is_inverse ? 1 / static_cast<float>(length) : 1;
    for (int64_t at = 0; at < bins; ++at) {
      result[at * made_parts] = made[at].real() * scale;
      if (!is_mirrored) result[at * 2 + 1] = made[at].imag() * scale * sign;
    }
  }

  int64_t extent;
  int64_t parts;
  int64_t length;
  int64_t bins;
  int64_t made_parts;
  bool is_inverse;
  Fourier fourier{length};
};

/// `signals` is `[..., extent, parts]`, and the result `[..., bins, made_parts]`.
View add_transform(SegmentBuilder& steps, const View& signals, Line line) {
  Dims dims = signals.dims();
  dims.end()[-2] = line.bins;
  dims.back() = line.made_parts;
  std::vector<View> views{steps.temporary(ElementType::float32, dims),
                          steps.dense(converted(steps, signals))};
  const WorkerScratch scratch(steps, 2 * line.fourier.room() * int64_t{sizeof(Complex)}, views);
  const int64_t count = signals.size() / line.extent / line.parts;
  steps.add(views, [scratch, count, line = std::move(line), &threads = steps.threads()](Operands at) {
    threads.for_ranges(count, 256 * count * line.length, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t index = begin; index < end; ++index) {
        line(floats(at[0]) + index * line.bins * line.made_parts,
             floats(at[1]) + index * line.extent * line.parts,
             reinterpret_cast<Complex*>(scratch(at, worker)));
      }
    });
  });
  return views[0];
}

bool fourier_transform(Lowering& node) {
  const auto [axis, length, is_inverse] = fourier_form(node.op);
  if (!is_narrow_float(node.op.element(0)) || length < 1 || length > kLongest) return false;
  const Dims made = node.op.output_dims(0);
  const auto turned = [&, from = axis](const View& view) {
    return view.with(view.layout.swapped(from, made.size() - 2));
  };
  const Dims& dims = node.input_dims(0);
  return set_result(
      node, turned(add_transform(node.steps, turned(node.input(0)),
                                 {dims[axis], dims.back(), length, made[axis], made.back(), is_inverse})));
}

bool short_time_transform(Lowering& node) {
  const auto [length, step, parts] = framing(node.op);
  if (!is_narrow_float(node.op.element(0)) || length < kShortestFrame || length > kLongest) return false;
  const Dims made = node.op.output_dims(0);
  const int64_t samples = node.input_dims(0)[1];
  View frames = node.dense_input(0);
  frames.layout = {{made[0], made[1], length, parts},
                   {samples * parts, made[1] > 1 ? step * parts : 0, parts, 1},
                   frames.layout.offset};
  if (const auto window = optional_input(node, 2, {length, 1}))
    frames = add_map(node.steps, Map::multiply, {frames, *window});
  return set_result(node, add_transform(node.steps, frames, {length, parts, length, made[2], 2, false}));
}

}  // namespace

void add_fourier_kernels(TunedKernels& kernels) {
  kernels.insert({{"DFT", fourier_transform}, {"STFT", short_time_transform}});
}

}  // namespace shapewright::exec
