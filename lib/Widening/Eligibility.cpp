#include "Widening/Eligibility.h"

#include "Observable/Facts.h"

namespace triton_ext {

bool mayWiden(Operation *op) {
  if (!isa<LoadOp, StoreOp>(op) || !readMark(op))
    return false;
  Value data =
      isa<LoadOp>(op) ? op->getResult(0) : cast<StoreOp>(op).getValue();
  return isTensor(data) && !holdsPointers(data.getType()) &&
         isTensor(cast<AccessOp>(op).getPtr()) && !reliesOnUnprovedFact(op) &&
         llvm::is_contained({Pin::None, Pin::Collision}, pinOf(op));
}

Aliases::Aliases(ModuleOp module, bool disjoint) : disjoint(disjoint) {
  for (const auto &[op, mark] : readMarks(module))
    if (mark.offsets)
      basesByOffsets[mark.offsets] |= mark.bases;
}

// Arguments that are declared disjoint may still be one array, if the kernel
// takes them at the same offsets anywhere.
bool Aliases::areApart(Operation *a, Operation *b) const {
  uint64_t first = readMark(a).value_or(Mark()).bases,
           second = readMark(b).value_or(Mark()).bases;
  return disjoint && llvm::none_of(llvm::make_second_range(basesByOffsets),
                                   [&](uint64_t bases) {
                                     return bases & first && bases & second;
                                   });
}

bool Aliases::commute(Operation *access, Operation *root) const {
  std::vector<Operation *> ops = opsInOrder(root);
  ops.push_back(root);
  return llvm::all_of(ops, [&](Operation *op) {
    using enum OpKind;
    if (isa<LoadOp, StoreOp>(op) && !isUnrepeatable(op))
      return (isa<LoadOp>(op) && isa<LoadOp>(access)) || areApart(access, op);
    return isComputation(op) || isAssume(op) ||
           llvm::is_contained({For, If, Yield}, kindOf(op));
  });
}

bool Aliases::mayPassStores(Operation *access) const {
  if (!isa<LoadOp>(access))
    return false;
  for (Operation *loop = access; (loop = loop->getParentOfType<ForOp>());) {
    std::vector<Operation *> ops = opsInOrder(loop);
    if ((!loop->getDiscardableAttrDictionary().empty() ||
         llvm::any_of(ops, isMatmul)) &&
        llvm::any_of(ops, [&](Operation *op) {
          return globalEffectOf(op) == Effect::Writes && !areApart(access, op);
        }))
      return true;
  }
  return false;
}

} // namespace triton_ext
