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

/// The positions, among the kernel's arrays, of those for which `holds`. It
/// takes the uses of an array's pointers and descriptors that make no others.
static llvm::json::Array
findArrays(ModuleOp module, const ControlFlow &flow,
           function_ref<bool(ArrayRef<OpOperand *>)> holds) {
  auto derives = [](OpOperand &use) {
    Operation *op = use.getOwner();
    return globalEffectOf(op) == Effect::None &&
           llvm::any_of(op->getResults(), isArray);
  };
  llvm::json::Array positions;
  for (Operation &op : *module.getBody()) {
    if (kindOf(&op) != OpKind::Func || !isPublic(&op))
      continue;
    for (auto [position, array] : llvm::enumerate(llvm::make_filter_range(
             op.getRegion(0).getArguments(), isArray))) {
      SmallVector<OpOperand *> uses;
      for (Value pointer : forwardSlice(array, flow, derives))
        for (OpOperand &use : pointer.getUses())
          if (!derives(use) && !flow.mergeFedBy(&use))
            uses.push_back(&use);
      if (holds(uses))
        positions.push_back(position);
    }
  }
  return positions;
}

static bool isAddressOfStore(OpOperand *use) {
  return use->getOperandNumber() == 0 &&
         isNamed(use->getOwner(),
                 {"tt.store", "tt.descriptor_store", "tt.descriptor_scatter"});
}

/// The positions of the integer arguments that reach an address, a mask or
/// control. Another, such as a seed, changes only values.
static llvm::json::Array findSteeringArguments(ModuleOp module,
                                               const ControlFlow &flow) {
  auto steers = [&](OpOperand &use) {
    Operation *op = use.getOwner();
    if (auto access = dyn_cast<AccessOp>(op))
      return use.get() == access.getPtr() || use.get() == access.getMask();
    return !isComputation(op) && !flow.mergeFedBy(&use);
  };
  auto makesInteger = [](OpOperand &use) {
    return !llvm::all_of(use.getOwner()->getResultTypes(), [](Type type) {
      return isa<FloatType>(getElementTypeOrSelf(type));
    });
  };
  llvm::json::Array positions;
  for (Operation &op : *module.getBody())
    if (kindOf(&op) == OpKind::Func && isPublic(&op))
      for (BlockArgument argument : op.getRegion(0).getArguments())
        if (integerWidthOf(argument) &&
            llvm::any_of(forwardSlice(argument, flow, makesInteger),
                         [&](Value value) {
                           return llvm::any_of(value.getUses(), steers);
                         }))
          positions.push_back(argument.getArgNumber());
  return positions;
}

llvm::json::Value describeKernel(ModuleOp module) {
  ControlFlow flow(module);
  std::vector<Operation *> ops = opsInOrder(module);
  // What a tensor of atomics returns is a matter of which thread comes first,
  // so another layout may rightly give other results.
  SmallVector<Value> tickets;
  for (Operation *op : ops)
    if (isAtomic(op) && llvm::any_of(op->getResults(), isTensor))
      tickets.push_back(op->getResult(0));
  SetVector<Value> drawn =
      forwardSlice(tickets, flow, [](OpOperand &) { return true; });
  auto writesTicket = [&](OpOperand *use) {
    return globalEffectOf(use->getOwner()) == Effect::Writes &&
           llvm::any_of(use->getOwner()->getOperands(),
                        [&](Value operand) { return drawn.contains(operand); });
  };
  auto getsTickets = [&](ArrayRef<OpOperand *> uses) {
    return llvm::any_of(uses, writesTicket);
  };
  auto isWriteOnly = [](ArrayRef<OpOperand *> uses) {
    return !uses.empty() && llvm::all_of(uses, isAddressOfStore);
  };
  auto isReadOnly = [](ArrayRef<OpOperand *> uses) {
    return llvm::all_of(uses, [](OpOperand *use) {
      return globalEffectOf(use->getOwner()) == Effect::Reads;
    });
  };
  return llvm::json::Object{
      {"takes_addresses", llvm::any_of(ops, mayTakeAddressFromData)},
      {"arrays_of_tickets", findArrays(module, flow, getsTickets)},
      {"write_only_arrays", findArrays(module, flow, isWriteOnly)},
      {"read_only_arrays", findArrays(module, flow, isReadOnly)},
      {"steering_arguments", findSteeringArguments(module, flow)}};
}

} // namespace triton_ext
