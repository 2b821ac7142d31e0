#include "Order/Ordering.h"

#include "Analysis/Timeline.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {

/// Better coalescing is not known to pay for a kernel's first barrier, so that
/// one is priced out.
static constexpr unsigned kFirstBarrier = 1000;

static bool writes(Operation *op) {
  return globalEffectOf(op) == Effect::Writes;
}

/// The accesses through each argument, and those at each offsets, in order.
using Aliases =
    llvm::MapVector<std::pair<unsigned, uint64_t>, SmallVector<Operation *>>;

static Aliases likelyAliases(Operation *function, const Marks &marks) {
  Aliases found;
  for (Operation *op : opsInOrder(function)) {
    if (globalEffectOf(op) == Effect::None)
      continue;
    Mark mark = marks.lookup(op);
    if (!mark.offsets)
      continue;
    found[{0, mark.offsets}].push_back(op);
    for (uint64_t bases = mark.bases; bases; bases &= bases - 1)
      found[{1, bases & -bases}].push_back(op);
  }
  return found;
}

Ordering::Ordering(ModuleOp module, Layouts &layouts, const Target &target,
                   ArrayRef<uint64_t> threadOrdered) {
  Marks marks = readMarks(module);
  for (Operation &function : *module.getBody())
    constrain(&function, marks, layouts, target);

  std::map<uint64_t, SmallVector<ThreadOrderedAccess, 1>> byMark;
  for (; threadOrdered.size() >= 3; threadOrdered = threadOrdered.drop_front(3))
    byMark[threadOrdered[0]].push_back(
        {threadOrdered[0], threadOrdered[1], bool(threadOrdered[2])});
  for (const auto &[op, mark] : marks) {
    if (!isAccess(op))
      continue;
    if (auto found = byMark.find(mark.id); found != byMark.end())
      stockThreads[op] = found->second;
    // Tied accesses of different shapes cannot share a variable, so they are
    // pinned. So are a callee's, which may alias those of its callers.
    Operation *leader = leaderOf(op), *function = op;
    while (function->getParentOp() != module)
      function = function->getParentOp();
    if (!isPublic(function) ||
        cast<AccessOp>(leader).getShape() != cast<AccessOp>(op).getShape())
      pinned.insert(leader);
  }
}

Operation *Ordering::leaderOf(Operation *access) const {
  return ties.contains(access) ? ties.getLeaderValue(access) : access;
}

unsigned Ordering::addedBarriers(Operation *access,
                                 const LinearLayout &layout) const {
  auto found = stockThreads.find(access);
  if (found == stockThreads.end() ||
      llvm::is_contained(
          llvm::map_range(found->second,
                          std::mem_fn(&ThreadOrderedAccess::threads)),
          threadsDigest(layout)))
    return 0;
  return found->second.front().hasNoBarriers ? kFirstBarrier : 1;
}

void Ordering::constrain(Operation *function, const Marks &marks,
                         Layouts &layouts, const Target &target) {
  // Of the converts, only those to a matmul's operand are likely to stay.
  Barriers barriers(function, layouts, target, [&](Operation *convert) {
    return !layouts.ofResult(convert)->is(Encoding::DotOperand);
  });
  Timeline likely(
      function, [&](Operation *op) { return isCertain(barriers.before(op)); });
  Timeline written(function, [](Operation *op) {
    return kindOf(op) == OpKind::Barrier && waitsForBlock(op);
  });
  auto layoutOf = [&](Operation *op) {
    return isAccess(op) ? layouts.of(cast<AccessOp>(op).getPtr()) : nullptr;
  };
  // Where a barrier is likely to stay, the layouts may differ.
  auto tie = [&](Operation *a, Operation *b) {
    for (const Timeline::Span &span : Timeline::spans(a, b)) {
      if ((writes(span.from) ? written : likely).isSeparated(span))
        continue;
      ties.unionSets(a, b);
      if (Operation *load = writes(a) ? b : a; !writes(load))
        warpLimits[load] = layoutOf(load)->linear.warpCopies();
    }
  };

  // Tying consecutive accesses is enough, since ties are transitive.
  struct Run {
    Operation *write = nullptr;
    SmallVector<Operation *> loads;
  };
  for (const auto &[key, accesses] : likelyAliases(function, marks)) {
    if (llvm::none_of(accesses, writes))
      continue;
    SmallVector<std::pair<const Layout *, Run>> runs;
    for (Operation *op : accesses) {
      const Layout *layout = layoutOf(op);
      bool known = layout && layout->known;
      if (!writes(op)) {
        clobberable.insert(op);
        replicatedLoads |= !known || layout->linear.warpCopies() > 1;
      }
      if (!known)
        continue;
      auto found = llvm::find_if(
          runs, [&](auto &run) { return sameThreads(run.first, layout); });
      Run &run =
          (found != runs.end() ? *found : runs.emplace_back(layout, Run()))
              .second;
      if (run.write)
        tie(run.write, op);
      if (!writes(op)) {
        run.loads.push_back(op);
        continue;
      }
      for (Operation *load : std::exchange(run.loads, {}))
        tie(load, op);
      run.write = op;
    }
  }
}

} // namespace triton_ext
