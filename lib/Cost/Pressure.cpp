#include "Cost/Pressure.h"

#include "IR/Ops.h"

#include <numeric>

namespace triton_ext {

Pressure::Pressure(const Graph &graph) {
  Kernel &kernel = graph.kernel;
  unsigned clock = 0;
  kernel.module.walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      extents[op].first = clock++;
    if (stage.isAfterAllRegions())
      extents[op].second = clock++;
  });

  live.resize(clock + 1);
  for (const auto &[value, placed] : graph.values) {
    const Layout *layout = kernel.layouts.of(value);
    if (!layout->known)
      continue;
    Region *home = Value(value).getParentRegion();
    Operation *definition = value.getDefiningOp();
    unsigned first = definition ? extents[definition].second
                                : extents[home->getParentOp()].first;
    unsigned last = first;
    for (unsigned use : placed.uses) {
      // A use within a loop or branch keeps it to the end of that.
      Operation *user = graph.uses[use].operand->getOwner();
      if (Operation *outer = home->findAncestorOpInRegion(*user))
        last = std::max(last, outer == user ? extents[user].first
                                            : extents[outer].second);
    }
    unsigned threads =
        1u << (layout->linear.lane.size() + layout->linear.warp.size());
    limit = kernel.target.registersPerThread(threads);
    double registers = tensorBytes(value) / 4.0 / threads;
    live[first] += registers;
    live[last] -= registers;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
}

double Pressure::peak() const {
  return std::min<double>(*llvm::max_element(live), limit);
}

double Pressure::overflowAt(Operation *op) const {
  return std::max(live[extents.lookup(op).first] - limit, 0.0);
}

} // namespace triton_ext
