// Builds ops whose layouts are consistent. The next run of assign-layouts
// chooses them again.
#pragma once

#include "IR/Layouts.h"
#include "mlir/IR/Builders.h"

namespace triton_ext {

class TileBuilder {
public:
  /// The new ops go before `next`, and take `location`.
  TileBuilder(Layouts &layouts, Operation *next, Location location)
      : layouts(layouts), builder(next), location(location) {}

  Value create(StringRef name, ValueRange operands, Type type,
               ArrayRef<NamedAttribute> properties = {});
  /// A copy of an op of one result, without its hints.
  Value copy(Operation *op, ValueRange operands, Type type);
  /// A tensor whose elements are all `element`.
  Value constant(Type type, Attribute element);
  Value integers(Type type, int64_t number);

  /// `start`, `start + step` and so on.
  Value range(RankedTensorType type, int64_t start, int64_t step);
  Value splat(Value scalar, Type type);
  /// Of floats or of integers.
  Value multiply(Value a, Value b);
  Value apply(StringRef name, Value a, Value b) {
    return create(name, {a, b}, a.getType());
  }
  Value isBelow(Value tile, int64_t number);
  /// Gives `value` itself if it is a scalar or has that layout.
  Value convert(Value value, const Layout *layout);
  /// These keep each element in its thread.
  Value reshape(Value value, ArrayRef<int64_t> shape);
  Value transpose(Value tile, ArrayRef<unsigned> order);
  SmallVector<Value, 2> split(Value tile);
  Value join(Value a, Value b);
  Value gather(Value source, Value indices, unsigned axis);
  /// Combines along `axis` as the reduce `model` does.
  Value reduce(Operation *model, Value tile, unsigned axis);
  /// Inserts a dimension of one at `axis`, for a result in `layout`.
  Value expand(Value value, unsigned axis, const Layout *layout);
  /// Repeats `value` along its dimensions of one, for a result in `layout`.
  Value broadcast(Value value, const Layout *layout);
  /// Repeats each element along `dim` to fill a tile in `layout`.
  Value repeat(Value value, unsigned dim, const Layout *layout);

  Type typeIn(Value value, const Layout *layout) const;

private:
  Layouts &layouts;
  OpBuilder builder;
  Location location;
};

} // namespace triton_ext
