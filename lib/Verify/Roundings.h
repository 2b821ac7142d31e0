// Where our code for a kernel may round otherwise than stock's.
#pragma once

#include "IR/ControlFlow.h"

namespace triton_ext {

struct Roundings {
  /// The float arithmetic of combiners and of `for` loops' accumulators, whose
  /// order may change. Under a lock, that of any sum may.
  SetVector<Operation *> reordered;
  /// Atomics and TMA transfers that add floats to memory.
  SmallVector<Operation *> additionsToMemory;
  /// The uses of products that one side may fuse, and the other may round.
  SmallVector<OpOperand *> fusable;
};

/// Takes TTIR. `fuses` is Triton's `enable_fp_fusion`.
Roundings findRoundings(ModuleOp module, bool fuses);

} // namespace triton_ext
