// Phase "rewrite": gives each op the layouts chosen for it.
//
// Takes:   the graph and a label for each variable.
// Gives:   nothing.
// Mutates: the module. It retypes ops, adds copies and converts, and recreates
//          loops. It decides only where converts go.
#pragma once

#include "Cost/Costs.h"

namespace triton_ext {

/// `labels[i]` picks one of the choices of variable i. Leaves dead ops behind.
void rewrite(Kernel &kernel, const Graph &graph, Costs &costs,
             ArrayRef<unsigned> labels);

} // namespace triton_ext
