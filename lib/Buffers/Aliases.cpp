#include "Buffers/Aliases.h"

namespace triton_ext {

/// Calls are not followed: a callee is an unknown user.
static bool isLocal(const Merge *merge) {
  return merge && kindOf(merge->owner) != OpKind::Func;
}

/// The results of `op` and the arguments of its blocks that are descriptors.
static SmallVector<Value> buffersDefinedBy(Operation *op) {
  return llvm::filter_to_vector(valuesDefinedBy(op), isBuffer);
}

Aliases::Aliases(Operation *function, const ControlFlow &flow) : flow(flow) {
  SmallVector<Value> defined;
  DenseSet<Value> handed;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    llvm::append_range(defined, buffersDefinedBy(op));
    for (OpOperand &operand : op->getOpOperands())
      if (isBuffer(operand.get()))
        handed.insert_range(handedTo(operand).value_or(SmallVector<Value>()));
  });
  for (Value value : defined)
    if (isRoot(value, handed)) {
      Buffer &buffer = all.emplace_back();
      buffer.root = value;
      if (Operation *op = value.getDefiningOp())
        buffer.alloc = roleOf(op) == Role::Allocate ? op : nullptr;
      trace(buffer);
    }
}

bool Aliases::isRoot(Value value, const DenseSet<Value> &handed) const {
  if (handed.contains(value) || isLocal(flow.mergeOf(value)))
    return false;
  Operation *op = value.getDefiningOp();
  return !op || (roleOf(op) != Role::View && !isAsyncDot(op) &&
                 kindOf(op) != OpKind::Constant);
}

void Aliases::trace(Buffer &buffer) {
  SetVector<Value> &names = buffer.names;
  names.insert(buffer.root);
  // By index, since a name may add others.
  for (size_t i = 0; i < names.size(); ++i) {
    Value name = names[i];
    byName[name].push_back(&buffer);
    for (OpOperand &use : name.getUses()) {
      Operation *user = use.getOwner();
      if (const Merge *merge = flow.mergeFedBy(&use); isLocal(merge)) {
        names.insert_range(merge->targets);
      } else if (auto targets = handedTo(use)) {
        names.insert_range(*targets);
      } else if (roleOf(user) == Role::View) {
        names.insert(user->getResult(0));
      } else {
        buffer.users.insert(user);
        // A wait for dots returns its operands.
        unsigned index = use.getOperandNumber();
        if (isAsyncDot(user) && index < user->getNumResults() &&
            isBuffer(user->getResult(index)))
          names.insert(user->getResult(index));
        if (roleOf(user) != Role::Unknown)
          continue;
        names.insert_range(buffersDefinedBy(user));
        Operation *parent = user->getParentOp();
        if (user == &user->getBlock()->back() && kindOf(parent) != OpKind::Func)
          names.insert_range(buffersDefinedBy(parent));
      }
    }
  }
}

ArrayRef<const Buffer *> Aliases::behind(Value name) const {
  auto found = byName.find(name);
  return found == byName.end() ? ArrayRef<const Buffer *>() : found->second;
}

bool allocates(Operation *root) {
  return llvm::any_of(opsInOrder(root), [](Operation *op) {
    return op->getNumResults() && isBuffer(op->getResult(0));
  });
}

} // namespace triton_ext
