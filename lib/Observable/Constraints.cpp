#include "Observable/Constraints.h"

#include "Analysis/Reordering.h"
#include "Observable/Facts.h"

namespace triton_ext {

Constraints::Constraints(ModuleOp module, const ControlFlow &flow,
                         Layouts &layouts, const EquivalentReduces &equivalent,
                         bool isReference)
    : exposures(readExposures(module)), layouts(layouts) {
  for (const auto &[op, exposure] : exposures)
    if (exposure.pin >= Pin::Collision ||
        (isReference && (exposure.pin != Pin::None || exposure.unprovedRuns)))
      pinned.insert(op);
  if (isReference)
    pinCopies(module, flow);
  for (ArrayRef<Operation *> ops : opsOf(equivalent, module, exposures))
    tie(ops, isReference);
}

/// Pins the ops that may permute the input of a kept tree, and the users of a
/// result that differs between threads, whose layouts decide which copy is
/// read.
void Constraints::pinCopies(ModuleOp module, const ControlFlow &flow) {
  SmallVector<Operation *> sources;
  bool keepsTree = false;
  for (const auto &[op, exposure] : exposures) {
    keepsTree |= exposure.keepsTree();
    if (exposure.pin == Pin::AsymmetricTree)
      sources.push_back(op);
  }
  pinned.insert_range(usersOfResults(sources, flow));
  if (!keepsTree)
    return;
  // If stock's reshapes separate keys from payloads, they are wrong to keep.
  bool keepsReshapes = !separatesKeysFromPayloads(module, layouts);
  for (Operation *op : opsInOrder(module))
    if (kindOf(op) == OpKind::Cat || (mayReorder(op) && keepsReshapes))
      pinned.insert(op);
    else if (mayReorder(op))
      pinned.erase(op);
}

/// Only reduces of one shape and axis can share a variable. The checker
/// compares the trees of the others afterwards.
void Constraints::tie(ArrayRef<Operation *> equivalent, bool isReference) {
  std::map<std::pair<Shape, unsigned>, Operation *> firsts;
  for (Operation *op : equivalent)
    leaders[op] =
        firsts
            .try_emplace(
                {Shape(shapeOf(cast<ReduceOrScanOp>(op).getSrc())), axisOf(op)},
                op)
            .first->second;
  if (!isReference ||
      (firsts.size() == 1 &&
       llvm::none_of(equivalent, [&](Operation *op) { return isPinned(op); })))
    return;
  for (Operation *op : equivalent) {
    leaders.erase(op);
    pinned.insert(op);
  }
}

bool Constraints::allows(Operation *op, const Layout *layout) const {
  auto found = exposures.find(op);
  return found == exposures.end() || !isAccess(op) ||
         Reliance(found->second, layout)
             .isWithin({found->second, workingLayoutOf(op, layouts)});
}

} // namespace triton_ext
