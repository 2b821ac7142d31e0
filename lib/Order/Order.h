// Keeps global accesses in the order that stock's code gives them. Triton puts
// no barriers between them, so that order is a side effect of the layouts.
// `Pairs.h` has the rule.
#pragma once

#include "IR/Layouts.h"
#include "Order/Trace.h"

namespace triton_ext {

/// A compilation of a kernel.
struct Program {
  ModuleOp module;
  Marks marks;
  Bypasses bypassed = Bypasses();
};

/// What the order is kept from.
struct Reference {
  /// Null if stock gives no code, and so may be taken to order everything.
  const Program *program = nullptr;
  /// Whether stock's pass has yet to run on it. Then the converts of index
  /// arithmetic are no barriers, nor those between accesses in one layout.
  bool hasPlaceholders = false;
  /// Whether the kernel vouches that two arguments overlap only at the same
  /// offsets.
  bool disjoint = false;
};

/// Adds a barrier wherever an order is lost, and returns how many.
unsigned restoreMemoryOrder(const Program &ours, const Reference &reference,
                            Layouts &layouts);

struct LostMemoryOrder {
  Operation *first, *second;
  /// Whether it was a barrier that stock had, and not the same threads.
  bool byBarrier;
};

std::optional<LostMemoryOrder> findLostMemoryOrder(const Program &ours,
                                                   const Reference &reference,
                                                   Layouts &layouts);

/// A load that runs ahead of its loop's writes in `ours` alone, which no
/// barrier mends; or null.
Operation *findEarlyLoad(const Program &ours, const Reference &reference);

/// An exchange between the blocks of a cluster that only stock's code has, or
/// null. Its barrier holds all of those blocks, and ours would hold one.
Operation *findLostClusterBarrier(const Program &ours,
                                  const Reference &reference, Layouts &layouts);

/// Whether `ours` has more barriers than stock, with those in loops counted
/// several times.
bool waitsLonger(const Program &ours, const Reference &reference,
                 Layouts &layouts);

/// An access that stock orders by its threads alone.
struct ThreadOrderedAccess {
  uint64_t mark;
  /// The `threadsDigest` of its layout.
  uint64_t threads;
  /// Of its whole function, so that none may be added.
  bool hasNoBarriers;
};

SmallVector<ThreadOrderedAccess> findThreadOrderedAccesses(const Program &stock,
                                                           Layouts &layouts);

/// Equal for layouts that give each element to the same threads.
uint64_t threadsDigest(const LinearLayout &layout);

} // namespace triton_ext
