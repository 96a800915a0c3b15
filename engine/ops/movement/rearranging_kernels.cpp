// Ops that move elements in ways that no single strided copy does.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/movement/pad.h"

namespace shapewright::eval {
namespace {

Body concat(Operands& operands) {
  const size_t axis = operands.axis(std::nullopt);
  std::vector<std::pair<Slot<const std::byte>, int64_t>> parts;  // with the length of a row
  parts.reserve(operands.op.input_count());
  for (size_t index = 0; index < operands.op.input_count(); ++index) {
    parts.emplace_back(operands.raw_input(index), volume(operands.dims(index), axis));
  }
  const auto output = operands.raw_output();
  return
      [=, width = operands.width(), rows = volume(operands.output_dims(), 0, axis)](const Buffers& buffers) {
        std::byte* out = output(buffers);
        for (int64_t row = 0; row < rows; ++row) {
          for (const auto& [part, length] : parts) {
            copy_elements(out, part(buffers) + row * length * width, width, length);
            out += length * width;
          }
        }
      };
}

/// For each axis, the input index that each output index reads, or -1 for the fill.
struct Sources {
  std::vector<Dims> indices;
  Dims strides;
  int64_t width;

  /// Writes the block of the axes from `axis` on, and returns its end. If `in` is null it is all fill.
  std::byte* write(size_t axis, const std::byte* in, const std::byte* fill, std::byte* out) const {
    if (axis == indices.size()) {
      copy_elements(out, in ? in : fill, width);
      return out + width;
    }
    for (const int64_t index : indices[axis])
      out = write(axis + 1, in && index >= 0 ? in + index * strides[axis] * width : nullptr, fill, out);
    return out;
  }
};

using RawElement = std::array<std::byte, 16>;

/// The fill is `given` if there is one, and otherwise `fallback`.
Body pad_by(Operands& operands, std::span<const PadAmounts> amounts, PadMode mode,
            Slot<const std::byte> given, RawElement fallback) {
  const Dims dims = operands.dims(0);
  const auto input = operands.raw_input(0);
  const auto output = operands.raw_output();
  Sources sources{{}, strides_of(dims), operands.width()};
  for (size_t axis = 0; const int64_t extent : operands.output_dims()) {
    for (int64_t index = 0; int64_t & source : sources.indices.emplace_back(extent)) {
      source =
          pad_source(index++, dims[axis], amounts[axis].before.offset(), amounts[axis].after.offset(), mode)
              .value_or(-1);
    }
    ++axis;
  }
  return [=](const Buffers& buffers) {
    sources.write(0, input(buffers), given ? given(buffers) : fallback.data(), output(buffers));
  };
}

Body pad(Operands& operands) {
  const OpContext& op = operands.op;
  const PadMode mode = pad_mode(op);
  Slot<const std::byte> given;
  if (mode == PadMode::constant && op.has_input(2)) {
    operands.require_count(2, 1);
    given = operands.raw_input(2);
  }
  RawElement fallback{};
  if (op.opset() < 11 && is_number(op.element(0))) {
    const float value = op.float_attribute("value", 0);
    convert(reinterpret_cast<const std::byte*>(&value), ElementType::float32, fallback.data(), op.element(0),
            1);
  }
  return pad_by(operands, pad_amounts(op), mode, given, fallback);
}

Body center_crop_pad(Operands& operands) {
  const Dims dims = operands.dims(0);
  std::vector<PadAmounts> amounts;
  for (size_t axis = 0; const int64_t extent : operands.output_dims()) {
    const int64_t added = extent - dims[axis++];
    amounts.push_back({added / 2, added - added / 2});
  }
  return pad_by(operands, amounts, PadMode::constant, {}, {});
}

Body triangle(Operands& operands) {
  const Dims dims = operands.dims(0);
  const bool upper = operands.op.int_attribute("upper", 1) != 0;
  const auto input = operands.raw_input(0);
  const auto output = operands.raw_output();
  return [=, width = operands.width(), rows = dims.end()[-2], columns = dims.back(),
          lines = volume(dims) / dims.back(),
          diagonal = operands.optional_input<int64_t>(1, 1)](const Buffers& buffers) {
    const int64_t shift = std::clamp(diagonal ? *diagonal(buffers) : 0, -rows, columns);
    std::fill_n(output(buffers), lines * columns * width, std::byte{});
    for (int64_t line = 0; line < lines; ++line) {
      const int64_t edge = std::clamp<int64_t>(line % rows + shift + (upper ? 0 : 1), 0, columns);
      const int64_t at = (line * columns + (upper ? edge : 0)) * width;
      copy_elements(output(buffers) + at, input(buffers) + at, width, upper ? columns - edge : edge);
    }
  };
}

Body reverse_sequence(Operands& operands) {
  const Dims dims = operands.dims(0);
  const bool time_first = operands.op.int_attribute("time_axis", 0) == 0;
  const auto input = operands.raw_input(0);
  const auto output = operands.raw_output();
  return [=, size = volume(dims, 2) * operands.width(), lines = Lines({dims.data(), 2}, time_first ? 0 : 1),
          lengths = operands.input<int64_t>(1)](const Buffers& buffers) {
    for (int64_t line = 0; line < lines.count(); ++line) {
      const int64_t length = lengths(buffers)[line];
      if (length < 0 || length > lines.extent)
        throw CannotRun{fmt::format("a sequence length of {} is outside [0, {}]", length, lines.extent)};
      const auto place = [&](int64_t time) { return (lines.start(line) + time * lines.inner) * size; };
      for (int64_t time = 0; time < lines.extent; ++time) {
        copy_elements(output(buffers) + place(time),
                      input(buffers) + place(time < length ? length - 1 - time : time), size);
      }
    }
  };
}

}  // namespace

void add_rearranging_kernels(KernelTable& kernels) {
  kernels.add("Concat", concat, Accepts::fixed_width);
  kernels.add("Pad", pad, Accepts::fixed_width);
  kernels.add("CenterCropPad", center_crop_pad, Accepts::fixed_width);
  kernels.add("Trilu", triangle, Accepts::fixed_width);
  kernels.add("ReverseSequence", reverse_sequence, Accepts::fixed_width);
}

}  // namespace shapewright::eval
