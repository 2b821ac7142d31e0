#include "IR/Views.h"

namespace triton_ext {

Value AccessOp::getMask() const {
  unsigned index = kindOf(*this) == OpKind::Load ? 1 : 2;
  return index < (*this)->getNumOperands() && !isCompareAndSwap(*this)
             ? operand(index)
             : Value();
}

ForOp ForOp::owning(Value value) {
  return isa<BlockArgument>(value)
             ? dyn_cast<ForOp>(value.getParentBlock()->getParentOp())
             : ForOp();
}

bool BinaryOp::classof(Operation *op) {
  using enum Arithmetic;
  return !llvm::is_contained({Other, Select, Cast}, arithmeticOf(op));
}

BinaryOp BinaryOp::match(Value value, Arithmetic arithmetic) {
  Operation *op = value.getDefiningOp();
  return BinaryOp(arithmeticOf(op) == arithmetic ? op : nullptr);
}

AddressOperands addressOperandsOf(Operation *op) {
  if (infoOf(op).global == Effect::None || kindOf(op) == OpKind::Call)
    return {};
  OperandRange rest = op->getOperands();
  while (!rest.empty() && !holdsPointers(rest.front().getType()))
    rest = rest.drop_front();
  if (rest.empty())
    return {};

  AddressOperands address;
  address.elementBytes = pointeeBytes(rest.front().getType());
  if (!isTensor(rest.front())) {
    if (isAccess(op) || rest.size() < 2 || !isTensor(rest[1]))
      return {};
    address.base = rest.front();
    address.unitBytes = address.elementBytes;
    rest = rest.drop_front();
  }
  address.tensor = rest.front();
  if (auto access = dyn_cast<AccessOp>(op)) {
    address.mask = access.getMask();
    return address;
  }
  for (Value operand : rest.drop_front())
    if (!address.mask && getElementTypeOrSelf(operand).isInteger(1) &&
        shapeOf(operand) == shapeOf(address.tensor))
      address.mask = operand;
  return address;
}

} // namespace triton_ext
