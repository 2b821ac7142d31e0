// What a global load, store or atomic asks of the memory system in a layout.
#pragma once

#include "Graph/Kernel.h"

namespace triton_ext {

constexpr unsigned kSectorBytes = 32, kCacheLineBytes = 128;

/// Per warp and per run.
struct Traffic {
  double instructions = 0;
  /// Counted for each instruction that touches them.
  double cacheLines = 0, sectors = 0;
  /// The warp's share of the sectors that the block touches, in any layout.
  double leastSectors = 0;
  /// Its share of the bytes. The rest of a sector usually belongs to other
  /// blocks.
  double bytes = 0;
};

/// How many elements one instruction moves for a thread.
unsigned vectorWidth(const Kernel &kernel, Operation *access,
                     const LinearLayout &layout);

Traffic trafficOf(const Kernel &kernel, Operation *access,
                  const LinearLayout &layout);

} // namespace triton_ext
