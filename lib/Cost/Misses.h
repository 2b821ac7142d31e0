// How much of each global access goes to DRAM, whatever its layout.
//
// Loops of different shapes must come out with the same bytes for the same
// data. So masked elements do not count, and neither does a second reading that
// L2 still holds.
#pragma once

#include "Analysis/Frequencies.h"
#include "Graph/Kernel.h"

namespace triton_ext {

class Misses {
public:
  Misses(Kernel &kernel, Frequencies &frequencies);

  /// The share of the access's bytes that go to or come from DRAM.
  double shareOf(Operation *access) const {
    return byAccess.lookup(access).share;
  }
  /// Whether every block reads the same addresses, so that L1 mostly has them.
  bool isReadByAllBlocks(Operation *access) const {
    return byAccess.lookup(access).isReadByAllBlocks;
  }
  /// The cycles for which a warp waits for it on an idle GPU.
  double latencyOf(Operation *access) const;
  /// The bytes that a block is taken to move if it moves each only once.
  double compulsoryBytes() const { return compulsory; }

private:
  struct Miss {
    double share = 0;
    /// Zero where it depends on what other blocks have read.
    double latency = 0;
    bool isReadByAllBlocks = false;
  };

  const Gpu &gpu;
  double compulsory = 0;
  DenseMap<Operation *, Miss> byAccess;
};

} // namespace triton_ext
