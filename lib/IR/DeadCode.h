#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Erases the pure ops and plain reads that no effect depends on, and the
/// unused results of `scf.for` and `scf.if`.
void eraseDeadCode(ModuleOp module);

} // namespace triton_ext
