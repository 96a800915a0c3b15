#include "engine/runtime/cpu/program.h"

#include <cstring>

#include "engine/runtime/cpu/tiles.h"

namespace shapewright::exec {
namespace {

constexpr size_t kMostLinks = 32;
constexpr size_t kMostInputs = 24;

void copy_words(const Strip* operands, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row)
    std::memcpy(operands[0].data + 4 * row * operands[0].row, operands[1].data + 4 * row * operands[1].row,
                4 * columns);
}

void lower_chain(SegmentBuilder& steps, const Chain& chain) {
  const Program program(chain);
  const int64_t columns = chain.dims.back();
  const int64_t rows = element_count(chain.dims) / columns;
  const Threads& threads = steps.threads();
  const int64_t cost = rows * columns * program.cost();
  std::vector<View> views = program.views();
  const WorkerScratch scratch(steps, program.scratch_bytes(), views);
  if (!threads.shares(cost)) {
    return steps.add(views, [=](Operands at) {
      program(at, {0, rows, 0, columns}, nullptr, scratch(at, 0));
    });
  }
  // Columns are shared in whole cache lines.
  const int64_t grain = rows >= 8 * threads.count() ? 0 : 64;
  steps.add(views, [=, &threads](Operands at) {
    threads.for_ranges(
        grain == 0 ? rows : (columns + grain - 1) / grain, cost, [&](int64_t begin, int64_t end, int worker) {
          const Tile tile =
              grain == 0 ? Tile{begin, end - begin, 0, columns}
                         : Tile{0, rows, begin * grain, std::min(end * grain, columns) - begin * grain};
          program(at, tile, nullptr, scratch(at, worker));
        });
  });
}

/// `view`, or a copy of it, with a stride of 0 or 1 on the last axis that is longer than 1.
View with_adjacent_columns(SegmentBuilder& steps, const View& view, const Dims& dims,
                           const AxisOrder& order) {
  const auto last = std::find_if(order.rbegin(), order.rend(), [&](size_t axis) { return dims[axis] > 1; });
  Layout layout = view.layout.broadcast(dims);
  if (last == order.rend() || layout.strides[*last] == 0 || layout.strides[*last] == 1) return view;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (layout.strides[axis] == 0) layout.dims[axis] = 1;
  }
  const View copy = steps.dense(view.with(layout), order);
  return copy.with(copy.layout.broadcast(dims));
}

}  // namespace

/// Gives each value a slot that holds it as float32, and reuses a register after its last reader.
class Program::Compiler {
 public:
  Compiler(Program& program, const Chain& chain)
      : program_(program),
        chain_(chain),
        slots_(chain.inputs.size() + chain.instructions.size()),
        readers_(slots_.size()) {
    for (const Chain::Instruction& instruction : chain.instructions) {
      for (const size_t operand : instruction.operands) ++readers_[operand];
    }
    for (size_t value = chain.inputs.size(); const Chain::Instruction& instruction : chain.instructions)
      compile(value++, instruction);
  }

 private:
  Slot slot_of_view(size_t index) const {
    const View& view = program_.views_[index];
    const int64_t row = view.layout.rank() > 1 ? view.layout.strides.end()[-2] : 0;
    return {Slot::Kind::view, index, row, view.dims().back() > 1 ? view.layout.strides.back() : row != 0,
            view.width()};
  }

  std::optional<Slot> output_of(size_t value) const {
    const auto found = std::ranges::find(chain_.outputs, value, &Chain::Output::value);
    if (found == chain_.outputs.end()) return std::nullopt;
    return slot_of_view(chain_.inputs.size() + (found - chain_.outputs.begin()));
  }

  /// One that varies as the operands do, and is free again after so many releases.
  Slot new_register(std::span<const Slot> operands, int holds) {
    const size_t index = std::ranges::find(holds_, 0) - holds_.begin();
    (index == holds_.size() ? holds_.emplace_back() : holds_[index]) = holds;
    program_.registers_ = std::ssize(holds_);
    const auto varies = [&](int64_t Slot::*way) {
      return std::ranges::count(operands, 0, way) < std::ssize(operands);
    };
    return {Slot::Kind::scratch, index, varies(&Slot::row), varies(&Slot::column)};
  }

  void hold(const Slot& slot, int count) {
    if (slot.kind == Slot::Kind::scratch) holds_[slot.index] += count;
  }

  void emit(MapKernel kernel, const Slot& result, std::vector<Slot> operands, int64_t cost = 2) {
    operands.insert(operands.begin(), result);
    program_.operations_.push_back({kernel, std::move(operands)});
    program_.cost_ += cost;
  }

  Slot widened(const Slot& stored, ElementType element, int holds) {
    if (element == ElementType::float32) return stored;
    const Slot result = new_register({&stored, 1}, holds);
    emit(widening_kernel(element), result, {stored});
    return result;
  }

  const Slot& read(size_t value) {
    if (!slots_[value])
      slots_[value] = widened(slot_of_view(value), chain_.inputs[value].element, readers_[value]);
    return *slots_[value];
  }

  /// Conversions repeat no columns, so a value that does is spread out first.
  void narrow(const Slot& result, Slot value, ElementType element) {
    if (value.column == 0 && result.column != 0 && element != ElementType::float32) {
      const Slot spread = new_register({&result, 1}, 0);
      emit(map_kernel(Map::identity), spread, {value});
      value = spread;
    }
    emit(narrowing_kernel(element), result, {value});
  }

  /// The result of the function, held once.
  Slot apply(const Chain::Instruction& instruction, const std::optional<Slot>& place) {
    std::vector<Slot> operands;
    operands.reserve(instruction.operands.size());
    for (const size_t operand : instruction.operands) operands.push_back(read(operand));
    const auto map = static_cast<Map>(instruction.function);
    if (map == Map::identity && !place) return operands[0];
    const Slot result = place ? *place : new_register(operands, 1);
    for (const Slot& operand : operands) hold(operand, -1);
    const bool is_slow = (map >= Map::exponential && map <= Map::gelu_by_tanh) || map == Map::elu;
    emit(map_kernel(map), result, operands, is_slow ? 16 : 2);
    return result;
  }

  void compile(size_t value, const Chain::Instruction& instruction) {
    const ElementType element = instruction.element;
    const std::optional<Slot> output = output_of(value);
    if (instruction.function == Chain::kSource) {
      const Slot source{Slot::Kind::source, 0, 1, 1};
      if (output) emit(copy_words, *output, {source});
      if (readers_[value] > 0) slots_[value] = widened(source, element, readers_[value]);
      return;
    }
    const bool is_wide = element == ElementType::float32;
    Slot result = apply(instruction, is_wide ? output : std::nullopt);
    if (output && !is_wide) narrow(*output, result, element);
    if (is_float(element) && !is_wide && readers_[value] > 0) {  // its readers see it rounded
      Slot stored = output ? *output : new_register({&result, 1}, 1);
      stored.width = bit_width(element) / 8;
      if (!output) narrow(stored, result, element);
      hold(result, -1);
      result = widened(stored, element, 1);
      hold(stored, -1);
    }
    hold(result, readers_[value] - 1);
    slots_[value] = result;
  }

  Program& program_;
  const Chain& chain_;
  std::vector<std::optional<Slot>> slots_;  // by value
  std::vector<int> readers_;                // by value
  std::vector<int> holds_;                  // by register
};

Program::Program(const Chain& chain) : views_(chain.inputs), dims_(chain.dims) {
  for (const Chain::Output& output : chain.outputs) views_.push_back(output.view);
  for (const View& view : views_) widths_.push_back(view.width());
  only_stores_ = chain.instructions.size() == 1 && chain.instructions[0].function == Chain::kSource;
  const Compiler compiler(*this, chain);
}

/// The first element of some rows that lie evenly in each view.
struct Program::Memory {
  std::array<std::byte*, kMostInputs + kMostLinks> views;
  std::byte* source;
  int64_t source_row;
  std::byte* scratch;
};

void Program::run_block(const Memory& memory, const Tile& block) const {
  for (const auto& [kernel, slots] : operations_) {
    const bool is_register = slots[0].kind == Slot::Kind::scratch;
    const int64_t rows = is_register && slots[0].row == 0 ? 1 : block.rows;
    const int64_t columns = is_register && slots[0].column == 0 ? 1 : block.columns;
    std::array<Strip, 4> strips;
    bool is_one_row = true;
    for (size_t index = 0; const Slot& slot : slots) {
      Strip& strip = strips[index++];
      if (slot.kind == Slot::Kind::scratch) {
        strip = {memory.scratch + slot.index * kBlock * sizeof(float),
                 slot.row * (slot.column == 0 ? 1 : block.columns), slot.column};
      } else {
        const bool is_view = slot.kind == Slot::Kind::view;
        const int64_t row = is_view ? slot.row : memory.source_row;
        std::byte* first = is_view ? memory.views[slot.index] : memory.source;
        strip = {first + (block.row * row + block.column * slot.column) * slot.width, row, slot.column};
      }
      if (columns == 1) strip.column = strip.row == 0 ? 0 : 1;
      is_one_row = is_one_row && strip.row == strip.column * columns;
    }
    is_one_row = is_one_row && (slots.size() > 2 || strips[1].column != 0);
    is_one_row ? kernel(strips.data(), 1, rows * columns) : kernel(strips.data(), rows, columns);
  }
}

void Program::operator()(Operands at, const Tile& tile, std::byte* source, std::byte* scratch) const {
  const int64_t even_rows = dims_.size() > 1 ? dims_.end()[-2] : 1;
  const int64_t block_columns = registers_ == 0 ? tile.columns : std::min(tile.columns, kBlock);
  const int64_t block_rows = registers_ == 0 ? tile.rows : kBlock / block_columns;
  Memory memory;
  memory.source_row = tile.columns;
  memory.scratch = scratch;
  for (int64_t done = 0; done < tile.rows;) {
    for (size_t index = 0; index < views_.size(); ++index) memory.views[index] = at[index];
    const auto advance = [&](size_t axis, int64_t steps) {
      for (size_t index = 0; index < views_.size() && steps != 0; ++index)
        memory.views[index] += steps * views_[index].layout.strides[axis] * widths_[index];
    };
    advance(dims_.size() - 1, tile.column);
    int64_t rest = tile.row + done;
    for (size_t axis = dims_.size() - 1; rest > 0; rest /= dims_[axis]) {
      --axis;
      advance(axis, rest % dims_[axis]);
    }
    memory.source = source ? source + done * tile.columns * sizeof(float) : nullptr;
    const int64_t rows = std::min(tile.rows - done, even_rows - (tile.row + done) % even_rows);
    for (int64_t row = 0; row < rows; row += block_rows) {
      for (int64_t column = 0; column < tile.columns; column += block_columns)
        run_block(memory, {row, std::min(block_rows, rows - row), column,
                           std::min(block_columns, tile.columns - column)});
    }
    done += rows;
  }
}

Dims broadcast_dims(std::span<const View> views) {
  Dims dims;
  for (const View& view : views) {
    const Dims& own = view.dims();
    if (own.size() > dims.size()) dims.insert(dims.begin(), own.size() - dims.size(), 1);
    for (size_t back = 1; back <= own.size(); ++back) {
      if (own[own.size() - back] != 1) dims[dims.size() - back] = own[own.size() - back];
    }
  }
  return dims;
}

const ChainTarget& cpu_chains() {
  static const ChainTarget kTarget{lower_chain, kMostLinks, kMostInputs};
  return kTarget;
}

View add_map(SegmentBuilder& steps, Map map, std::vector<View> operands, ElementType element) {
  const Dims dims = broadcast_dims(operands);
  if (element_count(dims) == 0) return steps.temporary(element, dims);
  const AxisOrder order = steps.link_order(dims, operands);
  if (!is_mappable(element)) throw CannotRun{"the op has no kernel for " + to_string(element)};
  for (View& operand : operands) {
    if (!is_mappable(operand.element))
      throw CannotRun{"the op has no kernel for " + to_string(operand.element)};
    operand = with_adjacent_columns(steps, operand, dims, order);
  }
  return steps.add_link(cpu_chains(), static_cast<int>(map), element, dims, std::move(operands), order);
}

View converted(SegmentBuilder& steps, const View& view, ElementType element) {
  return view.element == element ? view : add_map(steps, Map::identity, {view}, element);
}

}  // namespace shapewright::exec
