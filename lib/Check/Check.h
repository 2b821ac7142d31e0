// The checker. It shares no code with layout assignment, only the reading of
// the IR and the rule of `lib/Order`, so a mistake there is not repeated here.
#pragma once

#include "Order/Order.h"

namespace triton_ext {

/// Describes the first way in which `after` is not the program `before`, with
/// its source line. With layouts and converts erased and copies merged, they
/// must compute the same values and have the same effects in the same order;
/// with layouts present, `after` must be consistent and add no race. Buffers
/// that nothing observes may go, and deallocs may move as far as is safe.
std::optional<std::string> findDifference(ModuleOp before, ModuleOp after);

/// Describes the first way in which `ours` falls short of stock's finished
/// code: an order that it lost, or an op whose meaning may depend on layouts
/// that are not stock's.
std::optional<std::string> findDifference(const Program &ours,
                                          const Reference &stock);

} // namespace triton_ext
