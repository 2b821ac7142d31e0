#pragma once

#include "IR/ControlFlow.h"

namespace triton_ext {

/// A `backwardSlice` that takes in scalars too. Without `follows`, it goes
/// through every op.
SetVector<Value> dependenciesOf(ValueRange roots,
                                function_ref<bool(Operation *)> follows = {},
                                const ControlFlow *flow = nullptr);

} // namespace triton_ext
