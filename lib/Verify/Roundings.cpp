#include "Verify/Roundings.h"

#include "Check/Elements.h"
#include "IR/Dependencies.h"

namespace triton_ext {

static SetVector<Value> dependentsOf(ValueRange roots,
                                     const ControlFlow &flow) {
  return forwardSlice(roots, flow, [](OpOperand &use) {
    return isComputation(use.getOwner());
  });
}

static bool isFloatArithmetic(Operation *op) {
  return op &&
         (isFloatSum(op) || isFloatProduct(op) ||
          isNamed(op, {"arith.divf", "tt.precise_divf", "tt.approx_divf",
                       "math.fma", "tt.extern_elementwise"})) &&
         holdsFloats(op->getResult(0)) &&
         elementBytes(op->getResult(0).getType()) > 1;
}

static SetVector<Operation *> findReordered(ArrayRef<Operation *> ops,
                                            const ControlFlow &flow) {
  bool mayLock = llvm::any_of(
      ops, [](Operation *op) { return isAtomic(op) && !op->use_empty(); });
  SetVector<Operation *> found;
  for (Operation *op : ops)
    if (isFloatArithmetic(op) &&
        (op->getParentOfType<ReduceOrScanOp>() || (mayLock && isFloatSum(op))))
      found.insert(op);
  for (const Merge &merge : flow.merges()) {
    if (!isa<ForOp>(merge.owner) || !holdsFloats(merge.targets.front()))
      continue;
    SetVector<Value> next =
        dependenciesOf(merge.sources.back()->get(), isComputation, &flow);
    for (Value value : dependentsOf(merge.targets.front(), flow))
      if (Operation *op = value.getDefiningOp();
          next.contains(value) && isFloatArithmetic(op))
        found.insert(op);
  }
  return found;
}

static bool addsFloatsToMemory(Operation *op) {
  constexpr int64_t kAtomicFloatAdd = 5, kDescriptorAdd = 1;
  return (integerOf(op, "atomic_rmw_op") == kAtomicFloatAdd ||
          (isNamed(op, {"tt.descriptor_reduce"}) &&
           integerOf(op, "kind") == kDescriptorAdd)) &&
         holdsFloats(op->getOperand(1));
}

/// A quotient or a routine of the math library may end in a product too.
static bool mayEndInProduct(Operation *op) {
  return isFloatProduct(op) ||
         (kindOf(op) == OpKind::Elementwise &&
          infoOf(op).cost >= CostClass::Special && !mayNarrowFloats(op));
}

/// Whether the op's results are elements of its operands, up to their sign.
static bool passesElementsOn(Operation *op) {
  OpKind kind = kindOf(op);
  return (kind >= OpKind::Splat && kind <= OpKind::Convert &&
          kind != OpKind::Elementwise) ||
         arithmeticOf(op) == Arithmetic::Select ||
         isNamed(op, {"arith.negf", "math.absf"});
}

/// A routine may start with a sum, and AMD rounds a product to fp16 at once.
static bool mayFuseOperands(Operation *op) {
  return isFloatSum(op) || infoOf(op).cost == CostClass::Routine ||
         (mayNarrowFloats(op) &&
          getElementTypeOrSelf(op->getResult(0)).isF16());
}

static SmallVector<OpOperand *> findFusable(ArrayRef<Operation *> ops,
                                            const ControlFlow &flow) {
  SmallVector<Value> products, indices;
  for (Operation *op : ops) {
    if (mayEndInProduct(op))
      llvm::append_range(products, op->getResults());
    if (isFloatToInt(op) &&
        llvm::any_of(dependentsOf(op->getResults(), flow), [](Value value) {
          return holdsPointers(value.getType());
        }))
      indices.push_back(op->getResult(0));
  }
  // Noise in the arithmetic of an address could send it out of bounds.
  SetVector<Value> exact = dependenciesOf(indices, isComputation, &flow);
  SmallVector<OpOperand *> uses;
  for (Value product : forwardSlice(products, flow, [](OpOperand &use) {
         return passesElementsOn(use.getOwner());
       }))
    for (OpOperand &use : product.getUses())
      if (holdsFloats(product) && mayFuseOperands(use.getOwner()) &&
          !exact.contains(use.getOwner()->getResult(0)))
        uses.push_back(&use);
  return uses;
}

Roundings findRoundings(ModuleOp module, bool fuses) {
  ControlFlow flow(module);
  std::vector<Operation *> ops = opsInOrder(module);
  return {findReordered(ops, flow),
          llvm::filter_to_vector(ops, addsFloatsToMemory),
          fuses ? findFusable(ops, flow) : SmallVector<OpOperand *>()};
}

} // namespace triton_ext
