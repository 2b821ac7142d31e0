// A loop that waits for its loads in every iteration, although their addresses
// are known earlier. Nothing here depends on layouts, so it holds for TTIR too.
#pragma once

#include "Fetch/PlainLoop.h"

namespace triton_ext {

/// Marks a loop's load or copy for a later iteration.
constexpr StringLiteral kFetchAttribute = "triton_ext.fetch";
/// Marks one ahead of the loop. As many of the loop's own are masked off,
/// so it adds no traffic.
constexpr StringLiteral kPrologueAttribute = "triton_ext.prologue";

/// Gives a load this mask, and `other` unless that is null.
void setMask(Operation *load, Value mask, Value other);

/// What a loop's body must run to get the addresses and masks of some loads.
struct AddressSlice {
  /// In the order of the body. They also compute the next values of `carried`.
  SmallVector<Operation *> ops;
  SmallVector<BlockArgument> carried;
};

struct WaitingLoop {
  ForOp loop;
  /// Those that every iteration makes, at addresses that move and that depend
  /// on no data of the loop.
  SmallVector<LoopAccess> loads = {};
  SmallVector<LoopAccess> writes = {};
};

/// Nothing if one of them depends on what the loop loads or reduces.
std::optional<AddressSlice> addressSliceOf(ForOp loop,
                                           ArrayRef<LoopAccess> loads);
SmallVector<WaitingLoop, 0> findWaitingLoops(ModuleOp module);

} // namespace triton_ext
