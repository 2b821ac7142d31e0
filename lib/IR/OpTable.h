// The one table of Triton's ops. They are unregistered in our context, so a row
// of OpTable.cpp is all that we know of a name. Ops.h adds what depends on an
// op's attributes and operands.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace triton_ext {

/// What an op is. Each kind has one layout rule, in Graph/Rules.cpp.
enum class OpKind {
  Unknown,
  // Pure.
  Constant,
  MakeRange,
  Splat,
  Unsplat,
  Elementwise,
  ExpandDims,
  Broadcast,
  Reshape,
  Trans,
  Join,
  Split,
  Cat,
  Convert,
  Reduce,
  Scan,
  Gather,
  Histogram,
  /// Widens packed or block-scaled floats.
  Upcast,
  Dot,
  // Memory and other effects.
  Load,
  Store,
  Atomic,
  LocalLoad,
  LocalWrite,
  Assert,
  Barrier,
  // Control flow.
  For,
  While,
  If,
  Yield,
  Condition,
  Branch,
  CondBranch,
  Func,
  Call,
  Return,
};

/// Which pass decides an op's layouts.
enum class Treatment {
  /// It has a kind, and our pass chooses.
  HasRule,
  /// It has no tensors, or the pass that made it chose their layouts and
  /// stock's RemoveLayoutConversions leaves them too.
  Kept,
  /// Its meaning may depend on its layouts, so it must get those that stock's
  /// RemoveLayoutConversions gives it.
  NeedsStock,
  /// The table lacks its name. It gets the same as `NeedsStock`.
  Unlisted,
};

/// What an elementwise op computes, for the analyses of addresses.
enum class Arithmetic {
  Other,
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Min,
  Max,
  Compare,
  Select,
  AddPointer,
  /// Keeps the value or the address: integer resizes and bit casts.
  Cast,
};

/// What computing one element takes.
enum class CostClass {
  Free,
  /// One instruction, whatever the width.
  Single,
  /// One instruction for each 32 bits.
  PerWord,
  /// Of integers, which is cheaper by a constant.
  Division,
  /// A division, root or the like on floats: a handful of instructions.
  Special,
  /// A library routine, assembly or a region: tens of instructions.
  Routine,
};

/// On global memory. A write may read as well.
enum class Effect { None, Reads, Writes };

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
  /// It reads its buffer, or writes it and signals that.
  Access,
  InitBarrier,
  InvalidateBarrier,
  WaitBarrier,
};

/// Asynchronous ops finish in order within their queue.
enum class Queue { None, Copies, Dots, Stores, Tdm, TensorCore, Unordered };

enum class Trait {
  None,
  /// A matrix product, in any of its forms.
  Matmul,
  /// It takes a tile on its way into a matrix unit.
  StagesOperand,
  /// A global atomic that has a result.
  Atomic,
};

struct OpInfo {
  OpKind kind = OpKind::Unknown;
  Treatment treatment = Treatment::HasRule;
  Arithmetic arithmetic = Arithmetic::Other;
  CostClass cost = CostClass::Free;
  /// Without a kind, it counts only if the op takes a pointer or a descriptor.
  Effect global = Effect::None;
  Role role = Role::Unknown;
  Queue queue = Queue::None;
  Trait trait = Trait::None;
};

/// For a name that the table lacks: unlisted, and it may write.
const OpInfo &infoOf(llvm::StringRef name);

} // namespace triton_ext
