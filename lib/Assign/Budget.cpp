#include "Assign/Budget.h"

#include "Assign/Formulate.h"
#include "IR/Ops.h"

namespace triton_ext {

/// How far a kernel may exceed the traffic that it came with. A few extra
/// instructions are always allowed, as they are lost in the first miss.
static constexpr double kSectorAllowance = 0.05, kInstructionAllowance = 0.6,
                        kSpareInstructions = 8;
/// The surcharge, in multiples of the price, is 3 and then 15.
static constexpr unsigned kMaxRaises = 2;

Solution solveWithinBudget(const Graph &graph, Costs &costs, Problem &problem) {
  for (unsigned raises = 0;; ++raises) {
    Solution solution = solve(problem);
    Traffic excess, present;
    for (auto [access, variable] : graph.accesses) {
      double frequency = costs.frequency(access->getBlock());
      auto add = [&](Traffic &total, Traffic own) {
        total.instructions += frequency * own.instructions;
        total.sectors += frequency * own.sectors;
      };
      add(present, costs.presentTraffic(access));
      if (variable == Port::kFixed)
        continue;
      Choice choice =
          graph.variables[variable].choices[solution.labels[variable]];
      add(excess, costs.excessTraffic(access, choice.in->linear));
    }
    bool manySectors = excess.sectors > kSectorAllowance * present.sectors;
    bool manyInstructions =
        excess.instructions >
        kInstructionAllowance * present.instructions + kSpareInstructions;
    if ((!manySectors && !manyInstructions) || raises == kMaxRaises)
      return solution;
    costs.raiseSurcharges(manyInstructions, manySectors);
    problem = formulate(graph, costs);
  }
}

} // namespace triton_ext
