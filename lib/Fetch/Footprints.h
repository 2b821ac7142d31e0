// The bytes that a loop's accesses touch, as code that runs ahead of the loop.
//
// An address is taken apart into a constant plus indices times strides, all of
// them run-time values. The indices are the iteration, the axes of the tile,
// and quotients, remainders and extremes of such sums. That is exact modulo the
// width of each integer. So wherever one is widened or ordered, a condition
// says that it has not wrapped.
#pragma once

#include "Fetch/PlainLoop.h"
#include "Fetch/Scalars.h"

#include <map>

namespace triton_ext {

/// An index is less than 2 to this power, so that no sum of terms overflows.
constexpr unsigned kIndexBits = 22;

class Footprints {
public:
  /// `lastIteration` counts from zero, and must be within `kIndexBits`.
  Footprints(Scalars &scalars, ForOp loop, Value lastIteration)
      : scalars(scalars), loop(loop), lastIteration(lastIteration) {}

  /// Whether the addresses of `access` are such a sum.
  bool isKnown(const LoopAccess &access) { return bool(footprintOf(access)); }

  /// Notes the condition under which two known accesses share no byte at all.
  void requireApart(const LoopAccess &a, const LoopAccess &b);
  /// The same for `write`, and only the later runs of `access`.
  void requireApartFromLater(const LoopAccess &write, const LoopAccess &access);
  /// Whether all that was required holds.
  Value allHold();

private:
  using Conditions = llvm::SmallSetVector<Value, 4>;
  /// The other indices are the axes of the tensor.
  enum Index : int { kIteration = -1, kUnrelated = -2 };

  struct Term {
    int index;
    Value stride;
    /// The index runs from zero to this.
    Value last;
  };
  struct Sum {
    Value constant;
    SmallVector<Term, 3> terms = {};
    Conditions conditions = {};
  };
  /// Both ends belong to it.
  struct Range {
    Value low, high;
  };
  struct Footprint {
    /// In the first iteration, and in all of them.
    Range first, whole;
    /// From one iteration to the next.
    Value stride;
    Conditions conditions;
  };

  const std::optional<Footprint> &footprintOf(const LoopAccess &access);
  void narrow(Sum &address, Value mask, Dims axes);

  std::optional<Sum> sumOf(Value value);
  std::optional<Sum> decompose(Value value);
  std::optional<Sum> ofArithmetic(Operation *op);
  std::optional<Sum> ofBounded(Operation *op);
  std::optional<Sum> ofCarried(BlockArgument carried);
  /// The same with the condition that it equals `value` read as signed.
  std::optional<Sum> exactSumOf(Value value);
  /// What `op` adds to its first operand.
  std::optional<Sum> incrementOf(BinaryOp op);

  Sum plus(Sum a, const Sum &b);
  Sum times(Sum sum, Value factor);
  /// Adds the conditions under which it has no overflow to `sum`.
  Range rangeOf(Sum &sum);
  Range widen(Range range, Value reach);
  Value areApart(Range a, Range b);
  /// Also requires the conditions of both.
  Value areApart(const Footprint &a, const Footprint &b);

  Scalars &scalars;
  ForOp loop;
  Value lastIteration;
  DenseMap<Value, std::optional<Sum>> sums;
  std::map<Operation *, std::optional<Footprint>> footprints;
  Conditions required;
};

} // namespace triton_ext
