// Tells the kernels on which stock's RemoveLayoutConversions would take very
// long, or never end. A limit on its time stops those that this misses, but
// only after a wait, and not alike on every machine.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Takes TTIR, for a block of `threads`.
bool stallsStock(ModuleOp module, unsigned threads);

} // namespace triton_ext
