// Predicts how long a block takes, from what its warps use.
//
// A multiprocessor is a closed network of queues: each resident warp takes its
// turn at each unit, and otherwise waits out its latencies. Mean value analysis
// (Reiser and Lavenberg, 1980) solves that exactly. For a lone warp the time is
// the sum of everything; with more of them it nears that of the busiest unit.
#pragma once

#include "Cost/Usage.h"
#include "Target/Target.h"

namespace triton_ext {

/// The cycles of a multiprocessor that one block takes.
struct Time {
  double cycles;
  /// The busiest unit, or "latency" if each is idle for most of the time.
  StringRef bound;
};

/// A whole kernel's use of the GPU.
struct ResourceUsage {
  Usage usage;
  /// The registers that a thread needs to avoid spills.
  double registers = 0;
  /// How often each spilled one is stored and loaded again.
  double spillFrequency = 1;
  /// What the assembler spilled. Where that is known, `registers` is its count
  /// too, and no estimate.
  std::optional<double> realSpills = {};
  /// Those of the bytes that are fetched ahead, so that no warp waits for them.
  double fetchedBytes = 0;
};

class Machine {
public:
  explicit Machine(const Target &target);

  /// The grid is not known yet. It may give each multiprocessor one block, or
  /// keep each as full as it can be.
  Time oneWave(const ResourceUsage &resources) const;
  Time fullGpu(const ResourceUsage &resources) const {
    return fullGpu(resources,
                   std::min(blocksByRegisters(resources),
                            blocksByShared(resources.usage.sharedBytes)));
  }
  /// With this many blocks resident.
  Time fullGpu(const ResourceUsage &resources, double blocks) const;

  /// Fractional for an estimate, which is too rough to tell on which side of an
  /// occupancy step a kernel is.
  double blocksByRegisters(const ResourceUsage &resources) const;
  /// The most registers that a thread can have while `blocks` are resident.
  double registersPerThread(unsigned blocks) const;
  double blocksByShared(uint64_t bytes) const;
  /// The bytes that each of `blocks` may use.
  uint64_t sharedPerBlock(unsigned blocks) const;
  unsigned maxBlocks() const;
  /// Past this many, a thread spills.
  double registerLimit() const;
  /// Storing one register and loading it again.
  Usage spill() const;

private:
  Time time(const ResourceUsage &resources, double blocks, double busyShare,
            double lockstepShare) const;

  const Target &target;
  const Gpu &gpu;
};

} // namespace triton_ext
