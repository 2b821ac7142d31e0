// What Triton's ops do to shared and tensor memory.
#pragma once

#include "IR/OpTable.h"
#include "IR/Session.h"
#include "Layout/BufferLayout.h"

namespace triton_ext {

enum class Space { None, Shared, Tensor };

/// `None` for a value that is no memory descriptor.
Space spaceOf(Value value);
inline bool isBuffer(Value value) { return spaceOf(value) != Space::None; }
/// A descriptor's shape and element type, as in "3x128x64xf16".
StringRef contentsOf(Value buffer);
SmallVector<int64_t, 4> bufferShapeOf(Value buffer);
/// The bytes of a descriptor's elements, without padding.
uint64_t nominalBytes(Value buffer);

/// How the elements of a descriptor of `rank` dimensions are arranged.
BufferLayout bufferLayoutOf(Value buffer, unsigned rank);

/// A wait for asynchronous ops.
struct Wait {
  Queue queue;
  /// How many of the latest groups may still be running, if that is known.
  std::optional<unsigned> pending;
};
std::optional<Wait> waitOf(Operation *op);

Role roleOf(Operation *op);
/// Whether `op` is a view that has every byte of its first operand.
bool viewsWholeBuffer(Operation *op);

/// Whether `op` stays valid if one of its token operands is removed.
bool gathersTokens(Operation *op);

/// Whether the regions of `op` run side by side, each on warps of its own.
bool runsConcurrently(Operation *op);
/// The outermost of the ops that make up one warp-specialized construct.
bool isFork(Operation *op);
/// The values that a warp-specialized construct passes `operand` to; nothing
/// for an operand of any other op.
std::optional<SmallVector<Value>> handedTo(OpOperand &operand);
/// Whether `op` is the terminator of an `scf.forall`.
bool isParallelTerminator(Operation *op);

} // namespace triton_ext
