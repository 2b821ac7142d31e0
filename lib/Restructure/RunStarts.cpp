#include "Restructure/RunStarts.h"

#include "IR/ControlFlow.h"
#include "IR/Tags.h"
#include "Observable/Facts.h"

namespace triton_ext {

/// Bounds the new code, and the recursion that makes it.
static constexpr size_t kMaxValues = 512;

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
    Value steps = builder.range(shape[0]);
    steps = builder.multiply(steps, builder.integer(index, length));
    return builder.add(steps, builder.integer(index, rangeStartOf(op)));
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
  Operation *copy = builder.copy(op, operands, shape);
  copy->setLoc(builder.location);
  return copy->getResult(0);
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
