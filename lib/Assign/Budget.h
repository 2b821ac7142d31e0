// Keeps a kernel's memory traffic near what it came with.
//
// The costs trade traffic against barriers and arithmetic, but a kernel that is
// bound by memory gains nothing from that trade. So the total is limited too.
#pragma once

#include "Cost/Costs.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// Solves, raising the surcharges in `costs` until the solution's traffic is
/// within the budget or they are at their highest. Leaves the last `problem`.
Solution solveWithinBudget(const Graph &graph, Costs &costs, Problem &problem);

} // namespace triton_ext
