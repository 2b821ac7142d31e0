// Contiguity, divisibility and constancy, in two modes: what Triton's AxisInfo
// believes, and what is proved. Triton vectorises an access as far as it
// believes, and computes once the elements that it believes to be equal.
//
// Triton's analysis is unsound. It trusts hints, takes quotients and remainders
// of negative numbers to come in runs, forgets a load's fill value, and keeps
// the alignment of a contiguous run across some ops that split it.
#pragma once

#include "Analysis/Signs.h"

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

/// The hint that sets each member.
constexpr std::pair<StringLiteral, int64_t Axis::*> kAxisHints[] = {
    {kContiguity, &Axis::contiguity},
    {kDivisibility, &Axis::divisibility},
    {kConstancy, &Axis::constancy}};

/// The step within a contiguous run: the pointee's size for a pointer, or one.
int64_t unitOf(Value value);

class AxisInfo {
public:
  /// A scalar has one axis.
  using Axes = SmallVector<Axis, 2>;

  /// Takes a value and what Triton believes of it, and may correct that.
  using Corrector = function_ref<void(const AxisInfo &, Value, Axes &)>;

  /// At least what Triton believes. A test compares the two.
  AxisInfo(ModuleOp module, const ControlFlow &flow, Corrector correct = {});
  /// What is proved.
  AxisInfo(ModuleOp module, const ControlFlow &flow, const Signs &signs,
           Corrector correct = {});

  const Axes &of(Value value) const { return facts.at(value); }
  /// The bits of a row-major index on which `value` may depend.
  Basis varyingBits(Value value) const;
  /// The most elements along `dim` that one instruction of `access` can move.
  unsigned maxVector(Operation *access, unsigned dim) const;

private:
  void solve(ModuleOp module, Corrector correct);
  bool update(Value value, Operation *op, Corrector correct);
  Axes compute(Value value, Operation *op) const;
  Axes merged(Value value, const Merge &merge) const;
  Axis elementwise(Operation *op, unsigned dim, int64_t size) const;
  Axis quotient(Operation *op, Axis a, Axis b, int64_t size) const;
  Axes reshaped(Value source, ArrayRef<int64_t> shape) const;
  Axis along(Value value, unsigned dim, int64_t size) const;

  const ControlFlow &flow;
  /// Null for Triton's beliefs.
  const Signs *signs = nullptr;
  unsigned host;
  DenseMap<Value, Axes> facts;
  /// The merges that some source has reached.
  DenseSet<Value> reached;
};

} // namespace triton_ext
