// Phase "formulate": turns the graph into a problem for the solver.
//
// Takes:   the graph with its choices, and the cost model.
// Gives:   a cost for each choice, and for each pair of linked choices.
// Mutates: nothing.
#pragma once

#include "Cost/Costs.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// Node i is variable i, and its labels are that variable's choices. Further
/// nodes follow, which only the costs need.
Problem formulate(const Graph &graph, Costs &costs);

} // namespace triton_ext
