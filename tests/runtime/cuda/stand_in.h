// What the stand-in has been asked for in this process, by all its devices.
#pragma once

#include <cstdint>

struct StandInCounts {
  int64_t allocations;
  int64_t waits;     // that found work to do
  int64_t launches;  // outside graphs
  int64_t graphs;
  int64_t replays;
  int64_t accessed_bytes;  // by kernels, as of the last wait
  int64_t ordered_stream;  // the last one that was made to wait for a run
};

extern "C" [[gnu::visibility("default")]] const StandInCounts* shapewright_stand_in_counts();
