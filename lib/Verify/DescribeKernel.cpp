// Reports what must be known of a kernel to launch it on copies of its arrays,
// and to compare the results of two such launches.

#include "IR/ControlFlow.h"

namespace triton_ext {

/// Impure assembly or a routine may use any 64-bit operand as an address.
static bool mayTakeAddressFromData(Operation *op) {
  return isIntToPointer(op) ||
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return pointeeName(operand.getType()).contains("ptr<") ||
                  (integerWidthOf(operand) == 64 && integerOf(op, "pure") == 0);
         });
}

static bool isArray(Value value) {
  auto type = dyn_cast<OpaqueType>(value.getType());
  return holdsPointers(value.getType()) ||
         (type && type.getTypeData().starts_with("tensordesc"));
}

/// The arrays whose contents depend on what a tensor of atomics returns, by
/// their position among the kernel's arrays. That is a matter of which thread
/// comes first, so another layout may rightly give other results.
static llvm::json::Array findArraysOfTickets(ModuleOp module) {
  ControlFlow flow(module);
  std::vector<Operation *> ops = opsInOrder(module);
  SmallVector<Value> tickets;
  for (Operation *op : ops)
    if (isAtomic(op) && llvm::any_of(op->getResults(), isTensor))
      tickets.push_back(op->getResult(0));
  SetVector<Value> drawn =
      forwardSlice(tickets, flow, [](OpOperand &) { return true; });
  auto writesTicket = [&](Operation *op) {
    return globalEffectOf(op) == Effect::Writes &&
           llvm::any_of(op->getOperands(),
                        [&](Value operand) { return drawn.contains(operand); });
  };

  auto getsTickets = [&](Value array) {
    SetVector<Value> pointers = forwardSlice(array, flow, [](OpOperand &use) {
      return llvm::any_of(use.getOwner()->getResults(), isArray);
    });
    return llvm::any_of(pointers, [&](Value pointer) {
      return llvm::any_of(pointer.getUsers(), writesTicket);
    });
  };

  llvm::json::Array positions;
  for (Operation *op : ops)
    if (kindOf(op) == OpKind::Func && isPublic(op))
      for (auto [position, array] : llvm::enumerate(llvm::make_filter_range(
               op->getRegion(0).getArguments(), isArray)))
        if (getsTickets(array))
          positions.push_back(position);
  return positions;
}

llvm::json::Value describeKernel(ModuleOp module) {
  return llvm::json::Object{
      {"takes_addresses",
       llvm::any_of(opsInOrder(module), mayTakeAddressFromData)},
      {"arrays_of_tickets", findArraysOfTickets(module)}};
}

} // namespace triton_ext
