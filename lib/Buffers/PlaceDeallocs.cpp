// Gives each shared buffer one dealloc, right after the last op of its own
// region that needs it. Triton counts a dealloc as a use, so a late one holds
// memory, and a missing one hides an asynchronous op from its allocator.

#include "Buffers/Liveness.h"
#include "IR/Edits.h"
#include "IR/Layouts.h"
#include "Lowering/Conversion.h"
#include "mlir/IR/Dominance.h"

namespace triton_ext {
namespace {

struct Placement {
  Value buffer;
  Operation *lastUse;
  SmallVector<Operation *> oldDeallocs;
};

/// Null if the buffer is still needed when its region ends.
Operation *findLastUse(const Buffer &buffer, Liveness &liveness) {
  Region *region = buffer.alloc->getParentRegion();
  const Steps &steps = liveness.steps;
  BitVector live = liveness.of(buffer);
  if (live.test(steps.last(region->getParentOp())))
    return nullptr;
  Operation *last =
      region->findAncestorOpInRegion(*steps.opAt(live.find_last()));
  // A terminator that needs the buffer passes it on.
  if (!last || !last->getNextNode())
    return nullptr;
  Block *home = buffer.alloc->getBlock();
  bool isDefined = last->getBlock() == home ||
                   DominanceInfo().dominates(home, last->getBlock());
  return isDefined ? last : nullptr;
}

bool isInPlace(const Placement &placement) {
  if (placement.oldDeallocs.size() != 1 ||
      placement.oldDeallocs.front()->getOperand(0) != placement.buffer)
    return false;
  for (Operation *op = placement.lastUse->getNextNode();
       op && roleOf(op) == Role::Free; op = op->getNextNode())
    if (op == placement.oldDeallocs.front())
      return true;
  return false;
}

/// Nothing if the buffer has to stay as it is.
std::optional<Placement> plan(const Buffer &buffer, Liveness &liveness) {
  if (!buffer.alloc || spaceOf(buffer.root) != Space::Shared)
    return std::nullopt;
  Operation *terminator = &buffer.alloc->getBlock()->back();
  if (isParallelTerminator(terminator) && !opsInOrder(terminator).empty())
    refuse(terminator, "holds ops of its own, so no dealloc can go before it");
  if (buffer.hasUser(Role::Unknown))
    return std::nullopt;

  Placement placement{buffer.root, findLastUse(buffer, liveness), {}};
  if (!placement.lastUse)
    return std::nullopt;
  placement.oldDeallocs = llvm::filter_to_vector(
      buffer.users, [](Operation *user) { return roleOf(user) == Role::Free; });
  return placement;
}

/// A dealloc of a name that several buffers share can go only if each of them
/// gets one of its own.
void dropSharedDeallocs(SmallVectorImpl<Placement> &placements,
                        const Aliases &aliases) {
  DenseSet<Value> placed;
  for (const Placement &placement : placements)
    placed.insert(placement.buffer);
  auto mustStay = [&](Operation *dealloc) {
    return llvm::any_of(
        aliases.behind(dealloc->getOperand(0)),
        [&](const Buffer *buffer) { return !placed.contains(buffer->root); });
  };
  for (size_t count = 0; std::exchange(count, placed.size()) != placed.size();)
    llvm::erase_if(placements, [&](const Placement &placement) {
      return llvm::any_of(placement.oldDeallocs, mustStay) &&
             placed.erase(placement.buffer);
    });
}

SmallVector<Placement> planAll(Liveness &liveness) {
  SmallVector<Placement> placements;
  for (const Buffer &buffer : liveness.aliases.buffers())
    if (std::optional<Placement> placement = plan(buffer, liveness))
      placements.push_back(std::move(*placement));
  dropSharedDeallocs(placements, liveness.aliases);
  llvm::erase_if(placements, isInPlace);
  return placements;
}

/// A rough size. Reduces and the like need little, but more than nothing.
uint64_t guessScratch(Operation *op, Layouts &layouts) {
  OpKind kind = kindOf(op);
  if (auto reduce = dyn_cast<ReduceOrScanOp>(op))
    return countBases(layouts.of(reduce.getSrc())->linear.warp,
                      reduce.getAxisBits()) > 0;
  if (kind != OpKind::Convert)
    return kind == OpKind::Histogram;
  Value result = op->getResult(0);
  const Layout *from = layouts.ofSource(op), *to = layouts.of(result);
  return from->known && to->known
             ? classifyConversion(from->linear, to->linear,
                                  elementBytes(result.getType()))
                   .scratchBytes
             : 0;
}

/// Whether only a late dealloc seems to keep some buffer live at the peak. If
/// not, moving deallocs is not worth another run of Triton's allocation.
bool lateDeallocRaisesPeak(Liveness &liveness, Layouts &layouts) {
  const Steps &steps = liveness.steps;
  std::vector<uint64_t> needed(steps.size()), late(steps.size());
  for (const Buffer &buffer : liveness.aliases.buffers()) {
    if (!buffer.alloc || spaceOf(buffer.root) != Space::Shared)
      continue;
    BitVector live = liveness.of(buffer);
    uint64_t bytes = nominalBytes(buffer.root);
    unsigned freed = 0;
    for (Operation *user : buffer.users)
      if (roleOf(user) == Role::Free)
        freed = std::max(freed, steps.first(user));
    unsigned end = live.find_last() + 1;
    for (unsigned step = live.find_first(); step < std::max(end, freed); ++step)
      (step < end ? needed : late)[step] += bytes;
  }
  uint64_t peak = 0, peakWithLate = 0;
  for (unsigned step = 0; step < steps.size(); ++step) {
    uint64_t load = needed[step] + guessScratch(steps.opAt(step), layouts);
    peak = std::max(peak, load);
    peakWithLate = std::max(peakWithLate, load + late[step]);
  }
  return peakWithLate > peak;
}

struct PlaceDeallocsPass : ModulePass<PlaceDeallocsPass> {
  Option<bool> dryRun{
      *this, "dry-run",
      llvm::cl::desc(
          "Only tell whether a late dealloc seems to raise the peak")};

  void transform(ModuleOp module) {
    SmallVector<Placement> placements;
    bool promising = false;
    if (allocates(module)) {
      ControlFlow flow(module);
      Layouts layouts(module.getContext());
      for (Operation &function : *module.getBody()) {
        Liveness liveness(&function, flow);
        if (dryRun)
          promising |= lateDeallocRaisesPeak(liveness, layouts);
        else
          placements.append(planAll(liveness));
      }
    }
    llvm::json::Value &report = findings();
    if (dryRun) {
      report =
          llvm::json::Object{{"promising", promising},
                             {"shared_limit", Target::of(module).sharedLimit}};
      return;
    }

    SetVector<Operation *> replaced;
    size_t added = 0;
    for (const Placement &placement : llvm::reverse(placements)) {
      createDeallocAfter(placement.lastUse, placement.buffer);
      replaced.insert_range(placement.oldDeallocs);
      added += placement.oldDeallocs.empty();
    }
    for (Operation *dealloc : replaced)
      dealloc->erase();
    report = llvm::json::Object{{"added", added},
                                {"moved", placements.size() - added}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createPlaceDeallocsPass() {
  return std::make_unique<PlaceDeallocsPass>();
}

} // namespace triton_ext
