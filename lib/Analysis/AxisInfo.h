// What Triton can prove about each axis of a value. Its lowering vectorises a
// memory access only that far, so the costs have to know it too.
#pragma once

#include "IR/ControlFlow.h"
#include "Layout/LinearLayout.h"

namespace triton_ext {

/// Powers of two. Runs are aligned to their own length within the axis.
struct Axis {
  /// The length of the runs that count up by one.
  int64_t contiguity = 1;
  /// Divides the first value of each such run; in bytes for a pointer.
  int64_t divisibility = 1;
  /// The length of the runs of equal values.
  int64_t constancy = 1;
  bool operator==(const Axis &) const = default;
};

class AxisInfo {
public:
  /// A scalar has one axis.
  using Axes = SmallVector<Axis, 2>;

  AxisInfo(ModuleOp module, const ControlFlow &flow);

  const Axes &of(Value value) const { return facts.at(value); }
  /// The bits of a row-major index on which `value` may depend.
  Basis varyingBits(Value value) const;
  /// The most elements along `dim` that one instruction of `access` can move.
  unsigned maxVector(Operation *access, unsigned dim) const;

private:
  bool update(Value value, Operation *op);
  Axes compute(Value value, Operation *op) const;
  Axes merged(Value value, const Merge &merge) const;
  Axis elementwise(Operation *op, unsigned dim, int64_t size) const;
  Axis operand(Operation *op, unsigned index, unsigned dim, int64_t size) const;

  const ControlFlow &flow;
  DenseMap<Value, Axes> facts;
};

} // namespace triton_ext
