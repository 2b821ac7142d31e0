// Phase "formulate": turns the graph into a problem for the solver.
#pragma once

#include "Cost/Costs.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// Node i is variable i, and its labels are that variable's choices. Further
/// nodes follow, which model shared converts.
Problem formulate(const Graph &graph, Costs &costs);

/// Adds a cost for each pair of labels of two nodes, visiting those of `from`
/// in order. The nodes may be equal, and `Port::kFixed` has the one label 0.
void addPairCosts(Problem &problem, unsigned from, unsigned to,
                  function_ref<double(unsigned, unsigned)> cost);

} // namespace triton_ext
