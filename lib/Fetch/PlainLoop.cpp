#include "Fetch/PlainLoop.h"

#include "Analysis/Frequencies.h"
#include "IR/Dependencies.h"
#include "IR/Memory.h"
#include "Loops/Eligibility.h"
#include "Loops/TiledLoop.h"
#include "Observable/Trees.h"

namespace triton_ext {
namespace {

bool isPlain(Operation *op) {
  using enum OpKind;
  if (isComputation(op) || isAssume(op) ||
      llvm::is_contained({If, Yield, Barrier}, kindOf(op)))
    return true;
  if (isAtomic(op))
    return LoopAccess::of(op) && reducesIntoMemory(op) && !ordersMemory(op);
  return LoopAccess::of(op) && !isUnrepeatable(op);
}

/// What `bound` is computed from, constants aside.
DenseSet<Value> inputsOf(Value bound) {
  auto combines = [](Operation *op) {
    return kindOf(op) == OpKind::Elementwise && op->getNumOperands();
  };
  DenseSet<Value> inputs;
  for (Value part : dependenciesOf(bound, combines))
    if (!combines(part.getDefiningOp()) && !constantOf(part))
      inputs.insert(part);
  return inputs;
}

/// LLVM fuses a product only within a basic block. If it unrolls just one of
/// the loop's versions in full, only that one fuses across these borders.
bool mayFuseOnceUnrolled(ForOp loop) {
  if (inputsOf(loop.getLowerBound()) != inputsOf(loop.getUpperBound()))
    return false;
  auto productIn = [](Value value) {
    return productBehind(stripRepeats(value));
  };
  auto isInvariantProduct = [&](Value value) {
    Operation *product = productIn(value);
    return product && llvm::none_of(product->getOperands(), [&](Value factor) {
             return isInside(loop, factor);
           });
  };
  return llvm::any_of(loop->getOperands(), productIn) ||
         llvm::any_of(loop.getBody()->back().getOperands(), productIn) ||
         llvm::any_of(opsInOrder(loop), [&](Operation *op) {
           return (isFloatSum(op) || isa<ReduceOrScanOp>(op)) &&
                  llvm::any_of(op->getOperands(), isInvariantProduct);
         });
}

/// LLVM fuses one of two such products, by the order of the loads behind them.
/// Their other users would show which.
bool addsTwoSharedProducts(Operation *op) {
  return isFloatSum(op) && llvm::all_of(op->getOperands(), [](Value operand) {
           Operation *product = productBehind(operand);
           return product && !product->hasOneUse();
         });
}

bool isKnownToBeShort(ForOp loop) {
  auto first = constantOf(loop.getLowerBound()),
       end = constantOf(loop.getUpperBound()),
       step = constantOf(loop.getStep());
  return first && end && step &&
         double(*end) - *first <= double(*step) * (kMinTestedTrips - 1);
}

/// Whether all of a block's threads reach `loop` together.
bool runsInWholeBlock(ForOp loop) {
  using enum OpKind;
  Operation *outer = loop->getParentOp();
  while (llvm::is_contained({For, While, If}, kindOf(outer)))
    outer = outer->getParentOp();
  return kindOf(outer) == Func;
}

std::optional<PlainLoop> match(ForOp loop) {
  // A loop's attributes are its author's own plan for it.
  if (!meaningOf(loop).empty() || integerWidthOf(loop.getStep()) < 32 ||
      isKnownToBeShort(loop) || !runsInWholeBlock(loop) ||
      isInSlowVersion(loop))
    return std::nullopt;
  std::vector<Operation *> ops = opsInOrder(loop);
  if (ops.size() > kMaxCopiedOps || !llvm::all_of(ops, isPlain) ||
      llvm::any_of(ops, addsTwoSharedProducts) || mayFuseOnceUnrolled(loop))
    return std::nullopt;
  PlainLoop plain{loop, {}};
  for (Operation *op : ops)
    if (std::optional<LoopAccess> access = LoopAccess::of(op))
      plain.accesses.push_back(*access);
  return plain;
}

} // namespace

std::optional<LoopAccess> LoopAccess::of(Operation *op) {
  if (auto access = dyn_cast<AccessOp>(op)) {
    auto load = dyn_cast<LoadOp>(op);
    return LoopAccess{op,
                      access.getPtr(),
                      {},
                      access.getMask(),
                      load ? load.getOther() : Value(),
                      pointeeBytes(access.getPtr().getType())};
  }
  if (!isNamed(op, {"amdg.buffer_load", "amdg.buffer_store",
                    "amdg.buffer_atomic_rmw"}))
    return std::nullopt;
  AddressOperands address = addressOperandsOf(op);
  Value last = op->getOperands().back();
  bool hasOther = globalEffectOf(op) == Effect::Reads && address.mask &&
                  last != address.mask;
  return LoopAccess{op,
                    address.tensor,
                    address.base,
                    address.mask,
                    hasOther ? last : Value(),
                    address.elementBytes};
}

bool LoopAccess::bypassesL1() const {
  constexpr int64_t kCacheGlobally = 3, kWriteThrough = 6;
  // From Triton 3.9, the modifier is a part of a policy.
  if (auto policy =
          dyn_cast_or_null<OpaqueAttr>(attributeOf(op, "cachePolicy")))
    return policy.getAttrData().contains("cache_modifier = cg") ||
           policy.getAttrData().contains("cache_modifier = wt");
  std::optional<int64_t> modifier = integerOf(op, "cache");
  return modifier == kCacheGlobally || modifier == kWriteThrough;
}

uint64_t bytesOf(ArrayRef<LoopAccess> accesses) {
  uint64_t bytes = 0;
  for (const LoopAccess &access : accesses)
    bytes += uint64_t(access.elementBytes)
             << indexBits(shapeOf(access.address));
  return bytes;
}

SmallVector<PlainLoop, 0> findPlainLoops(ModuleOp module) {
  SmallVector<ForOp> loops = opsOfType<ForOp>(module);
  if (loops.empty() || !llvm::hasSingleElement(*module.getBody()) ||
      integerOf(module, "ttg.num-ctas") > 1 ||
      llvm::any_of(opsInOrder(module), [](Operation *op) {
        return isMatmul(op) || llvm::any_of(op->getResults(), isBuffer);
      }))
    return {};
  SmallVector<PlainLoop, 0> found;
  for (ForOp loop : loops)
    if (std::optional<PlainLoop> plain = match(loop))
      found.push_back(std::move(*plain));
  return found;
}

bool isInSlowVersion(Operation *op) {
  for (; op->getParentOp(); op = op->getParentOp())
    if (op->getParentOp()->hasAttr(kVersionsAttribute) &&
        op->getParentRegion()->getRegionNumber())
      return true;
  return false;
}

bool isInside(ForOp loop, Value value) {
  // A region that is still being written has no op.
  Operation *owner = value.getParentBlock()->getParentOp();
  return owner && loop->isAncestor(owner);
}

bool mayRunEarly(Operation *op) {
  using enum OpKind;
  return llvm::is_contained({Constant, MakeRange, Splat, ExpandDims, Broadcast,
                             Convert, Elementwise},
                            kindOf(op)) &&
         infoOf(op).cost < CostClass::Special && op->getNumResults() == 1 &&
         !isa<FloatType>(getElementTypeOrSelf(op->getResult(0)));
}

} // namespace triton_ext
