#include "Order/Order.h"

#include "IR/Edits.h"
#include "Order/Hazards.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/xxhash.h"

namespace triton_ext {

static bool never(Operation *) { return false; }

static auto functionsOf(ModuleOp module) {
  return llvm::make_filter_range(
      llvm::make_pointer_range(*module.getBody()),
      [](Operation *op) { return kindOf(op) == OpKind::Func; });
}

/// The tensors that are not just index arithmetic.
static DenseSet<Value> dataIn(Operation *function) {
  DenseSet<Value> data;
  for (Operation *op : opsInOrder(function))
    if (!isComputation(op) ||
        llvm::any_of(op->getOperands(), [&](Value operand) {
          return isTensor(operand) &&
                 (isa<BlockArgument>(operand) || data.contains(operand));
        }))
      data.insert_range(op->getResults());
  return data;
}

/// Takes a function's steps, with the reference projected onto them, and their
/// hazards. Returns whether it has changed the function.
using Inspector = function_ref<bool(std::vector<Step> &, Hazards &)>;

static void inspect(const Program &ours, const Reference &reference,
                    Layouts &layouts, Inspector inspector) {
  Target target = Target::of(ours.module);
  DenseSet<Operation *> bypassed(llvm::from_range, ours.bypassed.values());
  for (Operation *function : functionsOf(ours.module)) {
    Operation *counterpart =
        reference.program
            ? findFunction(reference.program->module, symbolOf(function))
            : nullptr;
    auto against = [&](function_ref<bool(Operation *)> vanishes,
                       bool exceptInOneLayout) {
      std::optional<Trace> stock;
      if (counterpart)
        stock.emplace(counterpart, reference.program->marks, layouts, target,
                      vanishes);
      auto rule = [&](const Step &a, const Step &b, Overlap overlap,
                      bool barrierRequired) {
        barrierRequired &= !exceptInOneLayout || !a.stockLayout ||
                           !sameThreads(a.stockLayout, b.stockLayout);
        return needsBarrier(a, b, overlap, barrierRequired, reference.disjoint);
      };
      // A new barrier may make one of Triton's own needless, so look again.
      for (bool changed = true; changed;) {
        Trace trace(
            function, ours.marks, layouts, target,
            [&](Operation *op) { return bypassed.contains(op); },
            ours.bypassed);
        trace.project(stock ? &*stock : nullptr, layouts);
        Hazards hazards(trace.steps, rule);
        changed = inspector(trace.steps, hazards);
      }
    };
    if (!counterpart || !reference.hasPlaceholders) {
      against(never, false);
      continue;
    }
    DenseSet<Value> data = dataIn(counterpart);
    against([&](Operation *op) { return !data.contains(op->getResult(0)); },
            /*exceptInOneLayout=*/true);
    against(
        [&](Operation *op) {
          return !layouts.ofResult(op)->is(Encoding::DotOperand);
        },
        false);
  }
}

/// Hoists a barrier out of a loop if all the accesses that it waits for are
/// outside. Likewise out of a branch, unless stock has it inside.
static unsigned coldestPoint(ArrayRef<Step> steps, unsigned index,
                             const BitVector &partners,
                             const Hazards &hazards) {
  unsigned spot = index;
  for (unsigned outer = steps[index].enclosing; outer;
       outer = steps[outer].enclosing) {
    if (!steps[outer + 1].loopDepth &&
        (kindOf(steps[outer].op) != OpKind::If || !steps[outer].from.empty() ||
         llvm::any_of(steps.slice(outer + 1, index - outer),
                      std::mem_fn(&Step::barrierRequired))))
      continue;
    for (unsigned group : partners.set_bits()) {
      ArrayRef<unsigned> members = hazards.membersOf(group);
      auto inside = llvm::upper_bound(members, outer);
      if (inside != members.end() && *inside < steps[outer].last)
        return spot;
    }
    spot = outer;
  }
  return spot;
}

static bool crossesBlocks(Operation *op, Layouts &layouts) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return countBases(layouts.of(reduce.getSrc())->linear.block,
                      reduce.getAxisBits());
  const Layout *in = changesLayout(op) ? layouts.ofSource(op) : nullptr;
  return in && in->linear.block != layouts.ofResult(op)->linear.block;
}

/// Each such exchange, by the mark of the access that is written before it.
static llvm::MapVector<uint64_t, Operation *>
clusterExchanges(const Program &program, Layouts &layouts) {
  llvm::MapVector<uint64_t, Operation *> found;
  uint64_t last = 0;
  for (Operation *op : opsInOrder(program.module))
    if (globalEffectOf(op) != Effect::None)
      last = program.marks.lookup(op).id;
    else if (last && crossesBlocks(op, layouts))
      found.insert({last, op});
  return found;
}

double countBarriers(ModuleOp module, Layouts &layouts) {
  constexpr double kTripCount = 8;
  Target target = Target::of(module);
  double count = 0;
  for (Operation *function : functionsOf(module)) {
    Barriers barriers(function, layouts, target, never);
    for (Operation *op : opsInOrder(function))
      if (unsigned here = barriers.countAt(op))
        count += here * std::pow(kTripCount, loopDepthOf(op));
  }
  return count;
}

/// Zero outside of any loop.
static uint64_t loopOf(Operation *op, const Marks &marks) {
  return marks.lookup(op->getParentOfType<ForOp>()).id;
}

unsigned restoreMemoryOrder(const Program &ours, const Reference &reference,
                            Layouts &layouts) {
  unsigned added = 0;
  inspect(ours, reference, layouts,
          [&](std::vector<Step> &steps, Hazards &hazards) {
            unsigned before = added;
            hazards.run([&](unsigned index, const BitVector &partners) {
              unsigned spot = coldestPoint(steps, index, partners, hazards);
              createBarrierBefore(steps[spot].op);
              steps[spot].fence = Fence::Full;
              ++added;
              return spot;
            });
            return added != before;
          });
  return added;
}

std::optional<LostMemoryOrder> findLostMemoryOrder(const Program &ours,
                                                   const Reference &reference,
                                                   Layouts &layouts) {
  std::optional<LostMemoryOrder> lost;
  inspect(ours, reference, layouts,
          [&](std::vector<Step> &steps, Hazards &hazards) {
            hazards.run([&](unsigned index, const BitVector &partners) {
              const Step &first =
                  steps[hazards.membersOf(partners.find_first()).front()];
              const Step &second = steps[index];
              if (!lost)
                lost = {
                    first.op, second.op,
                    !needsBarrier(first, second, {}, false, false) ||
                        !sameThreads(first.stockLayout, second.stockLayout)};
              return std::nullopt;
            });
            return false;
          });
  return lost;
}

// The pipeliner leaves a copy of each load that it starts early ahead of the
// loop, so such a load has fewer loops around it than it had.
Operation *findEarlyLoad(const Program &ours, const Reference &reference) {
  if (!reference.program)
    return nullptr;
  DenseSet<std::pair<uint64_t, uint64_t>> stockPlaces;
  DenseMap<uint64_t, uint64_t> writtenBases;
  DenseMap<uint64_t, SmallVector<uint64_t, 2>> stockLoops;
  for (const auto &[op, mark] : reference.program->marks) {
    Effect effect = globalEffectOf(op);
    uint64_t loop = loopOf(op, reference.program->marks);
    if (effect == Effect::Reads && stockPlaces.insert({mark.id, loop}).second)
      stockLoops[mark.id].push_back(loop);
    for (Operation *outer = op;
         effect == Effect::Writes && (outer = outer->getParentOfType<ForOp>());)
      writtenBases[reference.program->marks.lookup(outer).id] |=
          reference.disjoint ? mark.bases : ~uint64_t(0);
  }
  for (Operation *op : opsInOrder(ours.module)) {
    Mark mark = ours.marks.lookup(op);
    if (globalEffectOf(op) != Effect::Reads ||
        stockPlaces.contains({mark.id, loopOf(op, ours.marks)}))
      continue;
    for (uint64_t loop : stockLoops.lookup(mark.id))
      if (loop && (writtenBases.lookup(loop) & mark.bases))
        return op;
  }
  return nullptr;
}

Operation *findLostClusterBarrier(const Program &ours,
                                  const Reference &reference,
                                  Layouts &layouts) {
  if (!reference.program)
    return nullptr;
  auto kept = clusterExchanges(ours, layouts);
  for (auto [after, op] : clusterExchanges(*reference.program, layouts))
    if (!kept.contains(after))
      return op;
  return nullptr;
}

SmallVector<ThreadOrderedAccess> findThreadOrderedAccesses(const Program &stock,
                                                           Layouts &layouts) {
  Target target = Target::of(stock.module);
  SmallVector<ThreadOrderedAccess> threadOrdered;
  for (Operation *function : functionsOf(stock.module)) {
    Trace trace(function, stock.marks, layouts, target, never);
    auto rule = [](const Step &a, const Step &b, Overlap overlap, bool) {
      return reliesOnThreads(a, b, overlap);
    };
    Hazards hazards(trace.steps, rule);
    BitVector isThreadOrdered(trace.steps.size()), orderedGroups;
    hazards.run([&](unsigned index, const BitVector &partners) {
      isThreadOrdered.set(index);
      orderedGroups |= partners;
      return std::nullopt;
    });
    for (unsigned group : orderedGroups.set_bits())
      for (unsigned index : hazards.membersOf(group))
        isThreadOrdered.set(index);
    bool hasNoBarriers = llvm::all_of(trace.steps, [](const Step &step) {
      return step.fence == Fence::None;
    });
    for (unsigned index : isThreadOrdered.set_bits())
      if (const Layout *layout = trace.steps[index].layout)
        if (layout->known)
          threadOrdered.push_back({trace.steps[index].mark.id,
                                   threadsDigest(layout->linear),
                                   hasNoBarriers});
  }
  return threadOrdered;
}

uint64_t threadsDigest(const LinearLayout &layout) {
  Bases bases = layout.lane;
  bases.append(layout.warp);
  return uint32_t(llvm::xxh3_64bits(ArrayRef(
      reinterpret_cast<const uint8_t *>(bases.data()), bases.size_in_bytes())));
}

} // namespace triton_ext
