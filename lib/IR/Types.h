// Tensors, pointers and their sizes. Triton's own types are opaque to us.
#pragma once

#include "IR/Session.h"
#include "mlir/IR/TypeUtilities.h"

namespace triton_ext {

bool isTensor(Value value);
/// What a pointer, or a tensor's pointers, point to; empty for other types.
StringRef pointeeName(Type type);
bool holdsPointers(Type type);
/// Whether a buffer in shared memory can hold this tensor's elements.
bool fitsBuffer(Value value);
/// The size of one element; a pointer takes eight bytes and a bool one.
unsigned elementBytes(Type type);
unsigned pointeeBytes(Type type);
/// Of an integer, or of a tensor's integers; zero for anything else.
unsigned integerWidthOf(Value value);
/// The size of all of its elements.
uint64_t tensorBytes(Value value);
/// Empty for a scalar.
ArrayRef<int64_t> shapeOf(Value value);

} // namespace triton_ext
