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

  /// `start`, `start + step` and so on.
  Value range(RankedTensorType type, int64_t start, int64_t step);
  Value splat(Value scalar, Type type);
  /// Of floats or of integers.
  Value multiply(Value a, Value b);
  /// Gives `value` itself if it is a scalar or has that layout.
  Value convert(Value value, const Layout *layout);
  /// Keeps each element in its thread.
  Value reshape(Value value, ArrayRef<int64_t> shape);
  /// Combines along `axis` as the reduce `model` does.
  Value reduce(Operation *model, Value tile, unsigned axis);
  /// Inserts a dimension of one at `axis`, for a result in `layout`.
  Value expand(Value value, unsigned axis, const Layout *layout);
  /// Repeats each element along `dim` to fill a tile in `layout`.
  Value repeat(Value value, unsigned dim, const Layout *layout);

private:
  Type typeIn(Value value, const Layout *layout) const;

  Layouts &layouts;
  OpBuilder builder;
  Location location;
};

} // namespace triton_ext
