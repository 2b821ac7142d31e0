// The fast version of a kernel whose sizes are known only at run time. Both
// passes take marked TTIR, and leave every value as it is if their test holds.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Whether `op` divides a tile of integers in 64 bits, or by a variable.
bool isSlowDivision(Operation *op);

/// Makes divisions of indices unsigned and 32 bits wide. That also makes true
/// what Triton believes of their runs. Returns how many have changed.
llvm::json::Value narrowDivisions(ModuleOp module);

/// Whether the kernel uses an integer argument that may be odd.
bool hasUnalignedSize(ModuleOp module);

/// `align-sizes` shows Triton that sizes and strides are multiples of a vector,
/// where that widens an access or lets neighbours share a load or a quotient.
/// It reports how many it tests.
std::unique_ptr<NamedPass> createAlignSizesPass();

} // namespace triton_ext
