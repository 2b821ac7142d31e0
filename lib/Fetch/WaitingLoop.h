// A loop that waits for its loads in every iteration, although their addresses
// are known earlier. Nothing here depends on layouts, so it holds for TTIR too.
#pragma once

#include "IR/ControlFlow.h"

namespace triton_ext {

/// With fewer iterations, the waits that are saved do not pay for the test.
constexpr int64_t kMinFetchedTrips = 4;

/// Marks a loop's load or copy for a later iteration.
constexpr StringLiteral kFetchAttribute = "triton_ext.fetch";
/// Marks one ahead of the loop. As many of the loop's own are masked off,
/// so it adds no traffic.
constexpr StringLiteral kPrologueAttribute = "triton_ext.prologue";

/// A global load or write, also in AMD's form for buffers.
struct LoopAccess {
  static std::optional<LoopAccess> of(Operation *op);

  Operation *op;
  /// Pointers, or offsets from `base`. The others may be null.
  Value address, base, mask, other;
  unsigned elementBytes;
};

/// Gives a load this mask, and `other` unless that is null.
void setMask(Operation *load, Value mask, Value other);

/// What a loop's body must run to get the addresses and masks of some loads.
struct AddressSlice {
  /// In the order of the body. They also compute the next values of `carried`.
  SmallVector<Operation *> ops;
  SmallVector<BlockArgument> carried;
};

struct WaitingLoop {
  /// Nothing if the loop may learn of other programs' writes or stop at an
  /// assertion, or if none of its loads could start early.
  static std::optional<WaitingLoop> match(ForOp loop);

  ForOp loop;
  /// Those that every iteration makes, at addresses that move and that depend
  /// on no data of the loop.
  SmallVector<LoopAccess> loads = {};
  SmallVector<LoopAccess> writes = {};
};

/// Nothing if one of them depends on what the loop loads or reduces.
std::optional<AddressSlice> addressSliceOf(ForOp loop,
                                           ArrayRef<LoopAccess> loads);
/// Whether `op` is index arithmetic, which may run early and for any iteration.
bool mayRunEarly(Operation *op);
/// Whether `value` is defined in the loop's body, or is one of its arguments.
bool isInside(ForOp loop, Value value);

/// None in a kernel that has a dot, a call or buffers of its own.
SmallVector<WaitingLoop, 0> findWaitingLoops(ModuleOp module);

} // namespace triton_ext
