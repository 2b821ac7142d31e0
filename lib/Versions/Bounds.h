// Shows by a run-time test that every element of an index, masked or not and in
// every iteration, lies in [0, 2^31).
//
// The index must be made of scalars that are known at the kernel's start,
// ranges and induction variables, by ops that keep such numbers non-negative.
// The test checks the signs of those scalars, and computes an upper bound in 64
// bits. The factors of a product are checked first, so that bound cannot
// overflow itself. Where the test may not read a program id, the bound holds
// for the whole grid.
#pragma once

#include "Versions/RunTimeTest.h"

namespace triton_ext {

class Bounds {
public:
  explicit Bounds(RunTimeTest &test) : test(test) {}

  bool canBound(Value index);
  /// Whether it is a sum or product whose bound also shows that it does not
  /// overflow. A scalar may instead be checked as it is.
  bool boundsOperands(Value index);

  /// Takes an index that `canBound`.
  void require(Value index) { checkedUpperBound(index); }
  /// Adds all that was required to the test, as one comparison.
  void finish();

private:
  bool computeCanBound(Value index);
  Value upperBound(Value index);
  Value computeUpperBound(Value index);
  Value lastProgram(Operation *programId);
  Value quotientBound(Value quotient, Value dividend, Value divisor);
  Value checkedUpperBound(Value index) { return check(upperBound(index)); }
  void requirePositive(Value scalar);
  Value check(Value number);
  Value wide(int64_t number);

  RunTimeTest &test;
  DenseMap<Value, bool> boundable;
  DenseMap<Value, Value> upperBounds;
  /// Each must lie in [0, 2^31).
  SetVector<Value> checked;
};

} // namespace triton_ext
