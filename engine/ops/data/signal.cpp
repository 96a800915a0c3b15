// Fourier transforms, and the windows and filter banks that go with them. The plain kernels take
// quadratic time.
#include "engine/ops/data/signal.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// The bins that a real signal's spectrum does not repeat.
Expr distinct_bins(Expr length) { return floor_div(length, 2) + 1; }

struct FourierAttributes {
  explicit FourierAttributes(const OpContext& op)
      : axis(op.opset() < 20   ? op.int_attribute("axis", 1)
             : op.has_input(2) ? scalar_operand(op, 2)
                               : Expr(-2)),
        one_sided(op.int_attribute("onesided", 0) != 0),
        inverse(op.int_attribute("inverse", 0) != 0) {}

  /// The length of the transformed axis, which had `extent`.
  Expr transformed_length(Expr extent, std::optional<Expr> stated) const {
    if (!one_sided) return stated.value_or(extent);
    return inverse ? stated.value_or(2 * max(extent - 1, 0)) : distinct_bins(stated.value_or(extent));
  }

  std::optional<Expr> axis;  // as stated, so it may be negative
  bool one_sided;
  bool inverse;
};

/// The last axis holds real and imaginary parts.
void fourier_transform(OpContext& op) {
  op.set_element(0, op.element(0));
  Shape shape = op.shape(0, 2, SIZE_MAX);
  const int64_t rank = std::ssize(shape);
  const FourierAttributes stated(op);
  if (!stated.axis) throw Undetermined{"its axis is not known"};
  op.require(ge(*stated.axis, -rank) && lt(*stated.axis, rank), [&] {
    return fmt::format("axis {} is out of range for rank {}", to_string(*stated.axis), rank);
  });
  const auto length = op.has_input(1) ? std::optional(size_operand(op, 1)) : std::nullopt;
  op.require(eq(shape.back(), 1) || eq(shape.back(), 2), "its last axis must hold 1 or 2 parts of a number");
  shape.back() = stated.one_sided && stated.inverse ? 1 : 2;
  for (int64_t axis = 0; axis < rank - 1; ++axis) {
    Expr& extent = shape[static_cast<size_t>(axis)];
    const Expr chosen = eq(*stated.axis, axis) || eq(*stated.axis, axis - rank);
    extent = select(chosen, stated.transformed_length(extent, length), extent);
  }
  expect(ne(*stated.axis, -1) && ne(*stated.axis, rank - 1), "the last axis is not a signal");
  op.set_shape(0, shape);
}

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

Body fourier_transform_kernel(Operands& operands) {
  Dims dims = operands.dims(0);
  const int64_t parts = dims.back();
  const FourierForm form = fourier_form(operands.op);
  const size_t axis = form.axis;
  dims.pop_back();
  const Lines lines(dims, axis);
  const Dims output_dims = operands.output_dims();
  const int64_t bins = output_dims[axis];
  const bool mirrored = output_dims.back() == 1;  // the input is half of a real signal's spectrum
  const int64_t length = form.length;
  return [=, transform = Transform(length, form.is_inverse), input = operands.input<double>(0),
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

void short_time_transform(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape signal = op.has_shape(0) ? op.shape(0, 2, 3) : op.fresh_shape(2, Freshness::unknown);
  if (!op.has_input(2) && !op.has_input(3)) throw CannotRun{"it has neither a window nor a frame_length"};
  const Expr step = size_operand(op, 1);
  const Expr frame = op.has_input(2) ? shape_of_rank(op, 2, 1)[0] : size_operand(op, 3);
  op.require(gt(step, 0), "its frame_step is 0");
  op.require(le(frame, signal[1]), [&] {
    return fmt::format("a frame of {} is longer than a signal of {}", to_string(frame), to_string(signal[1]));
  });
  const Expr frames = if_exact_in_float(op, signal[1], floor_div(signal[1] - frame, step) + 1);
  op.set_shape(0,
               {signal[0], frames, op.int_attribute("onesided", 1) != 0 ? distinct_bins(frame) : frame, 2});
}

/// How many numbers make a sample. A matrix holds real signals without an axis for that.
int64_t parts_of(const Dims& dims) {
  const int64_t parts = dims.size() == 2 ? 1 : dims.back();
  if (parts != 1 && parts != 2) throw CannotRun{"the last axis of its signal must have length 1 or 2"};
  return parts;
}

Body short_time_transform_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims output_dims = operands.output_dims();
  const Framing form = framing(operands.op);
  const int64_t length = form.length;
  return [=, parts = form.parts, step = form.step, transform = Transform(length, false),
          input = operands.input<double>(0), window = operands.optional_input<double>(2, length),
          output = operands.output<double>(),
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

ElementType stated_element(const OpContext& op) {
  return element_attribute(op, "output_datatype", ElementType::float32);
}

void window(OpContext& op) { op.set_tensor(0, stated_element(op), {size_operand(op, 0)}); }

void mel_weights(OpContext& op) {
  op.set_tensor(0, stated_element(op), {distinct_bins(size_operand(op, 1)), size_operand(op, 0)});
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

FourierForm fourier_form(ConcreteContext& op) {
  const Operands operands(op);
  const FourierAttributes stated(op);
  const Dims made = operands.output_dims();
  const size_t axis = OpContext::axis(stated.axis.value().offset(), made.size());
  const int64_t whole = made.back() == 1 ? made[axis] : operands.dims(0)[axis];
  return {axis, op.has_input(1) ? operands.integer_parameters(1).at(0) : whole, stated.inverse};
}

Framing framing(ConcreteContext& op) {
  const Operands operands(op);
  return {op.has_input(2) ? operands.count(2) : operands.integer_parameters(3).at(0),
          operands.integer_parameters(1).at(0), parts_of(operands.dims(0))};
}

OpList signal_ops() {
  static constexpr Op kOps[] = {
      {"DFT", fourier_transform, fourier_transform_kernel},
      {"STFT", short_time_transform, short_time_transform_kernel},
      {"HannWindow", window, [](Operands& operands) { return cosine_window(operands, 0.5, 0.5, 0); }},
      {"HammingWindow", window, hamming_window},
      {"BlackmanWindow", window, [](Operands& operands) { return cosine_window(operands, 0.42, 0.5, 0.08); }},
      {"MelWeightMatrix", mel_weights},
  };
  return kOps;
}

}  // namespace shapewright
