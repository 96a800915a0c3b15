#include "engine/runtime/cpu/tiles.h"

namespace shapewright::exec {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kElementBytes = 4;

int64_t longest_part(const Dims& cuts) {
  int64_t longest = 0;
  for (size_t index = 1; index < cuts.size(); ++index)
    longest = std::max(longest, cuts[index] - cuts[index - 1]);
  return longest;
}

void lower_tiles(SegmentBuilder& steps, const Chain& chain, const Tiling& tiling,
                 const std::vector<View>& reads, const std::function<void(const TileTask&)>& make_tile) {
  const Program program(chain);
  const int64_t bands = std::ssize(tiling.row_cuts) - 1;
  const int64_t groups = std::ssize(tiling.column_cuts) - 1;
  const bool is_in_place = program.only_stores() && groups == 1;
  std::vector<View> views = program.views();
  views.insert(views.end(), reads.begin(), reads.end());
  const int64_t tile_bytes = longest_part(tiling.row_cuts) * longest_part(tiling.column_cuts) * kElementBytes;
  const WorkerScratch tiles(steps, is_in_place ? 0 : tile_bytes, views);
  // The kernel is done with its scratch when the program starts.
  const WorkerScratch scratch(steps, std::max(tiling.scratch_bytes, program.scratch_bytes()), views);
  const int64_t cost = tiling.cost + element_count(chain.dims) * program.cost();
  steps.add(views, [=, &threads = steps.threads()](Operands at) {
    threads.for_ranges(tiling.matrices * bands * groups, cost, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t matrix = index / groups / bands;
        const size_t band = index / groups % bands;
        const size_t group = index % groups;
        const Dims& rows = tiling.row_cuts;
        const Dims& columns = tiling.column_cuts;
        const Tile tile{rows[band], rows[band + 1] - rows[band], columns[group],
                        columns[group + 1] - columns[group]};
        const int64_t row = matrix * rows.back() + tile.row;
        std::byte* result = is_in_place ? at[0] + row * tile.columns * kElementBytes : tiles(at, worker);
        make_tile(
            {at + program.views().size(), matrix, band, group, tile, result, scratch(at, worker), worker});
        if (!is_in_place)
          program(at, {row, tile.rows, tile.column, tile.columns}, result, scratch(at, worker));
      }
    });
  });
}

}  // namespace

WorkerScratch::WorkerScratch(SegmentBuilder& steps, int64_t bytes, std::vector<View>& views)
    : operand_(views.size()), bytes_(rounded_up(bytes, kCacheLine)) {
  views.push_back(steps.temporary(ElementType::uint8, {steps.threads().count(), bytes_}));
}

Dims even_cuts(int64_t length, int64_t parts, int64_t grain) {
  const int64_t grains = divided_up(length, grain);
  parts = std::clamp<int64_t>(parts, 1, grains);
  Dims cuts;
  cuts.reserve(parts + 1);
  for (int64_t part = 0; part <= parts; ++part)
    cuts.push_back(std::min(length, grains * part / parts * grain));
  return cuts;
}

View add_tiles(SegmentBuilder& steps, ElementType element, Tiling tiling, std::vector<View> reads,
               std::function<void(const TileTask&)> make_tile) {
  Dims dims{tiling.matrices * tiling.row_cuts.back(), tiling.column_cuts.back()};
  return steps.add_source(cpu_chains(), element, std::move(dims), reads,
                          [tiling = std::move(tiling), reads, make_tile = std::move(make_tile)](
                              SegmentBuilder& builder, const Chain& chain) {
                            lower_tiles(builder, chain, tiling, reads, make_tile);
                          });
}

}  // namespace shapewright::exec
