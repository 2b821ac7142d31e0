// Refuses modules that the passes could not read safely.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Checks the stated limits, that definitions come before uses, and that each
/// op in our table has the operands, regions and shapes that its kind implies.
/// Layouts are left to the checker.
void validate(ModuleOp module, Stage stage);

} // namespace triton_ext
