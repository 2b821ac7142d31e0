// Deallocs may move, so they are not paired up. Instead, no use of a buffer may
// follow its dealloc, and the waits that its asynchronous users had before its
// end must still be there: Triton reuses the bytes after the last op that names
// the buffer, even if that op is still running.

#include "Check/Buffers.h"
#include "IR/Memory.h"
#include "Lowering/Queues.h"

namespace triton_ext {
namespace {

/// Visits what may run after `op`, whole regions at a time, until the buffer is
/// allocated again.
Operation *findAfter(Operation *op, Operation *alloc,
                     function_ref<bool(Operation *)> wanted) {
  SmallVector<Operation *> starts;
  llvm::SmallPtrSet<Block *, 8> seen;
  auto enter = [&](Block *block) {
    if (!block->empty() && seen.insert(block).second)
      starts.push_back(&block->front());
  };
  auto leave = [&](Block *block) {
    llvm::for_each(block->getSuccessors(), enter);
  };
  for (;; op = op->getParentOp()) {
    if (op->getNextNode())
      starts.push_back(op->getNextNode());
    else
      leave(op->getBlock());
    Operation *parent = op->getParentOp();
    if (parent->isProperAncestor(alloc))
      break;
    if (kindOf(parent) != OpKind::If)
      for (Region &region : parent->getRegions())
        if (!region.empty() &&
            (!runsConcurrently(parent) || &region != op->getParentRegion()))
          enter(&region.front());
  }

  Operation *found = nullptr;
  while (!found && !starts.empty())
    for (op = starts.pop_back_val(); op && op != alloc && !found;
         op = op->getNextNode()) {
      op->walk([&](Operation *inner) {
        found = !found && wanted(inner) ? inner : found;
      });
      if (!op->getNextNode())
        leave(op->getBlock());
    }
  return found;
}

class Lifetimes {
public:
  explicit Lifetimes(ModuleOp module) : flow(module), families(module, flow) {
    for (Operation *op : opsInOrder(module)) {
      positions[op] = order.size();
      order.push_back(op);
    }
  }

  /// An op that needs the buffer after a dealloc of it.
  Operation *useAfterFree(Operation *alloc) const {
    SetVector<Operation *> users = usersOf(alloc);
    for (Operation *user : users)
      if (roleOf(user) == Role::Free &&
          alloc->getParentOp()->isProperAncestor(user))
        if (Operation *use = findAfter(user, alloc, [&](Operation *op) {
              return roleOf(op) != Role::Free && users.contains(op);
            }))
          return use;
    return nullptr;
  }

  /// Each asynchronous or unknown user, with its `coverOf` at the buffer's end.
  SmallVector<std::pair<Operation *, unsigned>> cover(Operation *alloc) const {
    SetVector<Operation *> users = usersOf(alloc);
    unsigned end = 0;
    for (Operation *user : users) {
      // A use in a region holds the buffer until that region is over.
      Operation *outer =
          alloc->getParentRegion()->findAncestorOpInRegion(*user);
      (outer ? outer : user)->walk([&](Operation *inner) {
        end = std::max(end, positions.at(inner));
      });
    }
    SmallVector<std::pair<Operation *, unsigned>> covers;
    for (Operation *user : users)
      if (queueOf(user) != Queue::None || isUnknownUser(user))
        covers.emplace_back(user, coverOf(user, end));
    return covers;
  }

private:
  static constexpr unsigned kFinished = ~0u;

  bool isUnknownUser(Operation *op) const {
    return roleOf(op) == Role::Unknown && !runsConcurrently(op) &&
           op->getNextNode() &&
           llvm::any_of(op->getOpOperands(), [&](OpOperand &operand) {
             return isBuffer(operand.get()) && !flow.mergeFedBy(&operand);
           });
  }

  /// The users of every descriptor that may derive from `alloc`.
  SetVector<Operation *> usersOf(Operation *alloc) const {
    SetVector<Value> names;
    names.insert(alloc->getResult(0));
    SetVector<Operation *> users;
    for (size_t i = 0; i < names.size(); ++i)
      for (OpOperand &use : Value(names[i]).getUses()) {
        users.insert(use.getOwner());
        if (const Merge *merge = flow.mergeFedBy(&use))
          names.insert_range(merge->targets);
        else if (auto targets = handedTo(use))
          names.insert_range(*targets);
        else
          for (Value result : use.getOwner()->getResults())
            if (families.related(result, use.get()))
              names.insert(result);
      }
    return users;
  }

  /// `kFinished` if a wait that cannot be skipped ends `user` by position
  /// `end`. Otherwise, how many ops up to there might be what ends it.
  unsigned coverOf(Operation *user, unsigned end) const {
    Queue queue = queueOf(user);
    unsigned groups = closesGroup(user, queue), candidates = 0;
    SmallVector<Value> signals(user->getOperands());
    for (unsigned at = positions.at(user) + 1; at <= end; ++at) {
      Operation *op = order[at];
      Role role = roleOf(op);
      bool waits =
          (role == Role::WaitBarrier || role == Role::InvalidateBarrier) &&
          llvm::any_of(signals, [&](Value signal) {
            return families.related(signal, op->getOperand(0));
          });
      std::optional<unsigned> left = groupsLeftBy(op, queue);
      if (queue != Queue::None && isCertain(op, user)) {
        if (waits || (left && groups > *left))
          return kFinished;
        groups += closesGroup(op, queue);
      }
      if (signalsAfter(op, queue))
        llvm::append_range(signals, op->getOperands());
      // Waiting in other warps is over once they have joined.
      if (waits && joinsBefore(op, end))
        return kFinished;
      bool acts = !isComputation(op) && !isPlainRead(op) && role != Role::Free;
      if (queue == Queue::None)
        candidates +=
            acts && !families.isIdle(op) && kindOf(op) != OpKind::Barrier;
      else
        candidates += waits || left;
    }
    return candidates;
  }

  /// Whether `op` runs whenever `user` has.
  static bool isCertain(Operation *op, Operation *user) {
    return op->getParentRegion()->isAncestor(user->getParentRegion());
  }

  bool joinsBefore(Operation *op, unsigned end) const {
    while (op && !isFork(op))
      op = op->getParentOp();
    return op && op->getNextNode() &&
           positions.at(op->getNextNode()) <= end + 1;
  }

  ControlFlow flow;
  Families families;
  std::vector<Operation *> order;
  DenseMap<Operation *, unsigned> positions;
};

} // namespace

void checkLifetimes(const Matches &matches, ModuleOp before, ModuleOp after) {
  auto allocs = llvm::filter_to_vector(matches, [](auto pair) {
    return roleOf(pair.first) == Role::Allocate &&
           spaceOf(pair.first->getResult(0)) == Space::Shared;
  });
  if (allocs.empty())
    return;
  Lifetimes old(before), now(after);
  for (auto [oldAlloc, alloc] : allocs) {
    if (Operation *use = now.useAfterFree(alloc);
        use && !old.useAfterFree(oldAlloc))
      throw Difference{use, "uses a buffer after its dealloc"};
    auto covers = now.cover(alloc);
    for (auto [oldUser, oldCover] : old.cover(oldAlloc))
      for (auto [user, cover] : covers)
        if (cover < oldCover && matches.contains({oldUser, user}))
          throw Difference{user, "may still be running when its buffer ends"};
  }
}

} // namespace triton_ext
