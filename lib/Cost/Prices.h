// Linearizes the objective. The solver minimises a sum, so each resource gets a
// price: the derivative of the predicted time at the current solution.
#pragma once

#include "Cost/Time.h"

namespace triton_ext {

/// What to minimise: the time for both one wave and a full GPU, the time on a
/// full GPU, or shared memory.
enum class Objective { BothRegimes, FullGpu, LeastSharedMemory };

/// A weighted geometric mean of the times for one wave and for a full GPU.
double meanTime(const Machine &machine, const ResourceUsage &resources,
                Objective objective);

class Prices {
public:
  Prices(const Target &target, const ResourceUsage &resources,
         Objective objective);

  /// In issue slots: the price of an instruction is one.
  double of(const Usage &usage) const;
  /// The linear prediction of `meanTime` for other resources.
  double predict(const ResourceUsage &other) const;
  /// Moves the prices this share of the way to `other`.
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
