#include "Cost/Time.h"

#include "Cost/Parameters.h"
#include "Cost/Traffic.h"

namespace triton_ext {
namespace {

struct Unit {
  StringRef name;
  /// The cycles for which one warp keeps it busy.
  double demand;
  /// The mean number of warps in its queue.
  double queue = 0;
};

/// The cycles for each warp, if `warps` take turns at the units and otherwise
/// wait for `alone`.
double meanValue(MutableArrayRef<Unit> units, double alone, double warps) {
  double cycles = 0;
  // A warp that comes to a unit finds the queue that one warp fewer would make.
  for (unsigned resident = 1; resident < warps + 1; ++resident) {
    double round = alone;
    for (const Unit &unit : units)
      round += unit.demand * (1 + unit.queue);
    for (Unit &unit : units)
      unit.queue = resident * unit.demand * (1 + unit.queue) / round;
    cycles = std::lerp(cycles, round / resident,
                       std::min(warps + 1 - resident, 1.0));
  }
  return cycles;
}

} // namespace

Machine::Machine(const Target &target) : target(target), gpu(*target.gpu) {}

Time Machine::oneWave(const ResourceUsage &resources) const {
  return time(resources, 1, model::kBusyInOneWave, 0);
}

Time Machine::fullGpu(const ResourceUsage &resources, double blocks) const {
  return time(resources, blocks, 1, model::kLockstepShare);
}

Time Machine::time(const ResourceUsage &resources, double blocks,
                   double busyShare, double lockstepShare) const {
  double spills = resources.realSpills.value_or(
      std::max(resources.registers - registerLimit(), 0.0));
  Usage usage = resources.usage + spills * resources.spillFrequency * spill();
  double issue =
      std::max(target.lanes / gpu.arithmeticLanes, 1 / gpu.schedulers);
  double memoryRate = gpu.memoryGbPerSecond * 1e3 / gpu.clockMhz /
                      (busyShare * gpu.multiprocessors);
  double banks =
      usage.wavefronts * target.shared.rowBytes() / gpu.sharedBytesPerCycle;
  // NVIDIA's L1 and shared memory are one unit, named for its larger part.
  double lines = usage.requests;
  if (target.vendor == Target::Nvidia)
    std::tie(banks, lines) = banks > lines ? std::pair(banks + lines, 0.0)
                                           : std::pair(0.0, banks + lines);
  Unit units[] = {
      {"instructions", std::max(usage.instructions / gpu.schedulers,
                                (usage.instructions - usage.halfRate) * issue)},
      {"half-rate unit", gpu.halfRateLanes
                             ? usage.halfRate * target.lanes / gpu.halfRateLanes
                             : 0},
      {"special functions", usage.specials * target.lanes / gpu.specialLanes},
      {"matrix units", usage.products / gpu.matrixFmas},
      {"shared memory", banks},
      {"L1", lines},
      {"L2", usage.sectors * kSectorBytes / gpu.l2BytesPerCycle},
      {"DRAM", (usage.bytes - resources.fetchedBytes) / memoryRate}};

  // A warp has only one of the schedulers.
  double pace = std::max(issue * gpu.schedulers,
                         model::kDependentShare * gpu.arithmeticLatency);
  double barrier =
      model::kBarrierSkew *
      (gpu.sharedLatency + (target.warps > 1 ? gpu.barrierLatency : 0));
  double alone = model::kStart + usage.instructions * (pace - issue) +
                 usage.accesses * model::kAccessGap + usage.barriers * barrier +
                 usage.waits;
  double lone = alone;
  for (const Unit &unit : units)
    lone += unit.demand;
  double warps = blocks * target.warps;
  double cycles = meanValue(units, alone, warps) + lockstepShare * lone / warps;

  // No warp waits for its atomics, so they count only as they fill their unit.
  Unit atomics{"atomics", usage.atomics * kSectorBytes / 4 *
                              gpu.multiprocessors / gpu.atomicLanes};
  // Nor does one wait for what is fetched ahead.
  Unit fetches{"DRAM", resources.fetchedBytes ? usage.bytes / memoryRate : 0};
  cycles =
      std::sqrt(std::hypot(cycles * cycles, atomics.demand * atomics.demand,
                           fetches.demand * fetches.demand));

  auto isLess = [](const Unit &a, const Unit &b) {
    return a.demand < b.demand;
  };
  Unit busiest =
      std::max({*llvm::max_element(units, isLess), atomics, fetches}, isLess);
  return {cycles * target.warps,
          2 * busiest.demand < cycles ? "latency" : busiest.name};
}

double Machine::registerLimit() const {
  return std::min(gpu.registers / (target.warps * target.lanes),
                  gpu.registersPerThread);
}

unsigned Machine::maxBlocks() const {
  // AMD's limit is one of barriers, which a lone warp does without.
  if (target.vendor == Target::Amd && target.warps == 1)
    return gpu.residentWarps;
  return std::clamp(gpu.residentWarps / target.warps, 1.0, gpu.residentBlocks);
}

double Machine::registersPerThread(unsigned blocks) const {
  // Each scheduler has registers of its own.
  double warps = std::ceil(blocks * target.warps / gpu.schedulers);
  double each = gpu.registers / (gpu.schedulers * warps * target.lanes);
  return std::floor(each / gpu.registerGranule) * gpu.registerGranule;
}

double Machine::blocksByRegisters(const ResourceUsage &resources) const {
  if (resources.realSpills) {
    unsigned blocks = maxBlocks();
    while (blocks > 1 && resources.registers > registersPerThread(blocks))
      --blocks;
    return blocks;
  }
  double allocated =
      std::min(resources.registers + gpu.registerGranule / 2, registerLimit());
  return std::clamp<double>(gpu.registers /
                                (allocated * target.warps * target.lanes),
                            1, maxBlocks());
}

uint64_t Machine::sharedPerBlock(unsigned blocks) const {
  // A GPU without a file differs from the nearest one only in its limit.
  uint64_t all = gpu.sharedBytes - gpu.sharedBytesPerBlock + target.sharedLimit;
  return std::min<uint64_t>(all / blocks - gpu.sharedBytesReserved,
                            target.sharedLimit);
}

double Machine::blocksByShared(uint64_t bytes) const {
  unsigned blocks = maxBlocks();
  while (blocks > 1 && bytes > sharedPerBlock(blocks))
    --blocks;
  return blocks;
}

Usage Machine::spill() const {
  double bytes = 4 * target.lanes;
  return {.instructions = 2,
          .requests = 2 * bytes / gpu.l1BytesPerCycle,
          .sectors = bytes / kSectorBytes,
          .waits = gpu.l1Latency * model::kReloadShare};
}

} // namespace triton_ext
