// What can only be read from stock's own result.
#pragma once

#include "IR/Layouts.h"

namespace triton_ext {

/// Whether a reduce or scan may give other bits in another layout.
bool dependsOnReductionOrder(Operation *op);

/// The first op whose layouts must be stock's, or null. With `keepOrder`, those
/// that depend on order count too. It takes TTIR as well.
Operation *findNeedForStock(ModuleOp module, bool keepOrder);

/// Whether one of Triton's passes after the first RemoveLayoutConversions may
/// choose a layout for `op`, or give it a buffer. It takes TTIR.
bool getsLayoutsFromLaterPasses(Operation *op);

/// Tells the library's caller, unless `op` is null.
void reportNeedForStock(Operation *op);

/// The ops that must stay as they are for every reduce and scan of stock's
/// result to keep its bits, or else `all` of them.
DenseSet<Operation *> opsToKeep(ModuleOp module, Layouts &layouts, bool all);

} // namespace triton_ext
