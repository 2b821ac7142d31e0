#include "Cost/Stalls.h"

namespace triton_ext {

/// As a share of DRAM's latency, since some loads hit a cache.
static constexpr double kMeanLatency = 0.7;

static unsigned roundTripsIn(Block &block, const Kernel &kernel,
                             LayoutOf layoutOf) {
  // The round trips that are over before each op's results are there.
  DenseMap<Operation *, unsigned> ready;
  unsigned fenced = 0, awaited = 0;
  for (Operation &op : block) {
    unsigned roundTrips = 0;
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        roundTrips =
            std::max(roundTrips, ready.lookup(operand.getDefiningOp()));
    });
    // A load that is only yielded has the whole next iteration to arrive.
    if (&op != &block.back())
      awaited = std::max(awaited, roundTrips);
    if (globalEffectOf(&op) == Effect::Writes ||
        isSynchronizationPoint(kernel, &op, layoutOf))
      fenced = std::max(fenced, roundTrips);
    bool fetches =
        infoOf(&op).global != Effect::None && infoOf(&op).queue == Queue::None;
    ready[&op] = fetches ? std::max(roundTrips, fenced) + 1 : roundTrips;
  }
  return awaited;
}

Usage loadStalls(const Kernel &kernel, Frequencies &frequencies,
                 LayoutOf layoutOf) {
  double roundTrips = 0;
  kernel.module->walk([&](Block *block) {
    if (block->getParentOp() != kernel.module)
      roundTrips +=
          frequencies.of(block) * roundTripsIn(*block, kernel, layoutOf);
  });
  return {.waits =
              roundTrips * kernel.target.gpu->memoryLatency * kMeanLatency};
}

} // namespace triton_ext
