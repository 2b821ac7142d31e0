#include "Stock/Needs.h"

#include "IR/ControlFlow.h"
#include "IR/Json.h"
#include "IR/Ops.h"
#include "IR/OtherOps.h"
#include "IR/Reordering.h"

namespace triton_ext {
namespace {

/// The float product that `value` is, with only its elements moved about.
Operation *productBehind(Value value) {
  using enum OpKind;
  while (Operation *op = value.getDefiningOp()) {
    if (isFloatProduct(op))
      return op;
    if (op->getNumOperands() != 1 ||
        !llvm::is_contained(
            {Convert, ExpandDims, Broadcast, Reshape, Trans, Elementwise},
            kindOf(op)) ||
        arithmeticOf(op) >= Arithmetic::Special)
      break;
    value = op->getOperand(0);
  }
  return nullptr;
}

} // namespace

bool dependsOnOrder(Operation *op) {
  if (kindOf(op) != OpKind::Reduce && kindOf(op) != OpKind::Scan)
    return false;
  using enum Arithmetic;
  Operation *combiner = soleCombinerOf(op);
  return !combiner || !llvm::is_contained({Add, Mul, And, Or, Xor, Min, Max},
                                          arithmeticOf(combiner));
}

Operation *findNeedForStock(ModuleOp module, bool keepOrder) {
  for (Operation *op : opsInOrder(module))
    if (treatmentOf(op) >= Treatment::Stocks ||
        (keepOrder && dependsOnOrder(op)))
      return op;
  return nullptr;
}

void reportNeedForStock(Operation *op) {
  if (op)
    Session::of(op->getContext()).report["needs_stock"] =
        toJson(describe(op, "needs stock's layouts"));
}

DenseSet<Operation *> opsThatSetOrder(ModuleOp module, Layouts &layouts) {
  DenseSet<Operation *> found;
  if (llvm::none_of(opsInOrder(module), dependsOnOrder))
    return found;
  // Where stock has parted keys from payloads, its bits are wrong.
  bool reshapesAgree = !findPartedReshapes(module, layouts);
  for (Operation *op : opsInOrder(module)) {
    if (dependsOnOrder(op) || kindOf(op) == OpKind::Cat ||
        (mayReorder(op) && reshapesAgree))
      found.insert(op);
    // A product and its sum become one instruction, which rounds once, unless a
    // convert stands between them.
    if (dependsOnOrder(op) || isFloatSum(op))
      for (Value operand : op->getOperands())
        if (Operation *product = productBehind(operand))
          found.insert_range(std::array{product, op});
  }
  return found;
}

} // namespace triton_ext
