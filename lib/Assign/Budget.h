// Phase "solve": the cheapest layouts whose memory traffic stays near what the
// kernel came with.
//
// Takes:   the problem, and the graph and costs to pose it again.
// Gives:   a label for each node.
// Mutates: the costs' surcharges and the problem, and not the module.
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
