#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Erases the pure ops and plain reads that no effect depends on, and the
/// values that `scf.for` and `scf.if` carry for no one.
void eraseDeadCode(ModuleOp module);

} // namespace triton_ext
