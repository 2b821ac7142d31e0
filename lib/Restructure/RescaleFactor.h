// Recognises the factor by which an online softmax rescales its running sums.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Whether `factor` is `exp(old - max(old, new))`, and so NaN or from 0 to 1.
bool isRescaleFactor(Value factor);

} // namespace triton_ext
