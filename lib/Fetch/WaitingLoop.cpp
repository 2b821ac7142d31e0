#include "Fetch/WaitingLoop.h"

#include "IR/Dependencies.h"
#include "IR/Divisions.h"
#include "Loops/Normalize.h"

namespace triton_ext {
namespace {

constexpr StringLiteral kSegments = "operandSegmentSizes";

/// Whether `value`, which may be null, is computed from the loop's arguments.
bool moves(ForOp loop, Value value) {
  auto isInLoop = [&](Operation *op) { return loop->isAncestor(op); };
  return value &&
         llvm::any_of(dependenciesOf(value, isInLoop),
                      [&](Value part) { return ForOp::owning(part) == loop; });
}

bool dependsOnGrid(ForOp loop) {
  ValueRange bounds = loop->getOperands().take_front(3);
  return llvm::any_of(dependenciesOf(bounds), [](Value part) {
    Operation *op = part.getDefiningOp();
    return isProgramId(op) || isNumPrograms(op);
  });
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
    if (!mayRunEarly(op) || (isDivision(op) && moves(loop, op->getOperand(1))))
      return std::nullopt;
    slice.ops.push_back(op);
    llvm::for_each(op->getOperands(), need);
  }
  llvm::sort(slice.ops, std::mem_fn(&Operation::isBeforeInBlock));
  return slice;
}

SmallVector<WaitingLoop, 0> findWaitingLoops(ModuleOp module) {
  SmallVector<WaitingLoop, 0> found;
  for (auto &[loop, accesses] : findPlainLoops(module)) {
    WaitingLoop waiting{loop};
    for (const LoopAccess &access : accesses)
      if (access.writes())
        waiting.writes.push_back(access);
      else if (access.op->getParentOp() == loop &&
               (moves(loop, access.address) || moves(loop, access.base)) &&
               addressSliceOf(loop, access))
        waiting.loads.push_back(access);
    if (!waiting.loads.empty() && !sweepsOneRow(waiting))
      found.push_back(std::move(waiting));
  }
  return found;
}

} // namespace triton_ext
