#include "Fetch/WaitingLoop.h"

#include "IR/Memory.h"
#include "Loops/Normalize.h"
#include "Loops/TiledLoop.h"
#include "Observable/Trees.h"

namespace triton_ext {
namespace {

/// The loop is copied, and the analyses recurse along its values.
constexpr size_t kMaxOps = 2000;
constexpr StringLiteral kSegments = "operandSegmentSizes";

/// Whether `op` can neither tell a load that is early, nor guard one.
bool letsLoadsPass(Operation *op) {
  using enum OpKind;
  if (isComputation(op) || isAssume(op) ||
      llvm::is_contained({If, Yield, Barrier}, kindOf(op)))
    return true;
  if (isAtomic(op))
    return LoopAccess::of(op) && reducesIntoMemory(op) && !ordersMemory(op);
  return LoopAccess::of(op) && !isUnrepeatable(op);
}

/// LLVM fuses a product only within a basic block. If it unrolls just one of
/// the loop's versions in full, only that one fuses across these borders.
bool mayFuseOnceUnrolled(ForOp loop) {
  if (!constantOf(loop.getLowerBound()) || !constantOf(loop.getUpperBound()))
    return false;
  auto isProduct = [](Value value) {
    return productBehind(stripRepeats(value));
  };
  return llvm::any_of(loop.getBody()->back().getOperands(), isProduct) ||
         llvm::any_of(opsInOrder(loop), [&](Operation *op) {
           return (op == loop || isFloatSum(op) || isa<ReduceOrScanOp>(op)) &&
                  llvm::any_of(op->getOperands(), [&](Value operand) {
                    Operation *product = isProduct(operand);
                    return product &&
                           llvm::none_of(product->getOperands(),
                                         [&](Value factor) {
                                           return isInside(loop, factor);
                                         });
                  });
         });
}

bool isKnownToBeShort(ForOp loop) {
  auto first = constantOf(loop.getLowerBound()),
       end = constantOf(loop.getUpperBound()),
       step = constantOf(loop.getStep());
  return first && end && step &&
         double(*end) - *first <= double(*step) * (kMinFetchedTrips - 1);
}

/// Whether all of a block's threads reach `loop` together.
bool runsInWholeBlock(ForOp loop) {
  using enum OpKind;
  Operation *outer = loop->getParentOp();
  while (llvm::is_contained({For, While, If}, kindOf(outer)))
    outer = outer->getParentOp();
  return kindOf(outer) == Func;
}

/// Whether `value`, which may be null, is computed from the loop's arguments.
bool moves(ForOp loop, Value value) {
  SetVector<Value> parts;
  if (value)
    parts.insert(value);
  for (size_t i = 0; i < parts.size(); ++i)
    if (Operation *op = parts[i].getDefiningOp(); op && loop->isAncestor(op))
      parts.insert_range(op->getOperands());
    else if (ForOp::owning(parts[i]) == loop)
      return true;
  return false;
}

bool dependsOnGrid(ForOp loop) {
  SetVector<Value> parts(llvm::from_range, loop->getOperands().take_front(3));
  for (size_t i = 0; i < parts.size(); ++i) {
    Operation *op = parts[i].getDefiningOp();
    if (isProgramId(op) || isNumPrograms(op))
      return true;
    if (op)
      parts.insert_range(op->getOperands());
  }
  return false;
}

/// Whether the loop only reduces or only maps the tiles of its block's row.
/// Such a kernel has a block for each row, and those hide each other's waits.
bool sweepsOneRow(const WaitingLoop &waiting) {
  ForOp loop = waiting.loop;
  bool combines = !opsOfType<ReduceOrScanOp>(loop).empty() ||
                  llvm::any_of(loop->getResultTypes(), [](Type type) {
                    return isa<FloatType>(getElementTypeOrSelf(type));
                  });
  return mayBeTiled(loop) && !dependsOnGrid(loop) &&
         (waiting.writes.empty() || !combines);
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

void setMask(Operation *load, Value mask, Value other) {
  // In each form of load, these two are the last groups of operands.
  SmallVector<int32_t> sizes(
      cast<DenseI32ArrayAttr>(attributeOf(load, kSegments)).asArrayRef());
  SmallVector<Value> operands(
      load->getOperands().drop_back(sizes.end()[-2] + sizes.back()));
  operands.push_back(mask);
  if (other)
    operands.push_back(other);
  sizes.end()[-2] = 1;
  sizes.back() = bool(other);
  load->setOperands(operands);
  replaceAttribute(load, kSegments,
                   DenseI32ArrayAttr::get(load->getContext(), sizes));
}

bool isInside(ForOp loop, Value value) {
  // A region that is still being written has no op.
  Operation *owner = value.getParentBlock()->getParentOp();
  return owner && loop->isAncestor(owner);
}

bool mayRunEarly(Operation *op) {
  using enum OpKind;
  return llvm::is_contained(
             {Constant, MakeRange, Splat, ExpandDims, Broadcast, Elementwise},
             kindOf(op)) &&
         infoOf(op).cost < CostClass::Special && op->getNumResults() == 1 &&
         !isa<FloatType>(getElementTypeOrSelf(op->getResult(0)));
}

std::optional<AddressSlice> addressSliceOf(ForOp loop,
                                           ArrayRef<LoopAccess> loads) {
  SetVector<Value> needed;
  auto need = [&](Value value) {
    if (isInside(loop, value))
      needed.insert(value);
  };
  for (const LoopAccess &load : loads)
    llvm::for_each(load.op->getOperands().drop_back(bool(load.other)), need);
  AddressSlice slice;
  for (size_t i = 0; i < needed.size(); ++i) {
    Operation *op = needed[i].getDefiningOp();
    if (!op && needed[i] != loop.getInductionVar()) {
      slice.carried.push_back(cast<BlockArgument>(needed[i]));
      need(sourcesOf(slice.carried.back())[1]->get());
    }
    if (!op)
      continue;
    // Past the last iteration, a divisor that moves may be zero.
    bool divides = llvm::is_contained({Arithmetic::Div, Arithmetic::Rem},
                                      arithmeticOf(op));
    if (!mayRunEarly(op) || (divides && moves(loop, op->getOperand(1))))
      return std::nullopt;
    slice.ops.push_back(op);
    llvm::for_each(op->getOperands(), need);
  }
  llvm::sort(slice.ops, std::mem_fn(&Operation::isBeforeInBlock));
  return slice;
}

std::optional<WaitingLoop> WaitingLoop::match(ForOp loop) {
  // A loop's attributes are its author's own plan for it.
  if (!meaningOf(loop).empty() || integerWidthOf(loop.getStep()) < 32 ||
      isKnownToBeShort(loop) || !runsInWholeBlock(loop))
    return std::nullopt;
  WaitingLoop found{loop};
  std::vector<Operation *> ops = opsInOrder(loop);
  if (ops.size() > kMaxOps)
    return std::nullopt;
  for (Operation *op : ops) {
    if (op == loop)
      continue;
    if (!letsLoadsPass(op))
      return std::nullopt;
    std::optional<LoopAccess> access = LoopAccess::of(op);
    if (access && globalEffectOf(op) == Effect::Writes)
      found.writes.push_back(*access);
    else if (access && op->getParentOp() == loop &&
             (moves(loop, access->address) || moves(loop, access->base)) &&
             addressSliceOf(loop, *access))
      found.loads.push_back(*access);
  }
  if (found.loads.empty() || sweepsOneRow(found) || mayFuseOnceUnrolled(loop))
    return std::nullopt;
  return found;
}

SmallVector<WaitingLoop, 0> findWaitingLoops(ModuleOp module) {
  SmallVector<ForOp> loops = opsOfType<ForOp>(module);
  if (loops.empty() || !llvm::hasSingleElement(*module.getBody()) ||
      integerOf(module, "ttg.num-ctas") > 1 ||
      llvm::any_of(opsInOrder(module), [](Operation *op) {
        return isMatmul(op) || llvm::any_of(op->getResults(), isBuffer);
      }))
    return {};
  SmallVector<WaitingLoop, 0> found;
  for (ForOp loop : loops)
    if (std::optional<WaitingLoop> waiting = WaitingLoop::match(loop))
      found.push_back(std::move(*waiting));
  return found;
}

} // namespace triton_ext
