// Keeps the faults of Triton's own passes out of a module.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Hides from OptimizeThreadLocality the reduces that it would get wrong, and
/// the gathers on which it would abort.
void guardThreadLocality(ModuleOp module);

/// Makes one again of the copies that stock's pass made of a marked volatile
/// load.
void mergeVolatileCopies(ModuleOp module);

} // namespace triton_ext
