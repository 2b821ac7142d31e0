// Detects kernels on which stock's RemoveLayoutConversions would take very
// long, or never end. A time limit stops those that this misses, but it costs a
// wait and depends on the machine.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Takes TTIR, for a block of `threads`.
bool stallsStock(ModuleOp module, unsigned threads);

} // namespace triton_ext
