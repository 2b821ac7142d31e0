#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Roughly how many instructions a pure op takes for one element.
unsigned instructionsPerElement(Operation *op);

} // namespace triton_ext
