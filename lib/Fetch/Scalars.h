// Writes the arithmetic of a loop's run-time test, in 64-bit integers. It folds
// and shares as it goes, since no pass of Triton's cleans up after it.
#pragma once

#include "IR/TtirBuilder.h"

namespace triton_ext {

class Scalars {
public:
  /// `builder` must write ahead of `loop`.
  Scalars(TtirBuilder &builder, ForOp loop) : builder(builder), loop(loop) {}

  Value number(int64_t value);
  /// An integer or address of the kernel, widened with its sign. It is null
  /// unless `scalar` is the same in every iteration, and can be had earlier.
  Value read(Value scalar);

  /// These wrap.
  Value add(Value a, Value b);
  Value subtract(Value a, Value b);
  Value multiply(Value a, Value b);
  Value min(Value a, Value b);
  Value max(Value a, Value b);
  /// Right if `a` is not negative, `b` is positive, and both fit 32 bits.
  Value divide(Value a, Value b);

  Value isLess(Value a, Value b) { return compare(Comparison::Lt, a, b); }
  Value isAtMost(Value a, Value b) { return compare(Comparison::Le, a, b); }
  Value isEqual(Value a, Value b) { return compare(Comparison::Eq, a, b); }
  /// Whether `value` is a signed integer of that width.
  Value fits(Value value, unsigned bits);
  Value both(Value a, Value b);
  Value either(Value a, Value b);
  Value truth(bool isTrue);

private:
  Value hoist(Value scalar);
  Value compare(Comparison how, Value a, Value b);
  /// A width that `value` is sure to fit.
  unsigned widthOf(Value value) const { return widths.lookup_or(value, 64); }
  Value once(StringRef name, Value a, Value b, function_ref<Value()> write);
  Value apply(StringRef name, Value a, Value b, unsigned width);

  TtirBuilder &builder;
  ForOp loop;
  DenseMap<Value, Value> hoisted;
  DenseMap<Value, unsigned> widths;
  DenseMap<Attribute, Value> constants;
  DenseMap<std::tuple<StringRef, Value, Value>, Value> written;
};

} // namespace triton_ext
