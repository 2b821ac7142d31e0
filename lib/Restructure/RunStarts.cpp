#include "Restructure/RunStarts.h"

#include "IR/ControlFlow.h"
#include "IR/Tags.h"
#include "Observable/Facts.h"

namespace triton_ext {

/// Bounds the new code, and the recursion that makes it.
static constexpr size_t kMaxValues = 512;

static bool isSplat(Value value) {
  return !isTensor(value) || constantAttrOf(value) ||
         kindOf(value.getDefiningOp()) == OpKind::Splat;
}

static Value scalarOf(TtirBuilder &builder, Value splat) {
  if (!isTensor(splat))
    return splat;
  if (Attribute element = constantAttrOf(splat))
    return builder.constant(getElementTypeOrSelf(splat), element);
  return splat.getDefiningOp()->getOperand(0);
}

Value RunStarts::of(Value tile, unsigned dim) {
  if (!isTensor(tile) || shapeOf(tile)[dim] == 1)
    return tile;
  // A value that depends on itself finds null here.
  auto [entry, isNew] = starts.try_emplace({tile, dim});
  if (!isNew || starts.size() > kMaxValues)
    return entry->second;
  Operation *op = tile.getDefiningOp();
  Value found = op ? compute(op, dim) : carry(cast<BlockArgument>(tile), dim);
  return starts[{tile, dim}] = found;
}

Value RunStarts::compute(Operation *op, unsigned dim) {
  using enum OpKind;
  OpKind kind = kindOf(op);
  Value tile = op->getResult(0);
  Shape shape(shapeOf(tile));
  shape[dim] /= length;
  TtirBuilder builder(op, withoutTags(op->getLoc()));
  if (constantAttrOf(tile))
    return builder.broadcast(tile, shape);
  if (kind == MakeRange) {
    Type index = getElementTypeOrSelf(tile);
    Value start = builder.integer(index, rangeStartOf(op));
    if (shape[0] == 1)
      return builder.broadcast(start, shape);
    Value steps = builder.range(shape[0]);
    return builder.add(builder.multiply(steps, builder.integer(index, length)),
                       start);
  }
  if (reliesOnUnprovedFact(op) || (arithmeticOf(op) == Arithmetic::Other &&
                                   !repeatsElements(op) && kind != Trans))
    return {};

  unsigned from = kind == Trans        ? transposeOrderOf(op)[dim]
                  : kind == ExpandDims ? dim - (dim > axisOf(op))
                                       : dim;
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return of(operand, from); });
  if (llvm::is_contained(operands, Value()))
    return {};
  // Triton's front end does arithmetic on splats in scalars. On ROCm,
  // Triton 3.6 aborts on a splat of pointers plus a splat of offsets.
  bool isScalar = llvm::all_of(operands, isSplat);
  if (isScalar) {
    for (Value &operand : operands)
      operand = scalarOf(builder, operand);
    if (arithmeticOf(op) == Arithmetic::Other)
      return builder.broadcast(operands.front(), shape);
  }
  Operation *copy = builder.copy(op, operands, isScalar ? Shape() : shape);
  copy->setLoc(builder.location);
  return builder.broadcast(copy->getResult(0), shape);
}

Value RunStarts::carry(BlockArgument carried, unsigned dim) {
  if (!ForOp::owning(carried))
    return {};
  auto [first, next] = sourcesOf(carried);
  auto update = next->get().getDefiningOp<BinaryOp>();
  if (!update || update.getLhs() != carried)
    return {};
  Value initial = of(first->get(), dim), step = of(update.getRhs(), dim);
  if (!initial || !step)
    return {};
  ForOp loop = ForOp::owning(carried);
  Value own = loop.getBody()->addArgument(initial.getType(), carried.getLoc());
  Operation *advance = TtirBuilder(update, update->getLoc())
                           .copy(update, {own, step}, shapeOf(own));
  advance->setLoc(withoutTags(update->getLoc()));
  appendSources(loop, initial, advance->getResult(0));
  recreateWithResults(loop, SmallVector<Value>(loop->getResults()));
  return own;
}

} // namespace triton_ext
