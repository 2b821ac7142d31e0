// A rewrite that is right only if a run-time test holds changes the kernel in
// place, as if it did. That *fast version* is compiled like any other kernel:
//
//   the rewrite     states its conditions at the start of the kernel
//   split-test      takes them out, so that no other pass acts on them
//   insert-test     puts them back into the finished code
//   join-versions   runs it if they all hold, and otherwise other code
//
// A test is made of scalars that all threads of a block agree on. So it needs
// no layouts, and either side may have barriers.
#pragma once

#include "IR/TtirBuilder.h"
#include "mlir/IR/IRMapping.h"

namespace triton_ext {

/// Whether the kernel's whole body can go under a branch.
bool mayVersion(ModuleOp module);

/// Whether `op` states a condition. To the checker it is an assumption.
bool isCondition(Operation *op);

/// A copy of the module with nothing but its conditions.
OwningOpRef<ModuleOp> copyTest(ModuleOp module);

class RunTimeTest {
public:
  /// The module must be one that `mayVersion`.
  explicit RunTimeTest(ModuleOp module);

  /// Whether it is an integer or pointer that the kernel computes from its
  /// arguments and the grid alone, wherever it does so.
  static bool isKnownAtEntry(Value scalar);
  /// Whether it is also made of no program id.
  static bool isSameInAllPrograms(Value scalar);

  /// Whether a condition may depend on it. Versions round their sums in
  /// different ways, so in a kernel that has any, all programs must take one.
  bool mayRead(Value scalar) const {
    return roundsSums ? isSameInAllPrograms(scalar) : isKnownAtEntry(scalar);
  }

  /// Computes such a scalar once more, at the start of the kernel. The original
  /// may never run, so each variable divisor is required to be positive.
  Value atEntry(Value scalar);

  void require(Value condition);

  bool contains(Operation *op) const {
    return op->getBlock() == end->getBlock() && op->isBeforeInBlock(end);
  }
  SmallVector<OpOperand *> usesInKernel(Value value) const;
  Operation *firstOpOfKernel() const { return end->getNextNode(); }

  /// Builds at the start of the kernel.
  TtirBuilder builder;

private:
  RunTimeTest(Operation *end, bool roundsSums)
      : builder(end, end->getLoc()), end(end), roundsSums(roundsSums) {}

  Operation *end;
  bool roundsSums;
  IRMapping copies;
};

} // namespace triton_ext
