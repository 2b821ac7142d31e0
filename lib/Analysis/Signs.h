// Whether integers may be negative. A signed division rounds towards zero, so
// what holds of quotients and remainders depends on it.
//
// Sums and products that step through an array are taken not to overflow: they
// would first leave any array that their type can index.
#pragma once

#include "IR/ControlFlow.h"

namespace triton_ext {

/// From the best case to the worst.
enum class Sign {
  NonNegative,
  /// It depends on an argument, or on what was loaded.
  Unknown,
  /// A subtraction or a negative constant of the kernel's can make it negative.
  VisiblyNegative,
};

class Signs {
public:
  Signs(ModuleOp module, const ControlFlow &flow);

  Sign of(Value value) const { return signs.lookup_or(value, Sign::Unknown); }
  /// That of a division's or remainder's left operand, as the op reads it.
  Sign ofDividend(Operation *op) const;

private:
  Sign compute(Value value) const;
  Sign ofArithmetic(Operation *op) const;
  Sign ofLowerBound(Value sum) const;

  const ControlFlow &flow;
  DenseMap<Value, Sign> signs;
};

/// Whether a sum, product or left shift steps through an array, and is no hash
/// that is meant to overflow: it scales by no more than a tile's size, and adds
/// no huge number.
bool onlySteps(Operation *op);

} // namespace triton_ext
