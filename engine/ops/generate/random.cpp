// Ops that draw random numbers. A `Dropout` can be run only if it drops nothing.
#include <algorithm>
#include <cmath>
#include <mutex>
#include <random>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

void random_of_shape(OpContext& op) {
  const auto dims = op.ints_attribute("shape");
  if (!dims || std::ranges::any_of(*dims, [](int64_t dim) { return dim < 0; })) {
    throw CannotRun{"attribute 'shape' must be a list of sizes"};
  }
  op.set_tensor(0, element_attribute(op, "dtype", ElementType::float32), {dims->begin(), dims->end()});
}

void random_like(OpContext& op) {
  op.set_type(0, Type::tensor(element_attribute(op, "dtype", op.element(0)), op.type(0).shape));
}

void multinomial(OpContext& op) {
  op.set_tensor(0, element_attribute(op, "dtype", ElementType::int32),
                {shape_of_rank(op, 0, 2)[0], positive_attribute(op, "sample_size", 1)});
}

void dropout(OpContext& op) {
  like_first_input(op);
  op.set_type(1, Type::tensor(op.opset() >= 10 ? ElementType::boolean : op.element(0), op.type(0).shape));
}

/// Before opset 12, ONNX Runtime's mask is all zeros.
Body dropout_kernel(Operands& operands) {
  const Body mask = [count = operands.count(0), kept = operands.op.opset() >= 12,
                     ratio = operands.optional_input<double>(1, 1),
                     training = operands.optional_input<Flag>(2, 1),
                     output = operands.output<Flag>(1)](const Buffers& buffers) {
    if (training && *training(buffers) != 0 && (!ratio || *ratio(buffers) != 0))
      throw CannotRun{"it has no kernel for dropping at random"};
    if (output) std::fill_n(output(buffers), count, kept ? 1 : 0);
  };
  return operands.op.has_output(0) ? in_turn({mask, copy_input(operands)}) : mask;
}

/// The generator of one kernel, which goes on from run to run. It and the distributions are those of ONNX
/// Runtime, so that a seed gives the same numbers there.
class Source {
 public:
  explicit Source(const OpContext& op)
      : state_(std::make_shared<State>(
            op.has_attribute("seed") ? static_cast<uint32_t>(truncate_to_int64(op.float_attribute("seed")))
                                     : std::random_device()())) {}

  template <class Draw>
  void operator()(const Draw& draw) const {
    const std::lock_guard lock(state_->mutex);
    draw(state_->engine);
  }

 private:
  struct State {
    explicit State(uint32_t seed) : engine(seed) {}
    std::minstd_rand0 engine;
    std::mutex mutex;
  };
  std::shared_ptr<State> state_;
};

/// Each number is `offset + factor * x`, for an `x` of the standard distribution.
template <template <class> class Distribution>
Body draws(Operands& operands, float offset, float factor) {
  const auto in = [&]<class T>(T) -> Body {
    return [=, source = Source(operands.op), count = operands.output_count(),
            output = operands.output<T>()](const Buffers& buffers) {
      source([&](auto& engine) {
        Distribution<T> standard;
        std::generate_n(output(buffers), count, [&] { return standard(engine) * factor + offset; });
      });
    };
  };
  return operands.output_element() == ElementType::float64 ? in(double{}) : in(float{});
}

Body normal(Operands& operands) {
  return draws<std::normal_distribution>(operands, operands.op.float_attribute("mean", 0),
                                         operands.op.float_attribute("scale", 1));
}

Body uniform(Operands& operands) {
  const float low = operands.op.float_attribute("low", 0);
  return draws<std::uniform_real_distribution>(operands, low, operands.op.float_attribute("high", 1) - low);
}

Body bernoulli(Operands& operands) {
  return [source = Source(operands.op), count = operands.count(0), chances = operands.input<double>(0),
          output = operands.output<double>()](const Buffers& buffers) {
    source([&](auto& engine) {
      std::transform(chances(buffers), chances(buffers) + count, output(buffers), [&](double chance) {
        return std::uniform_real_distribution()(engine) < chance ? 1 : 0;
      });
    });
  };
}

/// The input holds logarithms of weights. One that is not finite is never drawn.
Body multinomial_kernel(Operands& operands) {
  const int64_t classes = operands.dims(0)[1];
  if (classes == 0) throw CannotRun{"it has no classes to draw from"};
  return [=, source = Source(operands.op), dims = operands.output_dims(), input = operands.input<double>(0),
          output = operands.output<int64_t>(),
          scratch = operands.scratch<double>(classes)](const Buffers& buffers) {
    const std::span sums(scratch(buffers), classes);
    for (int64_t row = 0; row < dims[0]; ++row) {
      const std::span logits(input(buffers) + row * classes, classes);
      double greatest = -HUGE_VAL;
      for (const double logit : logits)
        greatest = std::isfinite(logit) ? std::max(greatest, logit) : greatest;
      double total = 0;
      for (size_t at = 0; const double logit : logits)
        sums[at++] = total += std::isfinite(logit) ? std::exp(logit - greatest) : 0;
      source([&](auto& engine) {
        std::generate_n(output(buffers) + row * dims[1], dims[1], [&] {
          return std::upper_bound(sums.begin(), sums.end() - 1,
                                  std::uniform_real_distribution()(engine) * total) -
                 sums.begin();
        });
      });
    }
  };
}

}  // namespace

OpList random_ops() {
  static constexpr Op kOps[] = {
      {"RandomNormal", random_of_shape, normal, Trait::random},
      {"RandomUniform", random_of_shape, uniform, Trait::random},
      {"Bernoulli", random_like, bernoulli, Trait::random},
      {"RandomNormalLike", random_like, normal, Trait::random},
      {"RandomUniformLike", random_like, uniform, Trait::random},
      {"Multinomial", multinomial, multinomial_kernel, Trait::random},
      {"Dropout", dropout, dropout_kernel, Trait::random},
  };
  return kOps;
}

}  // namespace shapewright
