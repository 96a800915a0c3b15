// Fourier transforms by their definition, in quadratic time, and the windows that go with them.
#include <cmath>
#include <numbers>

#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

struct Complex {
  double real;
  double imaginary;
};

/// Sample `index` of a signal whose samples are `step` apart and have one or two parts.
Complex sample_at(const double* signal, int64_t index, int64_t step, int64_t parts) {
  const double* sample = signal + index * step * parts;
  return {sample[0], parts == 2 ? sample[1] : 0};
}

class Transform {
 public:
  Transform(int64_t length, bool inverse)
      : roots_(length), scale_(inverse ? 1 / static_cast<double>(length) : 1) {
    for (int64_t index = 0; Complex & root : roots_) {
      const double angle =
          (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(index++) / static_cast<double>(length);
      root = {std::cos(angle), std::sin(angle)};
    }
  }

  Complex bin(const Complex* samples, int64_t frequency) const {
    Complex sum{0, 0};
    for (size_t index = 0, turn = 0; index < roots_.size();
         ++index, turn = (turn + frequency) % roots_.size()) {
      sum.real += samples[index].real * roots_[turn].real - samples[index].imaginary * roots_[turn].imaginary;
      sum.imaginary +=
          samples[index].real * roots_[turn].imaginary + samples[index].imaginary * roots_[turn].real;
    }
    return {sum.real * scale_, sum.imaginary * scale_};
  }

 private:
  std::vector<Complex> roots_;
  double scale_;
};

/// How many numbers make a sample. A matrix holds real signals without an axis for that.
int64_t parts_of(const Dims& dims) {
  const int64_t parts = dims.size() == 2 ? 1 : dims.back();
  if (parts != 1 && parts != 2) throw CannotRun{"the last axis of its signal must have length 1 or 2"};
  return parts;
}

Body fourier_transform(Operands& operands) {
  const OpContext& op = operands.op;
  Dims dims = operands.dims(0);
  const int64_t parts = dims.back();
  const int64_t stated_axis = op.opset() < 20   ? op.int_attribute("axis", 1)
                              : op.has_input(2) ? operands.integer_parameters(2).at(0)
                                                : -2;
  const size_t axis = OpContext::axis(stated_axis, dims.size());
  dims.pop_back();
  const Lines lines(dims, axis);
  const Dims output_dims = operands.output_dims();
  const int64_t bins = output_dims[axis];
  const bool inverse = op.int_attribute("inverse", 0) != 0;
  const bool mirrored = output_dims.back() == 1;  // the input is half of a real signal's spectrum
  const int64_t length = op.has_input(1) ? operands.integer_parameters(1).at(0)
                         : mirrored      ? bins
                                         : lines.extent;
  return [=, transform = Transform(length, inverse), input = operands.input<double>(0),
          output = operands.output<double>(),
          scratch = operands.scratch<Complex>(length)](const Buffers& buffers) {
    Complex* samples = scratch(buffers);
    for (int64_t line = 0; line < lines.count(); ++line) {
      for (int64_t index = 0; index < length; ++index) {
        const int64_t source = mirrored && 2 * index > length ? length - index : index;
        samples[index] = source < lines.extent ? sample_at(input(buffers) + lines.start(line) * parts, source,
                                                           lines.inner, parts)
                                               : Complex{};
        if (source != index) samples[index].imaginary *= -1;
      }
      for (int64_t frequency = 0; frequency < bins; ++frequency) {
        const Complex bin = transform.bin(samples, frequency);
        double* out =
            output(buffers) + (lines.start(line, bins) + frequency * lines.inner) * output_dims.back();
        out[0] = bin.real;
        if (!mirrored) out[1] = bin.imaginary;
      }
    }
  };
}

Body short_time_transform(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims output_dims = operands.output_dims();
  const int64_t length = operands.op.has_input(2) ? operands.count(2) : operands.integer_parameters(3).at(0);
  return [=, parts = parts_of(dims), step = operands.integer_parameters(1).at(0),
          transform = Transform(length, false), input = operands.input<double>(0),
          window = operands.optional_input<double>(2, length), output = operands.output<double>(),
          scratch = operands.scratch<Complex>(length)](const Buffers& buffers) {
    Complex* samples = scratch(buffers);
    double* out = output(buffers);
    for (int64_t frame = 0; frame < output_dims[0] * output_dims[1]; ++frame) {
      const int64_t start = frame / output_dims[1] * dims[1] + frame % output_dims[1] * step;
      for (int64_t index = 0; index < length; ++index) {
        const Complex sample = sample_at(input(buffers), start + index, 1, parts);
        const double weight = window ? window(buffers)[index] : 1;
        samples[index] = {sample.real * weight, sample.imaginary * weight};
      }
      for (int64_t frequency = 0; frequency < output_dims[2]; ++frequency) {
        const Complex bin = transform.bin(samples, frequency);
        *out++ = bin.real;
        *out++ = bin.imaginary;
      }
    }
  };
}

/// `constant - first * cos(angle) + second * cos(2 * angle)`
Body cosine_window(Operands& operands, double constant, double first, double second) {
  const int64_t size = operands.output_count();
  const auto period = static_cast<double>(operands.op.int_attribute("periodic", 1) != 0 ? size : size - 1);
  return [=, output = operands.output<double>()](const Buffers& buffers) {
    for (int64_t index = 0; index < size; ++index) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(index) / period;
      output(buffers)[index] = constant - first * std::cos(angle) + second * std::cos(2 * angle);
    }
  };
}

/// Opset 29 made the coefficients attributes, with other defaults.
Body hamming_window(Operands& operands) {
  const OpContext& op = operands.op;
  if (op.opset() < 29) return cosine_window(operands, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(operands, op.float_attribute("alpha", 0.54F), op.float_attribute("beta", 0.46F), 0);
}

}  // namespace

void add_signal_kernels(KernelTable& kernels) {
  kernels.add("DFT", fourier_transform);
  kernels.add("STFT", short_time_transform);
  kernels.add("HannWindow", [](Operands& operands) { return cosine_window(operands, 0.5, 0.5, 0); });
  kernels.add("HammingWindow", hamming_window);
  kernels.add("BlackmanWindow", [](Operands& operands) { return cosine_window(operands, 0.42, 0.5, 0.08); });
}

}  // namespace shapewright::eval
