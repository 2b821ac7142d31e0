// The checker. It shares no code with layout assignment, only the reading of
// the IR, so a mistake there is not repeated here.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Describes the first way in which `after` is not the program `before`, with
/// its source line. With layouts and converts erased and copies merged, they
/// must compute the same values and have the same effects in the same order;
/// with layouts present, `after` must be consistent and add no race. Buffers
/// that nothing observes may go, and deallocs may move as far as is safe.
std::optional<std::string> findDifference(ModuleOp before, ModuleOp after);

} // namespace triton_ext
