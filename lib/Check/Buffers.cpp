#include "Check/Buffers.h"

#include "IR/Memory.h"

namespace triton_ext {

static bool touchesBuffer(Operation *op) {
  return llvm::any_of(op->getOperands(), isBuffer) ||
         llvm::any_of(op->getResults(), isBuffer);
}

/// Whether `op` matters only if something reads its buffer.
static bool onlyServesBuffer(Operation *op) {
  Role role = roleOf(op);
  return role != Role::Unknown && role != Role::Access &&
         role != Role::WaitBarrier && touchesBuffer(op);
}

Families::Families(ModuleOp module, const ControlFlow &flow) {
  std::vector<Operation *> ops = opsInOrder(module);
  if (llvm::none_of(ops, touchesBuffer))
    return;
  for (Operation *op : ops) {
    for (Value result : llvm::make_filter_range(op->getResults(), isBuffer))
      members.insert(result);
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isBuffer(operand.get()))
        continue;
      SmallVector<Value> relatives(op->getResults());
      if (const Merge *merge = flow.mergeFedBy(&operand))
        relatives.assign(merge->targets);
      else if (auto targets = handedTo(operand))
        relatives = *targets;
      else if (isAsyncDot(op) && operand.getOperandNumber() < relatives.size())
        relatives = {op->getResult(operand.getOperandNumber())};
      members.insert(operand.get());
      for (Value relative : llvm::make_filter_range(relatives, isBuffer))
        members.unionSets(operand.get(), relative);
    }
  }
  findIdle(ops, flow);
}

/// Works back from the effects that reach beyond the kernel's own buffers.
void Families::findIdle(ArrayRef<Operation *> ops, const ControlFlow &flow) {
  SmallVector<Value> pending;
  auto need = [&](Value value) {
    if (needed.insert(value).second)
      pending.push_back(value);
  };
  auto needOperands = [&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (!flow.mergeFedBy(&operand) &&
          !(isBuffer(operand.get()) && handedTo(operand)))
        need(operand.get());
  };
  for (Operation *op : ops) {
    if (onlyServesBuffer(op))
      idle.insert(op);
    else if (!isComputation(op) && !isPlainRead(op) && !gathersTokens(op))
      needOperands(op);
    // Other code may read a buffer that the kernel did not allocate.
    auto needForeign = [&](Value value) {
      if (!isBuffer(value) || flow.mergeOf(value) || !members.contains(value))
        return;
      need(value);
      foreign.insert_range(members.members(value));
    };
    if (runsConcurrently(op))
      continue;
    if (roleOf(op) == Role::Unknown && kindOf(op) != OpKind::Constant)
      llvm::for_each(op->getResults(), needForeign);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::for_each(block.getArguments(), needForeign);
  }

  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (const Merge *merge = flow.mergeOf(value)) {
      llvm::for_each(merge->sourceValues(), need);
    } else if (Operation *op = value.getDefiningOp();
               op && !gathersTokens(op)) {
      idle.erase(op);
      needOperands(op);
    }
    if (!isBuffer(value) || !members.contains(value))
      continue;
    llvm::for_each(members.members(value), need);
    for (Operation *user : value.getUsers())
      if (idle.erase(user))
        needOperands(user);
  }
}

bool Families::isIdle(Value value) const {
  return members.contains(value) ? !needed.contains(value)
                                 : idle.contains(value.getDefiningOp());
}

} // namespace triton_ext
