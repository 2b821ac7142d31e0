// Which layouts Triton's lowering of a scan gets right.
#pragma once

#include "IR/Layouts.h"

namespace triton_ext {

/// It does not read the registers of a blocked layout, but counts on an order
/// of them that it works out from sizes. This tells whether that order is true.
bool scanFindsItsRegisters(const Layout *blocked, unsigned axis);

} // namespace triton_ext
