#include "Buffers/Liveness.h"

#include "Lowering/Queues.h"

namespace triton_ext {

/// No wait leaves more groups running than this; it bounds the search.
static constexpr unsigned kMaxGroups = 64;

BitVector Liveness::of(const Buffer &buffer) {
  BitVector live(steps.size());
  for (Value name : buffer.names)
    addName(name, live);

  auto reaches = [&](unsigned step, Role role) {
    Operation *op = steps.opAt(step);
    return roleOf(op) == role && buffer.users.contains(op);
  };
  Operation *owner = Value(buffer.root).getParentRegion()->getParentOp();
  for (Operation *user : buffer.users) {
    if (queueOf(user) != Queue::None)
      live |= inFlight(user);
    else if (roleOf(user) == Role::InitBarrier)
      addUntil(
          user,
          [&](unsigned step) { return reaches(step, Role::InvalidateBarrier); },
          live);
    else if (roleOf(user) == Role::Unknown)
      addUntil(
          user,
          [&](unsigned step) {
            return reaches(step, Role::Free) || step == steps.last(owner);
          },
          live);
  }
  return live;
}

void Liveness::addName(Value name, BitVector &live) const {
  Block *home = name.getParentBlock();
  Operation *definition = name.getDefiningOp();
  if (definition && roleOf(definition) == Role::Allocate)
    live.set(steps.first(definition));

  // Each entry is an op that needs the name, from its block's start or from the
  // definition.
  SmallVector<Operation *> pending;
  for (Operation *user : name.getUsers())
    if (roleOf(user) != Role::Free)
      pending.push_back(home->getParent()->findAncestorOpInRegion(*user));
  llvm::SmallPtrSet<Block *, 8> entered;
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    Block *block = op->getBlock();
    live.set(block == home && definition ? steps.last(definition)
                                         : steps.first(&block->front()),
             steps.last(op) + 1);
    if (block != home && entered.insert(block).second)
      for (Block *predecessor : block->getPredecessors())
        pending.push_back(&predecessor->back());
  }
}

void Liveness::addUntil(Operation *start, function_ref<bool(unsigned)> ends,
                        BitVector &live) const {
  BitVector reached(steps.size());
  SmallVector<unsigned> pending = {steps.first(start)};
  while (!pending.empty())
    for (unsigned next : steps.successors(pending.pop_back_val()))
      if (!reached[next] && !ends(next)) {
        reached.set(next);
        pending.push_back(next);
      }
  live |= reached;
}

const BitVector &Liveness::inFlight(Operation *start) {
  auto [entry, isNew] = flights.try_emplace(start, steps.size());
  BitVector &running = entry->second;
  if (!isNew)
    return running;

  // Where paths meet, only what holds on all of them is certain.
  DenseMap<unsigned, Progress> before;
  BitVector waits(steps.size());
  SmallVector<std::pair<unsigned, Progress>> pending = {
      {steps.first(start), {}}};
  while (!pending.empty()) {
    auto [step, progress] = pending.pop_back_val();
    running.set(step);
    Operation *op = steps.opAt(step);
    if (step == steps.last(op) && (isFork(op) || !op->getNumRegions()) &&
        awaits(op, progress))
      waits.set(step);
    if (finishes(start, step, progress))
      continue;
    advance(start, op, progress);
    for (unsigned next : steps.successors(step)) {
      auto [known, isFirst] = before.try_emplace(next, progress);
      Progress common = known->second;
      common.groups = std::min(common.groups, progress.groups);
      llvm::erase_if(common.signals, [&](const Buffer *barrier) {
        return !llvm::is_contained(progress.signals, barrier);
      });
      if (isFirst || common != known->second)
        pending.emplace_back(next, known->second = common);
    }
  }
  if (predicates == Predicates::OffUnlessAwaited &&
      queueOf(start) >= Queue::TensorCore && isPredicated(start))
    running = leadingTo(waits, running);
  return running;
}

BitVector Liveness::leadingTo(BitVector targets,
                              const BitVector &within) const {
  for (size_t known = 0;
       std::exchange(known, targets.count()) != targets.count();)
    for (int step = within.find_last(); step >= 0;
         step = within.find_prev(step))
      if (llvm::any_of(steps.successors(step),
                       [&](unsigned next) { return targets.test(next); }))
        targets.set(step);
  return targets;
}

/// Whether `op` is or holds a wait on one of the signalled mbarriers.
bool Liveness::awaits(Operation *op, const Progress &progress) const {
  return llvm::any_of(progress.signals, [&](const Buffer *barrier) {
    return llvm::any_of(barrier->users, [&](Operation *user) {
      return op->isAncestor(user) && roleOf(user) == Role::WaitBarrier;
    });
  });
}

void Liveness::advance(Operation *start, Operation *op,
                       Progress &progress) const {
  Queue queue = queueOf(start);
  if (closesGroup(op, queue))
    progress.groups = std::min(progress.groups + 1, kMaxGroups);
  if (op == start || signalsAfter(op, queue))
    for (Value operand : op->getOperands())
      for (const Buffer *buffer : aliases.behind(operand))
        if (!llvm::is_contained(progress.signals, buffer) &&
            buffer->hasUser(Role::WaitBarrier))
          progress.signals.push_back(buffer);
}

bool Liveness::finishes(Operation *start, unsigned step,
                        const Progress &progress) const {
  Operation *op = steps.opAt(step);
  if (std::optional<unsigned> left = groupsLeftBy(op, queueOf(start)))
    return progress.groups > *left;

  // Other warps may do the waiting, and they have all finished at the join.
  if (isFork(op) && step == steps.last(op))
    return awaits(op, progress);

  Role role = roleOf(op);
  if (role != Role::WaitBarrier && role != Role::InvalidateBarrier)
    return false;
  Value slot = op->getOperand(0);
  auto signalled =
      llvm::find_if(aliases.behind(slot), [&](const Buffer *barrier) {
        return llvm::is_contained(progress.signals, barrier);
      });
  if (signalled == aliases.behind(slot).end())
    return false;
  if (role == Role::InvalidateBarrier)
    return true;
  // In a ring of mbarriers, a wait may be for another phase than ours, unless
  // it names our slot or lists our buffers as the ones that it releases.
  auto isOurs = [&](Value name) {
    return llvm::any_of(aliases.behind(name), [&](const Buffer *buffer) {
      return buffer->users.contains(start) &&
             !llvm::is_contained(aliases.behind(slot), buffer);
    });
  };
  return nominalBytes(slot) == nominalBytes((*signalled)->root) ||
         llvm::is_contained(start->getOperands(), slot) ||
         llvm::any_of(op->getOperands(), isOurs);
}

} // namespace triton_ext
