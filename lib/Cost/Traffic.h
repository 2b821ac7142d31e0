// What a global load, store or atomic asks of the memory system in a layout.
#pragma once

#include "Graph/Kernel.h"

namespace triton_ext {

/// Per warp and per run. Lines and sectors are counted for each instruction.
struct Traffic {
  double instructions = 0, cacheLines = 0, sectors = 0;
};

inline constexpr double Traffic::*kTrafficCounts[] = {
    &Traffic::instructions, &Traffic::cacheLines, &Traffic::sectors};

/// The share of repeated touches of a sector that a cache serves.
constexpr double kRefetchHitRate = 0.8;

Traffic trafficOf(const Kernel &kernel, Operation *access,
                  const LinearLayout &layout);

} // namespace triton_ext
