// The ways in which our passes create and change Triton's ops.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Changes a value's type, and any attribute that repeats it.
void setType(Value value, Type type);
void forbidReorder(Operation *reshape);
void markEfficient(Operation *gather);
/// Takes a gather's indices modulo its source's length.
void wrapIndices(Operation *gather);
void refreshSignature(Operation *function);

/// Creates a convert that is in no block yet.
Operation *createConvert(Location location, Value source, Type type);
/// Converts the first operand of `op` to `type`, just before it.
void convertSource(Operation *op, Type type);
void createBarrierBefore(Operation *op);

void createDeallocAfter(Operation *op, Value buffer);
/// Replaces all uses of a memory descriptor with poison.
void replaceWithPoison(Value buffer);

} // namespace triton_ext
