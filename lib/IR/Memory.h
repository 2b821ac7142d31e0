// What Triton's ops do to shared and tensor memory.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

enum class Space { None, Shared, Tensor };

/// `None` for a value that is no memory descriptor.
Space spaceOf(Value value);
inline bool isBuffer(Value value) { return spaceOf(value) != Space::None; }
/// A descriptor's shape and element type, as in "3x128x64xf16".
StringRef contentsOf(Value buffer);
/// The bytes of a descriptor's elements, without padding.
uint64_t nominalBytes(Value buffer);

/// The dimension along which a buffer's neighbours lie; the last if it is not
/// said.
unsigned fastestDimOf(Value buffer, unsigned rank);

/// What an op does with the descriptors that it takes or gives.
enum class Role {
  /// It may do anything, for any length of time.
  Unknown,
  Allocate,
  Free,
  /// Its result is all or part of an operand, and it touches no memory.
  View,
  /// It has no effect but on the contents of its buffer.
  Write,
  /// It reads, or writes and tells someone.
  Access,
  InitBarrier,
  InvalidateBarrier,
  WaitBarrier,
};

Role roleOf(Operation *op);
/// Whether `op` is a view that has every byte of its first operand.
bool viewsWholeBuffer(Operation *op);

/// Asynchronous ops finish in order within their queue.
enum class Queue { None, Copies, Dots, Stores, Movers, TensorCore, Unordered };

/// `None` for an op that has finished with its buffers when it returns.
Queue queueOf(Operation *op);
/// Whether `op` ends a group of `queue`, which is the unit that waits count.
bool closesGroup(Operation *op, Queue queue);
/// If `op` waits for `queue`, how many of the latest groups it leaves running.
std::optional<unsigned> groupsLeftBy(Operation *op, Queue queue);
/// Whether `op` has its mbarriers signalled once `queue` has caught up with it.
bool signalsAfter(Operation *op, Queue queue);
/// Whether `op` has a predicate that may switch it off.
bool isPredicated(Operation *op);
/// Whether `op` is as good with one of its token operands taken away.
bool gathersTokens(Operation *op);

/// Whether the regions of `op` run side by side, each on warps of its own.
bool runsConcurrently(Operation *op);
/// The outermost of the ops that make up one warp-specialized construct.
bool isFork(Operation *op);
/// The values that a warp-specialized construct hands `operand` on to; nothing
/// for an operand of any other op.
std::optional<SmallVector<Value>> handedTo(OpOperand &operand);
/// Whether `op` is the terminator of an `scf.forall`.
bool isParallelTerminator(Operation *op);

void createDeallocAfter(Operation *op, Value buffer);
/// Replaces a descriptor with one that points nowhere.
void replaceWithPoison(Value buffer);

} // namespace triton_ext
