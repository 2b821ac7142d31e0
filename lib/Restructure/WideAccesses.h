// What the rewrites share that put one wide access of marked TTIR in place of
// narrow ones.
#pragma once

#include "IR/TtirBuilder.h"
#include "Observable/Exposure.h"
#include "Order/Marks.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {

/// The widest global-memory instruction.
constexpr int64_t kVectorBytes = 16;

Pin pinOf(Operation *op);
/// Whether `op` is a plain load or store of a tile, whose layout the kernel
/// cannot observe, unless by colliding elements.
bool mayWiden(Operation *op);

/// Which accesses may change places.
class Aliases {
public:
  /// `disjoint` says that two arguments overlap only at the same offsets.
  Aliases(ModuleOp module, bool disjoint);

  /// Whether `access` may run on the other side of `root`, with all inside it.
  bool commute(Operation *access, Operation *root) const;
  /// The pipeliner takes a wide load where it leaves narrow ones, and starts it
  /// ahead of the last iteration's stores. Whether that could matter here.
  bool mayPassStores(Operation *access) const;

private:
  bool areApart(Operation *a, Operation *b) const;

  bool disjoint;
  std::map<uint64_t, uint64_t> basesByOffsets;
};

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
