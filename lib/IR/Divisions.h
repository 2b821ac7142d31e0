#pragma once

#include "IR/Ops.h"

namespace triton_ext {

/// Whether `op` gives the quotient or the remainder of two integers.
inline bool isDivision(Operation *op) {
  return llvm::is_contained({Arithmetic::Div, Arithmetic::Rem},
                            arithmeticOf(op));
}

} // namespace triton_ext
