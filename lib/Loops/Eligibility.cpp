#include "Loops/Eligibility.h"

#include "Loops/TiledLoop.h"
#include "Observable/Facts.h"
#include "Observable/Trees.h"
#include "Stock/Needs.h"

namespace triton_ext {

/// Inductor asks for two stages in every loop on ROCm. Several tiles in flight
/// do the same job. A loop around others is not pipelined, but would be once
/// those are unrolled.
static bool asksOnlyForStages(Operation *op) {
  return isa<ForOp>(op) && op->getDiscardableAttr("tt.num_stages") &&
         op->getDiscardableAttrDictionary().size() == 1 &&
         opsOfType<ForOp>(op).size() == 1;
}

/// Whether two loops add a product from outside both. LLVM fuses it only within
/// a basic block, so unrolling may make one of them round it and not the other.
static bool sharesProductBetweenLoops(ArrayRef<Operation *> ops) {
  DenseMap<Operation *, Operation *> loops;
  for (Operation *op : ops)
    if (ForOp loop = op->getParentOfType<ForOp>(); loop && isFloatSum(op))
      for (Value operand : op->getOperands())
        if (Operation *product = productBehind(stripRepeats(operand));
            product && loops.try_emplace(product, loop).first->second != loop)
          return true;
  return false;
}

bool mayRestructure(ModuleOp module) {
  std::vector<Operation *> ops = opsInOrder(module);
  return ops.size() <= kMaxCopiedOps &&
         llvm::hasSingleElement(*module.getBody()) &&
         !sharesProductBetweenLoops(ops) &&
         !findNeedForStock(module, /*keepOrder=*/false) &&
         llvm::none_of(ops, [](Operation *op) {
           return (getsLayoutsFromLaterPasses(op) && !asksOnlyForStages(op)) ||
                  reliesOnUnprovedFact(op) ||
                  !llvm::is_contained({Pin::None, Pin::Collision}, pinOf(op));
         });
}

/// Whether one of its conjuncts compares data.
static bool testsData(Value mask) {
  auto joins = [](Operation *op) {
    return isConjunction(op) || repeatsElements(op);
  };
  return llvm::any_of(backwardSlice(mask, nullptr, joins), [](Value part) {
    Operation *op = part.getDefiningOp();
    return isNamed(op, {"arith.cmpf"}) ||
           (arithmeticOf(op) == Arithmetic::Compare &&
            llvm::any_of(op->getOperands(), [](Value operand) {
              return kindOf(operand.getDefiningOp()) == OpKind::Load;
            }));
  });
}

/// Another loop may have rounded the same product, on its way to a maximum.
static bool addsOtherThanToTotal(Operation *user) {
  return isFloatSum(user) && llvm::none_of(user->getOperands(), [](Value term) {
           return bool(ForOp::owning(term));
         });
}

bool shieldsSharedProduct(Operation *root) {
  return llvm::any_of(opsInOrder(root), [&](Operation *op) {
    if (arithmeticOf(op) != Arithmetic::Select)
      return false;
    return !testsData(op->getOperand(0)) &&
           llvm::any_of(op->getOperands().drop_front(), [&](Value choice) {
             Operation *product = productBehind(choice);
             return product && (!product->hasOneUse() || !op->hasOneUse() ||
                                addsOtherThanToTotal(*op->user_begin()));
           });
  });
}

} // namespace triton_ext
