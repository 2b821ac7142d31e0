#include "Stock/Workarounds.h"

#include "IR/ControlFlow.h"
#include "IR/Edits.h"
#include "IR/Tags.h"
#include "Lowering/Conversion.h"
#include "Observable/Effects.h"

namespace triton_ext {

/// The use that hands on the update of a reduce that OptimizeThreadLocality may
/// take: one of a load, along its last axis, in a loop.
static OpOperand *yieldAfter(ReduceOp reduce) {
  size_t rank = shapeOf(reduce.getSrc()).size();
  if (!reduce.getSrc().getDefiningOp<LoadOp>() || rank < 2 ||
      reduce.getAxis() != rank - 1 || reduce->getNumResults() != 1 ||
      !isa<ForOp>(reduce->getParentOp()) || !reduce->hasOneUse())
    return nullptr;
  Operation *update = *reduce->user_begin();
  return update->hasOneUse() && kindOf(*update->user_begin()) == OpKind::Yield
             ? &*update->use_begin()
             : nullptr;
}

/// It finishes the reduce after the loop, taking for granted that the loop does
/// nothing with the accumulator but combine it as the reduce does.
static bool onlyAccumulates(Operation *reduce, OpOperand &yielded) {
  auto loop = cast<ForOp>(reduce->getParentOp());
  Operation *update = *reduce->user_begin(), *combiner = soleCombinerOf(reduce);
  if (yielded.getOwner()->getParentOp() != loop || !combiner ||
      combiner->getName() != update->getName())
    return false;
  unsigned index = yielded.getOperandNumber();
  Value accumulator = loop.getRegionIterArgs()[index];
  return accumulator.hasOneUse() && *accumulator.user_begin() == update &&
         !loop->getResult(index).use_empty();
}

/// It also relabels the registers, as though each group of the axis came first
/// among a thread's own and among the repeats.
static bool keepsRowsApart(const Layout *layout, unsigned axis) {
  if (!layout->is(Encoding::Blocked) || !layout->known)
    return true;
  const LinearLayout &linear = layout->linear;
  if (linear.hasDuplicateRegisters())
    return false;
  unsigned own = 0;
  for (unsigned size : layout->encoding->sizePerThread)
    own += llvm::Log2_32(size);
  auto isAlong = [&](Basis basis) {
    return bool(basis & maskOf(linear.shape, axis));
  };
  ArrayRef<Basis> registers = linear.reg;
  return std::ranges::is_partitioned(registers.take_front(own), isAlong) &&
         std::ranges::is_partitioned(registers.drop_front(own), isAlong);
}

/// Before 3.9 it sizes a gather's layout by the source, and puts spare warps
/// along the axis, where longer indices then span them.
static bool spansWarps(GatherOp gather, const Layout *layout) {
  ArrayRef<int64_t> source = shapeOf(gather.getSrc());
  int64_t length = source[axisOf(gather)];
  int64_t lanes = 1 << layout->linear.lane.size();
  int64_t columns = (int64_t(1) << indexBits(source)) / length;
  int64_t lanesAcross = std::min(lanes / std::min(length, lanes), columns);
  bool hasSpareWarps = columns / lanesAcross < 1 << layout->linear.warp.size();
  return source.size() > 1 && hasSpareWarps &&
         shapeOf(gather->getResult(0))[axisOf(gather)] >
             std::max(length, lanes / lanesAcross);
}

void guardThreadLocality(ModuleOp module) {
  Layouts layouts(module.getContext());
  unsigned host = Session::of(module.getContext()).host;
  for (Operation *op : opsInOrder(module)) {
    if (auto gather = dyn_cast<GatherOp>(op);
        gather && host < k3_9 &&
        spansWarps(gather, layouts.of(gather.getSrc())))
      markEfficient(op);
    auto reduce = dyn_cast<ReduceOp>(op);
    OpOperand *yielded = reduce ? yieldAfter(reduce) : nullptr;
    if (!yielded)
      continue;
    // It looks through no convert, and the next call removes these.
    Value tile = reduce.getSrc();
    if (!onlyAccumulates(op, *yielded) ||
        !keepsRowsApart(layouts.of(tile), reduce.getAxis())) {
      convertSource(reduce, tile.getType());
      continue;
    }
    // It hands the finished total to one user alone.
    Operation *loop = op->getParentOp();
    Value total = loop->getResult(yielded->getOperandNumber());
    if (!total.hasOneUse()) {
      Operation *user = createConvert(loop->getLoc(), total, total.getType());
      OpBuilder(loop->getNextNode()).insert(user);
      total.replaceAllUsesExcept(user->getResult(0), user);
    }
  }
}

void splitByteShuffles(ModuleOp module) {
  if (Session::of(module.getContext()).host >= k3_8)
    return;
  Layouts layouts(module.getContext());
  for (Operation *op : opsInOrder(module)) {
    if (kindOf(op) != OpKind::Convert ||
        elementBytes(op->getResult(0).getType()) > 1)
      continue;
    const Layout *in = layouts.of(op->getOperand(0)),
                 *out = layouts.of(op->getResult(0));
    if (!in->known || !out->known)
      continue;
    LinearLayout from = in->linear.withoutDuplicateRegisters(),
                 to = out->linear.withoutDuplicateRegisters();
    auto crosses = [](ArrayRef<Basis> a, ArrayRef<Basis> b) {
      return !a.empty() && b.size() > 1 && a[0] == b[1];
    };
    if (classifyConversion(from, to, 1).kind != Conversion::Shuffles ||
        (!crosses(from.reg, to.reg) && !crosses(to.reg, from.reg)))
      continue;
    // The bits that stay in registers come first on both sides, in one order.
    auto staying = llvm::filter_to_vector(from.reg, [&](Basis basis) {
      return llvm::is_contained(to.reg, basis);
    });
    for (LinearLayout *side : {&from, &to}) {
      llvm::erase_if(side->reg, [&](Basis basis) {
        return llvm::is_contained(staying, basis);
      });
      side->reg.insert(side->reg.begin(), staying.begin(), staying.end());
      convertSource(op, layouts.retype(op->getOperand(0).getType(),
                                       layouts.encode(*side)));
    }
  }
}

void mergeCopiedEffects(ModuleOp module) {
  for (auto [first, copy] : findCopiedEffects(module, readExposures(module))) {
    for (auto [kept, result] :
         llvm::zip(first->getResults(), copy->getResults())) {
      Operation *convert =
          createConvert(withoutTags(copy->getLoc()), kept, result.getType());
      OpBuilder(copy).insert(convert);
      result.replaceAllUsesWith(convert->getResult(0));
    }
    copy->erase();
  }
}

} // namespace triton_ext
