// Turns the graph and its costs into a problem for the solver.
#pragma once

#include "Cost/Costs.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// Node i is variable i, and its labels are that variable's choices. Further
/// nodes follow, which only the costs need.
Problem formulate(const Graph &graph, Costs &costs);

} // namespace triton_ext
