// Starts a loop's loads some iterations before it needs them.
//
// The pass takes finished TTGIR, and changes no layout and no arithmetic on
// data, so the kernel keeps its bits. Each loop becomes
//
//   if (a test of its bounds, the grid and its addresses) new loop else old
//   loop
//
// Why a load may be early:
//  - It reads the same addresses under the same mask, and no further ones.
//  - By the test, no earlier write of the loop touches its bytes. A
//    barrier keeps it behind the writes ahead of the loop.
//  - The loop has nothing by which it could learn of another program's writes,
//    so a load that one of those could change is a data race as it is written.

#include "Analysis/Frequencies.h"
#include "Fetch/FetchingLoop.h"
#include "Fetch/Footprints.h"
#include "IR/DeadCode.h"
#include "IR/Edits.h"

namespace triton_ext {
namespace {

using Values = TtirBuilder::Values;

/// Kernels that run at the speed of an H100's DRAM have about this much in
/// flight on each multiprocessor.
constexpr uint64_t kBytesInFlight = 32 << 10;
/// Past this many iterations, their own work covers DRAM's latency.
constexpr uint64_t kMaxDepth = 6;
/// One tile is being read, so a ring of this many is three iterations ahead.
/// That covers most of the latency for a block that reduces a row of 1,024.
constexpr uint64_t kUsefulDepth = 4;
/// The test has about ten instructions for each pair of a write and a load.
constexpr size_t kMaxPairs = 32;
/// A length and `kMaxDepth` steps of these widths fit 32 bits together.
constexpr unsigned kLengthBits = 31, kStepBits = 27;

uint64_t bytesOf(ArrayRef<LoopAccess> loads) {
  uint64_t bytes = 0;
  for (const LoopAccess &load : loads)
    bytes += load.elementBytes << indexBits(shapeOf(load.address));
  return bytes;
}

/// Shared memory is taken from L1, so only the first tiles may use all of it.
unsigned depthFor(uint64_t tileBytes, uint64_t sharedBytes) {
  uint64_t room = sharedBytes / tileBytes;
  return std::min({kBytesInFlight / tileBytes + 2, kMaxDepth,
                   std::max(room / 2, std::min(room, kUsefulDepth))});
}

bool copiesAsynchronously(const Target &target) {
  constexpr unsigned kAmpere = 80;
  unsigned capability = 0;
  return target.vendor == Target::Nvidia &&
         !target.arch.getAsInteger(10, capability) && capability >= kAmpere;
}

struct FetchAheadPass : ModulePass<FetchAheadPass> {
  Option<unsigned> sharedBytes{
      *this, "shared-bytes",
      llvm::cl::desc("The most shared memory that a loop's fetches may take")};
  Option<unsigned> programs{
      *this, "programs",
      llvm::cl::desc("The largest grid that fetches ahead, or zero for all")};

  void transform(ModuleOp module) {
    findings() = nullptr;
    Frequencies frequencies;
    SmallVector<WaitingLoop, 0> loops = findWaitingLoops(module);
    // The other side of a kernel's fast version stays as it is.
    llvm::erase_if(loops, [&](const WaitingLoop &waiting) {
      return frequencies.of(waiting.loop->getBlock()) < 1e-6 ||
             bytesOf(waiting.loads) > kBytesInFlight ||
             waiting.loads.size() * waiting.writes.size() > kMaxPairs;
    });
    if (loops.empty())
      return;

    Target target = Target::of(module);
    Layouts layouts(&getContext());
    ControlFlow flow(module);
    Signs signs(module, flow);
    AxisInfo proved(module, flow, signs);
    DenseMap<Operation *, unsigned> vectors;
    for (const WaitingLoop &waiting : loops)
      for (const LoopAccess &load : waiting.loads)
        if (copiesAsynchronously(target))
          vectors[load.op] = elementsPerCopy(load, proved, layouts);

    Operation *function = &module.getBody()->front();
    auto never = [](Operation *) { return false; };
    Barriers before(function, layouts, target, never);
    // Each op that had a barrier, or its copy in a new loop.
    SmallVector<Operation *> fenced =
        llvm::filter_to_vector(opsInOrder(function), [&](Operation *op) {
          return before.before(op) != Fence::None;
        });
    llvm::json::Array depths;
    for (const WaitingLoop &waiting : loops) {
      IRMapping copies;
      if (unsigned depth = version(waiting, vectors, layouts, before, copies))
        depths.push_back(depth);
      for (Operation *&op : fenced)
        op = copies.lookupOrDefault(op);
    }
    if (depths.empty())
      return;

    // Triton may now find one of those needless, but it also orders accesses.
    Barriers after(function, layouts, target, never);
    for (Operation *op : fenced)
      if (llvm::any_of(depths, [](auto &depth) { return depth != 1; }) &&
          !isCertain(after.before(op)))
        createBarrierBefore(op);
    eraseDeadCode(module);
    findings() = llvm::json::Object{{"depths", std::move(depths)}};
  }

  FetchPlan planFor(ArrayRef<LoopAccess> loads,
                    const DenseMap<Operation *, unsigned> &vectors) const {
    FetchPlan plan;
    for (const LoopAccess &load : loads) {
      unsigned vector = vectors.lookup(load.op);
      (vector ? plan.inRings : plan.inRegisters).push_back(load);
      if (vector)
        plan.vectors.push_back(vector);
    }
    if (!plan.inRings.empty())
      plan.depth = depthFor(bytesOf(plan.inRings), sharedBytes);
    // A ring of two is no further ahead than registers are.
    return plan.depth > 2 ? plan : FetchPlan{llvm::to_vector(loads), {}, {}, 1};
  }

  /// Whether the loop is worth the test of its addresses, and has the bounds
  /// that the test and the new loop assume.
  Value testBounds(TtirBuilder &builder, ForOp loop) const {
    Scalars scalars(builder, loop);
    Value lower = scalars.read(loop.getLowerBound()),
          upper = scalars.read(loop.getUpperBound()),
          step = scalars.read(loop.getStep()),
          span = scalars.subtract(upper, lower);
    auto steps = [&](int64_t count) {
      return scalars.multiply(step, scalars.number(count));
    };
    // The old loop's counter must not wrap either.
    int64_t end =
        llvm::maxIntN(integerWidthOf(loop.getStep())) - (1 << kStepBits);
    Value holds = scalars.truth(true);
    for (Value condition :
         {scalars.isLess(scalars.number(0), step),
          scalars.fits(step, kStepBits), scalars.isLess(lower, upper),
          scalars.isAtMost(upper, scalars.number(end)),
          scalars.fits(span, kLengthBits),
          scalars.isLess(steps(kMinFetchedTrips - 1), span),
          scalars.isAtMost(span, steps(1 << kIndexBits))})
      holds = scalars.both(holds, condition);
    if (!programs)
      return holds;
    Builder attributes(loop->getContext());
    Value grid = scalars.number(1);
    for (int axis : {0, 1, 2})
      grid = scalars.multiply(
          grid, scalars.read(builder.createValue(
                    "tt.get_num_programs", {}, attributes.getI32Type(),
                    attributes.getNamedAttr(
                        "axis", attributes.getI32IntegerAttr(axis)))));
    return scalars.both(holds,
                        scalars.isAtMost(grid, scalars.number(programs)));
  }

  /// Plans for the loads that the test can cover, and returns that test.
  Value testAddresses(TtirBuilder &builder, const WaitingLoop &waiting,
                      const DenseMap<Operation *, unsigned> &vectors,
                      FetchPlan &plan) const {
    ForOp loop = waiting.loop;
    Scalars scalars(builder, loop);
    Value span = scalars.subtract(scalars.read(loop.getUpperBound()),
                                  scalars.read(loop.getLowerBound()));
    Footprints footprints(
        scalars, loop,
        scalars.divide(scalars.subtract(span, scalars.number(1)),
                       scalars.read(loop.getStep())));
    auto isKnown = [&](const LoopAccess &access) {
      return waiting.writes.empty() || footprints.isKnown(access);
    };
    bool masksBranch =
        Target::of(loop->getParentOfType<ModuleOp>()).vendor == Target::Amd;
    auto mayFetch = [&](const LoopAccess &load) {
      return (!masksBranch || load.base ||
              (!load.mask && !isTensor(load.address))) &&
             isKnown(load);
    };
    if (llvm::all_of(waiting.writes, isKnown))
      plan = planFor(llvm::filter_to_vector(waiting.loads, mayFetch), vectors);
    plan.masksBranch = masksBranch;
    for (const LoopAccess &write : waiting.writes)
      for (const LoopAccess &load :
           llvm::concat<LoopAccess>(plan.inRegisters, plan.inRings))
        footprints.requireApart(write, load);
    return footprints.allHold();
  }

  /// Returns how far ahead the new loop fetches, or zero if there is none.
  unsigned version(const WaitingLoop &waiting,
                   const DenseMap<Operation *, unsigned> &vectors,
                   Layouts &layouts, const Barriers &barriers,
                   IRMapping &copies) const {
    ForOp loop = waiting.loop;
    Operation *previous = loop->getPrevNode();
    TtirBuilder builder(loop, loop->getLoc());
    FetchPlan plan;
    Value passes = testBounds(builder, loop);
    Operation *test = builder.branch(
        passes,
        [&] { return Values{testAddresses(builder, waiting, vectors, plan)}; },
        [&] { return Values{passes}; });
    if ((plan.inRegisters.empty() && plan.inRings.empty()) ||
        constantOf(passes) == 0 ||
        constantOf(test->getRegion(0).front().back().getOperand(0)) == 0) {
      while (loop->getPrevNode() != previous)
        loop->getPrevNode()->erase();
      return 0;
    }

    Operation *versions = builder.branch(
        test->getResult(0),
        [&] {
          return writeFetchingLoop(builder, layouts, barriers, loop, plan,
                                   copies);
        },
        [&] { return Values(loop->getResults()); });
    versions->setAttr(kVersionsAttribute, UnitAttr::get(loop->getContext()));
    Operation *yield = &versions->getRegion(1).front().back();
    loop->replaceAllUsesWith(versions);
    yield->setOperands(loop->getResults());
    loop->moveBefore(yield);
    return plan.depth;
  }
};

} // namespace

std::unique_ptr<NamedPass> createFetchAheadPass() {
  return std::make_unique<FetchAheadPass>();
}

} // namespace triton_ext
