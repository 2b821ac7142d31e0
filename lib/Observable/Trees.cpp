#include "Observable/Trees.h"

namespace triton_ext {
unsigned countFusedProducts(Operation *op, Layouts &layouts) {
  return llvm::count_if(op->getOperands(), [&](Value operand) {
    Operation *product = productBehind(operand);
    for (Operation *step = operand.getDefiningOp(); product && step != product;
         step = step->getOperand(0).getDefiningOp())
      if (changesLayout(step) &&
          !sameThreads(layouts.ofSource(step), layouts.ofResult(step)))
        return false;
    return bool(product);
  });
}

Tree treeOf(Operation *op, Layouts &layouts, Detail detail) {
  constexpr int64_t kNextLevel = -1;
  auto reduce = cast<ReduceOrScanOp>(op);
  const Layout *layout = layouts.of(reduce.getSrc());
  const LinearLayout &linear = layout->linear;
  Basis axis = reduce.getAxisBits();
  Tree tree = {int64_t(kindOf(op)), linear.shape[reduce.getAxis()]};
  if (!layout->known)
    tree.push_back(reinterpret_cast<intptr_t>(layout));
  for (const Bases &level :
       {linear.reg, linear.lane, linear.warp, linear.block}) {
    for (Basis basis : level)
      if (basis & axis)
        tree.push_back((basis & axis) /
                       strideOf(linear.shape, reduce.getAxis()));
    tree.push_back(kNextLevel);
  }
  if (detail >= Detail::Packing)
    tree.push_back(countBases(
        ArrayRef(linear.withoutDuplicateRegisters().reg).take_front(), axis));
  if (detail >= Detail::Fusion)
    tree.push_back(countFusedProducts(op, layouts));
  return tree;
}

Operation *productBehind(Value value) {
  using enum OpKind;
  while (Operation *op = value.getDefiningOp()) {
    if (isFloatProduct(op))
      return op;
    if (op->getNumOperands() != 1 ||
        !llvm::is_contained(
            {Convert, ExpandDims, Broadcast, Reshape, Trans, Elementwise},
            kindOf(op)) ||
        infoOf(op).cost >= CostClass::Special)
      break;
    value = op->getOperand(0);
  }
  return nullptr;
}

SetVector<Operation *> usersOfResults(ArrayRef<Operation *> reduces,
                                      const ControlFlow &flow) {
  SetVector<Operation *> users;
  SmallVector<Value> results;
  for (Operation *op : reduces)
    llvm::append_range(results, op->getResults());
  for (Value value : forwardSlice(results, flow, [](auto &) { return true; }))
    for (OpOperand &use : value.getUses()) {
      const Merge *merge = flow.mergeFedBy(&use);
      users.insert(merge ? merge->owner : use.getOwner());
    }
  return users;
}

} // namespace triton_ext
