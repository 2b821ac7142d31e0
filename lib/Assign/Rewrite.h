// Phase "rewrite": gives each op the layouts chosen for it, with the copies,
// converts and new loops that those need. It decides only where converts go.
#pragma once

#include "Cost/Costs.h"

namespace triton_ext {

/// `labels[i]` picks one of the choices of variable i. Leaves dead ops behind.
void rewrite(Kernel &kernel, const Graph &graph, Costs &costs,
             ArrayRef<unsigned> labels);

} // namespace triton_ext
