// Triton lowers a reverse scan as a forward one between two flips, each of
// which shuffles every element across the whole warp, whatever the layout.
#pragma once

#include "IR/Ops.h"
#include "Target/Target.h"

namespace triton_ext {

inline bool isReverseScan(Operation *op) {
  return kindOf(op) == OpKind::Scan &&
         attributeOf(op, "reverse") == BoolAttr::get(op->getContext(), true);
}

/// The steps of one flip, each of which moves every element once.
inline unsigned flipSteps(const Target &target) {
  return target.host >= k3_9 ? 1 : llvm::Log2_32(target.lanes);
}

} // namespace triton_ext
