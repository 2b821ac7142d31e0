// Chooses between the two ways in which Triton lowers a gather, once the module
// is rewritten. Both functions mutate it.
#pragma once

#include "Cost/Costs.h"

namespace triton_ext {

/// OptimizeThreadLocality makes each multi-dimensional gather shuffle, at a
/// cost quadratic in the axis. This hides from it those that are cheaper as
/// they are.
void keepCheapGathers(ModuleOp module, Costs &costs);

/// Shuffles take an index modulo the length, so under stock a kernel may pass
/// any number where it drops the result. In shared memory that would be out of
/// bounds, so such a gather gets its indices wrapped.
void wrapSharedGathers(ModuleOp module, Layouts &layouts,
                       bool tilingIsUpcoming);

} // namespace triton_ext
