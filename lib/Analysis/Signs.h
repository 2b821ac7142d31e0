// Whether integers may be negative. A signed division rounds towards zero, so
// what holds of quotients and remainders depends on it.
//
// A sum or product may overflow into its sign, as a hash does. It is trusted
// only if it fits its type for the first few hundred programs and iterations.
// An index that overflows later would first run past any array that its type
// can index.
#pragma once

#include "IR/ControlFlow.h"

namespace triton_ext {

/// From the best case to the worst.
enum class Sign {
  NonNegative,
  /// It depends on an argument, or on what was loaded.
  Unknown,
  /// A subtraction or a negative constant can make it negative, but other terms
  /// may make up for that, as in `i + n - shift`, or it is a tile's index.
  PossiblyNegative,
  /// It subtracts from something that starts at zero, as in `i - centre`.
  LikelyNegative,
};

class Signs {
public:
  /// Picks the ops whose results are never proved non-negative.
  using Distrust = function_ref<bool(const Signs &, Operation *)>;

  Signs(ModuleOp module, const ControlFlow &flow, Distrust distrusts = {});

  Sign of(Value value) const { return facts.lookup(value).sign; }
  /// That of a division's or remainder's left operand, as the op reads it.
  Sign ofDividend(Operation *op) const;

private:
  /// The assumed magnitude of a program id, a trip count or an argument.
  static constexpr double kUsualSize = 256;

  struct Facts {
    Sign sign = Sign::Unknown;
    /// Its largest magnitude under that assumption.
    double size = kUsualSize;
  };

  Facts compute(Value value) const;
  Facts ofArithmetic(Operation *op) const;
  Sign ofSum(Value sum) const;

  const ControlFlow &flow;
  DenseMap<Value, Facts> facts;
  /// What the kernel assumes not to be negative.
  DenseSet<Value> assumed;
};

} // namespace triton_ext
