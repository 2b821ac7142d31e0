#include "Assign/Budget.h"

#include "Assign/Formulate.h"
#include "IR/Ops.h"

namespace triton_ext {

/// How far a kernel may exceed the traffic that it came with: by a share of it,
/// and by a few requests, which are lost in the first miss.
static constexpr Traffic kShare = {
    .instructions = 0.6, .cacheLines = 0.75, .sectors = 0.05};
static constexpr Traffic kSpare = {
    .instructions = 8, .cacheLines = 16, .sectors = 0};
/// The surcharge, in multiples of the price, is 3 and then 15.
static constexpr unsigned kMaxRaises = 2;

Solution solveWithinBudget(const Graph &graph, Costs &costs, Problem &problem) {
  for (unsigned raises = 0;; ++raises) {
    Solution solution = solve(problem);
    Traffic excess, present;
    for (auto [access, variable] : graph.accesses) {
      double frequency = costs.frequency(access->getBlock());
      auto add = [&](Traffic &total, Traffic own) {
        for (auto count : kTrafficCounts)
          total.*count += frequency * own.*count;
      };
      add(present, costs.presentTraffic(access));
      if (variable == Port::kFixed)
        continue;
      Choice choice =
          graph.variables[variable].choices[solution.labels[variable]];
      add(excess, costs.excessTraffic(access, choice.in->linear));
    }
    auto isOver = [&](double Traffic::*count) {
      return excess.*count > kShare.*count * present.*count + kSpare.*count;
    };
    if (raises == kMaxRaises || llvm::none_of(kTrafficCounts, isOver))
      return solution;
    for (auto count : llvm::make_filter_range(kTrafficCounts, isOver))
      costs.raiseSurcharge(count);
    problem = formulate(graph, costs);
  }
}

} // namespace triton_ext
