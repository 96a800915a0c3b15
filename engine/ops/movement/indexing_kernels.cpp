// Ops that read or write at indices given as data. Every index is checked before it is used.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

/// The runs of elements in input 0 that the indices name. A gather reads them and a scatter writes them.
struct Addressing {
  int64_t count;
  int64_t run_length;
  Slot<int64_t> offsets;  // in runs
  Body compute;           // fills `offsets`
};

Addressing by_element(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims index_dims = operands.dims(1);
  const size_t axis = operands.axis(0);
  bool fits = index_dims.size() == dims.size();
  for (size_t other = 0; fits && other < dims.size(); ++other)
    fits = other == axis || index_dims[other] <= dims[other];
  if (!fits) {
    throw CannotRun{fmt::format("indices of shape {} do not fit data of shape {}",
                                to_string(operands.op.shape(1)), to_string(operands.op.shape(0)))};
  }
  Dims strides = strides_of(dims);
  const int64_t stride = std::exchange(strides[axis], 0);
  const auto offsets = operands.scratch<int64_t>(volume(index_dims));
  return {
      volume(index_dims), 1, offsets,
      [=, walk = Walk(index_dims, {strides}), indices = operands.input<int64_t>(1)](const Buffers& buffers) {
        const int64_t* in = indices(buffers);
        int64_t* out = offsets(buffers);
        walk.for_each([&](int64_t index, const Walk::Offsets& at) {
          out[index] = at[0] + checked_index(in[index], dims[axis], axis) * stride;
        });
      }};
}

Addressing by_tuple(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims index_dims = operands.dims(1);
  const auto first = static_cast<size_t>(operands.op.int_attribute("batch_dims", 0));
  if (first >= index_dims.size() || first + index_dims.back() > dims.size()) {
    throw CannotRun{"its index tuples are longer than the rank of the data"};
  }
  const size_t last = first + index_dims.back();
  const int64_t count = volume(index_dims, 0, index_dims.size() - 1);
  const int64_t per_batch = volume(index_dims, first, index_dims.size() - 1);
  if (count > volume(dims, 0, first) * per_batch)
    throw CannotRun{"its indices have more batches than the data"};
  const auto offsets = operands.scratch<int64_t>(count);
  return {count, volume(dims, last), offsets,
          [=, indices = operands.input<int64_t>(1)](const Buffers& buffers) {
            const int64_t* in = indices(buffers);
            for (int64_t tuple = 0; tuple < count; ++tuple) {
              int64_t offset = tuple / per_batch;
              for (size_t axis = first; axis < last; ++axis)
                offset = offset * dims[axis] + checked_index(*in++, dims[axis], axis);
              offsets(buffers)[tuple] = offset;
            }
          }};
}

template <Addressing (*Address)(Operands&)>
Body gather_by(Operands& operands) {
  const Addressing runs = Address(operands);
  const auto data = operands.raw_input(0);
  const auto output = operands.raw_output();
  return [=, size = runs.run_length * operands.width()](const Buffers& buffers) {
    runs.compute(buffers);
    const int64_t* offsets = runs.offsets(buffers);
    const std::byte* in = data(buffers);
    std::byte* out = output(buffers);
    for (int64_t run = 0; run < runs.count; ++run)
      copy_elements(out + run * size, in + offsets[run] * size, size);
  };
}

Body gather(Operands& operands) {
  const size_t axis = operands.axis(0);
  const Lines lines(operands.dims(0), axis);
  const auto data = operands.raw_input(0);
  const auto output = operands.raw_output();
  return [=, size = lines.inner * operands.width(), count = operands.count(1),
          indices = operands.input<int64_t>(1)](const Buffers& buffers) {
    const std::byte* in = data(buffers);
    std::byte* out = output(buffers);
    for (int64_t outer = 0; outer < lines.outer; ++outer, in += lines.extent * size) {
      for (const int64_t index : std::span(indices(buffers), count)) {
        copy_elements(out, in + checked_index(index, lines.extent, axis) * size, size);
        out += size;
      }
    }
  };
}

Body scatter_replacing(Operands& operands, const Addressing& runs) {
  const auto data = operands.raw_input(0);
  const auto updates = operands.raw_input(2);
  const auto output = operands.raw_output();
  return [=, width = operands.width(), count = operands.count(0)](const Buffers& buffers) {
    runs.compute(buffers);
    copy_elements(output(buffers), data(buffers), width, count);
    const int64_t size = runs.run_length * width;
    for (int64_t run = 0; run < runs.count; ++run) {
      copy_elements(output(buffers) + runs.offsets(buffers)[run] * size, updates(buffers) + run * size, size);
    }
  };
}

template <class T>
Body scatter_reducing(Operands& operands, const Addressing& runs, T (*combine)(T, T)) {
  return [=, data = operands.input<T>(0), updates = operands.input<T>(2), output = operands.output<T>(),
          count = operands.count(0)](const Buffers& buffers) {
    runs.compute(buffers);
    std::copy_n(data(buffers), count, output(buffers));
    for (int64_t run = 0; run < runs.count; ++run) {
      T* target = output(buffers) + runs.offsets(buffers)[run] * runs.run_length;
      std::transform(target, target + runs.run_length, updates(buffers) + run * runs.run_length, target,
                     combine);
    }
  };
}

/// The old value counts as one of the terms. Their sum may leave T's range, though their mean cannot.
template <class T>
Body scatter_averaging(Operands& operands, const Addressing& runs) {
  using Sum = std::conditional_t<std::is_integral_v<T>, __int128_t, long double>;
  const int64_t count = operands.count(0);
  return [=, data = operands.input<T>(0), updates = operands.input<T>(2), output = operands.output<T>(),
          scratch = operands.scratch<int64_t>(runs.count)](const Buffers& buffers) {
    runs.compute(buffers);
    std::copy_n(data(buffers), count, output(buffers));
    const int64_t* offsets = runs.offsets(buffers);
    const std::span order(scratch(buffers), runs.count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t run) { return std::pair(offsets[run], run); });
    for (auto first = order.begin(), last = first; first != order.end(); first = last) {
      last = std::find_if(first, order.end(), [&](int64_t run) { return offsets[run] != offsets[*first]; });
      T* target = output(buffers) + offsets[*first] * runs.run_length;
      const Sum terms = last - first + 1;
      for (int64_t at = 0; at < runs.run_length; ++at) {
        Sum sum = target[at];
        for (const int64_t run : std::span(first, last)) sum += updates(buffers)[run * runs.run_length + at];
        if (std::is_integral_v<T> && sum < 0) sum -= terms - 1;  // so that the quotient is rounded down
        target[at] = static_cast<T>(sum / terms);
      }
    }
  };
}

template <Addressing (*Address)(Operands&)>
Body scatter_by(Operands& operands) {
  const Addressing runs = Address(operands);
  operands.require_count(2, runs.count * runs.run_length);
  if (operands.op.opset() >= 29 && operands.op.string_attribute("reduction", "none") == "mean") {
    if (operands.op.element(0) == ElementType::boolean) throw CannotRun{"there is no mean of bools"};
    return by_wide_type(operands.op.element(0),
                        [&]<class T>(T) { return scatter_averaging<T>(operands, runs); });
  }
  const size_t reduction = operands.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == 0) return scatter_replacing(operands, runs);
  return by_wide_type(operands.op.element(0), [&]<class T>(T) {
    return scatter_reducing(operands, runs,
                            std::array{add<T>, multiply<T>, maximum<T>, minimum<T>}[reduction - 1]);
  });
}

/// Writes each batch's update into its cache, at that batch's position on the sequence axis.
Body tensor_scatter(Operands& operands) {
  const Dims dims = operands.dims(0);
  const size_t axis = operands.axis(-2);
  if (axis == 0 || operands.dims(1).size() != dims.size())
    throw CannotRun{"its update does not fit its cache"};
  const Lines lines(dims, axis);
  const int64_t length = operands.dims(1)[axis];
  operands.require_count(1, lines.count() * length);
  const bool circular = operands.choice("mode", {"linear", "circular"}) == 1;
  const auto cache = operands.raw_input(0);
  const auto update = operands.raw_input(1);
  const auto output = operands.raw_output();
  return [=, size = lines.inner * operands.width(),
          starts = operands.optional_input<int64_t>(2, dims[0])](const Buffers& buffers) {
    copy_elements(output(buffers), cache(buffers), size, lines.outer * lines.extent);
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      const int64_t start = starts ? starts(buffers)[outer / (lines.outer / dims[0])] : 0;
      if (start < 0 || (!circular && start > lines.extent - length)) {
        throw CannotRun{fmt::format("{} positions from {} leave a cache of {}", length, start, lines.extent)};
      }
      for (int64_t step = 0; step < length; ++step) {
        const int64_t position = (start % lines.extent + step) % lines.extent;
        copy_elements(output(buffers) + (outer * lines.extent + position) * size,
                      update(buffers) + (outer * length + step) * size, size);
      }
    }
  };
}

/// An index outside [-depth, depth) turns nothing on.
Body one_hot(Operands& operands) {
  const Dims dims = operands.output_dims();
  const Lines lines(dims, OpContext::axis(operands.op.int_attribute("axis", -1), dims.size()));
  operands.require_count(2, 2);
  const auto values = operands.raw_input(2);
  const auto output = operands.raw_output();
  return [=, width = operands.width(),
          indices = operands.input<int64_t>(0, lines.count())](const Buffers& buffers) {
    for (int64_t line = 0; line < lines.count(); ++line) {
      const int64_t index = indices(buffers)[line];
      for (int64_t position = 0; position < lines.extent; ++position) {
        const bool on = index == position || index == position - lines.extent;
        copy_elements(output(buffers) + (lines.start(line) + position * lines.inner) * width,
                      values(buffers) + (on ? width : 0), width);
      }
    }
  };
}

Body unravel_index(Operands& operands) {
  return [count = operands.count(0), rank = operands.count(1), indices = operands.input<int64_t>(0),
          sizes = operands.input<int64_t>(1), output = operands.output<int64_t>()](const Buffers& buffers) {
    const std::span dims(sizes(buffers), rank);
    int64_t* out = output(buffers);
    for (int64_t entry = 0; entry < count; ++entry) {
      int64_t rest = indices(buffers)[entry];
      int64_t axis = rank;
      for (; axis > 0 && rest >= 0 && dims[axis - 1] > 0; rest /= dims[axis]) {
        --axis;
        out[axis * count + entry] = rest % dims[axis];
      }
      if (axis == 0 && rest == 0) continue;
      throw CannotRun{fmt::format("index {} is out of range for shape {}", indices(buffers)[entry],
                                  to_string(Shape(dims.begin(), dims.end())))};
    }
  };
}

}  // namespace

void add_indexing_kernels(KernelTable& kernels) {
  kernels.add("Gather", gather, Accepts::fixed_width);
  kernels.add("GatherElements", gather_by<by_element>, Accepts::fixed_width);
  kernels.add("GatherND", gather_by<by_tuple>, Accepts::fixed_width);
  kernels.add("Scatter", scatter_by<by_element>, Accepts::fixed_width);
  kernels.add("ScatterElements", scatter_by<by_element>, Accepts::fixed_width);
  kernels.add("ScatterND", scatter_by<by_tuple>, Accepts::fixed_width);
  kernels.add("TensorScatter", tensor_scatter, Accepts::fixed_width);
  kernels.add("OneHot", one_hot, Accepts::fixed_width);
  kernels.add("UnravelIndex", unravel_index, Accepts::numbers, kOwnDomain);
}

}  // namespace shapewright::eval
