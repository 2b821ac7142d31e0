// What single ops become in machine code.
#pragma once

#include "Target/Target.h"

namespace triton_ext {

/// Roughly how many instructions a pure op takes for one element.
unsigned instructionsPerElement(Operation *op);

/// The most contiguous elements that one instruction of an atomic updates.
unsigned widestAtomic(const Target &target, Operation *op);

} // namespace triton_ext
