#include "Loops/UniformMask.h"

#include "IR/ControlFlow.h"
#include "IR/Dependencies.h"
#include "IR/Tags.h"
#include "IR/TtirBuilder.h"
#include "Loops/Eligibility.h"
#include "Loops/TiledLoop.h"

namespace triton_ext {

static SetVector<Value> scalarConjunctsOf(Value mask) {
  if (!mask)
    return {};
  SetVector<Value> parts = dependenciesOf(mask, [](Operation *op) {
    return repeatsElements(op) || isConjunction(op);
  });
  parts.remove_if(
      [](Value part) { return isTensor(part) || constantOf(part); });
  return parts;
}

/// Moves each comparison of the kernel's scalars up to its operands, and merges
/// the equal ones. A mask is often written once inside a loop and once after.
static void hoistComparisons(Block &body) {
  SmallVector<Operation *> hoisted;
  for (Operation *op : opsInOrder(body.getParentOp())) {
    if (arithmeticOf(op) != Arithmetic::Compare || isTensor(op->getResult(0)) ||
        llvm::any_of(op->getOperands(), [&](Value operand) {
          return operand.getParentBlock() != &body;
        }))
      continue;
    auto same = llvm::find_if(hoisted, [&](Operation *other) {
      return llvm::equal(other->getOperands(), op->getOperands()) &&
             meaningOf(other) == meaningOf(op);
    });
    if (same != hoisted.end()) {
      op->replaceAllUsesWith(*same);
      op->erase();
      continue;
    }
    hoisted.push_back(op);
    op->moveBefore(&body, body.begin());
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp();
          producer && op->isBeforeInBlock(producer))
        op->moveAfter(producer);
  }
}

/// Each warp loads a scalar for itself, and may see another value. Barriers
/// must not end up under a branch on that.
static bool isSameInAllWarps(Value scalar) {
  return llvm::all_of(dependenciesOf(scalar), [](Value part) {
    Operation *op = part.getDefiningOp();
    return !op || kindOf(op) == OpKind::Constant ||
           kindOf(op) == OpKind::Elementwise;
  });
}

/// A scalar of `body` that masks every effect in it, or null.
static Value findCommonMask(Block &body) {
  std::optional<SetVector<Value>> common;
  for (Operation *op : opsInOrder(body.getParentOp())) {
    using enum OpKind;
    if (isComputation(op) ||
        llvm::is_contained({Load, For, If, Yield, Return}, kindOf(op)))
      continue;
    if (!isAccess(op))
      return {};
    SetVector<Value> own = scalarConjunctsOf(cast<AccessOp>(op).getMask());
    if (!common)
      common = own;
    common->remove_if([&](Value mask) {
      return !own.contains(mask) || mask.getParentBlock() != &body ||
             !mask.getDefiningOp() || !isSameInAllWarps(mask);
    });
  }
  return common && !common->empty() ? common->front() : Value();
}

llvm::json::Value branchOnUniformMasks(ModuleOp module) {
  if (!mayRestructure(module))
    return 0;
  Operation &function = module.getBody()->front();
  if (kindOf(&function) != OpKind::Func || !function.getRegion(0).hasOneBlock())
    return 0;
  Block &body = function.getRegion(0).front();
  hoistComparisons(body);
  Value mask = findCommonMask(body);
  if (!mask || body.back().getNumOperands() || shieldsSharedProduct(module))
    return 0;

  Operation *first = mask.getDefiningOp()->getNextNode();
  TtirBuilder builder(first, withoutTags(mask.getLoc()));
  mask.replaceAllUsesWith(builder.integer(mask.getType(), 1));
  auto nothing = [] { return TtirBuilder::Values(); };
  Block &taken = builder.branch(mask, nothing, nothing)->getRegion(0).front();
  taken.getOperations().splice(taken.begin(), body.getOperations(),
                               first->getIterator(), body.back().getIterator());
  return 1;
}

} // namespace triton_ext
