// The runs of equal elements that a rewrite may rely on: the constancy that
// AxisInfo proves, under stricter assumptions about overflow.
//
// A signed quotient comes in runs only if its dividend is not negative, and a
// sum or product may overflow into its sign. Only steps by tiles are trusted
// not to, since they would first leave any array that 32 bits can index. And
// they are trusted only while the quotient goes straight into an address.
#pragma once

#include "Analysis/AxisInfo.h"

namespace triton_ext {

class EqualRuns {
public:
  explicit EqualRuns(ModuleOp module);

  /// For each dimension, the length of the aligned runs of equal elements.
  Shape of(Value value) const;

private:
  bool hidesOverflow(Operation *op) const;
  void dropUntrusted(Operation *op, AxisInfo::Axes &found) const;

  ControlFlow flow;
  /// The values whose runs hold only if nothing has overflowed.
  SetVector<Value> conditional;
  Signs signs;
  AxisInfo axes;
};

} // namespace triton_ext
