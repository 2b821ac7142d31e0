// Says why the solver kept each convert, by solving again without it.
#pragma once

#include "Cost/Costs.h"
#include "Solver/Solver.h"

namespace triton_ext {

/// One entry for each convert that `solution` needs. The module must not have
/// been rewritten yet.
llvm::json::Array explain(Kernel &kernel, const Graph &graph, Costs &costs,
                          const Problem &problem, const Solution &solution);

/// The reduces and scans that keep stock's combining tree, and why.
llvm::json::Array describeKeptTrees(const Kernel &kernel);

} // namespace triton_ext
