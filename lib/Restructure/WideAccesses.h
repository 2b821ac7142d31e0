// What the rewrites share that put one wide access of marked TTIR in place of
// narrow ones.
#pragma once

#include "IR/TtirBuilder.h"
#include "Widening/Eligibility.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {

/// Gives `vector` dimensions of one, so that it lies along `dim` of `rank`.
Value layAlong(TtirBuilder &builder, Value vector, unsigned dim, unsigned rank);

/// Tells Triton what has been proved, since it loses track through shifts and
/// masks: each row of `pointers` along `dim` starts on a whole vector.
void hintAlignedRows(Value pointers, unsigned dim);

/// Each new access, with the marks of those that it replaces.
using WideAccesses = llvm::MapVector<Operation *, SmallVector<Mark, 4>>;

/// Gives them marks, and so the strictest memory order.
void markWide(ModuleOp module, const WideAccesses &accesses);

} // namespace triton_ext
