// Phase "solve": the layouts with the shortest predicted time.
//
// The prices are a tangent to the time, which is convex. So if they predict the
// time of their own cheapest solution, no other solution is faster. If not,
// that solution overloads some unit, whose price then rises.
#pragma once

#include "Cost/Costs.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// Leaves the prices and the problem that gave the solution.
Solution solveForTime(const Graph &graph, Costs &costs, Problem &problem);

} // namespace triton_ext
