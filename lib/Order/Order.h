// Preserves the memory order of stock's code. Triton puts no barriers between
// global accesses on purpose, so that order is a side effect of the layouts.
// `Pairs.h` has the rule.
#pragma once

#include "Order/Trace.h"

namespace triton_ext {

/// A compilation of a kernel.
struct Program {
  ModuleOp module;
  Marks marks;
  Bypasses bypassed = Bypasses();
};

/// The code whose memory order is to be preserved.
struct Reference {
  /// Null if stock does not compile the kernel. Every pair is then ordered.
  const Program *program = nullptr;
  /// Whether stock's RemoveLayoutConversions has yet to run on it. It would
  /// remove the converts of index arithmetic and those between accesses in one
  /// layout, so those do not count as barriers.
  bool hasPlaceholders = false;
  /// Whether two arguments are declared to overlap only at the same offsets.
  bool disjoint = false;
};

/// Adds a barrier wherever the memory order is lost, and returns how many.
unsigned restoreMemoryOrder(const Program &ours, const Reference &reference,
                            Layouts &layouts);

struct LostMemoryOrder {
  Operation *first, *second;
  /// Whether stock ordered them by a barrier, and not by thread.
  bool byBarrier;
};

std::optional<LostMemoryOrder> findLostMemoryOrder(const Program &ours,
                                                   const Reference &reference,
                                                   Layouts &layouts);

/// A load that only `ours` has pipelined ahead of its loop's writes, which no
/// barrier can fix; or null.
Operation *findEarlyLoad(const Program &ours, const Reference &reference);

/// An exchange between the blocks of a cluster that only stock's code has, or
/// null. It synchronizes the cluster, which a barrier of ours cannot do.
Operation *findLostClusterBarrier(const Program &ours,
                                  const Reference &reference, Layouts &layouts);

/// Those in loops count several times.
double countBarriers(ModuleOp module, Layouts &layouts);

/// An access that stock orders without a barrier, by giving it to the same
/// threads as another.
struct ThreadOrderedAccess {
  uint64_t mark;
  /// The `threadsDigest` of its layout.
  uint64_t threads;
  /// Whether its whole function has none, so that none should be added.
  bool hasNoBarriers;
};

SmallVector<ThreadOrderedAccess> findThreadOrderedAccesses(const Program &stock,
                                                           Layouts &layouts);

/// Equal for layouts that give each element to the same threads.
uint64_t threadsDigest(const LinearLayout &layout);

} // namespace triton_ext
