#include "Stock/Workarounds.h"

#include "IR/ControlFlow.h"
#include "IR/Edits.h"
#include "IR/Layouts.h"
#include "IR/Ops.h"
#include "IR/Tags.h"
#include "Lowering/Conversion.h"
#include "Observable/Effects.h"

namespace triton_ext {
namespace {

/// The use that hands on the update of a reduce that OptimizeThreadLocality may
/// take: one of a load, along its last axis, in a loop.
OpOperand *yieldAfter(Operation *reduce) {
  Operation *load = reduce->getOperand(0).getDefiningOp();
  size_t rank = shapeOf(reduce->getOperand(0)).size();
  if (!load || kindOf(load) != OpKind::Load || rank < 2 ||
      axisOf(reduce) != rank - 1 || reduce->getNumResults() != 1 ||
      kindOf(reduce->getParentOp()) != OpKind::For || !reduce->hasOneUse())
    return nullptr;
  Operation *update = *reduce->user_begin();
  return update->hasOneUse() && kindOf(*update->user_begin()) == OpKind::Yield
             ? &*update->use_begin()
             : nullptr;
}

/// It finishes the reduce after the loop, taking for granted that the loop does
/// nothing with the accumulator but combine it as the reduce does.
bool onlyAccumulates(Operation *reduce, OpOperand &yielded) {
  Operation *loop = reduce->getParentOp(), *update = *reduce->user_begin();
  Operation *combiner = soleCombinerOf(reduce);
  if (yielded.getOwner()->getParentOp() != loop || !combiner ||
      combiner->getName() != update->getName())
    return false;
  unsigned index = yielded.getOperandNumber();
  Value accumulator = loop->getRegion(0).getArgument(index + 1);
  return accumulator.hasOneUse() && *accumulator.user_begin() == update &&
         !loop->getResult(index).use_empty();
}

/// It also relabels the registers, as though each group of the axis came first
/// among a thread's own and among the repeats.
bool keepsRowsApart(const Layout *layout, unsigned axis) {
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
bool spansWarps(Operation *gather, const Layout *layout) {
  ArrayRef<int64_t> source = shapeOf(gather->getOperand(0));
  int64_t length = source[axisOf(gather)];
  int64_t lanes = 1 << layout->linear.lane.size();
  int64_t columns = (int64_t(1) << indexBits(source)) / length;
  int64_t lanesAcross = std::min(lanes / std::min(length, lanes), columns);
  bool hasSpareWarps = columns / lanesAcross < 1 << layout->linear.warp.size();
  return source.size() > 1 && hasSpareWarps &&
         shapeOf(gather->getResult(0))[axisOf(gather)] >
             std::max(length, lanes / lanesAcross);
}

} // namespace

void guardThreadLocality(ModuleOp module) {
  Layouts layouts(module.getContext());
  unsigned host = Session::of(module.getContext()).host;
  for (Operation *op : opsInOrder(module)) {
    if (kindOf(op) == OpKind::Gather && host < k3_9 &&
        spansWarps(op, layouts.of(op->getOperand(0))))
      markEfficient(op);
    OpOperand *yielded =
        kindOf(op) == OpKind::Reduce ? yieldAfter(op) : nullptr;
    if (!yielded)
      continue;
    // It looks through no convert, and the next call removes these.
    Value tile = op->getOperand(0);
    if (!onlyAccumulates(op, *yielded) ||
        !keepsRowsApart(layouts.of(tile), axisOf(op))) {
      Operation *screen = createConvert(op->getLoc(), tile, tile.getType());
      OpBuilder(op).insert(screen);
      op->setOperand(0, screen->getResult(0));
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
      Value source = op->getOperand(0);
      Operation *step = createConvert(
          op->getLoc(), source,
          layouts.retype(source.getType(), layouts.encode(*side)));
      OpBuilder(op).insert(step);
      op->setOperand(0, step->getResult(0));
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
