#include "engine/runtime/cpu/tiled_convolution.h"

#include <fmt/core.h>

#include <bit>

#include "engine/runtime/cpu/convolver.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/simd/rows.h"
#include "engine/runtime/cpu/tiles.h"
#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {
namespace {

constexpr int64_t kTileElements = int64_t{1} << 15;
/// Each band costs a pass over the filters, so it has about this many pixels at least.
constexpr int64_t kLeastBandPixels = 192;
/// Filters of more bytes are cut into groups that stay in the cache.
constexpr int64_t kLargeFilters = int64_t{128} << 10;
constexpr int64_t kMostGroupFilters = 256;
constexpr int64_t kFilterGrain = 64;

/// The places of a tile's operands. The packed filters follow.
enum Read : uint8_t { kImage, kBias, kZero, kColumnSums, kColumnZeros, kRowSums, kFixedReads };

ConvolutionForm whole_form(const Convolution& given) {
  const bool is_integer = given.image.element == ElementType::uint8;
  ConvolutionForm form{
      is_integer, given.bias && !is_integer, given.groups, given.image.dims()[1], given.filter_count, {}};
  for (const WindowAxis& axis : given.axes) {
    const int64_t before = axis.pad_begin.offset();
    const int64_t end = ((axis.output - 1) * axis.stride + axis.reach()).offset() - before;
    form.axes.push_back({axis.input.offset(), axis.kernel.offset(), axis.stride, axis.dilation, before,
                         std::max<int64_t>(end - axis.input.offset(), 0), axis.output.offset()});
  }
  return form;
}

/// Narrows the axis to the outputs in [begin, end), and returns the first input that they read.
int64_t narrow(ConvolutionForm::Axis& axis, int64_t begin, int64_t end) {
  const int64_t first = begin * axis.stride - axis.before;
  const int64_t last = (end - 1) * axis.stride - axis.before + (axis.kernel - 1) * axis.dilation + 1;
  axis.before = std::max<int64_t>(-first, 0);
  axis.after = std::max<int64_t>(last - axis.input, 0);
  axis.input = last - first - axis.before - axis.after;
  axis.output = end - begin;
  return first + axis.before;
}

/// The cuts of the rows count indices of the first axis.
Tiling tiling_of(const Threads& threads, const ConvolutionForm& form, int64_t batch) {
  int64_t pixels = 1;
  int64_t filter_bytes = form.filters * form.channels / form.groups * (form.is_integer ? 1 : 4);
  for (const ConvolutionForm::Axis& axis : form.axes) {
    pixels *= axis.output;
    filter_bytes *= axis.kernel;
  }
  // The groups depend on the filters alone, so that these are packed once for all sizes.
  const bool has_groups =
      form.groups == 1 && filter_bytes > kLargeFilters && form.filters % (2 * kFilterGrain) == 0;
  const bool is_wide = form.groups == 1 && form.filters > 2 * kMostGroupFilters;
  const Dims columns = even_cuts(
      form.filters, has_groups || is_wide ? rounded_up(divided_up(form.filters, kMostGroupFilters), 2) : 1,
      kFilterGrain);
  const int64_t cost = batch * (pixels + 8) * filter_bytes / 8 * (form.groups > 1 ? 4 : 1);
  int64_t bands = divided_up(pixels, std::max(kTileElements / columns[1], kLeastBandPixels));
  if (threads.shares(cost) && batch * bands * (std::ssize(columns) - 1) % threads.count() != 0 &&
      batch < 4 * threads.count() && std::ssize(columns) < 8 * threads.count())
    bands = rounded_up(bands, threads.count());
  const int64_t length = form.axes[0].output;
  // Bands of one length share their code.
  const int64_t height =
      bands > 8 ? int64_t{1} << std::bit_width(static_cast<uint64_t>(length / bands) / 2) : 1;
  return {batch, even_cuts(length, height > 1 ? length : bands, height), columns, cost};
}

/// Each number of `view` twice along its axis 1.
View doubled_channels(SegmentBuilder& steps, const View& view) {
  Layout twice = view.layout.permuted(channels_last(view.layout.rank()));
  Dims dims = twice.dims;
  dims.back() *= 2;
  twice.dims.insert(twice.dims.end() - 1, 2);
  twice.strides.insert(twice.strides.end() - 1, 0);
  return with_channels_first(steps.reshaped(view.with(twice), dims));
}

/// As int8. If `halves`, two halves of each weight meet the two copies of its channel.
View signed_filters(SegmentBuilder& steps, View filters, bool halves) {
  if (filters.element == ElementType::uint8)
    filters = add_map(steps, Map::subtract, {filters, steps.scalar(128)}, ElementType::int8);
  if (!halves) return filters;
  const View low = add_map(steps, Map::floor, {add_map(steps, Map::multiply, {filters, steps.scalar(0.5F)})},
                           ElementType::int8);
  const View high = add_map(steps, Map::subtract, {filters, low}, ElementType::int8);
  return joined(steps, std::array{low, high}, 1);
}

struct Piece {
  /// One for each worker.
  std::shared_ptr<std::vector<Convolver::Call>> calls;
  size_t filters;  // among the reads
  int64_t image_offset;
};

struct TileKernel {
  void operator()(const TileTask& task) const {
    const Piece& piece = pieces[task.band * groups + task.group];
    const Operands at = task.reads;
    (*piece.calls)[task.worker](
        {task.result, at[kImage] + task.matrix * image_bytes + piece.image_offset, at[piece.filters],
         at[kBias] + (has[kBias] ? task.tile.column * sizeof(float) : 0), task.scratch});
    if (!corrects) return;
    const auto term = [&](Read which, int64_t first) {
      return has[which] ? reinterpret_cast<const int32_t*>(at[which]) + first : nullptr;
    };
    correct(reinterpret_cast<int32_t*>(task.result), task.tile.rows, task.tile.columns,
            {term(kBias, task.tile.column), has[kZero] ? std::to_integer<int32_t>(*at[kZero]) : 0,
             term(kColumnSums, task.tile.column), term(kColumnZeros, task.tile.column),
             term(kRowSums, task.matrix * pixels + task.tile.row)});
  }

  std::vector<Piece> pieces;
  size_t groups;
  int64_t image_bytes;
  int64_t pixels;
  std::array<bool, kFixedReads> has;
  bool corrects;
  decltype(RowKernels::correct) correct = row_kernels().correct;
};

/// Makes the piece of each tile, and adds the packed filters to `reads`.
std::vector<Piece> pieces_of(Lowering& node, const Convolution& given, bool halves, Tiling& tiling,
                             std::vector<View>& reads) {
  const auto& convolvers =
      node.plan().kept<Convolvers>(UINT32_MAX, "convolvers", [] { return Convolvers(); });
  const ConvolutionForm whole = whole_form(given);
  const int64_t line_bytes =
      given.image.size() / given.image.dims()[0] / whole.axes[0].input * given.image.width();
  std::map<ConvolutionForm, std::shared_ptr<std::vector<Convolver::Call>>> calls;
  std::map<std::string, size_t> places;
  std::vector<Piece> pieces;
  for (size_t band = 1; band < tiling.row_cuts.size(); ++band) {
    ConvolutionForm form = whole;
    const int64_t first_line = narrow(form.axes[0], tiling.row_cuts[band - 1], tiling.row_cuts[band]);
    for (size_t group = 1; group < tiling.column_cuts.size(); ++group) {
      const int64_t first = tiling.column_cuts[group - 1];
      form.filters = tiling.column_cuts[group] - first;
      const Convolver convolver = convolvers[form];
      tiling.scratch_bytes = std::max(tiling.scratch_bytes, convolver.scratch_bytes());
      auto& shared = calls[form];
      if (!shared) shared = std::make_shared<std::vector<Convolver::Call>>();
      while (std::ssize(*shared) < node.steps.threads().count()) shared->push_back(convolver.new_call());
      const auto [place, is_new] =
          places.try_emplace(fmt::format("{} {} {}", given.name, first, convolver.packing()), reads.size());
      pieces.push_back({shared, place->second, first_line * line_bytes});
      if (!is_new) continue;
      reads.push_back(node.prepared(
          place->first, {given.filters, given.zeros},
          [&](SegmentBuilder& steps, std::span<const View> stored) {
            View part = given.arrange(steps, stored[0]);
            if (given.zeros)
              part = add_map(steps, Map::subtract, {part, along_axis(steps, stored[1], part.dims(), 0)});
            part.layout = part.layout.sliced(0, first, form.filters);
            return convolver.add_packing(
                steps, form.is_integer ? signed_filters(steps, part, halves) : converted(steps, part));
          }));
    }
  }
  return pieces;
}

}  // namespace

View add_tiled_convolution(Lowering& node, Convolution convolution) {
  SegmentBuilder& steps = node.steps;
  View& image = convolution.image;
  const bool is_integer = image.element == ElementType::uint8;
  // oneDNN makes every window that fits, so what lies a stride or more past the last one goes.
  for (size_t index = 2; WindowAxis & axis : convolution.axes) {
    const int64_t end = ((axis.output - 1) * axis.stride + axis.reach() - axis.pad_begin).offset();
    if (end > 0 && end <= axis.input.offset() - axis.stride) axis.input = end;
    image.layout = image.layout.sliced(index++, 0, axis.input.offset());
  }
  // oneDNN's fast kernels want some of the image in every window.
  const auto reaches_out = [](const ConvolutionForm::Axis& axis) {
    return std::max(axis.before, axis.after) > (axis.kernel - 1) * axis.dilation;
  };
  if (std::ranges::any_of(whole_form(convolution).axes, reaches_out))
    image = pad_for(steps, image, convolution.axes, zero_of(steps, image.element));
  const bool halves = is_integer && saturates_integer_products();
  image = steps.dense(halves ? doubled_channels(steps, image) : image, channels_last(image.layout.rank()));

  Dims dims{image.dims()[0]};
  for (const WindowAxis& axis : convolution.axes) dims.push_back(axis.output.offset());
  const int64_t pixels = element_count(dims) / dims[0];
  dims.push_back(convolution.filter_count);
  const IntegerTerms& terms = convolution.terms;
  TileKernel kernel{{},     0,  image.size() / dims[0] * image.width(),
                    pixels, {}, is_integer && (convolution.bias || terms.zero || terms.row_sums)};
  std::vector<View> reads;
  for (const auto& read : {std::optional(image), convolution.bias, terms.zero, terms.column_sums,
                           terms.column_zeros, terms.row_sums}) {
    kernel.has[reads.size()] = read.has_value();
    reads.push_back(read.value_or(image));
  }
  Tiling tiling = tiling_of(steps.threads(), whole_form(convolution), dims[0]);
  kernel.pieces = pieces_of(node, convolution, halves, tiling, reads);
  kernel.groups = tiling.column_cuts.size() - 1;
  for (int64_t& cut : tiling.row_cuts) cut *= pixels / dims[1];
  const View result = add_tiles(steps, is_integer ? ElementType::int32 : ElementType::float32,
                                std::move(tiling), std::move(reads), std::move(kernel));
  return with_channels_first(steps.reshaped(result, dims));
}

}  // namespace shapewright::exec
