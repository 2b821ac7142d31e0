// The table of Triton's ops. They are unregistered in our context, so all that
// we know about one is here.
#pragma once

#include "IR/Session.h"
#include "Layout/Encoding.h"
#include "mlir/IR/Builders.h"

namespace triton_ext {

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

/// What an elementwise op computes, as far as addresses and costs care.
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
  /// A division, root or the like on floats: a handful of instructions.
  Special,
  /// A library routine or assembly: tens of instructions.
  Routine,
};

enum class Comparison { Eq, Ne, Lt, Le, Gt, Ge };

/// Whether ops of this name have a kind, short of special cases.
bool hasRule(StringRef name);
OpKind kindOf(Operation *op);
Arithmetic arithmeticOf(Operation *op);
Comparison comparisonOf(Operation *op);

/// Whether `op` computes a float and rounds it to bf16.
bool roundsToBf16(Operation *op);
/// Whether `op` neither reads nor writes memory nor directs control.
bool isComputation(Operation *op);
/// Whether `op` is a global load, store or atomic. It may be null.
bool isAccess(Operation *op);
/// Whether `op` only reads memory, so that an unused one can go.
bool isPlainRead(Operation *op);

/// An inherent or discardable attribute; null if there is none.
Attribute attributeOf(Operation *op, StringRef name);
std::optional<int64_t> integerOf(Operation *op, StringRef name);
/// The value of an integer constant or a splat of one.
std::optional<int64_t> constantOf(Operation *op);
/// The integer hint `tt.<name>` on a value, one entry per dimension.
SmallVector<int64_t> hintOf(Value value, StringRef name);

unsigned axisOf(Operation *op);
Dims transposeOrderOf(Operation *op);
int64_t rangeStartOf(Operation *op);
/// The mask of a load, store or atomic; null if there is none.
Value maskOf(Operation *op);
StringRef symbolOf(Operation *function);
StringRef calleeOf(Operation *call);
bool isPublic(Operation *function);
bool isCompareAndSwap(Operation *op);
/// Whether `op` is a convert, even one that an attribute pins in place.
bool changesLayout(Operation *op);
/// Whether a reshape may permute its elements.
bool mayReorder(Operation *op);
/// Whether an earlier pass chose this reshape's or gather's layouts for it.
bool hasEfficientLayout(Operation *op);
/// Whether the op's results may still be in flight when it returns.
bool isAsyncDot(Operation *op);
/// Whether the op is a matrix product, in any of its forms.
bool isMatmul(Operation *op);
/// Whether the op takes a tile on its way into a matrix unit.
bool stagesOperand(Operation *op);
/// Whether `op` is a global atomic, also in AMD's form for buffers.
bool isAtomic(Operation *op);
/// What a relaxed atomic does, if it commutes with itself and nothing uses its
/// result.
std::optional<int64_t> blindUpdateOf(Operation *op);
bool isVolatileLoad(Operation *op);
/// Whether the op is lowered as, or with, a barrier in every layout.
bool waitsForBlock(Operation *op);
/// Whether it is a barrier that names global memory among what it orders.
bool fencesGlobalMemory(Operation *op);
/// Whether an upcast makes two elements of each, along its axis.
bool unpacksPairs(Operation *upcast);
/// Whether a read of shared memory works in its present layout alone.
bool transposesPacked(Operation *op);
/// Whether the op multiplies floats, or adds or subtracts them.
bool isFloatProduct(Operation *op);
bool isFloatSum(Operation *op);
/// The op that a reduce or scan of one tensor applies to its two arguments, if
/// its combiner is no more than that.
Operation *soleCombinerOf(Operation *op);
/// Whether the user asked for a loop to be pipelined.
bool requestsPipelining(Operation *loop);

/// `value` before any converts.
Value stripConverts(Value value);

bool isTensor(Value value);
bool holdsPointers(Type type);
/// Whether a buffer in shared memory can hold this tensor's elements.
bool fitsBuffer(Value value);
/// The size of one element; a pointer takes eight bytes and a bool one.
unsigned elementBytes(Type type);
unsigned pointeeBytes(Type type);
/// The size of all of its elements.
uint64_t tensorBytes(Value value);
/// Empty for a scalar.
ArrayRef<int64_t> shapeOf(Value value);

/// Changes a value's type, and any attribute that repeats it.
void setType(Value value, Type type);
void forbidReorder(Operation *reshape);
void markEfficient(Operation *gather);
void refreshSignature(Operation *function);
/// `op`'s attributes without the parts that only repeat or free its layouts.
SmallVector<NamedAttribute> meaningOf(Operation *op);

/// Creates a convert that is in no block yet.
Operation *createConvert(Location location, Value source, Type type);
void createBarrierBefore(Operation *op);

} // namespace triton_ext
