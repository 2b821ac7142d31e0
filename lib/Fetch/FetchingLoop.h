// Writes the version of a loop whose loads run ahead of it.
#pragma once

#include "Fetch/Ring.h"
#include "Fetch/WaitingLoop.h"
#include "Lowering/Barriers.h"
#include "mlir/IR/IRMapping.h"

namespace triton_ext {

struct FetchPlan {
  /// These run one iteration ahead. Registers cannot hold more, since moving
  /// one along waits for its load.
  SmallVector<LoopAccess> inRegisters;
  /// These run `depth` iterations ahead, each with its `elementsPerCopy`.
  SmallVector<LoopAccess> inRings;
  SmallVector<unsigned> vectors;
  unsigned depth = 0;
  /// On ROCm a mask is a branch, except for a buffer load, and after a branch
  /// LLVM waits for the latest loads too. The other loads must then be scalars
  /// without a mask.
  bool masksBranch = false;
};

/// It is a `LoopVersions::Writer`.
TtirBuilder::Values writeFetchingLoop(TtirBuilder &builder, Layouts &layouts,
                                      const Barriers &barriers, ForOp loop,
                                      const FetchPlan &plan, IRMapping &copies);

} // namespace triton_ext
