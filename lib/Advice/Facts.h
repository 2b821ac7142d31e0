// Facts about a kernel's TTIR that Triton does not know, and that could make an
// access wider or coalesced. None is claimed to be true: `explain` assumes them
// in a copy of the kernel, to see what its author would gain by supplying them.
#pragma once

#include "IR/ControlFlow.h"
#include "Target/GlobalMemory.h"
#include "mlir/IR/IRMapping.h"

namespace triton_ext {

struct Fact {
  /// From the one that an author can most easily supply.
  enum Kind {
    /// A pointer is aligned.
    Pointer,
    /// An integer argument is a multiple.
    Argument,
    /// A constant size, bound or stride is padded to a multiple.
    Size,
    /// A constant offset is a multiple.
    Offset,
    /// A loaded integer is a multiple.
    Loaded,
    /// So is a scalar whose divisors Triton cannot follow, such as a quotient.
    Computed,
    /// An index counts up in aligned runs.
    Contiguous,
    /// An index or a mask is the same within aligned runs.
    Constant,
    /// An index is not scaled by a stride.
    UnitStride,
    /// A loaded index counts up in aligned runs.
    LoadedRuns,
  };

  Kind kind;
  /// What the fact is about. For a constant, it is the first with that number.
  Value value;
  /// The uses of that number that the fact changes.
  SmallVector<OpOperand *> uses = {};
  /// The axis of the runs, and the longest that the arithmetic allows.
  unsigned dim = 0;
  int64_t longestRun = kVectorBytes;

  /// Whether it takes other data, and not only padding or a hint.
  bool rearrangesData() const { return kind >= UnitStride; }
};

/// The scalars and tensors that an access's addresses and mask follow from,
/// nearest first. It ends at whatever is loaded.
SetVector<Value> inputsOf(Operation *access, const ControlFlow &flow);

/// Sorted by kind. A module always gives the same list.
std::vector<Fact> possibleFacts(ModuleOp module, const ControlFlow &flow);

/// `value` before any splats, broadcasts and changes of width.
Value stripRepeatsAndCasts(Value value);
/// The uniform factor of a tile's product or shift. Null if there is none, or
/// if it is known to be negative.
OpOperand *strideOperandOf(Value scaled);
/// What a constant becomes if `fact` is assumed with this multiple.
int64_t paddedNumber(const Fact &fact, int64_t multiple);

/// Changes the copy of the module that `copies` leads to.
void assume(const Fact &fact, int64_t multiple, const IRMapping &copies);

} // namespace triton_ext
