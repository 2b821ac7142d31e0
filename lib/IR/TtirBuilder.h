// Builds TTIR, which has no layouts. As in Triton's language, the operands of
// an elementwise op are broadcast to one shape.
#pragma once

#include "IR/Views.h"

namespace triton_ext {

/// The predicates of `arith.cmpf` that the passes emit.
enum class FloatComparison {
  OrderedEq = 1,
  UnorderedGt = 9,
  UnorderedLt = 11,
  UnorderedNe = 13
};

class TtirBuilder {
public:
  using Values = SmallVector<Value, 4>;

  /// The new ops go before `next`, and take `location`.
  TtirBuilder(Operation *next, Location location)
      : location(location), builder(next) {}

  /// Any op, with its types as they are given.
  Operation *create(StringRef name, ValueRange operands, TypeRange types,
                    ArrayRef<NamedAttribute> properties = {},
                    MutableArrayRef<std::unique_ptr<Region>> regions = {});
  Value createValue(StringRef name, ValueRange operands, Type type,
                    ArrayRef<NamedAttribute> properties = {});
  /// A copy of `op` on other operands, without its hints. Its result, if it has
  /// one, gets `shape`.
  Operation *copy(Operation *op, ValueRange operands, ArrayRef<int64_t> shape);
  Operation *clone(Operation &op, IRMapping &mapping) {
    return builder.clone(op, mapping);
  }

  /// A scalar or a splat of `type`.
  Value constant(Type type, Attribute element);
  Value integer(Type type, int64_t number);
  Value real(Type type, double number);
  Value range(int64_t size);

  /// An op whose result has the element type of its operands.
  Value apply(StringRef name, ValueRange operands);
  /// These take floats or integers.
  Value add(Value a, Value b);
  Value subtract(Value a, Value b);
  Value multiply(Value a, Value b);
  Value addPointer(Value pointer, Value offset);
  Value compare(Comparison how, Value a, Value b);
  Value compare(FloatComparison how, Value a, Value b);
  /// A null condition is true.
  Value select(Value condition, Value a, Value b);
  Value both(Value a, Value b);
  /// The cast `name`, to elements of another type.
  Value cast(StringRef name, Value value, Type element);
  /// Extends or truncates a signed integer.
  Value resize(Value value, Type element);

  /// Takes a scalar, or a tensor of the same rank.
  Value broadcast(Value value, ArrayRef<int64_t> shape);
  Value expand(Value value, unsigned axis);
  Value reshape(Value value, ArrayRef<int64_t> shape);
  Value transpose(Value tile, ArrayRef<unsigned> order);
  /// Stacking.h has these two for more than a pair.
  Values split(Value tile);
  Value join(Value a, Value b);
  /// Keeps the shape.
  Value reshapeInAnyOrder(Value tile);
  /// Reduces by the binary op `combiner`.
  Value reduce(StringRef combiner, Value tile, unsigned axis);

  /// `body` takes the induction variable and the carried values.
  Operation *loop(Value lower, Value upper, Value step, ValueRange initial,
                  function_ref<Values(Value, ValueRange)> body);
  Operation *branch(Value condition, function_ref<Values()> taken,
                    function_ref<Values()> otherwise);

  Location location;

private:
  Values broadcastTogether(ValueRange operands);
  Value compareBy(StringRef name, int64_t predicate, Value a, Value b);
  /// A region of one block, which ends in `terminator`.
  std::unique_ptr<Region> region(TypeRange arguments, StringRef terminator,
                                 function_ref<Values(ValueRange)> body);

  OpBuilder builder;
};

/// The type of `shape` with the elements of `type`; a scalar if that is empty.
Type withShape(Type type, ArrayRef<int64_t> shape);

} // namespace triton_ext
