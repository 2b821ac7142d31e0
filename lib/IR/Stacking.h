// Takes a tile apart along its last dimension, and puts it together again, with
// either builder. Triton splits and joins only pairs.
#pragma once

#include "IR/Types.h"
#include "Layout/LinearLayout.h"

namespace triton_ext {

/// `tile[..., 0]`, `tile[..., 1]` and so on.
template <typename Builder>
SmallVector<Value> unstack(Builder &builder, Value tile) {
  Shape shape(shapeOf(tile));
  int64_t count = shape.pop_back_val();
  if (count == 1)
    return {builder.reshape(tile, shape)};
  if (count == 2)
    return SmallVector<Value>(builder.split(tile));
  shape.append({count / 2, 2});
  SmallVector<Value> slices(count);
  for (auto [parity, half] :
       llvm::enumerate(builder.split(builder.reshape(tile, shape))))
    for (auto [index, slice] : llvm::enumerate(unstack(builder, half)))
      slices[2 * index + parity] = slice;
  return slices;
}

/// The reverse.
template <typename Builder>
Value stack(Builder &builder, ArrayRef<Value> slices) {
  if (slices.size() == 2)
    return builder.join(slices[0], slices[1]);
  Shape shape(shapeOf(slices.front()));
  shape.push_back(slices.size());
  if (slices.size() == 1)
    return builder.reshape(slices.front(), shape);
  SmallVector<Value> halves[2];
  for (auto [index, slice] : llvm::enumerate(slices))
    halves[index % 2].push_back(slice);
  Value even = stack(builder, halves[0]), odd = stack(builder, halves[1]);
  return builder.reshape(builder.join(even, odd), shape);
}

} // namespace triton_ext
