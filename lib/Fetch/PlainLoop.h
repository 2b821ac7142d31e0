// An innermost loop whose only effects are plain accesses and barriers. It
// cannot learn of another program's writes, and no assertion guards its loads.
#pragma once

#include "IR/ControlFlow.h"

namespace triton_ext {

/// With fewer iterations, what a loop saves does not pay for its test.
constexpr int64_t kMinTestedTrips = 4;

/// A global load or write, also in AMD's form for buffers.
struct LoopAccess {
  static std::optional<LoopAccess> of(Operation *op);
  bool writes() const { return globalEffectOf(op) == Effect::Writes; }
  /// Whether it has `.cg` or `.wt`, with which programs pass each other data.
  bool bypassesL1() const;

  Operation *op;
  /// Pointers, or offsets from `base`. The others may be null.
  Value address, base, mask, other;
  unsigned elementBytes;
};

/// What a block moves by running each of them once, without their masks.
uint64_t bytesOf(ArrayRef<LoopAccess> accesses);

struct PlainLoop {
  ForOp loop;
  /// In the order of its body.
  SmallVector<LoopAccess> accesses;
};

/// Those that can be given another version, with the same bits. A kernel with a
/// dot, a call or buffers of its own has none.
SmallVector<PlainLoop, 0> findPlainLoops(ModuleOp module);

/// Whether `op` runs only where a run-time test has failed.
bool isInSlowVersion(Operation *op);
/// Whether `op` is index arithmetic, which may run early and for any iteration.
bool mayRunEarly(Operation *op);
/// Whether `value` is defined in the loop's body, or is one of its arguments.
bool isInside(ForOp loop, Value value);

} // namespace triton_ext
