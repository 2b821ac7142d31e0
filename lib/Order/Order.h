// Keeps global accesses in the order that stock's code gives them. Triton puts
// no barriers between them, so that order is a side effect of the layouts.
// `Pairs.h` has the rule.
#pragma once

#include "IR/Layouts.h"
#include "Order/Marks.h"

namespace triton_ext {

/// The stores that AMD's epilogue has yet to move, each with the convert that
/// then goes.
using Bypasses = DenseMap<Operation *, Operation *>;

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
unsigned restoreOrder(const Program &ours, const Reference &reference,
                      Layouts &layouts);

struct LostOrder {
  Operation *first, *second;
  /// Whether it was a barrier that stock had, and not the same threads.
  bool byBarrier;
};

std::optional<LostOrder> findLostOrder(const Program &ours,
                                       const Reference &reference,
                                       Layouts &layouts);

/// A load that runs ahead of its loop's writes in `ours` alone, which no
/// barrier mends; or null.
Operation *findEarlyLoad(const Program &ours, const Reference &reference);

/// The marks of the accesses that stock orders by their threads alone, each
/// with the `threadsDigest` of its layout.
SmallVector<std::pair<uint64_t, uint64_t>>
findHeldAccesses(const Program &stock, Layouts &layouts);

/// Equal for layouts that give each element to the same threads.
uint64_t threadsDigest(const LinearLayout &layout);

} // namespace triton_ext
