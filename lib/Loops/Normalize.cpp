#include "Loops/Normalize.h"

#include "IR/ControlFlow.h"
#include "IR/DeadCode.h"
#include "IR/Tags.h"
#include "IR/TtirBuilder.h"
#include "Loops/TiledLoop.h"

namespace triton_ext {
namespace {

constexpr int64_t kMaxBound = 1 << 30;

/// The `B` of a loop that counts tiles from zero, and uses its count only as
/// `i * B`. Zero for any other loop.
int64_t tileCountedBy(ForOp loop) {
  if (constantOf(loop.getLowerBound()) != 0 ||
      constantOf(loop.getStep()) != 1 || attributeOf(loop, "unsignedCmp"))
    return 0;
  int64_t width = 0;
  // The loop may only step its pointers, and not use its count at all.
  if (auto tiles = BinaryOp::match(loop.getUpperBound(), Arithmetic::Div))
    width = constantOf(tiles.getRhs()).value_or(0);
  for (Operation *user : loop.getInductionVar().getUsers()) {
    int64_t factor = arithmeticOf(user) == Arithmetic::Mul
                         ? constantOf(user->getOperand(1)).value_or(0)
                         : 0;
    if (!factor || (width && factor != width))
      return 0;
    width = factor;
  }
  return width > 1 && width <= kMaxBound && llvm::isPowerOf2_64(width) ? width
                                                                       : 0;
}

/// A length that takes as many tiles as the loop has iterations, or null. A
/// constant one is that of the loop's mask, if it has one.
Value lengthOf(ForOp loop, int64_t width, TtirBuilder &builder) {
  Value count = loop.getUpperBound();
  if (std::optional<int64_t> tiles = constantOf(count)) {
    if (*tiles < 1 || *tiles > kMaxBound / width)
      return {};
    int64_t length = *tiles * width;
    for (Operation *op : opsInOrder(loop))
      for (Value operand : op->getOperands())
        if (int64_t bound = constantOf(operand).value_or(0);
            bound > (*tiles - 1) * width && bound > width && bound < length)
          length = bound;
    return builder.integer(count.getType(), length);
  }
  auto quotient = BinaryOp::match(count, Arithmetic::Div);
  if (!quotient || isUnsigned(quotient) ||
      constantOf(quotient.getRhs()) != width)
    return {};
  auto padded = BinaryOp::match(quotient.getLhs(), Arithmetic::Add);
  return padded && constantOf(padded.getRhs()) == width - 1 ? padded.getLhs()
                                                            : Value();
}

void stepByTiles(ForOp loop) {
  int64_t width = tileCountedBy(loop);
  TtirBuilder builder(loop, withoutTags(loop->getLoc()));
  Value length = width ? lengthOf(loop, width, builder) : Value();
  if (!length)
    return;
  loop->setOperand(1, length);
  loop->setOperand(2, builder.integer(length.getType(), width));
  Value start = loop.getInductionVar();
  for (Operation *product : llvm::to_vector(start.getUsers()))
    product->getResult(0).replaceAllUsesWith(start);
}

/// What `increment` is for each position of a tile of `width`: a scalar from
/// outside the loop, or null.
Value strideOf(Value increment, TiledLoop &tiled, TtirBuilder &builder) {
  Value scalar = stripRepeats(increment);
  if (std::optional<int64_t> number = constantOf(scalar))
    return *number % tiled.width ? Value()
                                 : builder.integer(getElementTypeOrSelf(scalar),
                                                   *number / tiled.width);
  auto product = BinaryOp::match(scalar, Arithmetic::Mul);
  return product && !isTensor(scalar) && !tiled.contains(product.getLhs()) &&
                 constantOf(product.getRhs()) == tiled.width
             ? product.getLhs()
             : Value();
}

/// Computes from the induction variable what the loop only steps along.
void replaceCounters(ForOp loop) {
  std::optional<TiledLoop> tiled = TiledLoop::match(loop);
  if (!tiled)
    return;
  TtirBuilder builder(&loop.getBody()->front(), withoutTags(loop->getLoc()));
  for (BlockArgument counter : loop.getRegionIterArgs()) {
    auto [initial, yielded] = sourcesOf(counter);
    bool isPointer = holdsPointers(counter.getType());
    auto step = BinaryOp::match(
        yielded->get(), isPointer ? Arithmetic::AddPointer : Arithmetic::Add);
    if (!step || step.getLhs() != counter ||
        integerWidthOf(step.getRhs()) < 32 ||
        !loop.getTiedLoopResult(counter).use_empty())
      continue;
    Value stride = strideOf(step.getRhs(), *tiled, builder);
    if (!stride)
      continue;
    // An integer wraps as it did, but a pointer's steps may add up to more.
    Type type = isPointer && constantOf(stride) != 1
                    ? IntegerType::get(loop->getContext(), 64)
                    : stride.getType();
    Value distance = loop.getInductionVar();
    if (constantOf(loop.getLowerBound()) != 0)
      distance = builder.subtract(distance, loop.getLowerBound());
    if (isPointer && integerWidthOf(distance) == 64)
      type = distance.getType();
    std::optional<int64_t> number = constantOf(stride);
    Value offset = builder.resize(distance, type);
    if (number != 1)
      offset = builder.multiply(offset, number ? builder.integer(type, *number)
                                               : builder.resize(stride, type));
    counter.replaceAllUsesWith(
        builder
            .copy(step,
                  {initial->get(), builder.broadcast(offset, shapeOf(counter))},
                  shapeOf(counter))
            ->getResult(0));
  }
}

} // namespace

bool mayBeTiled(ForOp loop) {
  return TiledLoop::match(loop) || tileCountedBy(loop);
}

bool mayHaveTiledLoop(ModuleOp module) {
  return llvm::any_of(opsOfType<ForOp>(module), mayBeTiled);
}

void normalizeLoops(ModuleOp module) {
  for (ForOp loop : opsOfType<ForOp>(module))
    if (opsOfType<ForOp>(loop).size() == 1) {
      stepByTiles(loop);
      replaceCounters(loop);
    }
  eraseDeadCode(module);
}

} // namespace triton_ext
