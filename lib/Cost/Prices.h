// The solver needs a sum, and time is none. So each resource gets a price: what
// one more of it would add to the time of the kernel as it is so far.
#pragma once

#include "Cost/Time.h"

namespace triton_ext {

/// What comes first: time in both regimes, time on a full GPU, or less shared
/// memory.
enum class Objective { BothRegimes, FullGpu, LeastSharedMemory };

/// What the solver is to lessen: a mean of the times in both regimes.
double meanTime(const Machine &machine, const ResourceUsage &resources,
                Objective objective);

class Prices {
public:
  Prices(const Target &target, const ResourceUsage &resources,
         Objective objective);

  /// In issue slots: the price of an instruction is one.
  double of(const Usage &usage) const;
  /// The mean time that they foretell for another load.
  double predict(const ResourceUsage &other) const;
  /// Goes this share of the way to `other`.
  void approach(const Prices &other, double share);

private:
  double ofFlows(const Usage &usage) const;
  double ofShared(uint64_t bytes) const;

  /// In cycles.
  Usage slopes;
  /// The bytes of shared memory past which one more block is lost, and the
  /// cycles that all the lost ones cost.
  SmallVector<std::pair<uint64_t, double>> steps;
  double registers;
  uint64_t sharedLimit;
  Objective objective;
};

/// Outweighs any real cost; for what would not fit or may not lower.
constexpr double kProhibitive = 1e9;

} // namespace triton_ext
