// Steers the layouts of accesses that are likely to alias, so that they stay
// ordered by thread and need no barrier. Those are accesses through one
// argument, or at the same offsets of two. This is only an optimisation:
// Order.h enforces the memory order once the layouts are chosen.
#pragma once

#include "Order/Order.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace triton_ext {

class Ordering {
public:
  /// Takes a marked module. `threadOrdered` is `findThreadOrderedAccesses`
  /// of stock's code, flattened.
  Ordering(ModuleOp module, Layouts &layouts, const Target &target,
           ArrayRef<uint64_t> threadOrdered);

  /// Accesses with one leader must get one layout.
  Operation *leaderOf(Operation *access) const;
  /// Whether the access must keep the layout that it came with.
  bool isPinned(Operation *access) const {
    return pinned.contains(leaderOf(access));
  }
  /// Whether a write may touch what this load reads, so it must not be copied.
  bool mayBeClobbered(Operation *load) const {
    return clobberable.contains(load);
  }
  /// Whether several warps repeat such a load, so that only a barrier can keep
  /// it ahead of the write.
  bool hasReplicatedLoads() const { return replicatedLoads; }
  /// How many warps may read each element of this load.
  unsigned maxWarpCopies(Operation *load) const {
    return warpLimits.lookup_or(load, ~0u);
  }
  /// The cost, in barriers, of giving the access to other threads than stock
  /// does.
  unsigned addedBarriers(Operation *access, const LinearLayout &layout) const;

private:
  void constrain(Operation *function, const Marks &marks, Layouts &layouts,
                 const Target &target);

  llvm::EquivalenceClasses<Operation *> ties;
  DenseSet<Operation *> pinned, clobberable;
  DenseMap<Operation *, unsigned> warpLimits;
  DenseMap<Operation *, SmallVector<ThreadOrderedAccess, 1>> stockThreads;
  bool replicatedLoads = false;
};

} // namespace triton_ext
