// Steers the layouts of accesses that are likely to alias, so that they stay in
// order without a barrier. Those are accesses through one argument, or at the
// same offsets of two. It is `lib/Order` that makes sure of the order, of these
// and of all others, once the layouts are chosen.
#pragma once

#include "IR/Layouts.h"
#include "Order/Order.h"
#include "Target/Target.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace triton_ext {

class Ordering {
public:
  /// Takes a marked module. `threadOrdered` is what `list-held-accesses` gives
  /// for stock's code.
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
  /// Whether any contested load is repeated by several warps, so that only a
  /// barrier can keep it ahead of its write.
  bool hasReplicatedLoads() const { return replicatedLoads; }
  /// How many warps may read each element of this load.
  unsigned maxWarpCopies(Operation *load) const {
    return warpLimits.lookup_or(load, ~0u);
  }
  /// What this layout costs, in barriers, by needing one that stock has not.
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
