#include "Assign/Search.h"

#include "Assign/Formulate.h"

namespace triton_ext {

/// Further rounds hardly change the solution.
static constexpr unsigned kMaxRounds = 4;
/// A gap within this share of the time is not worth another round.
static constexpr double kTolerance = 0.01;

Solution solveForTime(const Graph &graph, Costs &costs, Problem &problem) {
  Machine machine(graph.kernel.target);
  Solution best = solve(problem);
  if (costs.objective == Objective::LeastSharedMemory)
    return best;
  ResourceUsage resources = costs.resourceUsageOf(best.labels);
  double time = meanTime(machine, resources, costs.objective), shortest = time;
  Prices bestPrices = costs.prices;
  for (unsigned round = 2;
       round <= kMaxRounds &&
       shortest > (1 + kTolerance) * costs.prices.predict(resources);
       ++round) {
    // A mean of tangents is a lower bound too, and does not oscillate.
    costs.prices.approach(costs.pricesAt(resources), 1.0 / round);
    Problem posed = formulate(graph, costs);
    Solution solution = solve(posed);
    resources = costs.resourceUsageOf(solution.labels);
    time = meanTime(machine, resources, costs.objective);
    if (time == shortest && solution.labels == best.labels)
      break;
    if (time < shortest) {
      shortest = time;
      best = std::move(solution);
      problem = std::move(posed);
      bestPrices = costs.prices;
    }
  }
  costs.prices = bestPrices;
  return best;
}

} // namespace triton_ext
