// Starts a loop's loads some iterations before it needs them.
//
// The pass takes finished TTGIR, and changes no layout and no arithmetic on
// data. So the kernel keeps its bits, except for which of two products LLVM
// fuses with their sum.
//
// Why a load may be early:
//  - It reads the same addresses under the same mask, and no further ones.
//  - By the test, no earlier write of the loop touches its bytes. A
//    barrier keeps it behind the writes ahead of the loop.
//  - The loop has nothing by which it could learn of another program's writes,
//    so a load that one of those could change is a data race as it is written.

#include "Fetch/FetchingLoop.h"
#include "Fetch/LoopVersions.h"

namespace triton_ext {
namespace {

/// Kernels that run at the speed of an H100's DRAM have about this much in
/// flight on each multiprocessor.
constexpr uint64_t kBytesInFlight = 32 << 10;
/// Past this many iterations, their own work covers DRAM's latency.
constexpr uint64_t kMaxDepth = 6;
/// One tile is being read, so a ring of this many is three iterations ahead.
/// That covers most of the latency for a block that reduces a row of 1,024.
constexpr uint64_t kUsefulDepth = 4;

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

bool masksBranch(const Target &target) { return target.vendor == Target::Amd; }

/// The `elementsPerCopy` of each load that can go through shared memory.
using Vectors = DenseMap<Operation *, unsigned>;

Vectors findVectors(ModuleOp module, ArrayRef<WaitingLoop> loops,
                    LoopVersions &versions) {
  Vectors vectors;
  if (!copiesAsynchronously(versions.target))
    return vectors;
  ControlFlow flow(module);
  Signs signs(module, flow);
  AxisInfo proved(module, flow, signs);
  for (const WaitingLoop &waiting : loops)
    for (const LoopAccess &load : waiting.loads)
      vectors[load.op] = elementsPerCopy(load, proved, versions.layouts);
  return vectors;
}

/// Returns the loads that may be early, given what it requires.
SmallVector<LoopAccess> requireLoadsApart(const WaitingLoop &waiting,
                                          const Target &target,
                                          Footprints &footprints) {
  auto isKnown = [&](const LoopAccess &access) {
    return waiting.writes.empty() || footprints.isKnown(access);
  };
  if (!llvm::all_of(waiting.writes, isKnown))
    return {};
  SmallVector<LoopAccess> loads;
  for (const LoopAccess &load : waiting.loads) {
    bool needsBranch = masksBranch(target) && !load.base &&
                       (load.mask || isTensor(load.address));
    if (needsBranch || !isKnown(load))
      continue;
    loads.push_back(load);
    for (const LoopAccess &write : waiting.writes)
      footprints.requireApartFromLater(write, load);
  }
  return loads;
}

FetchPlan planFor(ArrayRef<LoopAccess> loads, const Vectors &vectors,
                  uint64_t sharedBytes) {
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

struct FetchAheadPass : ModulePass<FetchAheadPass> {
  Option<unsigned> sharedBytes{
      *this, "shared-bytes",
      llvm::cl::desc("The most shared memory that a loop's fetches may take")};
  Option<unsigned> programs{
      *this, "programs",
      llvm::cl::desc("The largest grid that fetches ahead, or zero for all")};

  void transform(ModuleOp module) {
    findings() = nullptr;
    SmallVector<WaitingLoop, 0> loops = findWaitingLoops(module);
    llvm::erase_if(loops, [](const WaitingLoop &waiting) {
      return bytesOf(waiting.loads) > kBytesInFlight ||
             waiting.loads.size() * waiting.writes.size() > kMaxTestedPairs;
    });
    if (loops.empty())
      return;

    LoopVersions versions(module, programs);
    Vectors vectors = findVectors(module, loops, versions);
    SmallVector<unsigned> depths;
    for (const WaitingLoop &waiting : llvm::reverse(loops)) {
      FetchPlan plan;
      auto planLoop = [&](Footprints &footprints) {
        SmallVector<LoopAccess> loads =
            requireLoadsApart(waiting, versions.target, footprints);
        plan = planFor(loads, vectors, sharedBytes);
        plan.masksBranch = masksBranch(versions.target);
        return !loads.empty();
      };
      auto write = [&](TtirBuilder &builder, IRMapping &copies) {
        return writeFetchingLoop(builder, versions.layouts, versions.barriers,
                                 waiting.loop, plan, copies);
      };
      uint64_t bytes = bytesOf(waiting.loads) + bytesOf(waiting.writes);
      if (versions.add(waiting.loop, bytes, planLoop, write))
        depths.insert(depths.begin(), plan.depth);
    }
    if (depths.empty())
      return;
    versions.finish();
    findings() = llvm::json::Object{{"depths", llvm::json::Array(depths)},
                                    {"programs", programs.getValue()}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createFetchAheadPass() {
  return std::make_unique<FetchAheadPass>();
}

} // namespace triton_ext
