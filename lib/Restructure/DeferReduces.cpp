#include "Restructure/DeferReduces.h"

#include "IR/DeadCode.h"
#include "IR/Opcode.h"
#include "IR/TileBuilder.h"
#include "Observable/Rounding.h"
#include "Restructure/RescaleFactor.h"
#include "Target/Target.h"
#include "mlir/AsmParser/AsmParser.h"

namespace triton_ext {
namespace {

/// How many more registers the partials of a loop may take than its totals did.
constexpr int kMaxAddedRegisters = 8;

/// Null unless `combiner` may be regrouped across iterations. A thread's own
/// float product, or its 16-bit sum, could overflow although the row's does
/// not.
Attribute identityOf(Operation *combiner) {
  Type type = getElementTypeOrSelf(combiner->getResult(0));
  std::optional<Opcode> opcode = opcodeOf(combiner);
  bool isMax = opcode == Opcode::Max, isMin = opcode == Opcode::Min;
  if (auto real = dyn_cast<FloatType>(type)) {
    const llvm::fltSemantics &format = real.getFloatSemantics();
    if (opcode == Opcode::Add && real.getWidth() >= 32)
      return FloatAttr::get(type, APFloat::getZero(format, /*Negative=*/true));
    if (isMax || isMin)
      return FloatAttr::get(type, propagatesNan(combiner)
                                      ? APFloat::getInf(format, isMax)
                                      : APFloat::getQNaN(format));
  }
  if (!type.isSignlessInteger())
    return {};
  unsigned bits = type.getIntOrFloatBitWidth();
  if ((isMax || isMin) && !isUnsigned(combiner))
    return IntegerAttr::get(type, isMax ? APInt::getSignedMinValue(bits)
                                        : APInt::getSignedMaxValue(bits));
  if (isMin || opcode == Opcode::And)
    return IntegerAttr::get(type, APInt::getAllOnes(bits));
  if (isMax || llvm::is_contained(
                   {Opcode::Add, Opcode::Or, Opcode::Xor, Opcode::Mul}, opcode))
    return IntegerAttr::get(type, APInt(bits, opcode == Opcode::Mul));
  return {};
}

bool subtracts(Operation *op, Operation *combiner) {
  return opcodeOf(op) == Opcode::Sub && opcodeOf(combiner) == Opcode::Add;
}

/// The only use of `value`, if it is in the same block.
OpOperand *soleUse(Value value, ArrayRef<OpKind> past = OpKind::Convert) {
  OpOperand *use = soleUseOf(value, past);
  return use && use->getOwner()->getBlock() == value.getParentBlock() ? use
                                                                      : nullptr;
}

/// The number of the carried value that `use` is a term of: nothing but
/// `combiner`'s op lies between it and the yield, and no step has another use.
std::optional<unsigned> totalFedBy(OpOperand *use, Operation *combiner) {
  for (; use; use = soleUse(use->getOwner()->getResult(0))) {
    Operation *user = use->getOwner();
    if (kindOf(user) == OpKind::Yield)
      return use->getOperandNumber();
    if (user->getName() != combiner->getName() &&
        !(subtracts(user, combiner) && use->getOperandNumber() == 0))
      break;
  }
  return std::nullopt;
}

struct Accumulation {
  Operation *reduce, *combiner;
  SmallVector<Operation *> expansions;
  /// Where the reduced value joins, or is subtracted from, the other terms.
  OpOperand *term;
  BlockArgument total;
  /// What each iteration first multiplies the total by, if anything.
  Value factor;
};

/// The factor in `total = total * factor + term`, if that is the loop's only
/// use of the total and it is a rescale factor.
Value rescaleFactorOf(BlockArgument total, OpOperand *term) {
  Operation *update = term->getOwner();
  OpOperand *scaled = soleUse(total), *yielded = soleUse(update->getResult(0));
  if (!scaled || !isFloatProduct(scaled->getOwner()) ||
      opcodeOf(update) != Opcode::Add ||
      kindOf(yielded->getOwner()) != OpKind::Yield)
    return {};
  Operation *product = scaled->getOwner();
  OpOperand *added = soleUse(product->getResult(0));
  Value factor = product->getOperand(1 - scaled->getOperandNumber());
  return added && added->getOwner() == update && isRescaleFactor(factor)
             ? factor
             : Value();
}

std::optional<Accumulation> accumulationOf(Operation *reduce) {
  auto loop = dyn_cast<ForOp>(reduce->getParentOp());
  if (!loop || !isa<ReduceOp>(reduce))
    return std::nullopt;
  Operation *combiner = soleCombinerOf(reduce);
  if (!combiner || !identityOf(combiner) ||
      (isFloatSum(combiner) && !isSoleTermOfAccumulator(reduce)))
    return std::nullopt;
  OpOperand *term =
      soleUse(reduce->getResult(0), {OpKind::Convert, OpKind::ExpandDims});
  Operation *update = term ? term->getOwner() : nullptr;
  if (!update ||
      (update->getName() != combiner->getName() &&
       !(subtracts(update, combiner) && term->getOperandNumber() == 1)))
    return std::nullopt;
  std::optional<unsigned> index =
      totalFedBy(soleUse(update->getResult(0)), combiner);
  if (!index)
    return std::nullopt;
  SmallVector<Operation *> expansions;
  for (Operation *op = reduce; op != update; op = *op->user_begin())
    if (kindOf(op) == OpKind::ExpandDims)
      expansions.push_back(op);
  BlockArgument total = loop.getRegionIterArgs()[*index];
  Value factor = expansions.empty() ? rescaleFactorOf(total, term) : Value();
  if (!factor && totalFedBy(soleUse(total), combiner) != index)
    return std::nullopt;
  return Accumulation{reduce, combiner, expansions, term, total, factor};
}

bool isAccumulated(Operation *op) { return accumulationOf(op).has_value(); }

/// The bits of an index along `axis` that tell a thread's own elements apart.
/// Nothing if some bit is shared between registers and threads, or blocks.
std::optional<Basis> bitsInThread(const Layout *layout, unsigned axis) {
  const LinearLayout &linear = layout->linear;
  Basis own = unionOf(linear.reg);
  if (!layout->known || !linear.block.empty() ||
      (own & (unionOf(linear.lane) | unionOf(linear.warp))))
    return std::nullopt;
  return (own & maskOf(linear.shape, axis)) / strideOf(linear.shape, axis);
}

/// Combines each thread's own elements along the axis, which leaves one
/// element there for each thread.
Value reduceInThreads(TileBuilder &builder, Operation *reduce, Value tile,
                      Basis own) {
  unsigned axis = axisOf(reduce);
  Shape shape(shapeOf(tile));
  // From the highest run of such bits, so that the lower ones stay in place.
  while (own) {
    unsigned end = llvm::Log2_32(own) + 1, start = end;
    while (start && (own >> (start - 1) & 1))
      --start;
    own &= (Basis(1) << start) - 1;
    int64_t run = int64_t(1) << (end - start), inner = int64_t(1) << start;
    Shape split = shape;
    split[axis] = shape[axis] / run / inner;
    split.insert(split.begin() + axis + 1, {run, inner});
    shape[axis] /= run;
    tile = builder.reduce(reduce, builder.reshape(tile, split), axis + 1);
    tile = builder.reshape(tile, shape);
  }
  return tile;
}

/// Once a loop has no exchange between threads, LLVM for AMD would unroll it,
/// and use more registers than we estimated.
void keepRolled(Operation *loop) {
  constexpr StringLiteral kName = "llvm.loop_annotation";
  if (Target::of(loop->getParentOfType<ModuleOp>()).vendor == Target::Amd &&
      !loop->hasAttr(kName))
    loop->setAttr(kName,
                  parseAttribute(
                      "#llvm.loop_annotation<unroll = <runtimeDisable = true>>",
                      loop->getContext()));
}

/// The sums that must stay in their loops, since an equivalent reduce does.
DenseSet<Operation *> findBoundToLoops(ModuleOp module) {
  DenseSet<Operation *> bound;
  for (ArrayRef<Operation *> equivalent :
       opsOf(findEquivalentReduces(module), module, readExposures(module)))
    if (!llvm::all_of(equivalent, isAccumulated))
      bound.insert_range(equivalent);
  return bound;
}

class Deferral {
public:
  explicit Deferral(ModuleOp module)
      : layouts(module.getContext()), boundToLoops(findBoundToLoops(module)) {}

  /// Defers `reduce` if that pays. It leaves dead code.
  bool defer(Operation *reduce) {
    std::optional<Accumulation> found = accumulationOf(reduce);
    if (!found || boundToLoops.contains(reduce))
      return false;
    // A convert that only made the reduce cheaper can go with it.
    Value operand = cast<ReduceOp>(reduce).getSrc();
    for (Value tile : {stripConverts(operand), operand}) {
      std::optional<Basis> own = bitsInThread(layouts.of(tile), axisOf(reduce));
      if (own && *own + 1 < shapeOf(tile)[axisOf(reduce)] &&
          reserveRegisters(*found, tile, *own)) {
        carryPartials(*found, tile, *own);
        return true;
      }
    }
    return false;
  }

private:
  bool reserveRegisters(const Accumulation &found, Value tile, Basis own) {
    int added =
        layouts.of(tile)->linear.elementsPerThread() >> llvm::popcount(own);
    // Deferring a total's last term frees its registers, if it starts as a
    // constant.
    Operation *initial = producerOf(sourcesOf(found.total)[0]->get());
    if (stripConverts(otherTerms(found)) == found.total &&
        kindOf(initial) == OpKind::Constant) {
      const Layout *total = layouts.of(found.total);
      added -= total ? total->linear.elementsPerThread() : 1;
    }
    added *= llvm::divideCeil(elementBytes(tile.getType()), 4u);
    int &sum = addedRegisters[found.reduce->getBlock()];
    if (sum + added > kMaxAddedRegisters)
      return false;
    sum += added;
    return true;
  }

  static Value otherTerms(const Accumulation &found) {
    return found.term->getOwner()->getOperand(1 -
                                              found.term->getOperandNumber());
  }

  void carryPartials(const Accumulation &found, Value tile, Basis own) {
    Operation *reduce = found.reduce, *update = found.term->getOwner();
    Block *body = reduce->getBlock();
    Operation *loop = body->getParentOp();

    TileBuilder inside(layouts, reduce, reduce->getLoc());
    Value terms = reduceInThreads(inside, reduce, tile, own);
    Type type = terms.getType();
    Value partials = body->addArgument(type, reduce->getLoc());
    TileBuilder atUpdate(layouts, update, reduce->getLoc());
    Value earlier =
        found.factor ? rescale(atUpdate, found, partials) : partials;
    appendSources(loop,
                  TileBuilder(layouts, loop, reduce->getLoc())
                      .constant(type, identityOf(found.combiner)),
                  atUpdate.create(nameOf(update), {earlier, terms}, type));
    update->getResult(0).replaceAllUsesWith(otherTerms(found));
    keepRolled(loop);
    recreateWithResults(loop, SmallVector<Value>(loop->getResults()));
    finishAfter(cast<ForOp>(body->getParentOp()), found);
  }

  Value rescale(TileBuilder &builder, const Accumulation &found,
                Value partials) {
    const Layout *layout = layouts.of(partials);
    unsigned axis = axisOf(found.reduce);
    Value factors;
    if (isTensor(found.factor)) {
      Shape column(layout->shape());
      column[axis] = 1;
      factors =
          builder.repeat(builder.expand(found.factor, axis,
                                        layouts.get(layout->encoding, column)),
                         axis, layout);
    } else {
      factors = builder.splat(found.factor, partials.getType());
    }
    return builder.multiply(partials, factors);
  }

  void finishAfter(ForOp loop, const Accumulation &found) {
    Value result = loop.getTiedLoopResult(found.total);
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    TileBuilder after(layouts, loop->getNextNode(), found.reduce->getLoc());
    Value sum = after.reduce(found.reduce, loop->getResults().back(),
                             axisOf(found.reduce));
    for (Operation *op : found.expansions)
      sum = after.expand(sum, axisOf(op), layouts.ofResult(op));
    auto [initial, yielded] = sourcesOf(found.total);
    Value rest =
        stripConverts(yielded->get()) == found.total ? initial->get() : result;
    sum = after.create(nameOf(found.combiner),
                       {rest, after.convert(sum, layouts.of(result))},
                       result.getType());
    for (OpOperand *use : uses)
      use->set(sum);
  }

  Layouts layouts;
  DenseSet<Operation *> boundToLoops;
  DenseMap<Block *, int> addedRegisters;
};

} // namespace

bool accumulatesReduces(ModuleOp module) {
  return llvm::any_of(opsInOrder(module), isAccumulated);
}

llvm::json::Value deferReduces(ModuleOp module) {
  eraseDeadCode(module);
  Deferral deferral(module);
  // A reduce that has left its loop may then leave the one around that.
  for (unsigned count = 0;; ++count) {
    if (llvm::none_of(opsInOrder(module),
                      [&](Operation *op) { return deferral.defer(op); }))
      return count;
    eraseDeadCode(module);
  }
}

} // namespace triton_ext
