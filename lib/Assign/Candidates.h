// Phase "propose": the layouts that each variable may choose from. There is at
// least one, and each of them is correct.
#pragma once

#include "Graph/Graph.h"

namespace triton_ext {

/// Fills in every variable's choices: its present layout, and what reaches it
/// from accesses, dots and reductions. Returns the layouts that lead to a
/// matmul operand without another convert.
DenseSet<const Layout *> proposeCandidates(Kernel &kernel, Graph &graph);

} // namespace triton_ext
