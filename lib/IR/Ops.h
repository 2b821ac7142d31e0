// Questions about one op: its row of the table, refined by its attributes and
// operands.
#pragma once

#include "IR/Attributes.h"
#include "IR/OpTable.h"
#include "IR/Types.h"
#include "Layout/Encoding.h"
#include "mlir/IR/Builders.h"

namespace triton_ext {

enum class Comparison { Eq, Ne, Lt, Le, Gt, Ge };

/// The bits of a barrier's `addrSpace`.
constexpr int kSharedSpace = 1, kGlobalSpaces = 2 | 4, kAllSpaces = 31;

inline const OpInfo &infoOf(Operation *op) { return infoOf(nameOf(op)); }
/// The table's kind, or `Unknown` for an op that is not what its name says,
/// such as packed assembly, and for null.
OpKind kindOf(Operation *op);
/// The same for its treatment.
Treatment treatmentOf(Operation *op);
/// What `op` itself may do to global memory.
Effect globalEffectOf(Operation *op);
inline Arithmetic arithmeticOf(Operation *op) {
  return op ? infoOf(op).arithmetic : Arithmetic::Other;
}
Comparison comparisonOf(Operation *op);
template <typename Integer> bool holds(Comparison how, Integer a, Integer b) {
  bool outcomes[] = {a == b, a != b, (a < b), a <= b, (a > b), a >= b};
  return outcomes[unsigned(how)];
}
/// Whether `op` reads its integers as unsigned, where that makes a difference.
bool isUnsigned(Operation *op);

/// Whether `op` computes a float and rounds it to bf16.
bool roundsToBf16(Operation *op);
/// Whether `op` neither reads nor writes memory nor directs control.
bool isComputation(Operation *op);
/// Whether `op` is a splat, a broadcast or an `expand_dims`.
bool repeatsElements(Operation *op);
/// Whether `op` is a global load, store or atomic. It may be null.
bool isAccess(Operation *op);
/// Whether `op` only reads memory, so that an unused one can go.
bool isPlainRead(Operation *op);

/// The element of a constant or of a constant splat, converts aside; or null.
Attribute constantAttrOf(Value value);
inline std::optional<int64_t> constantOf(Value value) {
  return toInteger(constantAttrOf(value));
}

unsigned axisOf(Operation *op);
Dims transposeOrderOf(Operation *op);
/// Reorders one entry per dimension of a transpose's result for its operand.
template <typename List> List untranspose(Operation *op, const List &entries) {
  List result = entries;
  for (auto [to, from] : llvm::enumerate(transposeOrderOf(op)))
    result[from] = entries[to];
  return result;
}
int64_t rangeStartOf(Operation *op);
StringRef symbolOf(Operation *function);
StringRef calleeOf(Operation *call);
bool isPublic(Operation *function);
bool isCompareAndSwap(Operation *op);
bool isProgramId(Operation *op);
inline bool isNumPrograms(Operation *op) {
  return isNamed(op, {"tt.get_num_programs"});
}
bool isAssume(Operation *op);
inline bool isInlineAssembly(Operation *op) {
  return isNamed(op, {"tt.elementwise_inline_asm"});
}
bool isUnscaledDot(Operation *op);
bool isSignExtension(Operation *op);
bool isZeroExtension(Operation *op);
bool isIntToPointer(Operation *op);
bool isFloatToInt(Operation *op);
bool mayNarrowFloats(Operation *op);
/// Whether `op` casts pointers to another element type of the same size.
bool isSameSizePointerCast(Operation *op);
/// Whether a float minimum or maximum gives NaN if either operand is NaN.
inline bool propagatesNan(Operation *op) {
  return isNamed(op, {"arith.minimumf", "arith.maximumf"});
}
/// Whether `op` is a convert, even one that an attribute pins in place.
bool changesLayout(Operation *op);
/// Whether a reshape may permute its elements.
bool mayReorder(Operation *op);
/// Whether an earlier pass chose this reshape's or gather's layouts for it.
bool hasEfficientLayout(Operation *op);
/// The indices of a gather before `wrapIndices` masked them, or null.
Value indicesBeforeWrapping(Operation *gather);
/// Whether the op's results may still be in flight when it returns.
bool isAsyncDot(Operation *op);
/// Whether the op is a matrix product, in any of its forms.
bool isMatmul(Operation *op);
/// Whether the op takes a tile on its way into a matrix unit.
bool stagesOperand(Operation *op);
/// Whether `op` is a global atomic, also in AMD's form for buffers.
bool isAtomic(Operation *op);
/// Whether `op` is an atomic that only reduces into memory: its update commutes
/// with itself, and nothing uses its result.
bool reducesIntoMemory(Operation *op);
/// Whether `op` is an atomic that acquires or releases.
bool ordersMemory(Operation *op);
/// Whether running `op` twice can differ from running it once: a volatile or
/// `.cv` load, or impure assembly or an impure extern call.
bool isUnrepeatable(Operation *op);
/// Whether the op is lowered as, or with, a barrier in every layout.
bool waitsForBlock(Operation *op);
/// Whether it is a barrier whose address spaces include global memory.
bool fencesGlobalMemory(Operation *op);
/// Whether an upcast makes two elements of each, along its axis.
bool unpacksPairs(Operation *upcast);
/// Whether a read of shared memory is correct only in its current layout.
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
/// The op that defines `value` before any converts; null for an argument.
inline Operation *producerOf(Value value) {
  return stripConverts(value).getDefiningOp();
}
/// The only use of `value`, looking through ops of the kinds `past`; or null.
OpOperand *soleUseOf(Value value, ArrayRef<OpKind> past);
/// Whether `holds` for each op that takes `value`, after any converts.
bool allUsersPastConverts(Value value, function_ref<bool(Operation *)> holds);

/// `op`'s attributes, except those that repeat a type or only steer layouts.
SmallVector<NamedAttribute> meaningOf(Operation *op);

} // namespace triton_ext
