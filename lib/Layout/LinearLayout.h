// A linear layout says which tensor element each register, lane, warp and block
// holds. Every bit of those four indices has a basis, and the element's
// row-major index is the XOR of the bases whose bits are set.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace triton_ext {

using llvm::ArrayRef;
using llvm::SmallVector;

/// Tensor dimensions, each a power of two.
using Shape = SmallVector<int64_t, 4>;
/// A row-major element index. Zero means that the bit only replicates.
using Basis = uint32_t;
using Bases = SmallVector<Basis, 8>;

/// The number of bits in a row-major index into `shape`.
unsigned indexBits(ArrayRef<int64_t> shape);
/// The row-major distance between neighbours along `dim`.
Basis strideOf(ArrayRef<int64_t> shape, unsigned dim);
/// The bits of a row-major index that belong to `dim`.
Basis maskOf(ArrayRef<int64_t> shape, unsigned dim);
/// The dimension that holds the lowest set bit of `basis`.
unsigned dimOf(ArrayRef<int64_t> shape, Basis basis);
/// Moves an index into `shape` to the tensor whose dimension i is `order[i]`.
Basis transposeIndex(ArrayRef<int64_t> shape, ArrayRef<unsigned> order,
                     Basis index);
/// How many of `bases` touch `mask`.
unsigned countBases(ArrayRef<Basis> bases, Basis mask = ~0u);

/// The bits that any of `bases` has.
Basis unionOf(ArrayRef<Basis> bases);

struct LinearLayout {
  Shape shape;
  Bases reg, lane, warp, block;

  bool operator==(const LinearLayout &other) const = default;

  /// Distinct elements in one thread.
  unsigned elementsPerThread() const { return 1u << countBases(reg); }
  /// How many warps hold each element.
  unsigned warpCopies() const { return 1u << (warp.size() - countBases(warp)); }
  /// How many threads of a block hold each element.
  unsigned threadCopies() const {
    return warpCopies() << (lane.size() - countBases(lane));
  }
  bool hasDuplicateRegisters() const { return countBases(reg) != reg.size(); }
  bool isReplicated() const {
    return threadCopies() > 1 || hasDuplicateRegisters();
  }
  /// Whether every row-major index is in the same warps in both layouts.
  bool sameWarps(const LinearLayout &other) const;
  /// Whether every row-major index is in the same threads in both layouts.
  bool sameThreads(const LinearLayout &other) const;
  /// Whether the tensor has an element for every thread.
  bool fillsBlock() const {
    return indexBits(shape) >= lane.size() + warp.size();
  }
  /// The dimension along which a thread's registers, or else lanes, are
  /// contiguous.
  unsigned contiguousDim() const;
  /// How many neighbours along `dim` sit in a thread's first registers.
  unsigned runAlong(unsigned dim) const;

  LinearLayout withoutDuplicateRegisters() const;
  LinearLayout reshaped(ArrayRef<int64_t> newShape) const;
  LinearLayout transposed(ArrayRef<unsigned> order) const;
  /// Doubles `dim`: each element becomes two, held in the first register bit.
  LinearLayout unpacked(unsigned dim) const;
  /// The reverse, if the first register bit holds such pairs.
  std::optional<LinearLayout> packed(unsigned dim) const;
  /// Appends a dimension of two, held in the first register bit.
  LinearLayout joined() const;
  /// Drops a last dimension of two, if each thread holds both of its halves.
  std::optional<LinearLayout> split() const;
};

} // namespace triton_ext
