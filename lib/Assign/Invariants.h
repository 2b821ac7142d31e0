// The invariants between phases. A violation is reported with the phase's name,
// while the checker would find only its effect, if any.
#pragma once

#include "Graph/Graph.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// Each tensor operand is one use, of a value that is materialized or cheap.
void verifyGraph(const Graph &graph);
/// Each variable has distinct choices of its own shapes, legal unless it has
/// only one.
void verifyCandidates(const Graph &graph);
/// A node for each variable with a label for each choice, and costs that are
/// numbers.
void verifyProblem(const Graph &graph, const Problem &problem);
/// A label for each node, at the cost that it claims.
void verifySolution(const Problem &problem, const Solution &solution);
/// Each op takes and gives the layouts chosen for it, and each convert is in a
/// block.
void verifyRewrite(const Graph &graph, const Solution &solution);

} // namespace triton_ext
