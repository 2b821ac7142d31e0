// Brings the strides of a fast version into a form that the analyses can read.
#pragma once

#include "Versions/Bounds.h"

namespace triton_ext {

/// Rewrites offsets so that each index has one stride, which can then be
/// tested. Inductor multiplies its strides out: `x * n * n` for a plane of
/// `n * n`, and `x + x * n * n + 2 * x * n` for one of `(n + 1) * (n + 1)`.
void collectStrides(ModuleOp module, Bounds &bounds);

} // namespace triton_ext
