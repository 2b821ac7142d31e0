// Which kernels may have their loops restructured at all. These functions take
// marked TTIR.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// The rewrites copy code several times over, and recurse along its values.
constexpr size_t kMaxCopiedOps = 2000;

/// Whether the kernel is of a moderate size, and can observe nothing of its
/// layouts but rounding and the winners of colliding writes
/// (Observable/Exposure.h). Those writes keep their tiles, and so their pins.
bool mayRestructure(ModuleOp module);

/// Whether `root` has a select between a product and its users. If its mask
/// folded, the product would fuse into a sum while other ops see it rounded, so
/// that `x * s - max(x * s)` could exceed zero. Only a test of data is sure not
/// to fold.
bool shieldsSharedProduct(Operation *root);

} // namespace triton_ext
