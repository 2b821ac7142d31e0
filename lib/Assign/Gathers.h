// Chooses between the two ways in which Triton lowers a gather, once the module
// is rewritten. Both functions mutate it.
#pragma once

#include "Cost/Costs.h"

namespace triton_ext {

/// OptimizeThreadLocality has each gather of a tile shuffle, whose work grows
/// with the square of the axis. This hides from it those that cost less as they
/// are.
void keepCheapGathers(ModuleOp module, Costs &costs);

/// Shuffles take an index modulo the length, so under stock a kernel may pass
/// any number where it drops the result. In shared memory that would be a wild
/// address, so such a gather gets its indices wrapped.
void wrapSharedGathers(ModuleOp module, Layouts &layouts,
                       bool tilingIsUpcoming);

} // namespace triton_ext
