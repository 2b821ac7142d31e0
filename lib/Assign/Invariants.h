// What each phase promises the next. A broken promise is refused by the phase's
// name, where the checker would only find its effect, if any. Nothing mutates.
#pragma once

#include "Graph/Graph.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// Each tensor operand is one use, of a value that is placed or cheap.
void verifyGraph(const Graph &graph);
/// Each variable has distinct choices of its own shapes, legal unless it has
/// only one.
void verifyCandidates(const Graph &graph);
/// A node for each variable with a label for each choice, and costs that are
/// numbers.
void verifyProblem(const Graph &graph, const Problem &problem);
/// A label for each node, at the cost that it claims.
void verifySolution(const Problem &problem, const Solution &solution);
/// Each op takes and gives the layouts chosen for it, and each convert has a
/// place.
void verifyRewrite(const Graph &graph, const Solution &solution);

} // namespace triton_ext
